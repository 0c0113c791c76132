import type { AnchorPoint, History } from '../anchor/history.js';
import { commitToHead } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { RootBuilder } from '../merkle/hash.js';
import type { Workers } from '../parallel/workers.js';
import { PrivateLeaves } from '../private/leaves.js';
import { ChainFiles, type ChainInput } from '../profiles/chain-files.js';
import {
  RecordError,
  SequenceError,
  type ChainRequirements,
  type Reader,
  type ReadingHooks,
} from '../profiles/profile.js';
import { AnchorCursor } from './anchor-cursor.js';
import type { FailureReason } from './reasons.js';

const MAX_OUTSIDE = 20;

/** Where a file stops matching what was anchored. Positions count from 1. */
export interface Divergence {
  /** The first position known to be wrong. */
  record: number;
  /** The line on which that record starts; null if the file does not have it. */
  line: number | null;
  /** The file that holds the record, if the chain came as a list of files. */
  file?: string;
  /** The last position before it that an anchor shows to be right, or 0. */
  after: number;
  /** The first record that is present, if that is not the chain's first. */
  first?: number;
  /** For `truncated`, the length that the file should have. */
  anchored?: number;
}

/** Why a file fails, and where. */
export interface Failure {
  reason: FailureReason;
  divergence: Divergence;
  badRecord?: RecordError;
  /** The first anchor that the file does not match. */
  differing?: Divergence;
  /**
   * Set if records are missing between files: the bad record is the first of its file, and claims a later position.
   * `before` names the previous file.
   */
  gap?: { from: number; to: number; before?: string };
}

/** Callbacks that observe the records as they are read. They cannot change the verdict. */
export interface VerifyHooks extends Partial<ReadingHooks> {
  onRecord?: (head: Uint8Array, position: number, line: number, time?: string) => void;
}

/** Where in its chain a file starts. This need not be trusted: at a wrong place, the records match no anchor. */
export interface ChainStart {
  first: number;
  /** The head before the first record, which a plain `lines` chain needs. */
  head?: Uint8Array;
}

export interface ComparisonSubject extends ChainRequirements, VerifyHooks {
  tenant?: string;
  chain?: string;
  /** The chain's tag, its anchors and any that follow them, and its tenant key if it is private. */
  anchored?: { tag: Uint8Array; anchors: History; beyond?: readonly AnchorPoint[]; key?: Uint8Array };
  start?: ChainStart;
  /** Read on after half a record that a crash left, if a good record follows it. */
  skipsFragments?: boolean;
  workers?: Workers;
}

/** How far a comparison has got, from where another can go on. */
export interface Progress {
  records: number;
  matched: number;
  head?: Uint8Array;
  batch: RootBuilder;
}

/**
 * Compares a file with its chain's anchors in one streaming pass. The profile checks each record and gives its head. At
 * each anchor's length, that head must give the anchor's commitment. In a private chain, the root over the records since
 * the anchor before takes the head's place.
 */
export class Comparison {
  /** The position of the first record. */
  readonly first: number;
  /** The position of the last valid record that was read. */
  records: number;
  /** How many records at the start of a private chain's file are only part of a batch, and so cannot be compared. */
  partial = 0;
  /** Where the file holds half a record, other than at its end. */
  readonly fragments: { line: number; file?: string }[] = [];
  /** The length of the longest anchor that the file matches, along with all anchors before it. */
  matched = 0;
  /** The head that the anchor of that length commits to. */
  matchedHead: Uint8Array | undefined;
  /** How many anchors the file matches. */
  matchedCount = 0;
  /** The profile and the chain that the file itself claims. */
  identity?: { profile: string; chain?: string };
  /** The line at which a half-written last record starts. */
  unfinishedLine?: number;
  badRecord?: RecordError;
  /** The first anchor that the file has not matched. */
  nextAnchor: AnchorPoint | undefined;
  /** The parts of a wrapper that no anchor covers. Only the first few are kept, and the first that may hold records. */
  readonly outside: { path: string; mayHoldRecords: boolean }[] = [];
  /** Set for a private chain. */
  readonly leaves: PrivateLeaves | undefined;

  readonly #subject: ComparisonSubject;
  readonly #anchors: AnchorCursor;
  #isInPartialBatch: boolean;
  /** What is wrong with the last fragment, until a good record has followed it. */
  #fragmentError?: RecordError;
  #badFile?: string;
  #files?: ChainFiles;
  #head: Uint8Array | undefined;
  /** The private leaves since the last anchor that matched. */
  #batch: RootBuilder;
  /** Where the file first differs from an anchor. No later anchor is compared. */
  #differing?: Divergence;

  constructor(subject: ComparisonSubject, from?: Progress) {
    this.#subject = subject;
    const { start, anchored } = subject;
    this.first = start?.first ?? 1;
    this.records = from?.records ?? this.first - 1;
    this.matched = from?.matched ?? 0;
    this.#head = from?.head ?? start?.head;
    this.#batch = from?.batch.clone() ?? new RootBuilder();
    this.leaves = anchored?.key && new PrivateLeaves(anchored.key, anchored.tag, this.records);
    this.#anchors = new AnchorCursor(anchored?.anchors, anchored?.beyond ?? [], this.records);
    const followsAnchor = this.first === 1 || anchored?.anchors.first?.anchor.length === this.first - 1;
    this.#isInPartialBatch = this.leaves !== undefined && !from && !followsAnchor;
  }

  /** Set if the anchors could not be fetched again while the file was read. */
  get interruption(): { error: unknown } | undefined {
    return this.#anchors.interruption;
  }

