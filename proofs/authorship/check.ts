// This folder checks who wrote a chain. A signed head is a writer's signature on the chain's first records, and a key
// history is an anchored chain that says which keys are the tenant's. Start at `decideSigned` below.
// A signed head can only make a verdict worse. Whether it came before its key ended is decided by the order of leaves
// in the log, never by the signer's clock.

import { chainTag } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { AnchorlogError, wrongCall } from '../errors.js';
import { parseScheme } from '../private/scheme.js';
import { AAT } from '../profiles/aat.js';
import type { ChainInput } from '../profiles/chain-files.js';
import { formatVkey, NOTE_KEY, parseVkey, type VerifierKey } from '../tlog/keys.js';
import type { ChainState } from '../verdict/chain-state.js';
import type { VerifyHooks } from '../verdict/comparison.js';
import { decideChain, unless, type ChainDecision, type Witnessing } from '../verdict/decide.js';
import { answeredAt, checkAge } from '../verdict/poll.js';
import { queryChain } from '../verdict/query.js';
import type { ChainSubject } from '../verdict/reading.js';
import { verdictOf, worstOf, type Outcome } from '../verdict/reasons.js';
import type { DecisionContext } from '../verdict/context.js';
import { parseHeadFile, type HeadFile } from './files.js';
import { KeyHistory, KEYS_CHAIN } from './key-history.js';
import {
  anchorHash,
  describeEnd,
  rejectHead,
  requireBeforeEnd,
  requireLoggedIndex,
  requireMatch,
  requireSignerEntry,
} from './key-validity.js';
import { readSignedHead, type SignedHead } from './signed-head.js';

/** The error codes that mean a bad signed head or key history. Any other error is the caller's or the disk's. */
const BAD_SIGNATURE_CODES = ['malformed', 'bad-signature', 'unreadable'];

export interface AuthorshipOptions {
  /** The text of the file that `anchorlog sign` wrote. Needs `keys`. */
  signedHead?: string;
  /** The key history's records. */
  keys?: ChainInput;
  /**
   * The name of the key history's chain. Default `keys`. Like the policy, it must not come from the party being
   * checked.
   */
  keysChain?: string;
  /** The text of the key history's proofs file. Without it, no signature by a revoked or rotated key counts. */
  keyProofs?: string;
  /** A vkey that the signer must be, or descend from by rotations. */
  signedBy?: string;
}

/** What a valid signed head establishes. This is `signed` in the JSON report. */
export interface ValidSignature {
  /** The signer's vkey. */
  key: string;
  /** How many records it signed, from the first. */
  records: number;
  /** Unix seconds, by the signer's own word. */
  time: number;
  /** The index of the leaf at which the head was logged, if it was. */
  index: number | null;
  keys_chain: string;
  /** The index of the leaf at which the key was revoked or rotated out, if it was. */
  key_ended: number | null;
}

export interface Authorship {
  /** Set if the signed head is valid. */
  signed?: ValidSignature;
  signedBy?: VerifierKey;
  /** Why the signed head is not valid. */
  error?: AnchorlogError;
  /** The decision on the key history. */
  keys?: ChainDecision;
}

export interface SignedDecision extends ChainDecision {
  /** Absent if the chain itself fails. */
  authorship?: Authorship;
  /** The outcome for the chain alone, before the signed head was considered. */
  chainOutcome?: Outcome;
}

type ParsedHeadFile = HeadFile & { head: SignedHead };
type SignerCheck = Authorship & { outcome?: Outcome };

/** @throws `bad-argument` */
export function checkAuthorshipOptions({ signedHead, keys, keysChain, keyProofs, signedBy }: AuthorshipOptions): void {
  const fail = (message: string): never => {
    throw new AnchorlogError('bad-argument', message);
  };
  if (signedHead !== undefined && !keys) fail('a signed head needs the key history, which says whose key signed it');
  if (signedHead === undefined && (keys ?? keysChain ?? keyProofs ?? signedBy) !== undefined) {
    fail('a key history or a signer goes only with a signed head');
  }
  if (typeof (signedHead ?? '') !== 'string' || typeof (keyProofs ?? '') !== 'string') {
    fail('a signed head and the proofs of a key history are given as the text of their files');
  }
}

