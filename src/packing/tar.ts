import { quote } from '../../proofs/errors.js';
import { describeFileStart, MAGIC_BYTES } from '../../proofs/file-kind.js';
import { decodeName, refused, type Allowance, type Entry } from './entry.js';
import { Cursor, slice, type ReadRange } from './stored-file.js';

// Lists a tar archive in the ustar, pax or GNU form. Whatever two tools could read differently is refused.

const BLOCK = 512;
const MAX_EXTENSION_BYTES = 1024 * 1024;
const FILE_TYPES = ['0', '\0', '7'];
/** Hard and symbolic links, devices, folders and pipes. Tools disagree on whether data follows if one has a size. */
const TYPES_WITHOUT_DATA = '123456';

/** What extension headers say of the next entry. */
interface Overrides {
  path?: string;
  size?: number;
}

const isZero = (bytes: Uint8Array): boolean => bytes.every((byte) => byte === 0);
const ascii = (bytes: Uint8Array): string => new TextDecoder('latin1').decode(bytes);

function untilZero(bytes: Uint8Array): Uint8Array {
  return bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes;
}

/** Reads the archive to its end. @throws `unreadable` */
export async function listTar(read: ReadRange, allowance: Allowance): Promise<Entry[]> {
  const cursor = new Cursor(read(0));
  try {
    const entries: Entry[] = [];
    for (let entry; (entry = await nextEntry(cursor, read, allowance));) entries.push(entry);
    // `tar --ignore-zeros` would list entries that come after the end.
    for await (const piece of cursor.pieces()) {
      if (!isZero(piece)) throw refused('other bytes follow its end');
      allowance.spend(piece.length);
    }
    return entries;
  } finally {
    await cursor.close();
  }
}

/** Returns undefined at the block of zeros that ends the archive. */
async function nextEntry(cursor: Cursor, read: ReadRange, allowance: Allowance): Promise<Entry | undefined> {
  const overrides: Overrides = {};
  const extensions = new Set<string>();
  for (;;) {
    const block = await takeExactly(cursor, BLOCK);
    if (isZero(block)) return undefined;
    const { type, ...header } = parseHeader(block);
    if (!'xgLK'.includes(type)) {
      const { path, size } = { ...header, ...overrides };
      allowance.spend(BLOCK + size, 1);
      const isFolder = type === '5' || (FILE_TYPES.includes(type) && path.endsWith('/'));
      if (size > 0 && (isFolder || TYPES_WITHOUT_DATA.includes(type)))
        throw refused(`${quote(path)} is not a file, yet has data`);
      const data = slice(read, cursor.offset, size);
      const start = await cursor.take(Math.min(size, MAGIC_BYTES));
      await cursor.skip(size - start.length);
      await skipPadding(cursor, size);
      if (isFolder) return { path, kind: 'folder' };
      if (FILE_TYPES.includes(type)) return { path, kind: 'file', size, read: data, content: describeFileStart(start) };
      if (!TYPES_WITHOUT_DATA.includes(type)) throw refused(`${quote(path)} is of the tar type ${quote(type)}`);
      return { path, kind: 'other', what: '12'.includes(type) ? 'a link' : 'not a regular file' };
    }

    if (header.size > MAX_EXTENSION_BYTES) throw refused('it has an extension header of more than 1 MiB');
    if (extensions.has(type) || (type === 'g' && extensions.size > 0))
      throw refused('an entry has conflicting extension headers');
    extensions.add(type);
    allowance.spend(BLOCK + header.size);
    const data = await takeExactly(cursor, header.size);
    await skipPadding(cursor, header.size);
    const said = type === 'L' ? { path: decodeName(untilZero(data)) } : type === 'K' ? {} : parsePax(data);
    if (Object.keys(said).some((key) => type === 'g' || key in overrides))
      throw refused('an entry has conflicting extension headers');
    Object.assign(overrides, said);
  }
}

async function takeExactly(cursor: Cursor, length: number): Promise<Uint8Array> {
  const bytes = await cursor.take(length);
  if (bytes.length < length) throw refused('it is cut short');
  return bytes;
}

async function skipPadding(cursor: Cursor, size: number): Promise<void> {
  const padding = await takeExactly(cursor, (BLOCK - (size % BLOCK)) % BLOCK);
  if (!isZero(padding)) throw refused('it has other bytes between its entries');
}

function parseHeader(block: Uint8Array): { type: string; path: string; size: number } {
  // The checksum counts its own field as spaces.
  const sum = block.reduce((total, byte, at) => total + (at >= 148 && at < 156 ? 0x20 : byte), 0);
  if (sum !== parseNumber(block.subarray(148, 156))) throw refused('a header is damaged');
  const name = decodeName(untilZero(block.subarray(0, 100)));
  const prefix = ascii(block.subarray(257, 263)) === 'ustar\0' ? decodeName(untilZero(block.subarray(345, 500))) : '';
  const size = parseNumber(block.subarray(124, 136));
  return { type: String.fromCharCode(block[156]!), path: prefix ? `${prefix}/${name}` : name, size };
}

/** Octal, or GNU's base 256 for 8 GiB and more. */
function parseNumber(field: Uint8Array): number {
  if (field[0] === 0x80) return field.subarray(1).reduce((value, byte) => value * 256 + byte, 0);
  const digits = /^ *([0-7]+)[ \0]*$/.exec(ascii(field))?.[1];
  if (digits === undefined) throw refused('a header is damaged');
  return parseInt(digits, 8);
}

/** Reads records of the form "LENGTH KEY=VALUE\n", where the length counts the whole record. */
function parsePax(data: Uint8Array): Overrides {
  const said: Overrides = {};
  for (let at = 0; at < data.length;) {
    const [lead = '', digits, key = ''] = /^(\d{1,7}) ([^=]+)=/.exec(ascii(data.subarray(at, at + 512))) ?? [];
    const end = at + Number(digits);
    if (!(end > at + lead.length) || data[end - 1] !== 0x0a || Object.hasOwn(said, key))
      throw refused('a pax header is damaged');
    const value = data.subarray(at + lead.length, end - 1);
    if (/^(GNU\.sparse|SCHILY\.realsize|SUN\.holesdata)/.test(key)) throw refused('it has a sparse file');
    if (key === 'size' && !/^\d{1,15}$/.test(ascii(value))) throw refused('a pax header is damaged');
    if (key === 'size') said.size = Number(ascii(value));
    if (key === 'path') said.path = decodeName(value);
    at = end;
  }
  return said;
}
