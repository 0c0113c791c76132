import { latestPossibleTime } from '../time.js';
import type { ChainState } from './chain-state.js';
import type { Question, Server } from './inputs.js';
import { quorumTime } from './quorum.js';
import { witnessedRangeFinder, type WitnessedRange } from './witnessed-ranges.js';

const DAY = 86_400;
const MAX_LATE_RANGES = 1000;

/** A run of consecutive late records. */
export interface LateRange {
  from: number;
  to: number;
  /** The earliest time that they claim. */
  claimed: number;
  /** By when a quorum had them all. */
  witnessed: number;
  /** The longest of their delays, in seconds. */
  delay: number;
}

/**
 * Finds records that may be back-dated: those witnessed more than `lateAfter` after the time that they claim.
 *
 * Time before the chain's first anchor does not count as delay, because an existing trail may be adopted, that is,
 * anchored for the first time long after it was written.
 */
export class DelayCheck {
  /** The first `MAX_LATE_RANGES` ranges. `lateRecords` and `longestDelay` take all late records into account. */
  readonly late: LateRange[] = [];
  lateRecords = 0;
  longestDelay = 0;
  /** How many records are excused only because they predate the first anchor, and by when all were witnessed. */
  readonly adopted = { records: 0, since: 0 };

  /** How many records claim a time that cannot be read at all. */
  undated = 0;
  /**
   * Whether the chain may be older than the answering mirrors know. If so, only the records under the first anchor
   * count as adopted.
   */
  readonly isBeginningUnknown: boolean;

  readonly #lateAfter: number;
  readonly #findRange: (record: number) => WitnessedRange | undefined;
  /** When each mirror first had the chain, or its series. */
  readonly #firsts: { server: Server; time: number }[];
  readonly #firstLength: number;
  /** The time from which delays count: when a quorum first had the chain, or 0 if that is unknown. */
  readonly #chainStart: number;

  constructor(question: Question, state: ChainState) {
    this.#lateAfter = question.lateAfter;
    this.#findRange = witnessedRangeFinder(question.policy, state.timelines);
    // A gap in a scan's cosignatures is like a silence, which a mirror that saw the chain begin makes up for.
    const isGapExcused = !state.isFromBundle && state.timelines.some(({ backlog }) => backlog === 0);
    this.#firsts = firstTimesOf(state, (lacked, had) => (isGapExcused ? had : lacked || had));
    this.#firstLength = state.seriesSince ? 0 : state.firstLength;
    this.isBeginningUnknown = isBeginningUnknown(state);
    this.#chainStart = this.isBeginningUnknown ? 0 : chainStartTime(question, state);
  }

  /** Checks one record. Call it in the order of the records. */
  add(record: number, claimedTime: string): void {
    const range = this.#findRange(record);
    // A timestamp in an ambiguous format is not taken to mean a time more than two days after it was witnessed.
    const claimed = latestPossibleTime(claimedTime, (range?.witnessed ?? Infinity) + 2 * DAY);
    if (claimed === undefined) this.undated++;
    if (!range || claimed === undefined || range.witnessed - claimed <= this.#lateAfter) return;
    const { witnessed } = range;
    const delay = record <= this.#firstLength ? 0 : this.#measureDelay(range, claimed);
    if (delay > this.#lateAfter) return this.#addLate({ from: record, to: record, claimed, witnessed, delay });
    this.adopted.records++;
    this.adopted.since = Math.max(this.adopted.since, witnessed);
  }

  /**
   * A record's delay in seconds: the longest that the quorum or any single mirror shows.
   *
   * Witnesses that joined late see the whole chain begin at once, which would hide back-dating. So each mirror also
   * measures the delay from the time of its own first anchor. The mirror's time for the record is capped at the
   * quorum's, so that a mirror which was merely slower, as when catching up, adds nothing.
   */
  #measureDelay({ witnessed, had }: WitnessedRange, claimed: number): number {
    const byMirrors = this.#firsts.map(({ server, time: first }) => {
      const took = had.find((one) => one.server === server)?.time ?? Infinity;
      return Math.min(took, witnessed) - Math.max(claimed, first);
    });
    return Math.max(witnessed - Math.max(claimed, this.#chainStart), ...byMirrors);
  }

  #addLate(next: LateRange): void {
    this.lateRecords++;
    this.longestDelay = Math.max(this.longestDelay, next.delay);
    const last = this.late.at(-1);
    if (last?.to !== next.from - 1) {
      if (this.late.length < MAX_LATE_RANGES) this.late.push(next);
      return;
    }
    last.to = next.to;
    last.claimed = Math.min(last.claimed, next.claimed);
    last.witnessed = Math.max(last.witnessed, next.witnessed);
    last.delay = Math.max(last.delay, next.delay);
  }
}

/**
 * Whether a witness that was not heard from may know that the chain is older than it seems.
 *
 * To a mirror that joined later, a back-dated chain looks like an adopted one. So if a witness is silent, another must
 * have seen the chain begin. With a bundle even that is not enough, and every witness must show an anchor of the chain:
 * the bundle's maker could leave out the one that knows better, or include its answer from before the chain, and a log
 * can make a late mirror believe that it saw the beginning.
 */
export function isBeginningUnknown({ timelines, silent, answers, isFromBundle: isBundle }: ChainState): boolean {
  const unanswered = [
    ...silent,
    ...answers.filter(({ latest }) => isBundle && !latest),
    // The log may have withheld the cosignatures from before the chain, and with them the first ones of it.
    ...answers.filter(({ scanned }) => scanned?.lackedAt(1) === 0),
  ];
  if (!timelines.some((timeline) => unanswered.some(({ server }) => server === timeline.server))) return false;
  return isBundle || !timelines.some(({ backlog, status }) => backlog === 0 || status?.scanned?.lackedAt(1));
}

/**
 * When a quorum first had the chain. If the witnesses that answered are not a quorum, the silent ones are assumed to
 * have had it from time 0. Otherwise, silencing one witness would make every record look older than the first anchor.
 */
export function chainStartTime({ policy }: Question, state: ChainState): number {
  const silentServers = new Set(state.silent.map(({ server }) => server));
  const firsts = (whenSilent: number): Parameters<typeof quorumTime>[1] =>
    firstTimesOf(state, (lacked) => lacked).map(({ server, time }) => ({
      server,
      time: silentServers.has(server) ? whenSilent : time,
    }));
  const known = quorumTime(policy, firsts(Infinity));
  return known === Infinity ? quorumTime(policy, firsts(0)) : known;
}

/**
 * A series counts from its first anchor. Otherwise each rotation would adopt whatever the new file claims.
 * @param ofScan chooses between the last time at which a scanned witness lacked the chain, or 0, and the first with it.
 */
function firstTimesOf(
  { timelines, seriesSince }: ChainState,
  ofScan: (lacked: number, had: number) => number,
): { server: Server; time: number }[] {
  return timelines.map(({ server, first, status }) => {
    const start = status?.scanned ? ofScan(status.scanned.lackedAt(1), first) : first;
    return { server, time: Math.min(start, seriesSince?.get(server) ?? start) };
  });
}
