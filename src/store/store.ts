export interface Entry {
  key: Buffer;
  value: Buffer;
}

export interface Write {
  key: Buffer;
  /** Undefined deletes the key. */
  value: Uint8Array | undefined;
}

/** Holds if the key has exactly this value, or, with `value` undefined, none. */
export type Condition = Write;

export interface KeyRange {
  gte: Buffer;
  lt: Buffer;
}

export interface Scan extends KeyRange {
  limit: number;
  reverse?: boolean;
}

/**
 * An ordered key-value store. Reads see every commit that has returned, and never part of one. Keys that start with
 * 0xff are the store's own.
 */
export interface Store {
  get(key: Buffer): Promise<Buffer | undefined>;
  getMany(keys: Buffer[]): Promise<(Buffer | undefined)[]>;
  scan(range: Scan): Promise<Entry[]>;
  /** Any number of entries in order, all as they were when the first was read. By default, the whole store. */
  entries(range?: KeyRange): AsyncIterable<Entry>;

  /**
   * Makes all of the writes or none, if the condition holds. When it returns they are on disk, and survive a power cut.
   * It goes through `writes` once. When it throws they may or may not be there, and the store is halted, unless the error is `StoreUnavailable`.
   */
  commit(writes: Iterable<Write>, condition?: Condition): Promise<void>;

  /**
   * For keys that a commit has deleted or overwritten: returns once their earlier values are in none of the store's
   * files. It rewrites all that lies between the first and the last, and waits for the reads that were open.
   */
  purge(keys: readonly Buffer[]): Promise<void>;

  /**
   * Refuses every later commit, for good. Nothing is signed or acknowledged without a commit, so this is how a server
   * stops when going on could fork the log.
   * @param parting is written after all else, if it can be and nothing had failed before, so that a restart knows too.
   */
  halt(reason: StoreError, parting?: readonly Write[]): void;
  /** Aborted, with the first reason, once the store is halted. */
  readonly halted: AbortSignal;

  /** Present if other processes write to the store too. */
  readonly shared?: Shared;

  close(): Promise<void>;
}

export type Commit = Store['commit'];
export type StoreView = Pick<Store, 'get' | 'getMany' | 'scan' | 'halt'>;

/** Any use of a shared store may throw `StoreUnavailable`. One that is found to have gone back is halted as `stale`. */
export interface Shared {
  /** Rises whenever the store is seen to have a commit that was not made in one of this process's turns. */
  readonly changes: number;
  /** Differs after anything that could have put an older copy in the store's place. */
  readonly generation: string;
  /** Brings those two up to date, as the start of a turn does. */
  look(): Promise<void>;
  /** Turns go round in the order asked for. One that is held for seconds in silence is taken away, and cannot commit. */
  inTurn<T>(work: (commit: Commit) => Promise<T>): Promise<T>;
  /** All reads of the view see one moment. */
  snapshot<T>(read: (view: StoreView) => Promise<T>): Promise<T>;
  /** Asks to be told of commits, unless that is asked already. A lost connection ends it. */
  listen(onNews: () => void): Promise<void>;
}

/** The store cannot be used now, and may be again. */
export class StoreUnavailable extends Error {
  override readonly name = 'StoreUnavailable';
}

export type StoreFault =
  'locked' | 'missing' | 'foreign' | 'damaged' | 'stale' | 'unfinished' | 'conflict' | 'write-failed';

export class StoreError extends Error {
  override readonly name = 'StoreError';
  readonly code: StoreFault;

  constructor(code: StoreFault, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Halts the store, and gives the error to throw. */
export function damaged(store: Pick<Store, 'halt'>, what: string): StoreError {
  const error = new StoreError('damaged', `the store is damaged: ${what}`);
  store.halt(error);
  return error;
}

/** @param stored what the condition's key has now. @throws `conflict` */
export function requireCondition({ value }: Condition, stored: Buffer | undefined): void {
  if (stored && value ? stored.equals(value) : stored === value) return;
  throw new StoreError('conflict', 'the store was changed by someone else');
}
