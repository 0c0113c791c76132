import { provenIndex } from '../../../proofs/authorship/log-order.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import type { Server } from '../../../proofs/verdict/inputs.js';
import type { StatementChecker } from '../../../proofs/verdict/statements.js';
import { LogReader } from '../reader.js';
import { logUrlIn, mirrorUrl } from '../sources.js';
import type { NetworkOptions } from '../verify.js';

/** The URL of a server's read routes for the log. The server must be one that has answered. */
export function urlOf({ witness }: Server, { policy, origin }: StatementChecker, { log }: NetworkOptions): string {
  return witness ? mirrorUrl(witness.url!, origin) : (log ?? logUrlIn(policy, origin)!);
}

/**
 * Adds inclusion proofs of an anchor to `proofs`, until their cosignatures meet the quorum. One proof from the log is
 * enough, and so are proofs from enough mirrors. Returns whether it got there.
 */
export async function collectAnchorProofs(
  leaf: Uint8Array,
  proofs: string[],
  { checker, servers }: { checker: StatementChecker; servers: readonly Server[] },
  options: NetworkOptions,
): Promise<boolean> {
  const { timeoutMs = 10_000, readTokens } = options;
  const isProven = (): boolean => provenIndex(checker, leaf, proofs) !== undefined;
  for (const server of servers) {
    if (isProven()) return true;
    const policy = server.witness ? { ...checker.policy, quorum: server.witness.name } : checker.policy;
    const reader = new LogReader({ url: urlOf(server, checker, options), policy, timeoutMs, retries: 1, readTokens });
    const fetched = await reader.inclusionProof(leafHash(leaf)).catch(() => undefined);
    if (fetched && !proofs.includes(fetched.proof)) proofs.push(fetched.proof);
  }
  return isProven();
}
