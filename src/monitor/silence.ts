import pLimit from 'p-limit';
import { duration } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { AnchorDates } from './anchor-dates.js';
import { findExpected, SERIES_AT_ONCE, type Expectation } from './expected.js';
import type { Round } from './round.js';
import type { Series } from './series.js';
import type { SeriesState } from './state.js';

export const NEVER_ANCHORED = 'it has no anchor';
const UNNAMED =
  'Its name is unknown, so it may be an old generation of a rotated file: give the names with --expect or a token, ' +
  'or leave it out with --ended';

/** When a series was last anchored, as a round's report gives it. */
export interface SeriesReport {
  chain: string | null;
  /** That of the first generation. */
  tag: string;
  generations: number;
  last_anchor: number | null;
  overdue: boolean;
}

interface Watched extends Series {
  state: SeriesState;
}

/**
 * Finds the series that have had no anchor for too long. Each round asks about a series' newest generation. An older one
 * can still get late lines, but it is asked about only once the log's leaves show a new anchor of it.
 */
export class SilenceCheck {
  readonly #round: Round;
  readonly #dates: AnchorDates;
  readonly #every: number;
  /** The size of the head when the round's reading of leaves began. */
  readonly #size: number;
  readonly #watched: Watched[];
  readonly #generations = new Map<string, { state: SeriesState; generation: number }>();

  /** Finds the expected series. Call it before the round's leaves are read. */
  static async begin(round: Round, expectation: Expectation, answering: readonly Server[]): Promise<SilenceCheck> {
    const dates = new AnchorDates(round, answering);
    return new SilenceCheck(round, dates, expectation.every, await findExpected(round, expectation, dates, answering));
  }

  private constructor(round: Round, dates: AnchorDates, every: number, expected: readonly Series[]) {
    this.#round = round;
    this.#dates = dates;
    this.#every = every;
    this.#size = round.state.head?.size ?? Infinity;
    const before = new Map(round.state.series.map((state) => [`${state.tag} ${state.name}`, state]));
    this.#watched = expected.map(({ name, tags }) => {
      const earlier = before.get(`${tags[0]} ${name}`);
      // The leaves that were read so far were not searched for this series' late lines.
      if (!earlier && tags.length > 2) round.state.read = 0;
      return { name, tags, state: { ...earlier, tag: tags[0]!, name, generations: tags.length } };
    });
    round.state.series = this.#watched.map(({ state }) => state);
    // A generation that is also named alone is always asked about, so its series takes its place here.
    for (const { tags, state } of this.#watched.toSorted((a, b) => a.tags.length - b.tags.length)) {
      tags.forEach((tag, at) => this.#generations.set(tag, { state, generation: at + 1 }));
    }
  }

  /** Takes note of an anchor among the log's leaves. */
  see(tag: string, index: number): void {
    const { state, generation } = this.#generations.get(tag) ?? {};
    if (state && index > (state.seen?.index ?? -1)) state.seen = { generation: generation!, index };
  }

  /** Dates each series, and reports those that are overdue. */
  async finish(): Promise<SeriesReport[]> {
    const { findings, clock } = this.#round;
    // Judge by the time before the first request, so that a long round does not age the series that it asked first.
    const now = clock();
    const limit = pLimit(SERIES_AT_ONCE);
    await Promise.all(this.#watched.map((series) => limit(() => this.#update(series, now))));
    const { areEnough } = this.#dates;
    if (!areEnough) findings.unwatched('too few mirrors gave statuses to tell when a chain was last anchored');

    return this.#watched.map(({ state }) => {
      const { name, tag, generations, last } = state;
      const overdue = this.#isOverdue(state, now);
      if (overdue && areEnough) {
        const silence = last
          ? `its last anchor was at ${formatTime(last.time)}, and one is expected every ${duration(this.#every)}`
          : NEVER_ANCHORED;
        findings.overdue(name ?? tag, name === null ? `${silence}. ${UNNAMED}` : silence);
      }
      return { chain: name, tag, generations, last_anchor: last?.time ?? null, overdue };
    });
  }

  async #update({ name, tags, state }: Watched, now: number): Promise<void> {
    const asked = new Set<string>();
    const ask = async (tag: string | undefined): Promise<void> => {
      if (tag === undefined || asked.has(tag)) return;
      asked.add(tag);
      const latest = await this.#dates.latest(tag);
      // An anchor keeps its first date, which is never in the future, so that a silence shows even if all clocks are fast.
      if (latest && latest.index > (state.last?.index ?? -1))
        state.last = { index: latest.index, time: Math.min(latest.time, this.#round.clock()) };
    };
    // An unnamed chain that has gone quiet is most likely an old generation, so it is treated as one.
    const isQuiet = name === null && state.last && this.#isOverdue(state, now) && this.#round.state.read >= this.#size;
    if (!isQuiet) await ask(tags.at(-1));
    if (state.seen && state.seen.index > (state.last?.index ?? -1)) await ask(tags[state.seen.generation - 1]);
    // The reading of leaves may be behind, and late lines most often go to the generation before the newest.
    if (this.#isOverdue(state, now)) await ask(tags.at(-2));
  }

  #isOverdue({ last }: SeriesState, now: number): boolean {
    return !last || now - last.time > this.#every;
  }
}
