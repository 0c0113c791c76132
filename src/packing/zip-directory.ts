import { decodeName, refused, type Allowance } from './entry.js';
import { Cursor, readStart, type StoredFile } from './stored-file.js';

// Parses the records of a zip archive (PKWARE's APPNOTE.TXT, section 4.3), with Zip64.

const [LOCAL, CENTRAL, END, END_64, LOCATOR_64] = [0x04034b50, 0x02014b50, 0x06054b50, 0x06064b50, 0x07064b50];
const [END_BYTES, END_64_BYTES, LOCATOR_64_BYTES] = [22, 56, 20];
const [EXTRA_ZIP_64, EXTRA_UNICODE_PATH] = [0x0001, 0x7075];
/** In a 32-bit field, this says that the value is in a Zip64 record. */
const IN_ZIP_64 = 0xffffffff;

/** What an entry's local header and its record in the central directory both say. */
export interface Header {
  name: string;
  /** The name that some tools use instead. */
  unicodeName?: string;
  flags: number;
  method: number;
  crc: number;
  packedSize: number;
  size: number;
}

export interface CentralHeader extends Header {
  /** Where the local header is. */
  offset: number;
  unixMode: number;
}

/** Reads a little-endian number. */
export function uint(bytes: Uint8Array, at: number, length: number): number {
  if (at + length > bytes.length) throw refused('a header is damaged or cut short');
  return bytes.subarray(at, at + length).reduceRight((value, byte) => value * 256 + byte, 0);
}

/** Reads the central directory, which must fill the file from `offset` to the end records. @throws `unreadable` */
export async function readDirectory(
  file: StoredFile,
  allowance: Allowance,
): Promise<{ headers: CentralHeader[]; offset: number }> {
  const { count, offset, size } = await readEnd(file);
  allowance.spend(0, count);
  const cursor = new Cursor(file.read(offset, offset + size));
  try {
    const headers: CentralHeader[] = [];
    while (headers.length < count) {
      const fixed = await cursor.take(46);
      if (uint(fixed, 0, 4) !== CENTRAL) throw refused('its central directory is damaged');
      const header = await readHeader(cursor, fixed.subarray(8), uint(fixed, 42, 4));
      await cursor.take(uint(fixed, 32, 2));
      allowance.spend(header.size);
      headers.push({ ...header, unixMode: uint(fixed, 40, 2) });
    }
    if (cursor.offset !== size) throw refused('its central directory holds more than it counts');
    return { headers, offset };
  } finally {
    await cursor.close();
  }
}

export async function readLocalHeader(cursor: Cursor): Promise<Header> {
  const fixed = await cursor.take(30);
  if (uint(fixed, 0, 4) !== LOCAL) throw refused('its central directory lists an entry that is not there');
  return readHeader(cursor, fixed.subarray(6), 0);
}

/** @param fixed a header from its flags on, where the two kinds have the same layout. */
async function readHeader(cursor: Cursor, fixed: Uint8Array, offset: number): Promise<Header & { offset: number }> {
  const name = decodeName(await cursor.take(uint(fixed, 20, 2)));
  const extras = parseExtras(await cursor.take(uint(fixed, 22, 2)));
  const unicodePath = extras.get(EXTRA_UNICODE_PATH);
  let widened = 0;
  const widen = (value: number): number =>
    value === IN_ZIP_64 ? uint(extras.get(EXTRA_ZIP_64) ?? new Uint8Array(), 8 * widened++, 8) : value;
  return {
    name,
    unicodeName: unicodePath && decodeName(unicodePath.subarray(5)),
    flags: uint(fixed, 0, 2),
    method: uint(fixed, 2, 2),
    crc: uint(fixed, 8, 4),
    // The Zip64 field has its values in this order.
    size: widen(uint(fixed, 16, 4)),
    packedSize: widen(uint(fixed, 12, 4)),
    offset: widen(offset),
  };
}

function parseExtras(bytes: Uint8Array): Map<number, Uint8Array> {
  const extras = new Map<number, Uint8Array>();
  for (let at = 0; at + 4 <= bytes.length;) {
    const [id, end] = [uint(bytes, at, 2), at + 4 + uint(bytes, at + 2, 2)];
    const isRepeated = extras.has(id) && [EXTRA_ZIP_64, EXTRA_UNICODE_PATH].includes(id);
    if (end > bytes.length || isRepeated) throw refused('an extra field is damaged');
    extras.set(id, bytes.subarray(at + 4, end));
    at = end;
  }
  return extras;
}

async function readEnd(file: StoredFile): Promise<{ count: number; offset: number; size: number }> {
  const tailOffset = Math.max(0, file.size - (END_64_BYTES + LOCATOR_64_BYTES + END_BYTES + 0xffff));
  const tail = await readStart(file.read(tailOffset, file.size), Infinity);
  let at = tail.length - 4;
  while (at >= 0 && uint(tail, at, 4) !== END) at--;
  if (at < 0) throw refused('it is cut short: it has no central directory');
  if (at + END_BYTES + uint(tail, at + 20, 2) !== tail.length) throw refused('other bytes follow its end');
  if (![0, IN_ZIP_64].includes(uint(tail, at + 4, 4))) throw refused('it is one part of a split archive');

  let end = { count: uint(tail, at + 10, 2), size: uint(tail, at + 12, 4), offset: uint(tail, at + 16, 4) };
  if (uint(tail, at + 8, 2) !== end.count) throw refused('its end record gives two counts of entries');
  if (at >= END_64_BYTES + LOCATOR_64_BYTES && uint(tail, at - LOCATOR_64_BYTES, 4) === LOCATOR_64) {
    const located = uint(tail, at - LOCATOR_64_BYTES + 8, 8);
    at -= END_64_BYTES + LOCATOR_64_BYTES;
    const wide = { count: uint(tail, at + 32, 8), size: uint(tail, at + 40, 8), offset: uint(tail, at + 48, 8) };
    const agrees =
      [0xffff, wide.count].includes(end.count) &&
      [IN_ZIP_64, wide.size].includes(end.size) &&
      [IN_ZIP_64, wide.offset].includes(end.offset);
    if (uint(tail, at, 4) !== END_64 || located !== tailOffset + at || !agrees)
      throw refused('its Zip64 end record is damaged');
    end = wide;
  }
  if (end.offset + end.size !== tailOffset + at) throw refused('it has bytes that its central directory does not list');
  return end;
}
