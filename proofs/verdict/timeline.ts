import type { Finding } from '../profiles/profile.js';
import { formatTime, isBefore, parseInstant, type Instant } from '../time.js';

/** No quorum had the records from `from` to `to` before `time`. */
export interface Witnessing {
  from: number;
  to: number;
  time: number;
}

export interface Lateness {
  /** How long after its own time a record may be witnessed, in seconds. */
  allowed: number;
  stretches: readonly Witnessing[];
}

interface LateRecords {
  record: number;
  line: number;
  count: number;
  earliest: number;
}

/** Holds the times that records claim against each other, and against the witnesses' clocks. */
export class Timeline {
  readonly #onFinding: (finding: Finding) => void;
  readonly #lateness: Lateness | undefined;
  readonly #late = new Map<Witnessing, LateRecords>();
  #previous: Instant | undefined;
  /** How many records had a time that could be read. */
  timed = 0;

  constructor(onFinding: (finding: Finding) => void, lateness?: Lateness) {
    this.#onFinding = onFinding;
    this.#lateness = lateness;
  }

  add(text: string, record: number, line: number): void {
    const time = parseInstant(text);
    if (!time) return;
    this.timed++;
    if (this.#previous && isBefore(time, this.#previous)) {
      const message = `Record ${record} claims a time, ${text.slice(0, 40)}, before that of the record before it.`;
      this.#onFinding({ code: 'time-backwards', message, record, line });
    }
    this.#previous = time;

    const stretch = this.#lateness?.stretches.find(({ from, to }) => from <= record && record <= to);
    if (!stretch || stretch.time - time.seconds <= this.#lateness!.allowed) return;
    const late = this.#late.get(stretch) ?? { record, line, count: 0, earliest: time.seconds };
    this.#late.set(stretch, { ...late, count: late.count + 1, earliest: Math.min(late.earliest, time.seconds) });
  }

  end(): void {
    for (const [{ time }, { record, line, count, earliest }] of this.#late) {
      const records = count === 1 ? `Record ${record} was` : `${count} records, from record ${record} on, were`;
      const message =
        `${records} not witnessed before ${formatTime(time)}, long after the time claimed ` +
        `(${count === 1 ? '' : 'the earliest is '}${formatTime(earliest)}). A change before then would not show.`;
      this.#onFinding({ code: 'late-witnessing', message, record, line });
    }
  }
}
