import { AnchorlogError } from '../errors.js';

/** A file's bytes, in pieces of any size. */
export type ByteStream = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export type RecordFault =
  'schema' | 'chain-mismatch' | 'sequence-mismatch' | 'genesis-mismatch' | 'link-mismatch' | 'digest-mismatch';

/** The first bad record of a chain: the one after the last that was passed to `onRecord`. */
export class RecordError extends AnchorlogError {
  declare readonly code: RecordFault;
  /** The line of the file on which the record starts. */
  readonly line: number;

  constructor(code: RecordFault, message: string, line: number) {
    super(code, message);
    this.line = line;
  }
}

/** What a profile is told about a chain, and where it reports what it reads. */
export interface ChainContext {
  /** The name that the chain must have, if the person checking gave one. */
  readonly chain?: string;
  readonly tenant?: string;
  /** Call once for each sound record, in order, with its digest. */
  onRecord(head: Uint8Array, line: number): void;
  /** Call if the file ends in the middle of a record. */
  onUnfinished(line: number): void;
  /** Call if the file says what it is. */
  onIdentity(identity: { profile: string; chain?: string }): void;
}

/** Turns a file into a sequence of heads. */
export interface Profile {
  readonly name: string;
  /** @throws `RecordError` at the first bad record, or `unreadable` if the file is not of this kind at all. */
  read(input: ByteStream, context: ChainContext): Promise<void>;
}
