import { hexToBytes } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';

type Packed = AsyncIterable<Uint8Array<ArrayBuffer>> | Iterable<Uint8Array<ArrayBuffer>>;

/** How much is unpacked at a time. It is small because gzip data can expand a thousandfold. */
const STEP_BYTES = 16 * 1024;
const EMPTY_GZIP_WITH_TRAILING_BYTE = '1f8b08000000000000030300000000000000000001';

/**
 * Unpacks gzip data with the browser's own decompressor.
 * @param open returns the packed bytes from the start.
 * @throws `unreadable`
 */
export async function* gunzip(open: () => Packed, name: string): AsyncGenerator<Uint8Array> {
  if (!(await browserRejectsTrailingBytes()))
    throw new Error(`This browser cannot check ${name} to its end: unpack it first`);
  let hasBegun = false;
  try {
    for await (const chunk of unpack(open(), STEP_BYTES)) {
      hasBegun = true;
      yield chunk;
    }
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw cause;
    // A step that fails loses its output. If that was the first step, unpack it again a byte at a time, because the
    // first record says which chain the damaged file belongs to.
    if (!hasBegun) yield* unpackStart(open());
    const hint = 'if it is several that were joined, unpack it first';
    throw new AnchorlogError('unreadable', `${name} is not a whole gzip file; ${hint}`, { cause });
  }
}

async function* unpackStart(packed: Packed): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of packed) {
      yield* unpack([chunk.subarray(0, STEP_BYTES)], 1);
      break;
    }
  } catch {
    // The caller reports the damage.
  }
}

/**
 * Tests that this browser fails on bytes after the end of the gzip data. If it ignored them they would go unchecked,
 * while another tool might show them as records.
 */
async function browserRejectsTrailingBytes(): Promise<boolean> {
  const probe = unpack([Uint8Array.from(hexToBytes(EMPTY_GZIP_WITH_TRAILING_BYTE))], STEP_BYTES);
  return probe.next().then(
    () => false,
    () => true,
  );
}

async function* unpack(packed: Packed, step: number): AsyncGenerator<Uint8Array> {
  const { readable, writable } = new DecompressionStream('gzip');
  const [reader, writer] = [readable.getReader(), writable.getWriter()];
  const feed = async (): Promise<void> => {
    for await (const chunk of packed) {
      for (let offset = 0; offset < chunk.length; offset += step)
        await writer.write(chunk.slice(offset, offset + step));
    }
    await writer.close();
  };
  // A failure to read the input aborts the stream, so that it too is thrown by the reader below.
  feed().catch((error: unknown) => writer.abort(error).catch(() => undefined));
  try {
    for (let next; !(next = await reader.read()).done;) yield next.value;
  } finally {
    reader.cancel().catch(() => undefined);
  }
}
