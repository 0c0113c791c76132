import { getJson, jsonWrite } from '../store/checked.js';
import { StoreError, type Store, type StoreView, type Write } from '../store/store.js';

const MARK_KEY = Buffer.from('mark');
const EARLIER_MARK_KEY = Buffer.from('mark/before');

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
 * Returns the writes that begin and end a repair. The first set the repair's mark and save any earlier mark under
 * another key, so that it survives an interrupted repair. The last put the earlier mark back.
 */
export async function repairMarkWrites(store: Store): Promise<[first: Write[], last: Write[]]> {
  const current = await readMark(store);
  const earlier = current === 'fsck --repair' ? await getJson<Mark>(store, EARLIER_MARK_KEY) : current;
  const deleteEarlier = { key: EARLIER_MARK_KEY, value: undefined };
  return [
    [markWrite('fsck --repair'), earlier ? jsonWrite(EARLIER_MARK_KEY, earlier) : deleteEarlier],
    [markWrite(earlier), deleteEarlier],
  ];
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
