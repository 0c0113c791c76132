import { latestReading } from '../time.js';
import type { ChainState } from './chain-state.js';
import type { Question } from './inputs.js';
import { quorumTime } from './quorum.js';
import { stretchFinder, type Stretch } from './witnessed.js';

const DAY = 86_400;
const MAX_LATE_RANGES = 1000;

/** Records that follow each other. */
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
 * Finds the records that were witnessed too long after the time that they claim. Time before the chain's first anchor
 * does not count, since a trail may be older than its anchoring.
 */
export class DelayCheck {
  /** The first ones. `lateRecords` and `longestDelay` are of all. */
  readonly late: LateRange[] = [];
  lateRecords = 0;
  longestDelay = 0;
  /** The records that are excused only because they are older than the first anchor, and when they were witnessed. */
  readonly adopted = { records: 0, since: 0 };

  /** How many records claim a time that cannot be read at all. */
  undated = 0;
  /** Set if the chain may be older than the answering mirrors know. Its first anchor then excuses nothing after it. */
  readonly isBeginningUnknown: boolean;

  readonly #lateAfter: number;
  readonly #findStretch: (record: number) => Stretch | undefined;
  readonly #timelines: ChainState['timelines'];
  readonly #firstLength: number;
  readonly #began: number;

  constructor(question: Question, state: ChainState) {
    this.#lateAfter = question.lateAfter;
    this.#findStretch = stretchFinder(question.policy, state.timelines);
    this.#timelines = state.timelines;
    this.#firstLength = state.firstLength;
    this.isBeginningUnknown = isBeginningUnknown(state);
    this.#began = this.isBeginningUnknown ? 0 : beginningOf(question, state);
  }

  /** Call in the records' order. */
  add(record: number, claimedTime: string): void {
    const stretch = this.#findStretch(record);
    const claimed = latestReading(claimedTime, (stretch?.witnessed ?? Infinity) + 2 * DAY);
    if (claimed === undefined) this.undated++;
    if (!stretch || claimed === undefined || stretch.witnessed - claimed <= this.#lateAfter) return;
    const { witnessed } = stretch;
    const delay = record <= this.#firstLength ? 0 : this.#delayOf(stretch, claimed);
    if (delay > this.#lateAfter) return this.#addLate({ from: record, to: record, claimed, witnessed, delay });
    this.adopted.records++;
    this.adopted.since = Math.max(this.adopted.since, witnessed);
  }

  /**
   * A quorum that joined late sees the whole chain begin at once. So the delay is also taken from the first anchor of
   * each mirror by itself. A mirror that was only slower than the quorum, as when it caught up, adds nothing.
   */
  #delayOf({ witnessed, had }: Stretch, claimed: number): number {
    const byMirrors = this.#timelines.map(({ server, times: [first = Infinity] }) => {
      const took = had.find((one) => one.server === server)?.time ?? Infinity;
      return Math.min(took, witnessed) - Math.max(claimed, first);
    });
    return Math.max(witnessed - Math.max(claimed, this.#began), ...byMirrors);
  }

  #addLate(next: LateRange): void {
    this.lateRecords++;
    this.longestDelay = Math.max(this.longestDelay, next.delay);
    const last = this.late.at(-1);
    if (last?.to !== next.from - 1) return void (this.late.length < MAX_LATE_RANGES && this.late.push(next));
    last.to = next.to;
    last.claimed = Math.min(last.claimed, next.claimed);
    last.witnessed = Math.max(last.witnessed, next.witnessed);
    last.delay = Math.max(last.delay, next.delay);
  }
}

/**
 * Mirrors that joined later see a back-dated chain as an adopted one, so while a witness is unheard, another must have
 * seen the chain begin. A bundle needs every witness: its maker could leave out the one that knows better, or put in
 * its answer from before the chain, and a log can make a late mirror believe that it saw the beginning.
 */
function isBeginningUnknown({ timelines, silent, answers }: ChainState): boolean {
  // A scan is the auditor's own choice to do without dates.
  if (answers.some(({ scanned }) => scanned)) return false;
  const first = Math.min(...timelines.map(({ times }) => times[0] ?? Infinity));
  const unheard = [
    ...silent.filter(({ server }) => server.keys.length > 0),
    ...answers.filter(({ latest, madeAt }) => !latest && madeAt < first),
  ];
  if (!timelines.some((timeline) => unheard.some(({ server }) => server === timeline.server))) return false;
  const isBundle = answers.some(({ madeAt }) => madeAt < Infinity);
  return isBundle || !timelines.some(({ sawBeginning }) => sawBeginning);
}

/**
 * When a quorum first had the chain. If those who answered are no quorum, the silent witnesses are taken to have had it
 * all along: else keeping one of them quiet would make every record older than the first anchor.
 */
function beginningOf({ policy }: Question, { timelines, silent }: ChainState): number {
  const isSilent = new Set(silent.map(({ server }) => server));
  const firsts = (whenSilent: number): Parameters<typeof quorumTime>[1] =>
    timelines.map(({ server, times }) => ({
      server,
      time: isSilent.has(server) ? whenSilent : (times[0] ?? Infinity),
    }));
  const known = quorumTime(policy, firsts(Infinity));
  return known === Infinity ? quorumTime(policy, firsts(0)) : known;
}
