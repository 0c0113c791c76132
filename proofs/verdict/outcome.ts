import { formatTime } from '../time.js';
import { meetsQuorum } from '../tlog/policy.js';
import type { Panel, Statement } from './panel.js';
import { witnessesAmong } from './parties.js';
import type { FailureReason, Report, UnconfirmedReason } from './report.js';
import { areComplete, type Assurance } from './standing.js';

// The steps to a verdict that one chain and a whole tenant have in common.

export type Outcome = Pick<Report, 'verdict' | 'reason' | 'detail'>;

export interface Tolerance {
  /** Unix seconds. Anchors taken after this time may lie past the file's end. */
  asOf?: number;
  /** Under `quorum none`, take the log's word that it hides no anchor. Default false. */
  trustLog?: boolean;
  /** In seconds, how old the answers from a bundle or a scan may be. Default: any age for a bundle, an hour for a scan. */
  maxAge?: number;
}

type Heard = Assurance & { panel: Panel };

export function failed(reason: FailureReason, detail: string): Outcome {
  return { verdict: 'failed', reason, detail };
}

export function unconfirmed(reason: UnconfirmedReason, detail: string): Outcome {
  return { verdict: 'unconfirmed', reason, detail };
}

export function splitView(split: string | undefined): Outcome | undefined {
  return split === undefined ? undefined : failed('split-view', `The log has two different histories: ${split}.`);
}

/** @param hidden what too few answers cannot rule out. */
export function doubtAnswers({ panel, complete }: Heard, { trustLog }: Tolerance, hidden: string): Outcome | undefined {
  if (panel.policy.quorum === 'none' && trustLog !== true) {
    return unconfirmed('no-witness', 'The policy needs no witness, so only the log says what was anchored.');
  }
  return complete ? undefined : unconfirmed('no-answer', `Too few answered to rule out ${hidden}.`);
}

/**
 * A mirror that joined later has nothing to say of an earlier time, and would let any cut pass.
 * @param knowing the answers that name anything.
 */
export function doubtAsOf(
  { asOf, policy }: Panel,
  knowing: readonly Statement[],
  subject: string,
): Outcome | undefined {
  if (asOf === undefined) return undefined;
  const parties = knowing.filter((one) => one.asOf === asOf).map(({ party }) => party);
  // The word of a witness on whom the quorum does not depend is not enough.
  const isEnough = areComplete(policy, parties) || meetsQuorum(policy, witnessesAmong(parties));
  if (parties.length > 0 && isEnough) return undefined;
  const detail = `Too few witnesses had ${subject} by ${formatTime(asOf)}, and more has been anchored than is here.`;
  return unconfirmed('not-anchored', detail);
}

/** The time up to which the answers speak, which is never one that has not come; null for now. */
export function timeOfVerdict({ panel, heardAt }: Heard): number | null {
  const time = Math.min(panel.asOf ?? Infinity, heardAt);
  return time === Infinity ? null : Math.min(time, panel.convenedAt);
}

export function doubtAge(heard: Heard, { asOf, maxAge = Infinity }: Tolerance): Outcome | undefined {
  // Whoever makes a bundle can ask as of a day that has not come, and can pick an early one to leave out what followed.
  if (asOf !== undefined && heard.heardAt < asOf) {
    return unconfirmed('stale', `The answers are from ${formatTime(heard.heardAt)}, before the time asked about.`);
  }
  const time = asOf === undefined ? (timeOfVerdict(heard) ?? Infinity) : heard.heardAt;
  if (Math.floor(Date.now() / 1000) - time <= maxAge) return undefined;
  return unconfirmed('stale', `The answers speak only up to ${formatTime(time)}, which is over ${maxAge} seconds ago.`);
}
