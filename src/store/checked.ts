import { crc32 } from 'node:zlib';
import { haltAsDamaged, type StoreView, type Write } from './store.js';

// LevelDB returns a value with a flipped bit as if it were sound. So values that no hash in the tree covers are stored
// as "checked" values, which end with the CRC-32 of their key and themselves.

const CHECKSUM_BYTES = 4;

export function checkedWrite(key: Buffer, value: Uint8Array): Write {
  const stored = Buffer.allocUnsafe(value.length + CHECKSUM_BYTES);
  stored.set(value);
  stored.writeUInt32BE(crc32(value, crc32(key)), value.length);
  return { key, value: stored };
}

/** Returns a checked value without its checksum, or undefined if the checksum is wrong. */
export function stripChecksum(key: Buffer, stored: Buffer): Buffer | undefined {
  const value = stored.subarray(0, -CHECKSUM_BYTES);
  const isSound = stored.length >= CHECKSUM_BYTES && stored.readUInt32BE(value.length) === crc32(value, crc32(key));
  return isSound ? value : undefined;
}

/**
 * Returns a checked value without its checksum.
 * @throws `damaged`, and halts the store, if the checksum is wrong.
 */
export function checkedValue(store: StoreView, key: Buffer, stored: Buffer): Buffer {
  const value = stripChecksum(key, stored);
  if (!value) throw haltAsDamaged(store, 'a stored value does not match its checksum');
  return value;
}

export async function getChecked(store: StoreView, key: Buffer): Promise<Buffer | undefined> {
  const stored = await store.get(key);
  return stored && checkedValue(store, key, stored);
}

export async function getManyChecked(store: StoreView, keys: Buffer[]): Promise<(Buffer | undefined)[]> {
  return (await store.getMany(keys)).map((stored, slot) => stored && checkedValue(store, keys[slot]!, stored));
}

export function jsonWrite(key: Buffer, value: unknown): Write {
  return checkedWrite(key, Buffer.from(JSON.stringify(value)));
}

export async function getJson<T>(store: StoreView, key: Buffer): Promise<T | undefined> {
  const value = await getChecked(store, key);
  return value && (JSON.parse(value.toString()) as T);
}
