import { getJson, jsonWrite } from '../store/checked.js';
import { StoreError, type Store, type StoreView, type Write } from '../store/store.js';

const MARK_KEY = Buffer.from('mark');
const SET_ASIDE_KEY = Buffer.from('mark/before');

/**
 * Why a store is not to be served as it is. `restored`: it may be older than what its key has signed. `moved`: another
 * has taken its place. The others: that command was interrupted.
 */
export type Mark = 'restored' | 'moved' | 'migrate' | 'recover' | 'fsck --repair';

export function markWrite(mark: Mark | undefined): Write {
  return mark ? jsonWrite(MARK_KEY, mark) : { key: MARK_KEY, value: undefined };
}

/** The first and the last writes of a repair. The mark that the store had is kept aside, even if the repair is interrupted. */
export async function repairMarks(store: Store): Promise<[first: Write[], last: Write[]]> {
  const now = await readMark(store);
  const before = now === 'fsck --repair' ? await getJson<Mark>(store, SET_ASIDE_KEY) : now;
  const dropped = { key: SET_ASIDE_KEY, value: undefined };
  return [
    [markWrite('fsck --repair'), before ? jsonWrite(SET_ASIDE_KEY, before) : dropped],
    [markWrite(before), dropped],
  ];
}

export function readMark(store: StoreView): Promise<Mark | undefined> {
  return getJson<Mark>(store, MARK_KEY);
}

/** @throws `unfinished` if a command other than `resuming` left the store half done. */
export async function requireFinished(store: Store, resuming?: Mark): Promise<Mark | undefined> {
  const mark = await readMark(store);
  if (mark === undefined || mark === 'restored' || mark === resuming) return mark;
  if (mark === 'moved') throw new StoreError('stale', 'the store was moved: say where to, with --store or "migrate"');
  throw new StoreError('unfinished', `a command was interrupted and left the store half done: run "${mark}" on it`);
}
