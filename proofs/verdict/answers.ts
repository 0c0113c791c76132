import { readAnchorOf, type HistoryPages } from '../anchor/history.js';
import type { HashedAnchor } from '../anchor/leaf.js';
import { parseStatus, type Question, type Status } from '../anchor/status.js';
import { equalBytes } from '../encoding.js';
import { malformed } from '../errors.js';
import { isSameTree } from '../merkle/check.js';
import { checkProofPath, parseInclusionProof } from '../tlog/inclusion-proof.js';
import type { Panel, Statement } from './panel.js';
import { sourceOf, type Party } from './parties.js';

/** Which anchor is a chain's latest under a party's checkpoint. */
export interface Answer extends Statement {
  latest?: HashedAnchor & { index: number };
  /** When the party took the first and the latest anchor. A scan cannot tell. */
  times?: Pick<Status, 'first' | 'last'>;
  history: HistoryPages;
}

export function anchoredLength({ latest }: Answer): number {
  return latest?.anchor.length ?? 0;
}

/** @throws why the party is silent. */
export async function askStatus(panel: Panel, party: Party, tag: Uint8Array, question: Question): Promise<Answer> {
  const source = sourceOf(party);
  const response = await source.status(tag, question);
  const { claim, ...statement } = panel.checkStatement(response, party, question, {
    kind: 'status',
    parse: parseStatus,
  });
  if (!equalBytes(claim.tag, tag)) throw malformed('the status is about another chain');
  const answer: Answer = { ...statement, times: claim, history: (after) => source.history(tag, after) };
  if (!claim.latest) return answer;

  if (statement.signed.proof === undefined) throw malformed('the status comes with no proof of its latest anchor');
  const proof = parseInclusionProof(statement.signed.proof);
  if (proof.checkpoint.origin !== claim.origin || !isSameTree(proof.checkpoint, claim)) {
    throw malformed('the proof is of another tree than the status');
  }
  const latest = readAnchorOf(tag, checkProofPath(proof));
  if (!equalBytes(latest.hash, claim.latest)) throw malformed('the proof is of another anchor than the status names');
  return { ...answer, latest: { ...latest, index: proof.index } };
}
