import type { AnchorPoint } from '../anchor/history.js';
import { commitToHead } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { RecordError, type ByteStream, type ChainContext, type Profile } from '../profiles/profile.js';
import type { Divergence, FailureReason } from './report.js';

export interface Failure {
  reason: FailureReason;
  /** A sentence for a person. */
  detail: string;
  divergence: Divergence | null;
}

export interface Subject {
  tenant?: string;
  chain?: string;
  /** The chain's tag and its anchors, the shortest first. */
  anchored?: { tag: Uint8Array; anchors: Iterable<AnchorPoint> };
  onRecord?: (head: Uint8Array, position: number) => void;
}

/** Reads a file once, and holds every anchor against it on the way. */
export class Comparison implements ChainContext {
  readonly tenant?: string;
  readonly chain?: string;
  /** How many sound records were read. */
  records = 0;
  /** The longest anchor that the file matches, along with all before it. */
  matched = 0;
  matchedCount = 0;
  identity?: { profile: string; chain?: string };
  unfinishedLine?: number;

  readonly #subject: Subject;
  readonly #anchors: Iterator<AnchorPoint>;
  #next: AnchorPoint | undefined;
  #differing?: Divergence;
  #badRecord?: RecordError;

  constructor(subject: Subject) {
    this.#subject = subject;
    this.tenant = subject.tenant;
    this.chain = subject.chain;
    this.#anchors = (subject.anchored?.anchors ?? [])[Symbol.iterator]();
    this.#next = this.#nextAnchor();
  }

  async read(reader: Pick<Profile, 'read'>, input: ByteStream): Promise<void> {
    try {
      await reader.read(input, this);
    } catch (error) {
      if (!(error instanceof RecordError)) throw error;
      this.#badRecord = error;
    }
  }

  get stoppedEarly(): boolean {
    return this.#badRecord !== undefined;
  }

  onIdentity(identity: { profile: string; chain?: string }): void {
    this.identity = identity;
  }

  onUnfinished(line: number): void {
    this.unfinishedLine = line;
  }

  onRecord(head: Uint8Array, line: number): void {
    const position = ++this.records;
    this.#subject.onRecord?.(head, position);
    for (; this.#next?.length === position && !this.#differing; this.#next = this.#nextAnchor()) {
      if (!equalBytes(commitToHead(this.#subject.anchored!.tag, position, head), this.#next.commitment)) {
        this.#differing = { record: position, line, after: this.matched };
      } else if (this.matched < position) {
        this.matched = position;
        this.matchedCount++;
      }
    }
  }

  #nextAnchor(): AnchorPoint | undefined {
    return this.#anchors.next().value as AnchorPoint | undefined;
  }

  /** What is wrong with the file, given that it must have `required` records: the first reason wins. */
  failure(required: number): Failure | undefined {
    const record = this.records + 1;
    // A record that only links to its neighbours may have been rebuilt with them, so only an anchor makes one "right".
    const after = this.matched;
    if (this.#badRecord) {
      const { code, message, line } = this.#badRecord;
      return { reason: code, detail: `Record ${record} is bad: ${message}.`, divergence: { record, line, after } };
    }
    if (this.#differing) {
      const last = this.#differing.record;
      const range = last === after + 1 ? `Record ${last} is not` : `Records ${after + 1} to ${last} are not all`;
      const detail = `${range} what was anchored. The hashes in the file fit each other, so it was rebuilt.`;
      return { reason: 'replaced', detail, divergence: this.#differing };
    }
    if (this.records < required) {
      const detail = `The file ends after ${this.records} whole records, and ${required} were anchored.`;
      const line = this.unfinishedLine ?? null;
      return { reason: 'truncated', detail, divergence: { record, line, after, anchored: required } };
    }
    return undefined;
  }
}
