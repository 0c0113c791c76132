import { crc32 } from 'node:zlib';
import { damaged, type StoreView, type Write } from './store.js';

// LevelDB hands back a flipped bit as data. Values that no hash in the tree covers carry a checksum of their own.

const CHECKSUM_BYTES = 4;

export function checkedWrite(key: Buffer, value: Uint8Array): Write {
  const sealed = Buffer.allocUnsafe(value.length + CHECKSUM_BYTES);
  sealed.set(value);
  sealed.writeUInt32BE(crc32(value, crc32(key)), value.length);
  return { key, value: sealed };
}

/** Undefined if the checksum is wrong. */
export function unsealed(key: Buffer, sealed: Buffer): Buffer | undefined {
  const value = sealed.subarray(0, -CHECKSUM_BYTES);
  const isSound = sealed.length >= CHECKSUM_BYTES && sealed.readUInt32BE(value.length) === crc32(value, crc32(key));
  return isSound ? value : undefined;
}

/** @throws `damaged`, and halts the store. */
export function checkedValue(store: StoreView, key: Buffer, sealed: Buffer): Buffer {
  const value = unsealed(key, sealed);
  if (!value) throw damaged(store, 'a stored value does not match its checksum');
  return value;
}

export async function getChecked(store: StoreView, key: Buffer): Promise<Buffer | undefined> {
  const sealed = await store.get(key);
  return sealed && checkedValue(store, key, sealed);
}

export function jsonWrite(key: Buffer, value: unknown): Write {
  return checkedWrite(key, Buffer.from(JSON.stringify(value)));
}

export async function getJson<T>(store: StoreView, key: Buffer): Promise<T | undefined> {
  const value = await getChecked(store, key);
  return value && (JSON.parse(value.toString()) as T);
}
