import { randomBytes } from 'node:crypto';
import { getJson, jsonWrite } from '../store/checked.js';
import { pack } from '../store/keys.js';
import { StoreError, type Store, type StoreView, type Write } from '../store/store.js';

const MARK_KEY = Buffer.from('mark');
const EARLIER_MARK_KEY = Buffer.from('mark/before');
const COPIES = { gte: Buffer.from('copy/'), lt: Buffer.from('copy0') };

/**
 * A note in the store that says why it must not be served as it is. `restored` means that it may be older than what its
 * key has signed. `moved` means that another store has replaced it. Each of the others names a command that was
 * interrupted.
 */
export type Mark = 'restored' | 'moved' | 'migrate' | 'recover' | 'fsck --repair';

/** The write that sets the store's mark, or removes it if `mark` is undefined. */
export function markWrite(mark: Mark | undefined): Write {
  return mark ? jsonWrite(MARK_KEY, mark) : { key: MARK_KEY, value: undefined };
}

/**
 * The write that records that the store may have gone back: it was restored, recovered or copied, or has lost commits.
 * Unlike the mark, these rows stay for good. Each has its own key, so that adding one needs no read.
 */
export function copyWrite(): Write {
  return { key: pack(COPIES.gte, randomBytes(16)), value: Buffer.of() };
}

/** Counts the rows of `copyWrite`. */
export async function countCopies(store: StoreView): Promise<number> {
  return (await store.scan({ ...COPIES, limit: Infinity })).length;
}

/** The writes for a store that may be older than what its key has signed. */
export function restoredWrites(): Write[] {
  return [markWrite('restored'), copyWrite()];
}

/**
 * Refuses a store that is a copy, since nothing in it can show that the server did not go on after it was made.
 * @param program the command whose `confirm-copy` lets the operator say so.
 */
export function requireOriginal(store: Store, program: string): void {
  if (store.copy) throw unconfirmedCopy('the store is a copy', program);
}

export function unconfirmedCopy(finding: string, program: string): StoreError {
  const advice = `If it is the latest, and no other copy will be served, say so once with "${program} confirm-copy"`;
  return new StoreError('stale', `${finding}, and its key may have signed more since. ${advice}`);
}

/**
 * Returns the writes that begin and end a repair. The first set the repair's mark and save any earlier mark under
 * another key, so that it survives an interrupted repair. The last put the earlier mark back.
 */
export async function repairMarkWrites(store: Store): Promise<[first: Write[], last: Write[]]> {
  const earlier = await markBeforeRepair(store);
  const deleteEarlier = { key: EARLIER_MARK_KEY, value: undefined };
  return [
    [markWrite('fsck --repair'), earlier ? jsonWrite(EARLIER_MARK_KEY, earlier) : deleteEarlier],
    [markWrite(earlier), deleteEarlier],
  ];
}

/** The store's mark, or during a repair the one that it had before. */
export async function markBeforeRepair(store: StoreView): Promise<Mark | undefined> {
  const mark = await readMark(store);
  return mark === 'fsck --repair' ? getJson<Mark>(store, EARLIER_MARK_KEY) : mark;
}

export function readMark(store: StoreView): Promise<Mark | undefined> {
  return getJson<Mark>(store, MARK_KEY);
}

/**
 * Returns the store's mark, if it is one that the caller can work with.
 * @throws `unfinished` if a command other than `resuming` was interrupted, or `stale` if the store was moved.
 */
export async function requireFinished(store: Store, resuming?: Mark): Promise<Mark | undefined> {
  const mark = await readMark(store);
  if (mark === undefined || mark === 'restored' || mark === resuming) return mark;
  if (mark === 'moved') throw new StoreError('stale', 'the store was moved: say where to, with --store or "migrate"');
  throw new StoreError('unfinished', `a command was interrupted and left the store half done: run "${mark}" on it`);
}
