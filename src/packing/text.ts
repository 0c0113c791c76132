import { concatBytes } from '../../proofs/encoding.js';
import { quote, wrongCall } from '../../proofs/errors.js';
import { describeFileStart, GZIP, HAS_BYTE_ORDER_MARK, MAGIC_BYTES, TAR, UTF16, ZIP } from '../../proofs/file-kind.js';
import { MispackedError, type ByteStream } from '../../proofs/profiles/profile.js';

/** Not an encoding: it takes bytes as they are, for a chain that was anchored over a file that is not text. */
export const RAW = 'raw';

/** Control codes that no text log starts with. Bell, backspace, escape and the shift codes do occur. */
// eslint-disable-next-line no-control-regex -- control characters are what this looks for
const BINARY = /[\x00\x02-\x06\x10-\x19]/;

export interface TextOptions {
  /** One of `TextDecoder`'s labels, or `raw`. Without it the bytes are not changed. */
  encoding?: string;
  /**
   * Whether the file is to be anchored or signed. That cannot be taken back, so any binary file is refused. The file may
   * also end in the middle of a character, since it may be half written.
   */
  isForWriter?: boolean;
}

/** Returns the standard name for an encoding's label. @throws `bad-argument` */
export function encodingName(label: string): string {
  try {
    return label === RAW ? RAW : new TextDecoder(label).encoding;
  } catch {
    throw wrongCall(`the encoding ${quote(label)} is unknown; give one such as utf-16le, windows-1252 or shift_jis`);
  }
}

export function isBinary(start: Uint8Array): boolean {
  return BINARY.test(String.fromCharCode(...start.subarray(0, MAGIC_BYTES)));
}

/** Which UTF-16 a file is in, given that it is in one. */
export function utf16Of(start: Uint8Array): string {
  return start[0] === 0xfe || start[0] === 0 ? 'utf-16be' : 'utf-16le';
}

/**
 * Checks that a file is text before it yields any of it, and turns it into UTF-8 if an encoding is given. An empty chunk
 * says that no more bytes have been written yet. It is passed on, after all that came before it.
 * @throws `MispackedError`, or `bad-argument` for an unknown encoding.
 */
export async function* readAsText(
  bytes: ByteStream,
  name: string,
  { encoding: label, isForWriter = false }: TextOptions = {},
): AsyncGenerator<Uint8Array> {
  const encoding = label === undefined ? undefined : encodingName(label);
  const checked = checkingStart(bytes, (start) => {
    const problem = findProblem(start, encoding, isForWriter);
    if (problem) throw new MispackedError(`${name} ${problem}`);
  });
  if (encoding === undefined || encoding === RAW) {
    yield* checked;
    return;
  }

  const decoder = new TextDecoder(encoding, { fatal: true });
  const convert = (chunk: Uint8Array, stream: boolean): Uint8Array => {
    try {
      return new TextEncoder().encode(decoder.decode(chunk, { stream }));
    } catch (cause) {
      throw new MispackedError(`${name} is not valid ${encoding}`, { cause });
    }
  };
  for await (const chunk of checked) yield convert(chunk, true);
  if (!isForWriter) yield convert(new Uint8Array(), false);
}

/** Holds the first bytes back until `check` has seen them. */
async function* checkingStart(bytes: ByteStream, check: (start: Uint8Array) => void): AsyncGenerator<Uint8Array> {
  let start: Uint8Array = new Uint8Array();
  let passed = 0;
  function* release(): Generator<Uint8Array> {
    const held = start.subarray(passed);
    passed = start.length;
    if (held.length === 0) return;
    check(start);
    yield held;
  }
  try {
    for await (const chunk of bytes) {
      const isPastStart = start.length >= MAGIC_BYTES;
      if (!isPastStart) start = concatBytes(start, chunk);
      if (start.length >= MAGIC_BYTES || chunk.length === 0) yield* release();
      if (isPastStart || chunk.length === 0) yield chunk;
    }
  } catch (error) {
    // The first record says which chain a damaged file belongs to.
    yield* release();
    throw error;
  }
  yield* release();
}

function isUtf8(start: Uint8Array): boolean {
  return !new TextDecoder().decode(start, { stream: true }).includes('\ufffd');
}

/** After `copytruncate`, a writer that does not append leaves zeros where the old lines were. */
function withoutHole(start: Uint8Array): Uint8Array {
  const end = start.findIndex((byte) => byte !== 0);
  return end < 0 ? new Uint8Array() : start.subarray(end > 1 ? end : 0);
}

/** Says why a file that starts so cannot be read, as a phrase that follows its name. */
function findProblem(start: Uint8Array, encoding: string | undefined, isForWriter: boolean): string | undefined {
  if (encoding === RAW && !isForWriter) return undefined;
  const kind = describeFileStart(start);
  if (kind === UTF16) {
    const needed = utf16Of(start);
    return encoding === needed ? undefined : `${kind}; save it as UTF-8, or give --encoding ${needed}`;
  }
  if (kind && kind !== HAS_BYTE_ORDER_MARK) {
    if (isForWriter) return `${kind}; only text is anchored, and only a .gz file is unpacked`;
    if (kind === ZIP || kind === TAR)
      return `${kind}, which cannot be read from a pipe or from gzip; give it as a file`;
    return `${kind}${kind === GZIP ? ' twice' : ''}; give the text itself, or pack that as zip, tar or gzip`;
  }
  const isAnyUtf16 = encoding?.startsWith('utf-16') ?? false;
  // In UTF-16 a line end has a zero byte. Text in UTF-8 would decode without an error, but into nonsense.
  const isOtherEncoding = isAnyUtf16 && !start.includes(0) && isUtf8(start);
  if (isOtherEncoding || (kind && encoding && encoding !== 'utf-8' && encoding !== RAW))
    return `is not ${encoding}; leave out --encoding`;
  if (isForWriter && !isAnyUtf16 && encoding !== RAW && isBinary(withoutHole(start)))
    return `is binary, and only text is anchored; if it is a log with stray bytes, give --encoding ${RAW}`;
  return undefined;
}
