// This folder is the ordered key-value store under the log and the witness. Start with the `Store` interface below.
// level.ts implements it for one process, and postgres/ for several; sharing.ts lets other code work with either. A
// commit must be atomic, and durable before it returns. A store that is found to be damaged or stale must halt, because
// the servers sign and acknowledge writes only after a commit.

export interface Entry {
  key: Buffer;
  value: Buffer;
}

export interface Write {
  key: Buffer;
  /** Undefined deletes the key. */
  value: Uint8Array | undefined;
}

/** A precondition of a commit: the key must have exactly this value, or must be absent if `value` is undefined. */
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
 * An ordered key-value store. Reads see every commit that has returned, and never see part of a commit. Keys that start
 * with 0xff are reserved for the implementation.
 */
export interface Store {
  get(key: Buffer): Promise<Buffer | undefined>;
  getMany(keys: Buffer[]): Promise<(Buffer | undefined)[]>;
  scan(range: Scan): Promise<Entry[]>;
  /**
   * Yields the entries of a range in key order, from a snapshot taken at the first read. The default is the whole
   * store.
   */
  entries(range?: KeyRange): AsyncIterable<Entry>;

  /**
   * Applies all of the writes or none, provided that the condition holds. When it returns, they are on disk and survive
   * a power cut. When it throws, they may or may not be stored, and the store is halted unless the error is
   * `StoreUnavailable`. It iterates over `writes` only once.
   */
  commit(writes: Iterable<Write>, condition?: Condition): Promise<void>;

  /**
   * Removes from the store's files the earlier values of keys that a commit has deleted or overwritten. This is slow:
   * it waits for open reads, and rewrites everything between the first key and the last.
   * @param signal may end it early, with an error.
   */
  purge(keys: readonly Buffer[], signal?: AbortSignal): Promise<void>;
  /** Set if every purge covers the whole store, whichever keys it is given. */
  readonly purgesAllKeys?: boolean;
  /** Whether the files may hold values that an earlier release called purged. One purge removes them all. */
  owesPurge?(): Promise<boolean>;

  /**
   * Refuses every later commit, for good. Nothing is signed or acknowledged without a commit, so this is how a server
   * stops when carrying on could fork the log.
   * @param finalWrites one last commit, which lets a restart know of the problem too. It is made on a best-effort
   * basis, and only if the store was not halted already.
   */
  halt(reason: StoreError, finalWrites?: readonly Write[]): void;
  /** Aborted, with the first reason, once the store is halted. */
  readonly halted: AbortSignal;

  /** Present if other processes write to the store too. */
  readonly shared?: SharedAccess;
  /**
   * Present if the store was copied from where it was last written. A copy may be older than what its key
   * has signed. It stays one at every later open, until `accept` has made its commit.
   */
  readonly copy?: { accept(writes: readonly Write[]): Promise<void> };

  close(): Promise<void>;
}

/** Where a store keeps what tells it from a copy of itself. No backup or migration carries this key. */
export const IDENTITY_KEY = Buffer.from('\xff\xffidentity', 'latin1');

export type Commit = Store['commit'];
export type StoreView = Pick<Store, 'get' | 'getMany' | 'scan' | 'halt'>;

/**
 * The extra operations of a store that several processes write to. Any use of such a store may throw
 * `StoreUnavailable`. If it is found to have lost commits, it is halted as `stale`.
 */
export interface SharedAccess {
  /** Rises whenever the store is seen to have a commit that this process did not make through `withWriteLock`. */
  readonly changes: number;
  /** Changes after anything that could have replaced the store with an older copy, such as a restart or a failover. */
  readonly generation: string;
  /** Brings `changes` and `generation` up to date. Taking the write lock does so too. */
  poll(): Promise<void>;
  /**
   * Runs `work` under the write lock, which processes get in the order in which they asked. A holder that is
   * unresponsive for several seconds loses the lock, and can then no longer commit.
   */
  withWriteLock<T>(work: (commit: Commit) => Promise<T>): Promise<T>;
  /** Runs `read` on a view that shows the store as it was at one moment. */
  snapshot<T>(read: (view: StoreView) => Promise<T>): Promise<T>;
  /**
   * Subscribes to commits, unless already subscribed. A lost connection ends the subscription, so call this regularly.
   */
  listen(onCommit: () => void): Promise<void>;
}

/** A temporary failure to use the store. Unlike a `StoreError`, it can be retried. */
export class StoreUnavailable extends Error {
  override readonly name = 'StoreUnavailable';
}

export type StoreFault =
  'locked' | 'missing' | 'foreign' | 'damaged' | 'stale' | 'unfinished' | 'conflict' | 'write-failed';

/** A failure that retrying will not cure, such as a store that is damaged, stale or another key's. */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  readonly code: StoreFault;

  constructor(code: StoreFault, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Halts the store as `damaged`, and returns the error for the caller to throw. */
export function haltAsDamaged(store: Pick<Store, 'halt'>, what: string): StoreError {
  const error = new StoreError('damaged', `the store is damaged: ${what}`);
  store.halt(error);
  return error;
}

/**
 * Checks the condition of a commit.
 * @param stored the value that the condition's key has now.
 * @throws `conflict`
 */
export function requireCondition({ value }: Condition, stored: Buffer | undefined): void {
  if (stored && value ? stored.equals(value) : stored === value) return;
  throw new StoreError('conflict', 'the store was changed by someone else');
}
