import type { ServerFailure } from './faults.js';
import type { Question, Server } from './inputs.js';
import type { StatusAnswer } from './statuses.js';

/** A timeline with more times than this is rounded, so that a long chain takes little memory. */
const MAX_EXACT_TIMES = 2 ** 17;
/** Rounding makes records look later, so it stays under this share of the delay that is allowed. */
const MAX_ROUNDING_SHARE = 1 / 64;

/**
 * The times by which one server had a chain's anchors. An anchor with no date of its own takes the date of the next one
 * that has one, so leaving out a date can only make an anchor look later.
 */
export class Timeline {
  readonly server: Server;
  /** The timeline dates only the anchors that are longer than this. */
  readonly after: number;
  /** The server had the anchors longer than `ends[n - 1]`, up to the length `ends[n]`, by `times[n]`. */
  readonly ends: number[] = [];
  readonly times: number[] = [];
  /** The server's own status, if it gave one that names an anchor. */
  readonly status?: StatusAnswer;
  /** Whether the server gave a date for every anchor that was asked about. */
  isExact = false;
  /** The length up to which the log had the chain before the server began to follow it, if the server says. */
  backlog?: number;
  /** Why the server's signed timeline could not be read to its end. */
  refusal?: ServerFailure;
  /** By how many seconds a time may have been rounded up. */
  rounding = 0;
  readonly #question: Question;
  #room = MAX_EXACT_TIMES;

  constructor(question: Question, server: Server, after: number, status?: StatusAnswer) {
    this.#question = question;
    this.server = server;
    this.after = after;
    this.status = status;
  }

  /** The length of the longest anchor that has a date. */
  get end(): number {
    return this.ends.at(-1) ?? this.after;
  }

  /** The time by which the server had the chain's first anchor. */
  get first(): number {
    return (this.after > 0 ? this.status?.times!.first : undefined) ?? this.times[0] ?? Infinity;
  }

  /** Dates the anchors up to `length` that have no date yet. */
  add(length: number, time: number): void {
    if (length <= this.end) return;
    if (time !== this.times.at(-1)) this.times.push(time);
    this.ends[this.times.length - 1] = length;
    if (this.times.length > this.#room) this.#round();
  }

  /** The length of the longest anchor dated at or before `time`, even if the server's clock once stepped back. */
  lengthAt(time: number): number {
    return this.ends[this.times.findLastIndex((dated) => dated <= time)] ?? 0;
  }

  /** The time by which the server had this record, or Infinity. */
  timeOf(record: number): number {
    return this.times[this.ends.findIndex((end) => end >= record)] ?? Infinity;
  }

  /** Joins neighbouring times under the later one, but not the first, and never across an end of the period. */
  #round(): void {
    const { ends, times } = this;
    const { lateAfter, since = 0, asOf = 0 } = this.#question;
    const step = Math.min(2 * this.rounding || 2, Math.floor(lateAfter * MAX_ROUNDING_SHARE));
    const areClose = (a: number, b: number): boolean =>
      Math.floor(a / step) === Math.floor(b / step) && a < since === b < since && a <= asOf === b <= asOf;
    let kept = 1;
    for (let at = 2; at < times.length; at++) {
      const isJoined = step > 0 && areClose(times[kept]!, times[at]!);
      const time = isJoined ? Math.max(times[kept]!, times[at]!) : times[at]!;
      if (!isJoined) kept++;
      [ends[kept], times[kept]] = [ends[at]!, time];
    }
    ends.length = times.length = kept + 1;
    this.rounding = step;
    this.#room = Math.max(MAX_EXACT_TIMES, Math.ceil(1.5 * times.length));
  }
}
