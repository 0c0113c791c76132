import type { AnchorPoint } from '../anchor/history.js';
import { commitToHead } from '../anchor/leaf.js';
import { counted } from '../counted.js';
import { equalBytes } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { RecordError, type Demands, type Finding, type Reader, type ReadingContext } from '../profiles/profile.js';
import { ChainFiles, type ChainInput } from './chain-files.js';
import { Findings } from './findings.js';
import type { Divergence, FailureReason, Report } from './report.js';
import { Timeline, type Lateness } from './timeline.js';

export type { ChainInput };

export interface Failure {
  reason: FailureReason;
  /** A sentence for a person. */
  detail: string;
  divergence: Divergence | null;
}

export interface Subject extends Demands {
  tenant?: string;
  chain?: string;
  /** The chain's tag and its anchors, the shortest first. */
  anchored?: { tag: Uint8Array; anchors: Iterable<AnchorPoint> };
  lateness?: Lateness;
  onRecord?: (head: Uint8Array, position: number) => void;
}

/** Reads a chain once, and holds every anchor against it on the way. */
export class Comparison {
  /** How many sound records were read. */
  records = 0;
  /** The longest anchor that the file matches, along with all before it. */
  matched = 0;
  matchedCount = 0;
  identity?: { profile: string; chain?: string };
  unfinishedLine?: number;
  readonly findings = new Findings();
  readonly timeline: Timeline;
  /** What the profile has to add to the report's two lists. */
  readonly scope: Pick<Report, 'checked' | 'not_checked'> = { checked: [], not_checked: [] };

  readonly #subject: Subject;
  readonly #anchors: Iterator<AnchorPoint>;
  #files?: ChainFiles;
  #next: AnchorPoint | undefined;
  #differing?: Divergence;
  #badRecord?: RecordError;

  constructor(subject: Subject) {
    this.#subject = subject;
    this.timeline = new Timeline((finding) => this.#find(finding), subject.lateness);
    this.#anchors = (subject.anchored?.anchors ?? [])[Symbol.iterator]();
    this.#next = this.#nextAnchor();
  }

  async read(reader: Reader, input: ChainInput): Promise<void> {
    const { tenant, chain, vocabulary, openedBy, wholeRecordsOnly } = this.#subject;
    const context: ReadingContext = {
      ...{ tenant, chain, vocabulary, openedBy, wholeRecordsOnly },
      onRecord: (head, line, time) => this.#take(head, line, time),
      onUnfinished: (line) => (this.unfinishedLine = line),
      onFinding: (finding) => this.#find(finding),
      onIdentity: (identity) => (this.identity = identity),
      onScope: (list, sentence) => void this.scope[list].push(sentence),
    };
    const files = (this.#files = new ChainFiles(input, this));
    try {
      await reader.read(files, context);
      files.requireAllRead();
    } catch (error) {
      if (!(error instanceof RecordError)) throw files.naming(error);
      this.#badRecord = error;
    }
    this.timeline.end();
    const line = this.unfinishedLine;
    if (line === undefined || this.#badRecord) return;
    const message = `The file ends in the middle of a record, at line ${line}. It may still be being written.`;
    this.#find({ code: 'unfinished-record', message, record: this.records + 1, line });
  }

  get stoppedEarly(): boolean {
    return this.#badRecord !== undefined;
  }

  #find(finding: Finding): void {
    this.findings.add({ ...finding, ...this.#files?.fileOf(finding.record) });
  }

  #take(head: Uint8Array, line: number, time: string | undefined): void {
    if (!(head instanceof Uint8Array) || head.length < 20 || head.length > 64) {
      throw new AnchorlogError('bad-argument', 'the profile gave a head that is not 20 to 64 bytes');
    }
    const position = ++this.records;
    if (time !== undefined) this.timeline.add(time, position, line);
    for (; this.#next?.length === position && !this.#differing; this.#next = this.#nextAnchor()) {
      if (!equalBytes(commitToHead(this.#subject.anchored!.tag, position, head), this.#next.commitment)) {
        this.#differing = { record: position, line, after: this.matched, ...this.#files?.fileOf(position) };
      } else if (this.matched < position) {
        this.matched = position;
        this.matchedCount++;
      }
    }
    this.#subject.onRecord?.(head, position);
  }

  #nextAnchor(): AnchorPoint | undefined {
    return this.#anchors.next().value as AnchorPoint | undefined;
  }

  #describeDiffering(): string {
    const { record, after } = this.#differing!;
    const range = record === after + 1 ? `Record ${record} is not` : `Records ${after + 1} to ${record} are not all`;
    return `${range} what was anchored.`;
  }

  /** What is wrong with the file, given that it must have `required` records: the first reason wins. */
  failure(required: number): Failure | undefined {
    // A record that only links to its neighbours may have been rebuilt with them, so only an anchor makes one "right".
    const [record, after] = [this.records + 1, this.matched];
    const at = (line: number | null): Divergence => ({ record, line, after, ...this.#files?.fileOf(record) });
    if (this.#badRecord) {
      const { code, message, line } = this.#badRecord;
      const earlier = this.#differing ? ` Before it, too: ${this.#describeDiffering()}` : '';
      return { reason: code, detail: `Record ${record} is bad: ${message}.${earlier}`, divergence: at(line) };
    }
    if (this.#differing) {
      const rebuilt = this.identity ? ' The hashes in the file fit each other, so it was rebuilt.' : '';
      return { reason: 'replaced', detail: this.#describeDiffering() + rebuilt, divergence: this.#differing };
    }
    if (this.records < required) {
      const detail = `The file ends after ${counted(this.records, 'whole record')}, and ${required} were anchored.`;
      return { reason: 'truncated', detail, divergence: { ...at(this.unfinishedLine ?? null), anchored: required } };
    }
    return undefined;
  }
}
