// This folder has the profiles (docs/reference/profiles.md). A profile checks the records of one file format and turns
// them into a sequence of heads, which anchors commit to. This file has the interface; lines.ts is the simplest
// example, and registry.ts picks one.
// A plain chain's head must commit to its record and to all before it; proofs/private/ has the other kind. Anchors are
// kept for good, so a profile's hashing never changes.

import { AnchorlogError } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import type { ReadAhead } from '../parallel/read-ahead.js';
import type { PrivateLeaves } from '../private/leaves.js';
import type { VerifierKey } from '../tlog/keys.js';

/** A file's bytes, in pieces of any size. */
export type ByteStream = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export type RecordFault =
  'schema' | 'chain-mismatch' | 'sequence-mismatch' | 'genesis-mismatch' | 'link-mismatch' | 'digest-mismatch';

/** Thrown at the first bad record of a chain, which is the one after the last that was passed to `onRecord`. */
export class RecordError extends AnchorlogError {
  declare readonly code: RecordFault;
  /** The line of the file on which the record starts. */
  readonly line: number;

  constructor(code: RecordFault, message: string, line: number) {
    super(code, message);
    this.line = line;
  }
}

/** A record whose own number is not the one that comes next. */
export class SequenceError extends RecordError {
  /** The position that it claims, from 1. */
  readonly found: number;

  constructor(message: string, line: number, found: number) {
    super('sequence-mismatch', message, line);
    this.found = found;
  }
}

/**
 * Thrown for records that may well be untouched, but were wrapped, ordered, packed or encoded in a way that cannot be
 * read. The message names the cause and the remedy. Such a file gets no verdict, and is never called `failed`.
 */
export class MispackedError extends AnchorlogError {
  constructor(message: string, options?: { cause?: unknown }) {
    super('unreadable', message, options);
  }
}

/** Something worth a look that does not change the verdict. */
export interface Finding {
  code: string;
  message: string;
  record?: number;
  line?: number;
  /** Which file `line` is in, if the chain came as a list of files. */
  file?: string;
}

/** What a profile is told about a chain, and where it reports what it reads. */
export interface ChainContext {
  /** The name that the chain must have, if the person checking gave one. */
  readonly chain?: string;
  readonly tenant?: string;
  /**
   * Call once for each sound record, in order.
   * @param head 20 to 64 bytes that commit to this record and to all before it.
   * @param time when the record says that it was made, in RFC 3339.
   */
  onRecord(head: Uint8Array, line: number, time?: string): void;
  /** Call if a file ends in the middle of a record. */
  onUnfinished(line: number): void;
  onFinding(finding: Finding): void;
}

/** Turns the files of a chain into a sequence of heads. */
export interface Profile {
  /** What the chain's anchors call it. */
  readonly name: string;
  /**
   * Reads each file to its end before it takes the next. Lines count from 1 in each.
   * @throws `RecordError` at the first bad record, or `unreadable` if the file is not of this kind at all.
   */
  read(files: Iterable<ByteStream>, context: ChainContext): Promise<void>;
}

/** A closed list of the event types that an `aat-ref-1` chain may hold. */
export interface Vocabulary {
  version: string;
  eventTypes: readonly string[];
}

/** What the person verifying requires of a chain, beyond its profile's rules. */
export interface ChainRequirements {
  readonly vocabulary?: Vocabulary;
  /** The key that must have signed the chain's opening. */
  readonly openedBy?: VerifierKey;
  /** Leave out a last record that may be half written, even if it could be counted. */
  readonly wholeRecordsOnly?: boolean;
  /** Compute the plain heads of a private `lines` chain too, because a signed head may name one. */
  readonly needsRunningHead?: boolean;
}

/** Callbacks through which a report learns more about the records than their heads. */
export interface ReadingHooks extends Pick<ChainContext, 'onFinding'> {
  /** Receives each valid record of a JSON profile, after `onRecord`. */
  onObject?: (record: JsonObject, profile: string) => void;
  /** Receives a line or a foreign JSON record as a private leaf holds it, before `onRecord`. A long line is left out. */
  onContent?: (content: Uint8Array) => void;
  /** Receives a record's own text, before `onRecord`. A long line, or an item of a wrapper's array, is left out. */
  onText?: (text: Uint8Array) => void;
  /** Receives the key that signed the chain's opening. */
  onOpening?: (key: VerifierKey) => void;
}

/** The context that built-in profiles get. It extends the public `ChainContext`. */
export interface ReadingContext extends ChainContext, ChainRequirements, ReadingHooks {
  /** Call if the file itself names its profile and chain. */
  onIdentity(identity: { profile: string; chain?: string }): void;
  /**
   * Call for each part of a wrapper that lies outside the records, and that no anchor therefore covers.
   * @param mayHoldRecords whether a reader could take it for records, which keeps the verdict from `verified`.
   */
  onOutside?(part: { path: string; mayHoldRecords: boolean }): void;
  /**
   * Set if reading starts in the middle of the chain, to the number of records before that. The first record's link
   * cannot be checked then.
   */
  readonly recordsBefore?: number;
  readonly headBefore?: Uint8Array;
  /** Set for a private chain. A reader may add each record before `onRecord`. If it does not, the head is added. */
  readonly leaves?: PrivateLeaves;
  /** Set if other threads can share the work. */
  readonly readAhead?: ReadAhead;
  /**
   * Call for half a record that a crash left, before reading on.
   * @param error what is wrong with the file if no good record follows.
   */
  onFragment?: (error: RecordError) => void;
  /** Whether an anchor ends at the next record, and commits to this plain head. */
  isAnchoredHead?(head: Uint8Array): boolean;
}

/** A `Profile` without its name, and with the built-in profiles' context. */
export interface Reader {
  /** Whether each record says where in its chain it is. */
  readonly hasPositions?: boolean;
  read(files: Iterable<ByteStream>, context: ReadingContext): Promise<void>;
}
