// The log's notes of when its tree was published. A record's retention runs from then, and not from when it was stored,
// since witnesses that were down date it later, and an auditor goes by their dates.

import { checkedWrite, stripChecksum } from '../../store/checked.js';
import { pack, readNumber } from '../../store/keys.js';
import type { Store, Write } from '../../store/store.js';

const PREFIX = 'published/';

/** The first `size` leaves were published by `time`, in Unix milliseconds. */
export interface PublicationMark {
  time: number;
  size: number;
}

export function markWrite({ time, size }: PublicationMark): Write {
  return checkedWrite(pack(PREFIX, time), pack(size));
}

/** Returns the last mark before a time. Damaged marks are passed over, which can only keep records for longer. */
export async function markBefore(store: Store, time: number): Promise<PublicationMark | undefined> {
  for (let lt = pack(PREFIX, Math.max(0, time)); ;) {
    const [row] = await store.scan({ gte: pack(PREFIX), lt, limit: 1, reverse: true });
    if (!row) return undefined;
    const value = stripChecksum(row.key, row.value);
    if (value) return { time: readNumber(row.key, PREFIX.length), size: readNumber(value, 0) };
    lt = row.key;
  }
}
