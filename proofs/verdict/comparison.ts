import type { AnchorPoint } from '../anchor/history.js';
import { commitToHead } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { ChainFiles, type ChainInput } from '../profiles/chain-files.js';
import { RecordError, SequenceError, type Demands, type Reader, type ReadingHooks } from '../profiles/profile.js';
import type { FailureReason } from './reasons.js';

/** Positions count from 1. */
export interface Divergence {
  /** The first position known to be wrong. */
  record: number;
  /** The line on which that record starts; null if the file does not have it. */
  line: number | null;
  /** Which file that is, if the chain came as a list of files. */
  file?: string;
  /** The last position before it that an anchor shows to be right, or 0. */
  after: number;
  /** For `truncated`, the length that the file should have. */
  anchored?: number;
}

export interface Failure {
  reason: FailureReason;
  divergence: Divergence;
  badRecord?: RecordError;
  /** The first anchor that the file does not match. */
  differing?: Divergence;
  /** Set if the bad record starts a file, and its number lies further on. `before` is the file that it follows. */
  gap?: { from: number; to: number; before?: string };
}

/** For a caller that looks at the records as they are read. It cannot change what is found. */
export interface VerifyHooks extends Partial<ReadingHooks> {
  onRecord?: (head: Uint8Array, position: number, line: number, time?: string) => void;
}

export interface Subject extends Demands, VerifyHooks {
  tenant?: string;
  chain?: string;
  /** The chain's tag and its anchors, the shortest first. */
  anchored?: { tag: Uint8Array; anchors: Iterable<AnchorPoint> };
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
  badRecord?: RecordError;
  /** The first anchor that the file has not matched. */
  next: AnchorPoint | undefined;

  readonly #subject: Subject;
  readonly #anchors: Iterator<AnchorPoint>;
  #files?: ChainFiles;
  #differing?: Divergence;

  constructor(subject: Subject) {
    this.#subject = subject;
    this.#anchors = (subject.anchored?.anchors ?? [])[Symbol.iterator]();
    this.next = this.#nextAnchor();
  }

  async read(reader: Reader, input: ChainInput): Promise<void> {
    const { tenant, chain, vocabulary, openedBy, wholeRecordsOnly, onObject, onOpening, onFinding } = this.#subject;
    this.#files = new ChainFiles(input, this);
    try {
      await this.#files.readWith(reader, {
        ...{ tenant, chain, vocabulary, openedBy, wholeRecordsOnly, onObject, onOpening },
        onRecord: (head, line, time) => this.#take(head, line, time),
        onUnfinished: (line) => (this.unfinishedLine = line),
        onFinding: (finding) => onFinding?.(finding),
        onIdentity: (identity) => (this.identity = identity),
      });
    } catch (error) {
      if (!(error instanceof RecordError)) throw error;
      this.badRecord = error;
    }
  }

  /** The field that names a record's file, if the chain came as a list of files. */
  fileOf(record: number | undefined): { file?: string } {
    const file = record === undefined ? undefined : this.#files?.fileOf(record).name;
    return file === undefined ? {} : { file };
  }

  #take(head: Uint8Array, line: number, time: string | undefined): void {
    const position = ++this.records;
    while (this.next?.length === position && !this.#differing) {
      if (equalBytes(commitToHead(this.#subject.anchored!.tag, position, head), this.next.commitment)) {
        if (this.matched < position) this.matchedCount++;
        this.matched = position;
        this.next = this.#nextAnchor();
      } else {
        this.#differing = { record: position, line, after: this.matched, ...this.fileOf(position) };
      }
    }
    this.#subject.onRecord?.(head, position, line, time);
  }

  #nextAnchor(): AnchorPoint | undefined {
    return this.#anchors.next().value as AnchorPoint | undefined;
  }

  /** What is wrong with the file, given that it must have `required` records. */
  failure(required: number): Failure | undefined {
    const [{ badRecord }, differing, record] = [this, this.#differing, this.records + 1];
    // A record that only links to its neighbours may have been rebuilt with them, so only an anchor makes one right.
    const at = (line: number | null): Divergence => ({ record, line, after: this.matched, ...this.fileOf(record) });
    if (badRecord) {
      const isGap =
        badRecord instanceof SequenceError && badRecord.found > record && this.#files!.fileOf(record).from === record;
      const gap = isGap ? { from: record, to: badRecord.found - 1, before: this.fileOf(record - 1).file } : undefined;
      return { reason: badRecord.code, divergence: at(badRecord.line), badRecord, differing, gap };
    }
    if (differing) return { reason: 'replaced', divergence: differing, differing };
    if (this.records >= required) return undefined;
    return { reason: 'truncated', divergence: { ...at(this.unfinishedLine ?? null), anchored: required } };
  }
}
