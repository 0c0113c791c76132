import { quote } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import { AAT } from '../profiles/aat.js';
import type { Finding } from '../profiles/profile.js';
import { formatTime, isBefore, parseInstant, type Instant } from '../time.js';
import type { VerifierKey } from '../tlog/keys.js';
import type { Comparison, VerifyHooks } from '../verdict/comparison.js';
import type { Witnessing } from '../verdict/decide.js';
import { witnessedRangeFinder, type WitnessedRange } from '../verdict/witnessed-ranges.js';
import { ConductReview, findLoss } from './conduct.js';
import { formatCount } from './words.js';

const KEPT_OF_EACH_CODE = 25;
/** How many seconds two well-synchronised clocks may differ by. */
const CLOCK_SLACK = 300;

/**
 * Collects findings as the records are read: things that are worth a look and do not change the verdict. It keeps the
 * first few of each code and counts the rest, so that a long file gives a short report.
 */
export class Findings implements VerifyHooks {
  /** How many records had a time in RFC 3339. */
  timed = 0;
  /** A time before which the file cannot have been made, going by what its records claim. */
  notBefore = 0;
  /** The key that signed the chain's opening, if it has one. */
  openedBy?: VerifierKey;

  readonly #kept: Finding[] = [];
  readonly #counts = new Map<string, number>();
  readonly #conduct = new ConductReview((finding) => this.onFinding(finding));
  readonly #findRange: ((record: number) => WitnessedRange | undefined) | undefined;
  #place = { record: 0, line: 0 };
  #previous: Instant | undefined;

  constructor(witnessing?: Witnessing) {
    this.#findRange = witnessing && witnessedRangeFinder(witnessing.question.policy, witnessing.state.timelines);
  }

  readonly onFinding = (finding: Finding): void => {
    const count = (this.#counts.get(finding.code) ?? 0) + 1;
    this.#counts.set(finding.code, count);
    if (count <= KEPT_OF_EACH_CODE) this.#kept.push(finding);
  };

  readonly onRecord = (_head: Uint8Array, record: number, line: number, time?: string): void => {
    this.#place = { record, line };
    if (time !== undefined) this.#reviewTime(time, record);
  };

  readonly onObject = (record: JsonObject, profile: string): void => {
    if (profile === AAT) this.#conduct.review(record, this.#place);
  };

  readonly onOpening = (key: VerifierKey): void => void (this.openedBy = key);

  readonly onAction = (event: JsonObject, record: number): void => {
    const loss = findLoss(event, record);
    if (loss) this.onFinding(loss);
  };

  /** Returns the findings. Call it once, after the file has been read. */
  list(file: Comparison): Finding[] {
    const { badRecord, unfinishedLine: line, records } = file;
    if (!badRecord) this.#conduct.end();
    if (!badRecord && line !== undefined) {
      const message = `The file ends in the middle of a record, at line ${line}. It may still be being written.`;
      this.onFinding({ code: 'unfinished-record', message, record: records + 1, line });
    }
    const more = [...this.#counts]
      .filter(([, count]) => count > KEPT_OF_EACH_CODE)
      .map(([code, count]) => ({
        code,
        message: `${count - KEPT_OF_EACH_CODE} more of the kind ${code} are not listed.`,
      }));
    return [...this.#kept.map((finding) => ({ ...finding, ...file.fileOf(finding.record) })), ...more];
  }

  #reviewTime(text: string, record: number): void {
    const time = parseInstant(text);
    if (!time) return this.#reportTime('unreadable-time', text, 'which is not in RFC 3339');
    this.timed++;
    if (this.#previous && isBefore(time, this.#previous)) {
      this.#reportTime('time-backwards', text, 'before that of the record before it');
    }
    this.#previous = time;
    this.notBefore = Math.max(this.notBefore, time.seconds - CLOCK_SLACK);
    const witnessed = this.#findRange?.(record)?.witnessed ?? Infinity;
    if (time.seconds > witnessed + CLOCK_SLACK) {
      this.#reportTime('time-after-witnessing', text, `after it was witnessed at ${formatTime(witnessed)}`);
    }
  }

  #reportTime(code: string, text: string, what: string): void {
    const message = `Record ${formatCount(this.#place.record)} claims a time, ${quote(text.slice(0, 40))}, ${what}.`;
    this.onFinding({ code, message, ...this.#place });
  }
}
