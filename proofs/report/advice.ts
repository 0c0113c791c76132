import { quote } from '../errors.js';
import { formatTime } from '../time.js';
import type { ChainDecision, Witnessing } from '../verdict/decide.js';
import type { Failure } from '../verdict/comparison.js';
import type { DelayCheck } from '../verdict/delay.js';
import type { Question } from '../verdict/inputs.js';
import { answeredAt, checkAge, type Poll } from '../verdict/poll.js';
import type { Outcome, Reason } from '../verdict/reasons.js';
import { describeLacking } from './lacking.js';
import { adviseOnSince, describeDoubtfulStart } from './start.js';
import { isExactlyDated, latestAsOf } from './times.js';
import { firstFew, formatCount, range } from './words.js';

// The advice in a report: what to do next. A step is suggested only where it can work.

/** The facts about how the check was called that decide which advice can work. */
export interface CallMode {
  /** Set if the answers came from a bundle. */
  bundleNonce?: string;
  isFolder?: boolean;
  hasMaxAge?: boolean;
  /** Set if the chain that was named has no anchor, and one whose name differs only in capitals or spaces has. */
  nearName?: string;
}

const DAMAGED = 'Do not rely on the file from this record on. Keep it as it is, and ask its owner for the original.';
const FILE_ORDER =
  'First check that you gave every file of the chain, and no other. If they are named at random, give the oldest first.';

const FIRST_RECORD = 'If its oldest lines were deleted, say where it starts with --first-record N.';

const FIXED_ADVICE: Partial<Record<Reason, string>> = {
  'split-view': "Trust nothing from this log. Keep this report, and tell the witnesses' operators.",
  schema: DAMAGED,
  'chain-mismatch': 'Check that this is the file of the chain that you were asked to audit.',
  'sequence-mismatch': `Records were removed, added or reordered. ${DAMAGED}`,
  'genesis-mismatch': `The file does not start where a chain starts. ${DAMAGED}`,
  'link-mismatch': `This record, or the one before it, was changed or put in later. ${DAMAGED}`,
  'digest-mismatch': `This record was changed after it was written. ${DAMAGED}`,
  replaced: 'This is not the chain that was anchored. Keep the file as it is, and ask its owner for the original.',
  'bad-signature': 'Do not take the signed head as proof of who wrote the records.',
  'no-policy': 'Run this again with --policy, --tenant and --chain. Get the policy from someone that you trust.',
  'no-witness': "Use a policy with a witness, or give --trust-log if you accept the log's own word.",
};

const MAY_LAG = 'If that is done, a witness is behind, and the log shows the anchor only once a quorum has it.';

const NEW_BUNDLE = 'Ask for a new bundle, made with a --nonce of your own while the witnesses can be reached.';

/** The codes of errors that show a server to have other keys than the policy, or not to know the policy's log. */
const OF_ANOTHER_POLICY = new Set(['wrong-key', 'other-log', 'unknown-log', 'bad-signature', 'not-cosigned']);

/** Advice for a check in which too few of the servers that were asked gave an answer that counts. */
function adviseOnSilence({ silent, answers }: Poll, { hasMaxAge }: CallMode): string[] {
  const failures = silent.map(({ server, error }) => {
    const { code = '', status } = error as { code?: string; status?: number };
    return { name: server.name, code, isForeign: OF_ANOTHER_POLICY.has(code), isLocked: status === 401 };
  });
  const foreign = firstFew(failures.filter(({ isForeign }) => isForeign).map(({ name }) => name));
  const locked = firstFew(failures.filter(({ isLocked }) => isLocked).map(({ name }) => name));
  const isDown = failures.every(({ code }) => code === 'unreachable');
  const copy =
    isDown && !hasMaxAge && answers.some(({ server }) => !server.witness)
      ? " With --max-age 1h, the log's copy of their cosignatures counts, but a cut of that hour would not show."
      : '';
  const canWait = failures.some(({ isForeign, isLocked }) => !isForeign && !isLocked) || failures.length === 0;
  return [
    foreign &&
      `The policy does not fit the answers of ${foreign}, which show another log or another key. ` +
        'Ask whoever gave you the policy whether it is the current one for these records.',
    locked && `Ask for a read token for ${locked}, and give it with --read-tokens.`,
    canWait ? `Try again when those listed as silent can be reached.${copy}` : '',
  ].filter(Boolean);
}

