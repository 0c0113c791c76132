import * as pako from 'pako';
import { AnchorlogError } from '../../proofs/errors.js';
import type { ByteStream } from '../../proofs/profiles/profile.js';
import type { ReadRange } from './stored-file.js';

// Unpacks gzip and zip's raw deflate. It uses pako, a port of zlib, because neither Node's zlib nor a browser's can save
// its state, and without that every file of a tar.gz would have to be unpacked from the archive's first byte.

/** Output comes in pages of this size. Only the last may be shorter. */
const PAGE_BYTES = 32 * 1024;
/** A saved state takes about 40 kB. */
const MAX_SPACED_STATES = 1024;
/** Enough for each of the chains that an audit reads at once, through nested archives. */
const MAX_RECENT_STATES = 128;
const EMPTY = new Uint8Array();

type Format = 'gzip' | 'deflate';

/** All that is needed to go on unpacking from the start of a page. */
interface State {
  format: Format;
  stream: pako.ZStream;
  packedOffset: number;
  page: number;
  /** Whether a deflate stream has just ended. In gzip, another may follow. */
  isAtEnd: boolean;
}

function initialState(format: Format): State {
  const stream = new pako.ZStream();
  // zlib's window bits: adding 16 asks for a gzip header and trailer, and a negative number for none.
  pako.zlibInflateInit2(stream, format === 'gzip' ? 15 + 16 : -15);
  return { format, stream, packedOffset: 0, page: 0, isAtEnd: false };
}

function copyOf(state: State): State {
  const { input, output } = state.stream;
  Object.assign(state.stream, { input: EMPTY, output: EMPTY });
  const copy = structuredClone(state);
  Object.assign(state.stream, { input, output });
  return copy;
}

async function* withEmptyEnd(bytes: ByteStream): AsyncGenerator<Uint8Array> {
  yield* bytes;
  yield EMPTY;
}

/** Yields pages. At each yield of a full page, `state` is that of the next page's start. @throws `unreadable` */
async function* inflate(packed: ByteStream, state: State, name: string): AsyncGenerator<Uint8Array> {
  const { stream, format } = state;
  const startPage = (): unknown =>
    Object.assign(stream, { output: new Uint8Array(PAGE_BYTES), next_out: 0, avail_out: PAGE_BYTES });
  let fault: string | undefined;
  startPage();
  // The empty chunk brings out what a resumed state still holds when no input is left.
  for await (const chunk of withEmptyEnd(packed)) {
    Object.assign(stream, { input: chunk, next_in: 0, avail_in: chunk.length });
    while (!fault && !(state.isAtEnd && stream.avail_in === 0)) {
      // Bytes after the end would go unchecked, although `zcat -f` would show them as records.
      if (state.isAtEnd && (format !== 'gzip' || chunk[stream.next_in] !== 0x1f)) {
        fault = 'other bytes follow its packed data';
        break;
      }
      if (state.isAtEnd) pako.zlibInflateReset(stream);
      const available = stream.avail_in;
      const status = pako.zlibInflate(stream, pako.Z_NO_FLUSH);
      state.packedOffset += available - stream.avail_in;
      state.isAtEnd = status === pako.Z_STREAM_END;
      if (!state.isAtEnd && status !== pako.Z_OK && status !== pako.Z_BUF_ERROR) fault = stream.msg || 'it is damaged';
      else if (stream.avail_out === 0) {
        state.page++;
        yield stream.output;
        startPage();
      } else if (stream.avail_in === 0) break;
    }
    if (fault) break;
  }
  // Yield what came before a fault too, because the first record says which chain the damaged file belongs to.
  if (stream.next_out > 0) yield stream.output.subarray(0, stream.next_out);
  if (!state.isAtEnd) fault ??= 'unexpected end of file';
  if (fault) throw new AnchorlogError('unreadable', `${name} is not a whole ${format} file: ${fault}`);
}

/** Unpacks one gzip file, or several that were joined. @throws `unreadable` */
export function gunzip(packed: ByteStream, name: string): AsyncGenerator<Uint8Array> {
  return inflate(packed, initialState('gzip'), name);
}

type StatesByPage = Map<number, State>;

/**
 * Reads packed data at any offset, by going on from the nearest saved state. All the files of one check share an
 * instance, so that its memory is bounded however many there are.
 *
 * It saves evenly spaced states, which bound the cost of any read. It also saves the state at which each recent read
 * began, so that reading an archive's files in their order takes linear time however wide the spacing has become.
 */
export class Inflater {
  /** In pages. It doubles whenever there are too many states. */
  #spacing = 2;
  #spaced: { states: StatesByPage; page: number }[] = [];
  readonly #recent: { states: StatesByPage; page: number }[] = [];

  unpacked(packed: ReadRange, format: Format, name: string): ReadRange {
    const saved = { spaced: new Map<number, State>(), recent: new Map<number, State>() };
    return (start, end = Infinity) => this.#read({ packed, format, name, ...saved }, start, end);
  }

  async *#read(
    file: { packed: ReadRange; format: Format; name: string; spaced: StatesByPage; recent: StatesByPage },
    start: number,
    end: number,
  ): AsyncGenerator<Uint8Array> {
    if (start >= end) return;
    const firstPage = Math.floor(start / PAGE_BYTES);
    let nearest: State | undefined;
    for (let page = firstPage; page > 0 && !nearest; page--) nearest = file.recent.get(page) ?? file.spaced.get(page);
    const state = nearest ? copyOf(nearest) : initialState(file.format);
    let offset = state.page * PAGE_BYTES;
    for await (const page of inflate(file.packed(state.packedOffset), state, file.name)) {
      // A file that is only ever read from its start needs no states.
      if (start > 0 && page.length === PAGE_BYTES && !state.stream.msg) {
        if (state.page === firstPage) this.#saveRecent(file.recent, state);
        this.#saveSpaced(file.spaced, state);
      }
      if (offset + page.length > start) yield page.subarray(Math.max(0, start - offset), end - offset);
      if ((offset += page.length) >= end) return;
    }
  }

  #saveRecent(states: StatesByPage, state: State): void {
    if (states.has(state.page)) return;
    states.set(state.page, copyOf(state));
    if (this.#recent.push({ states, page: state.page }) <= MAX_RECENT_STATES) return;
    const oldest = this.#recent.shift()!;
    oldest.states.delete(oldest.page);
  }

  #saveSpaced(states: StatesByPage, state: State): void {
    if (state.page % this.#spacing !== 0 || states.has(state.page)) return;
    states.set(state.page, copyOf(state));
    if (this.#spaced.push({ states, page: state.page }) <= MAX_SPACED_STATES) return;
    this.#spacing *= 2;
    this.#spaced = this.#spaced.filter((saved) => saved.page % this.#spacing === 0 || !saved.states.delete(saved.page));
  }
}
