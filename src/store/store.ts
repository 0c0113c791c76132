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
   * When it throws they may or may not be there, and the store is halted.
   */
  commit(writes: readonly Write[], condition?: Condition): Promise<void>;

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

  close(): Promise<void>;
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
export function damaged(store: Store, what: string): StoreError {
  const error = new StoreError('damaged', `the store is damaged: ${what}`);
  store.halt(error);
  return error;
}
