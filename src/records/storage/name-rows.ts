import { HASH_BYTES } from '../../../proofs/encoding.js';
import { pack } from '../../store/keys.js';
import type { Store, Write } from '../../store/store.js';
import { prefixRange } from './layout.js';
import type { MasterKey } from './master-key.js';

// The rows that hold the names of chains that are anchored from outside. They are encrypted with the master key itself.
// Using a tenant's key would make the log refuse to start without master.key, and a name is only a hint.

const PREFIX = 'name/';
const WRITES_PER_COMMIT = 10_000;
const ROWS_PER_SCAN = 1000;

/** The store key of a chain's name. @param tag as bytes or as text. */
export function nameKey(tag: Uint8Array | string): Buffer {
  return pack(PREFIX, tag);
}

export function nameWrite(master: MasterKey, key: Buffer, name: string): Write {
  return { key, value: master.seal(name, key) };
}

/** Decrypts a name. Returns undefined if it is missing, damaged, or sealed under another master key. */
export function openName(master: MasterKey, key: Buffer, sealed: Buffer | undefined): string | undefined {
  return sealed && master.open(sealed, key)?.toString();
}

export async function hasNames(store: Pick<Store, 'scan'>): Promise<boolean> {
  return (await store.scan({ ...prefixRange(pack(PREFIX)), limit: 1 })).length > 0;
}

export async function opensAnyName(store: Pick<Store, 'scan'>, master: MasterKey): Promise<boolean> {
  const range = prefixRange(pack(PREFIX));
  for (let { gte } = range; ;) {
    const rows = await store.scan({ ...range, gte, limit: ROWS_PER_SCAN });
    if (rows.length === 0) return false;
    if (rows.some(({ key, value }) => openName(master, key, value) !== undefined)) return true;
    gte = pack(rows.at(-1)!.key, '\0');
  }
}

/** During a rotation, encrypts every readable name under the new master key. It is safe to repeat. */
export async function resealNames(store: Store, master: MasterKey): Promise<void> {
  const writes: Write[] = [];
  let isEmpty = true;
  for await (const { key, value } of store.entries(prefixRange(pack(PREFIX)))) {
    isEmpty = false;
    const name = openName(master, key, value);
    if (name !== undefined) writes.push(nameWrite(master, key, name));
    if (writes.length === WRITES_PER_COMMIT) await store.commit(writes.splice(0));
  }
  if (isEmpty) return;
  await store.commit(writes);
  // The old values must leave the store's files too. A purge covers all keys between the two that it is given.
  await store.purge([nameKey(Buffer.alloc(HASH_BYTES)), nameKey(Buffer.alloc(HASH_BYTES, 0xff))]);
}