  /** Reads the records to their end, or to the first bad one, which is kept in `badRecord` and not thrown. */
  async read(reader: Reader, input: ChainInput): Promise<void> {
    const { tenant, chain, vocabulary, openedBy, wholeRecordsOnly, needsRunningHead, anchored } = this.#subject;
    const { onObject, onContent, onText, onOpening, onFinding, skipsFragments } = this.#subject;
    // A caller's own profile may take in any number of bytes before it gives their records.
    await this.#anchors.loadPast('name' in reader ? Infinity : this.records);
    this.nextAnchor = this.#anchors.next();
    this.#files = new ChainFiles(input, this, this.#subject.workers);
    try {
      await this.#files.readWith(reader, {
        tenant,
        // The chain may have rolled over to another ID in the absent records. The anchors then tie the file to it.
        chain: this.first > 1 && anchored?.anchors.latest ? undefined : chain,
        vocabulary,
        openedBy,
        wholeRecordsOnly,
        needsRunningHead,
        onObject,
        onContent,
        onText,
        onOpening,
        leaves: this.leaves,
        recordsBefore: this.records || undefined,
        headBefore: this.#head,
        isAnchoredHead: (head) => !this.leaves && this.#isAnchored(this.records + 1, head),
        onOutside: (part) => this.#noteOutside(part),
        onRecord: (head, line, time) => this.#compareRecord(head, line, time),
        onUnfinished: (line) => (this.unfinishedLine = line),
        onFragment: skipsFragments ? (error) => this.#noteFragment(error) : undefined,
        onFinding: (finding) => onFinding?.(finding),
        onIdentity: (identity) => (this.identity = identity),
      });
    } catch (error) {
      if (!(error instanceof RecordError)) throw error;
      this.badRecord = this.#fragmentError ?? error;
      if (this.#fragmentError) this.#badFile = this.fragments.pop()!.file;
    }
  }

  beginFile(): void {
    const line = this.unfinishedLine;
    if (line === undefined) return;
    const error = new RecordError('schema', 'its file ends in the middle of it, and is not the last', line);
    if (!this.#subject.skipsFragments) throw error;
    this.#noteFragment(error);
    this.unfinishedLine = undefined;
  }

  /** Each record takes at least a byte. One more may end with the file, and one may have begun before a fragment. */
  prepareFor(bytes: number): Promise<void> | undefined {
    return this.#differing ? undefined : this.#anchors.loadPast(this.records + bytes + 2);
  }

  #noteFragment(error: RecordError): void {
    this.#fragmentError = error;
    this.fragments.push({ line: error.line, file: this.#files!.current });
  }

  get differs(): boolean {
    return this.#differing !== undefined;
  }

  progress(): Progress {
    return { records: this.records, matched: this.matched, head: this.#head, batch: this.#batch };
  }

  /** The name of the file that holds a record, ready to spread. Empty unless the chain came as a list of files. */
  fileOf(record: number | undefined): { file?: string } {
    const file = record === undefined ? undefined : this.#files?.fileOf(record).name;
    return file === undefined ? {} : { file };
  }

  #compareRecord(head: Uint8Array, line: number, time: string | undefined): void {
    const position = ++this.records;
    const { leaves } = this;
    this.#head = head;
    this.#fragmentError = undefined;
    if (leaves && leaves.position < position) leaves.add(head);
    if (leaves && this.nextAnchor) this.#batch.add(leaves.last);
    if (this.#isInPartialBatch && this.nextAnchor?.length === position) {
      [this.partial, this.#isInPartialBatch] = [position - this.first + 1, false];
      this.#batch = new RootBuilder();
      this.nextAnchor = this.#anchors.next();
    }
    while (this.nextAnchor?.length === position && !this.#differing) {
      const candidate = leaves ? this.#batch.root() : head;
      if (this.#isAnchored(position, candidate)) {
        if (leaves) this.#batch = new RootBuilder();
        this.matchedHead = candidate;
        if (this.matched < position) this.matchedCount++;
        this.matched = position;
        this.nextAnchor = this.#anchors.next();
      } else {
        this.#differing = this.#divergence(position, line);
      }
    }
    this.#subject.onRecord?.(head, position, line, time);
  }

  #isAnchored(length: number, head: Uint8Array): boolean {
    const { nextAnchor } = this;
    if (nextAnchor?.length !== length) return false;
    return equalBytes(commitToHead(this.#subject.anchored!.tag, length, head), nextAnchor.commitment);
  }

  #noteOutside(part: Comparison['outside'][number]): void {
    const isKnown = this.outside.some((one) => one.path === part.path && one.mayHoldRecords === part.mayHoldRecords);
    const isFirstWithRecords = part.mayHoldRecords && !this.outside.some((one) => one.mayHoldRecords);
    if (isFirstWithRecords || (!isKnown && this.outside.length < MAX_OUTSIDE)) this.outside.push(part);
  }

  /**
   * `after` is the last anchor that matched, not the last valid record: a forger can rebuild the hash links between
   * records, so only an anchor shows that a record is unaltered.
   */
  #divergence(record: number, line: number | null): Divergence {
    const file = this.#badFile === undefined ? this.fileOf(record) : { file: this.#badFile };
    return { record, line, after: this.matched, ...file, ...(this.first > 1 && { first: this.first }) };
  }

  /** The failure of a file whose first records are absent, and should not be. */
  absentStart(line: number): Failure {
    const divergence = { record: 1, line, after: 0, ...this.fileOf(this.first) };
    return { reason: 'sequence-mismatch', divergence, gap: { from: 1, to: this.first - 1 } };
  }

  /** After `read`, returns what is wrong with the file, if anything, given that it must have `required` records. */
  failure(required: number): Failure | undefined {
    const { badRecord } = this;
    const differing = this.#differing;
    const record = this.records + 1;
    const at = (line: number | null): Divergence => this.#divergence(record, line);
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
