import { chainTag } from '../../../proofs/anchor/names.js';
import { parseProofsFile } from '../../../proofs/authorship/files.js';
import type { KeyEntry, KeyHistory } from '../../../proofs/authorship/key-history.js';
import { beginCheck } from '../../../proofs/options.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { queryChain } from '../../../proofs/verdict/query.js';
import { coveringAnchor } from '../../../proofs/write/anchor.js';
import { collectAnchorProofs } from '../../client/proving/anchor-proofs.js';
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
 * key history.
 * @returns the ended keys for which no proof could be fetched.
 */
export async function saveEndProofs(path: string, history: KeyHistory, options: EndProofOptions): Promise<KeyEntry[]> {
  const ended = history.entries.filter((entry) => entry.ended);
  if (ended.length === 0) return [];
  const { policy, origin } = options;
  const saved = await readProofsFile(path);
  const proofs = saved === undefined ? [] : withPathInErrors(proofsPath(path), () => parseProofsFile(saved));
  const savedCount = proofs.length;

  const { context, close } = beginCheck({ policy, origin }, httpCollector(options));
  const { checker } = context;
  const { anchors, answers } = await queryChain(context, chainTag(options.tenant, options.chain)).finally(close);
  const servers = answers.map(({ server }) => server);

  const unproven: KeyEntry[] = [];
  for (const entry of ended) {
    const leaf = (await coveringAnchor(anchors.history, entry.ended!.record))?.leaf;
    if (!leaf || !(await collectAnchorProofs(leaf, proofs, { checker, servers }, options))) unproven.push(entry);
  }
  if (proofs.length > savedCount)
    await replaceFile(proofsPath(path), `${JSON.stringify({ version: 1, proofs }, null, 2)}\n`);
  return unproven;
}