/** Advice for an outcome that follows from the servers' answers alone. Undefined for any other outcome. */
export function adviseOnPoll(
  { reason, cause }: Outcome,
  question: Question,
  poll: Poll,
  call: CallMode,
): string[] | undefined {
  const isBundle = call.bundleNonce !== undefined;
  if (reason === 'split-view' || reason === 'no-witness') return [FIXED_ADVICE[reason]!];
  if (cause === 'joined-late') {
    return ['Ask for all that has been anchored, or use a policy whose witnesses had the chain at the as-of time.'];
  }
  if (cause === 'undated' && poll.answers.some(({ signed }) => !signed)) {
    return [
      'Cosignatures date anchors only to the hour. Ask for the records up to the next hour, or ask about an earlier time.',
    ];
  }
  if (isBundle && cause === 'next-generation')
    return [NEW_BUNDLE, "To check only the first generation, put #1 after the chain's name."];
  if (isBundle && reason === 'no-history' && question.since !== undefined)
    return [`${NEW_BUNDLE} If it is made with --since, that must reach back to the oldest record here.`];
  if (isBundle && reason === 'no-answer' && poll.answers.length === 0) {
    const wanted = call.isFolder ? 'all of the tenant, with no chain named' : 'this chain, or for all of the tenant';
    return [`The bundle was made for another chain, or under another policy. Ask for one that is made for ${wanted}.`];
  }
  if (isBundle && (reason === 'no-answer' || reason === 'no-history')) return [NEW_BUNDLE];
  if (reason === 'no-answer') return adviseOnSilence(poll, call);
  if (cause === 'undated')
    return ["Ask the witnesses' operators to upgrade their mirrors, so that they give timelines."];
  if (reason === 'no-history') return ["Try again later, and tell the witnesses' operators if it stays so."];
  if (reason !== 'stale') return undefined;
  if (!isBundle)
    return ['Try again when the witnesses have cosigned anew, or allow older cosignatures with --max-age.'];
  const made = answeredAt(question, poll);
  const canAccept =
    cause === undefined && question.asOf === undefined && !call.hasMaxAge && made >= (question.since ?? 0);
  const accept = `To check only what had been anchored when this one was made, add --as-of ${formatTime(made)}.`;
  if (cause === 'no-nonce') return [accept];
  return [NEW_BUNDLE, ...(canAccept ? [accept] : [])];
}

export function adviseAsOf(what: string, asOf: number): string {
  return (
    `If ${what} is an earlier export, give the time at which it was made. What is absent is excused only up to ` +
    `--as-of ${formatTime(asOf)}, so do not accept one that was made later.`
  );
}

export function adviseOnName(near: string): string {
  return `Capitals and spaces count in a name. This one has no anchor, but ${quote(near)} has. If you mean that, give it.`;
}

function adviseOnFailure({ reason, gap, divergence }: Failure): string {
  if (gap) return `Ask for ${range(gap.from, gap.to)}.`;
  return reason === 'truncated'
    ? `Ask for the records up to ${formatCount(divergence.anchored!)}.`
    : FIXED_ADVICE[reason]!;
}

export function adviseOnChain(decision: ChainDecision, call: CallMode): string[] {
  const { outcome, witnessing, failure, laterFailure, file, tail, delays } = decision;
  if (!outcome) return [];
  if (call.nearName !== undefined) return [adviseOnName(call.nearName)];
  const mayBeMisordered = !call.isFolder && failure?.divergence.file !== undefined;
  const order =
    mayBeMisordered && ['sequence-mismatch', 'genesis-mismatch', 'link-mismatch', 'replaced'].includes(outcome.reason)
      ? [FILE_ORDER]
      : [];
  const period =
    witnessing && failure?.gap?.from === 1 && decision.absent > 0 ? adviseOnSince(witnessing, decision.absent) : [];
  const later = laterFailure ? [adviseOnFailure(laterFailure)] : [];
  if (failure?.gap) return [adviseOnFailure(failure), ...later, ...period, ...order];
  const doubt = witnessing && describeDoubtfulStart(outcome, witnessing, decision.absent);
  if (doubt) return [doubt[1]];
  const fixed = FIXED_ADVICE[outcome.reason];
  const mayStartLater =
    outcome.reason === 'replaced' && file.matched === 0 && file.first === 1 && witnessing?.question.since;
  if (fixed || !witnessing) return [fixed!, ...order, ...(mayStartLater && !call.isFolder ? [FIRST_RECORD] : [])];

  const { question, state } = witnessing;
  const pollAdvice = adviseOnPoll(outcome, question, state, call);
  if (pollAdvice) return pollAdvice;
  if (outcome.reason === decision.lacking?.reason) return [describeLacking(outcome, state.profile!)[1]];
  if (outcome.reason === 'unchecked-files') return ['Ask the owner for the records alone, as they were anchored.'];
  if (outcome.reason === 'truncated') {
    const asOf = call.isFolder ? undefined : latestExportTime(decision);
    const ask = adviseOnFailure(failure!);
    return asOf === undefined ? [ask] : [ask, adviseAsOf('the file', asOf)];
  }
  if (outcome.reason === 'witnessed-late') return adviseOnDelay(witnessing, delays!, call);
  const accept =
    outcome.reason === 'unanchored-tail' && !checkAge(question, state)
      ? [`To accept them unconfirmed, add --allow-tail ${tail}.`]
      : [];
  const isTorn = outcome.reason === 'unanchored-tail' && tail === file.fragments.length + file.partial;
  if (isTorn)
    return ['Look at that text: a crash or a cut leaves such, but it could have been put there later.', ...accept];
  return [adviseOnUncovered(witnessing, file.records, file.nextAnchor?.length, call), ...accept];
}

