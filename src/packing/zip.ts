import { concatBytes } from '../../proofs/encoding.js';
import { quote } from '../../proofs/errors.js';
import { describeFileStart, MAGIC_BYTES } from '../../proofs/file-kind.js';
import { refused, type Allowance, type Entry } from './entry.js';
import type { Inflater } from './inflate.js';
import { Cursor, slice, type ReadRange, type StoredFile } from './stored-file.js';
import { readDirectory, readLocalHeader, uint, type CentralHeader, type Header } from './zip-directory.js';

// Lists a zip archive. Some tools read its central directory and others its local headers, so the two must agree, and
// the entries must account for every byte. Zip libraries read one or the other, which is why none is used here.

const [STORED, DEFLATED] = [0, 8];
const [IS_ENCRYPTED, HAS_DESCRIPTOR] = [0x41, 0x08];
const DESCRIPTOR = 0x08074b50;
const [TYPE_MASK, REGULAR_FILE, FOLDER, LINK] = [0o170000, 0o100000, 0o040000, 0o120000];
/** Info-ZIP gives this type to what it read from standard input, and unpacks it as a file. */
const PIPE = 0o010000;
const METHODS: Record<number, string> = { 9: 'Deflate64', 12: 'bzip2', 14: 'LZMA', 93: 'zstd', 95: 'xz', 98: 'PPMd' };

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

/** Reads the archive to its end, and checks every file's CRC. @throws `unreadable` */
export async function listZip(file: StoredFile, allowance: Allowance, inflater: Inflater): Promise<Entry[]> {
  const directory = await readDirectory(file, allowance);
  const headers = directory.headers.sort((a, b) => a.offset - b.offset);
  const cursor = new Cursor(file.read(0, directory.offset));
  try {
    const entries: Entry[] = [];
    for (const [index, header] of headers.entries()) {
      if (header.offset !== cursor.offset) throw refused('it has bytes that its central directory does not list');
      requireAgreement(header, await readLocalHeader(cursor));
      const packed = slice(file.read, cursor.offset, header.packedSize);
      const rest = (headers[index + 1]?.offset ?? directory.offset) - cursor.offset - header.packedSize;
      if (rest < 0) throw refused('its entries overlap');

      const path = header.unicodeName ?? header.name;
      const what = describeUnreadable(header);
      const unpack = (read: ReadRange): ReadRange =>
        header.method === DEFLATED ? inflater.unpacked(read, 'deflate', quote(path)) : read;
      let content: string | undefined;
      if (what) await cursor.skip(header.packedSize);
      else content = describeFileStart(await checkData(header, unpack(() => cursor.pieces(header.packedSize))(0)));
      await checkDescriptor(header, cursor, rest);

      const isFolder = /[/\\]$/.test(path);
      if (isFolder && header.size > 0) throw refused(`${quote(path)} is not a file, yet has data`);
      if (what) entries.push({ path, kind: 'other', what });
      else if (isFolder) entries.push({ path, kind: 'folder' });
      else entries.push({ path, kind: 'file', size: header.size, read: unpack(packed), content });
    }
    if (cursor.offset !== directory.offset) throw refused('it has bytes that its central directory does not list');
    return entries;
  } finally {
    await cursor.close();
  }
}

function requireAgreement(central: CentralHeader, local: Header): void {
  const mayBeZero = (local.flags & HAS_DESCRIPTOR) !== 0;
  // A Unicode name may differ from the name in a code page only in the letters that need Unicode.
  const asciiOf = (name: string): string => name.replace(/[^ -~]+/g, '?');
  const agrees =
    local.name === central.name &&
    local.method === central.method &&
    ((local.flags ^ central.flags) & (IS_ENCRYPTED | HAS_DESCRIPTOR)) === 0 &&
    (['crc', 'size', 'packedSize'] as const).every(
      (key) => local[key] === central[key] || (mayBeZero && !local[key]),
    ) &&
    [local, central].every(({ name, unicodeName = name }) => asciiOf(unicodeName) === asciiOf(name));
  if (!agrees) throw refused(`the headers of ${quote(central.name)} disagree`);
}

function describeUnreadable({ flags, method, unixMode }: CentralHeader): string | undefined {
  const type = unixMode & TYPE_MASK;
  if (flags & IS_ENCRYPTED) return 'encrypted';
  if (method !== STORED && method !== DEFLATED) return `compressed with ${METHODS[method] ?? `zip method ${method}`}`;
  if (type === LINK) return 'a link';
  return [0, REGULAR_FILE, FOLDER, PIPE].includes(type) ? undefined : 'not a regular file';
}

/** @returns the data's first bytes. */
async function checkData(header: Header, data: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  // A tool that reads local headers ends such an entry at the first descriptor, and takes what follows for entries.
  const endsAtDescriptor = header.method === STORED && (header.flags & HAS_DESCRIPTOR) !== 0;
  let [crc, size, lastFour] = [-1, 0, 0];
  let start: Uint8Array = new Uint8Array();
  for await (const piece of data) {
    if (start.length < MAGIC_BYTES) start = concatBytes(start, piece.subarray(0, MAGIC_BYTES));
    if ((size += piece.length) > header.size) break;
    crc = updateCrc(crc, piece);
    if (endsAtDescriptor && piece.some((byte) => (lastFour = (lastFour >>> 8) | (byte << 24)) === DESCRIPTOR))
      throw refused(`tools would disagree on where ${quote(header.name)} ends`);
  }
  if (size !== header.size) throw refused(`${quote(header.name)} is not of the size that its header gives`);
  if (~crc >>> 0 !== header.crc) throw refused(`${quote(header.name)} fails its CRC`);
  return start;
}

function updateCrc(crc: number, bytes: Uint8Array): number {
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]!) & 0xff]! ^ (crc >>> 8);
  return crc;
}

/** Checks the `length` bytes between an entry's data and the next header: a data descriptor, or nothing. */
async function checkDescriptor(header: Header, cursor: Cursor, length: number): Promise<void> {
  // A descriptor may start with a signature, and its two sizes have 4 or 8 bytes each.
  const lengths = header.flags & HAS_DESCRIPTOR ? [12, 16, 20, 24] : [0];
  if (!lengths.includes(length)) throw refused('it has bytes that its central directory does not list');
  if (length === 0) return;
  const bytes = await cursor.take(length);
  const [at, width] = [length % 8 === 0 ? 4 : 0, length > 16 ? 8 : 4];
  const agrees =
    (at === 0 || uint(bytes, 0, 4) === DESCRIPTOR) &&
    uint(bytes, at, 4) === header.crc &&
    uint(bytes, at + 4, width) === header.packedSize &&
    uint(bytes, at + 4 + width, width) === header.size;
  if (!agrees) throw refused(`the headers of ${quote(header.name)} disagree`);
}