/** Decides on a chain, and then checks its signed head, which can only make the verdict worse. */
export async function decideSigned(
  witnessing: Witnessing | undefined,
  subject: ChainSubject,
  input: ChainInput,
  hooks: VerifyHooks,
  context: DecisionContext | undefined,
  options: AuthorshipOptions,
): Promise<SignedDecision> {
  const signedBy = options.signedBy === undefined ? undefined : parseVkey(options.signedBy, NOTE_KEY);
  const keysTag = context && chainTag(subject.tenant!, options.keysChain ?? KEYS_CHAIN);
  const keysState = keysTag && (await queryChain(context, keysTag));
  let claim: ParsedHeadFile | undefined;
  let check: SignerCheck = {};
  try {
    const file = parseHeadFile(options.signedHead!);
    claim = { ...file, head: readSignedHead(file.note) };
  } catch (error) {
    check = badSignature(error);
  }

  let headInFile: string | undefined;
  const onRecord: VerifyHooks['onRecord'] = (head, position, ...rest) => {
    if (position === claim?.head.length) headInFile = toHex(head);
    hooks.onRecord?.(head, position, ...rest);
  };
  const namesAnchor = claim !== undefined && parseScheme(claim.head.profile).keyId !== undefined;
  const decision = await decideChain(witnessing, { ...subject, needsRunningHead: !namesAnchor }, input, {
    ...hooks,
    onRecord,
  });
  if (verdictOf(decision.outcome) === 'failed') return decision;

  try {
    if (claim && claim.head.length <= decision.absent) throw wrongCall('the signed head is of records that are absent');
    // A head that names an anchor says nothing of a file that could not be compared with that anchor.
    const isUncompared = namesAnchor && decision.outcome !== undefined && decision.file.matched < claim!.head.length;
    if (claim && !decision.isUnread && !isUncompared) {
      requireMatch(claim.head, decision, namesAnchor ? await anchorHash(decision, claim.head.length) : headInFile);
      check = await checkSigner(context, keysState, claim, options, signedBy);
    }
  } catch (error) {
    check = badSignature(error);
  }
  // An auditor who names the signer is asking who wrote all of the records, so unsigned ones count as a tail.
  const unsigned =
    signedBy && check.signed ? decision.covered - decision.file.partial + decision.tail - check.signed.records : 0;
  const tailOutcome = unless(unsigned <= (context?.question.allowTail ?? 0), 'unsigned-tail');
  const outcome = worstOf(decision.outcome, check.outcome, tailOutcome);
  return { ...decision, outcome, chainOutcome: decision.outcome, authorship: { ...check, signedBy } };
}

function badSignature(error: unknown): SignerCheck {
  if (!(error instanceof AnchorlogError && BAD_SIGNATURE_CODES.includes(error.code))) throw error;
  return { outcome: { reason: 'bad-signature' }, error };
}

/** Verifies the key history, and checks that the signer's key is in it and had not ended when the head was logged. */
async function checkSigner(
  context: DecisionContext | undefined,
  state: ChainState | undefined,
  { head, note, proof }: ParsedHeadFile,
  { keys: keysInput, keysChain = KEYS_CHAIN, keyProofs }: AuthorshipOptions,
  signedBy: VerifierKey | undefined,
): Promise<SignerCheck> {
  if ((state?.profile ?? AAT) !== AAT) rejectHead(`the key history is not anchored as ${AAT}`);
  // The key history gets none of the allowances of the main chain. A record that no anchor covers could add any key,
  // and a record that an as-of time excuses could revoke this one. Delays do not matter, because events are ordered by
  // their place in the log and not by their timestamps.
  const strict = { asOf: undefined, since: undefined, allowTail: 0, lateAfter: Infinity };
  const witnessing = context && { question: { ...context.question, ...strict }, state: state! };
  const history = new KeyHistory();
  const subject = { tenant: head.tenant, chain: keysChain, reader: history.reader };
  const keys = await decideChain(witnessing, subject, keysInput!).catch((error: unknown) => {
    if (!(error instanceof AnchorlogError && error.code === 'unreadable')) throw error;
    return rejectHead(`the key history cannot be read: ${error.message}`);
  });
  if (verdictOf(keys.outcome) === 'failed') return { outcome: { reason: 'bad-signature' }, keys };

  const entry = requireSignerEntry(head, history, signedBy);
  if (entry.ended && proof === null) rejectHead(`${describeEnd(entry)}, and the head was never logged`);
  const index = context && proof !== null ? requireLoggedIndex(context.checker, note, proof) : null;
  const unconfirmed = (outcome: Outcome): SignerCheck => ({
    outcome: { reason: outcome.reason, cause: 'key-history' },
    keys: { ...keys, outcome, witnessing: context && { question: context.question, state: state! } },
  });
  if (keys.outcome || !context || !state) return unconfirmed(keys.outcome!);

  const ended = entry.ended
    ? await requireBeforeEnd(context.checker, index!, entry, state.anchors.history, keyProofs)
    : null;
  const tooOld = checkAge(context.question, state) ?? checkAnswersReachHead(witnessing!, index);
  if (tooOld) return unconfirmed(tooOld);
  const { key, length: records, time } = head;
  return { keys, signed: { key: formatVkey(key), records, time, index, keys_chain: keysChain, key_ended: ended } };
}

/**
 * Checks that answers which are not fresh reach the leaf at which the head was logged. Earlier answers cannot show that
 * the key was still valid then.
 */
function checkAnswersReachHead({ question, state }: Witnessing, index: number | null): Outcome | undefined {
  if (answeredAt(question, state) === Infinity || index === null) return undefined;
  const counted = state.answers.filter(({ server }) => server.witness || question.policy.quorum === 'none');
  if (counted.some(({ checkpoint }) => checkpoint.size > index)) return undefined;
  return { reason: 'stale', cause: 'before-head' };
}