/** The latest time at which a truncated file could have been a complete export, if there is such a time. */
export function latestExportTime({ witnessing, file, tail }: ChainDecision): number | undefined {
  if (witnessing!.question.asOf !== undefined || file.matched === 0 || tail > witnessing!.question.allowTail)
    return undefined;
  return latestAsOf(witnessing!, file.records);
}

/** @param next the length of the first anchor past the file's end. */
function adviseOnUncovered(
  { question, state }: Witnessing,
  records: number,
  next: number | undefined,
  call: CallMode,
): string {
  if (next !== undefined) return `Ask for the records up to ${formatCount(next)}, where the next anchor ends.`;
  if (state.anchored > state.vouched) {
    return call.bundleNonce === undefined ? 'Try again when the witnesses have caught up with the log.' : NEW_BUNDLE;
  }
  if (call.bundleNonce !== undefined) {
    const made = formatTime(answeredAt(question, state));
    return `The bundle knows only what was anchored by ${made}. Ask for a new one, made once these records are anchored.`;
  }
  if (state.anchored > 0) return 'Ask the owner to anchor the newest records.';
  const check = "Check the tenant, the chain's name, and that the policy is for the log that has this chain.";
  if (records === 0) return `${check} If they are right, ask the owner to say where its records are.`;
  return `${check} If they are right, ask the owner to anchor it. ${MAY_LAG}`;
}

function adviseOnDelay(
  witnessing: Witnessing,
  { longestDelay: longest, isBeginningUnknown }: DelayCheck,
  call: CallMode,
): string[] {
  const allowed = longest > 4 * 86_400 ? `${Math.ceil(longest / 86_400)}d` : `${Math.ceil(longest / 3600)}h`;
  const accept = `To accept delays this long, add --late-after ${allowed}.`;
  const lacked = witnessing.state.answers.flatMap(({ scanned }) => scanned?.lackedAt(1) ?? []);
  if (lacked.includes(0)) {
    const why = 'A witness joined after the chain began, or the log gave none of its cosignatures from before then.';
    return [`${why} Use a policy whose witnesses saw it begin, or a --log that has them.`, accept];
  }
  if (lacked.length > 0) {
    const ask =
      'Ask the owner why these records were anchored so late, and the log whether it lacks cosignatures of that time.';
    return [ask, accept];
  }
  if (isBeginningUnknown) {
    const again =
      call.bundleNonce === undefined
        ? 'Try again when those listed as silent can be reached, or add to your policy a mirror that followed the log when this chain began.'
        : `${NEW_BUNDLE} Or ask the witnesses yourself, without --bundle.`;
    return [
      `${again} Take a witness out of your policy only if it is gone for good, or keeps only checkpoints.`,
      accept,
    ];
  }
  if (isExactlyDated(witnessing)) {
    return [
      'Ask the owner why these records were anchored so late. Until then they could have been added or changed.',
      accept,
    ];
  }
  const again =
    call.bundleNonce === undefined
      ? 'Try again when a quorum of mirrors gives timelines'
      : 'Ask for a new bundle, made when a quorum of mirrors gives timelines';
  return [
    `${again}: an anchor that has no date takes that of a later one. A mirror of 0.1.0 must be upgraded first.`,
    accept,
  ];
}
