import type { History } from '../anchor/history.js';
import { counted } from '../counted.js';
import { toHex } from '../encoding.js';
import { AnchorlogError, messageOf, quote } from '../errors.js';
import { leafHash } from '../merkle/hash.js';
import { parseScheme } from '../private/scheme.js';
import { hasPlainHeads } from '../profiles/registry.js';
import { formatVkey, type VerifierKey } from '../tlog/keys.js';
import type { ChainDecision } from '../verdict/decide.js';
import type { StatementChecker } from '../verdict/statements.js';
import { coveringAnchor } from '../write/anchor.js';
import { parseProofsFile } from './files.js';
import { describeKey, type KeyEntry, type KeyHistory } from './key-history.js';
import { provenIndex, verifyLoggedHead } from './log-order.js';
import type { SignedHead } from './signed-head.js';

// The conditions that a signed head must meet. Each check throws `bad-signature` with the reason.

export function rejectHead(message: string): never {
  throw new AnchorlogError('bad-signature', message);
}

/**
 * Checks that the signed head is for this chain and for these records.
 * @param found the file's head at the signed length, in hex. Undefined if the file is shorter.
 */
export function requireMatch(
  head: SignedHead,
  { subject, profile, file }: ChainDecision,
  found: string | undefined,
): void {
  const actual = { tenant: subject.tenant, chain: subject.chain ?? file.identity?.chain, profile };
  const signed = { ...head, profile: parseScheme(head.profile).profile };
  for (const field of ['tenant', 'chain', 'profile'] as const) {
    const wanted = actual[field] ?? signed[field];
    if (signed[field] !== wanted) rejectHead(`it is for the ${field} ${quote(signed[field])}, not ${quote(wanted)}`);
  }
  if (found === undefined) rejectHead(`it is for ${counted(head.length, 'record')}, and the file has ${file.records}`);
  // A foreign record's head covers that record alone, so only an anchor can stand for such a chain.
  const isPlainHead = signed.profile === head.profile;
  if (found !== head.head || (isPlainHead && !hasPlainHeads(head.profile) && file.leaves))
    rejectHead(`the file's first ${head.length} records are not those that were signed`);
}

/** The leaf hash, in hex, of the anchor that the file matches at this length; empty if no anchor ends there. */
export async function anchorHash({ witnessing, file }: ChainDecision, length: number): Promise<string | undefined> {
  if (file.records < length) return undefined;
  const leaf = file.matched >= length ? await coveringAnchor(witnessing!.state.anchors.history, length) : undefined;
  return leaf?.length === length ? toHex(leafHash(leaf.leaf)) : '';
}

/**
 * Finds the signer's key in the history, and checks that it may sign this chain.
 * @param signedBy a key that the signer must be, or descend from by rotations.
 */
export function requireSignerEntry(head: SignedHead, history: KeyHistory, signedBy: VerifierKey | undefined): KeyEntry {
  const name = quote(describeKey(head.key));
  const entry = history.find(head.key) ?? rejectHead(`its key ${name} is not in the key history`);
  if (entry.chains && !entry.chains.includes(head.chain)) rejectHead(`its key ${name} may sign only other chains`);
  if (!signedBy) return entry;
  for (let one: KeyEntry | undefined = entry; one; one = one.predecessor) {
    if (formatVkey(one.key) === formatVkey(signedBy)) return entry;
  }
  return rejectHead(`its key ${name} is neither ${quote(describeKey(signedBy))} nor a successor of it`);
}

/** Returns the index of the leaf at which the head was logged, after checking the proof of that. */
export function requireLoggedIndex(checker: StatementChecker, note: string, proof: string): number {
  try {
    return verifyLoggedHead(checker, note, proof);
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    return rejectHead(`its proof does not show that it was logged: ${messageOf(error)}`);
  }
}

export function describeEnd({ key, ended }: KeyEntry): string {
  return `its key ${quote(describeKey(key))} was ${ended!.how} at record ${ended!.record} of the key history`;
}

/**
 * Checks that a head was logged, at `index`, before the first anchor that covers its key's revocation or rotation. The
 * key history must already be verified.
 * @returns the leaf index of that anchor.
 */
export async function requireBeforeEnd(
  checker: StatementChecker,
  index: number,
  entry: KeyEntry,
  anchors: History,
  proofsFile: string | undefined,
): Promise<number> {
  const leaf = (await coveringAnchor(anchors, entry.ended!.record))?.leaf;
  const cutoff = leaf && provenIndex(checker, leaf, proofsFile === undefined ? [] : parseProofsFile(proofsFile));
  if (cutoff === undefined) {
    const state = proofsFile === undefined ? 'is absent' : 'lacks it';
    const advice = `the history's .proofs file ${state}, and "anchorlog key proofs" fetches it`;
    rejectHead(`${describeEnd(entry)}, and no proof shows where that was first anchored: ${advice}`);
  }
  if (index >= cutoff)
    rejectHead(`${describeEnd(entry)}, at leaf ${cutoff}, and the head was logged later, at leaf ${index}`);
  return cutoff;
}
