import { chainTag } from '../../../proofs/anchor/names.js';
import { parseProofsFile } from '../../../proofs/authorship/files.js';
import type { KeyEntry, KeyHistory } from '../../../proofs/authorship/key-history.js';
import { firstAnchorCovering, provenIndex } from '../../../proofs/authorship/log-order.js';
import { leafHash } from '../../../proofs/merkle/hash.js';
import { beginCheck } from '../../../proofs/options.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { queryChain } from '../../../proofs/verdict/query.js';
import { LogReader } from '../../client/reader.js';
import { logUrlIn, mirrorUrl } from '../../client/sources.js';
import { httpCollector } from '../../client/verify.js';
import { replaceFile, withPathInErrors } from '../../files/files.js';
import { proofsPath, readProofsFile } from '../../files/key-proofs-file.js';

interface EndProofOptions {
  policy: Policy;
  origin?: string;
  log?: string;
  timeoutMs?: number;
  readTokens?: ReadTokens;
  tenant: string;
  chain: string;
}

/**
 * For each record that ends a key, saves the inclusion proof of the first anchor that covers it, in a file beside the
 * key history. One proof from the log is enough, and so are proofs from enough mirrors.
 * @returns the ended keys for which no proof could be fetched.
 */
export async function saveEndProofs(path: string, history: KeyHistory, options: EndProofOptions): Promise<KeyEntry[]> {
  const ended = history.entries.filter((entry) => entry.ended);
  if (ended.length === 0) return [];
  const { policy, origin, timeoutMs = 10_000, readTokens } = options;
  const saved = await readProofsFile(path);
  const proofs = saved === undefined ? [] : withPathInErrors(proofsPath(path), () => parseProofsFile(saved));
  const savedCount = proofs.length;

  const { context, close } = beginCheck({ policy, origin }, httpCollector(options));
  const { checker } = context;
  const { anchors, answers } = await queryChain(context, chainTag(options.tenant, options.chain)).finally(close);
  const readers = answers.map(({ server: { witness } }) => {
    const url = witness ? mirrorUrl(witness.url!, checker.origin) : (options.log ?? logUrlIn(policy, checker.origin)!);
    return new LogReader({
      url,
      policy: witness ? { ...policy, quorum: witness.name } : policy,
      timeoutMs,
      retries: 1,
      readTokens,
    });
  });

  const unproven: KeyEntry[] = [];
  for (const entry of ended) {
    const leaf = firstAnchorCovering(anchors.history, entry.ended!.record);
    const isProven = (): boolean => leaf !== undefined && provenIndex(checker, leaf, proofs) !== undefined;
    for (const reader of readers) {
      if (!leaf || isProven()) break;
      const fetched = await reader.inclusionProof(leafHash(leaf)).catch(() => undefined);
      if (fetched && !proofs.includes(fetched.proof)) proofs.push(fetched.proof);
    }
    if (!isProven()) unproven.push(entry);
  }
  if (proofs.length > savedCount)
    await replaceFile(proofsPath(path), `${JSON.stringify({ version: 1, proofs }, null, 2)}\n`);
  return unproven;
}
