import { concatBytes } from '../encoding.js';
import type { Prepared } from '../parallel/workers.js';
import type { JsonObject } from './strict.js';

export const MAX_RECORD_BYTES = 1024 * 1024;

const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

export interface ParsedRecord {
  record: JsonObject;
  /** What a worker made of the record's line. */
  prepared?: Prepared;
}

/** A fast parser for one line. It returns a record only if the bytes are certainly one object of strict JSON. */
export type LineParser = (bytes: Uint8Array) => ParsedRecord | undefined;

/** A piece of the file, and the line on which it starts. Any kind but `parsed` and `object` ends the file. */
export type Piece =
  | { kind: 'parsed'; line: number; bytes: Uint8Array; parsed: ParsedRecord }
  | { kind: 'object' | 'unclosed' | 'oversized'; line: number; bytes: Uint8Array }
  | { kind: 'stray'; line: number; expected: string }
  | { kind: 'unclosed-array'; line: number };

/** The splitter's states between objects, each with what may come next, in the words of an error message. */
const EXPECTED = {
  start: 'a JSON object or an array of them',
  sequence: 'a JSON object',
  'array-start': 'a JSON object',
  'array-item': '"," or "]"',
  'array-comma': 'a JSON object',
  'array-end': 'nothing after the array',
};

/**
 * Cuts a stream of bytes into JSON objects: JSON Lines, objects one after another however they are laid out, or one
 * array. It follows only quotes and braces; whether a piece is JSON is for its parser to say.
 */
export class ObjectSplitter {
  /** Where the latest piece that was scanned ends, in its chunk. */
  offset = 0;
  #state: keyof typeof EXPECTED = 'start';
  #line = 1;
  #afterCr = false;
  /** How many bytes of a byte order mark have been read so far. */
  #markBytes = 0;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #objectLine = 1;
  /** The bytes of the current object that came in earlier chunks. */
  #pending: Uint8Array[] = [];
  #pendingBytes = 0;
  readonly #parse: LineParser | undefined;

  /** @param parse is tried on whole lines first. A line that it accepts is not scanned. */
  constructor(parse?: LineParser) {
    this.#parse = parse;
  }

  *push(chunk: Uint8Array): Generator<Piece, void, void> {
    for (let offset = 0, triedUpTo = 0; offset < chunk.length;) {
      if (this.#depth === 0 && !this.#opensObject(chunk[offset]!)) {
        if (!this.#skipBetween(chunk[offset++]!)) return yield this.#stray();
        continue;
      }
      // Try the fast parser only once for each line. Otherwise many objects on one line would take quadratic time.
      if (this.#depth === 0 && offset >= triedUpTo) {
        const lineEnd = chunk.indexOf(LF, offset);
        triedUpTo = lineEnd < 0 ? chunk.length : lineEnd;
        const bytes = chunk.subarray(offset, triedUpTo);
        const parsed = lineEnd < 0 ? undefined : this.#parseLine(bytes);
        if (parsed) {
          yield { kind: 'parsed', line: this.#line++, bytes, parsed };
          this.#afterCr = false;
          offset = lineEnd + 1;
          continue;
        }
      }
      const end = this.#scanObject(chunk, offset);
      const part = chunk.subarray(offset, end);
      this.offset = offset = end;
      this.#pendingBytes += part.length;
      if (this.#pendingBytes > MAX_RECORD_BYTES) return yield this.#finishPiece('oversized', part);
      if (this.#depth === 0) yield this.#finishPiece('object', part);
      // Copy the bytes, because the stream may reuse the chunk's buffer.
      else this.#pending.push(new Uint8Array(part));
    }
  }

  get isInArray(): boolean {
    return this.#state.startsWith('array');
  }

  /** Forgets the object that has begun, and goes on between objects, on this line. */
  restart(line: number): void {
    [this.#line, this.#depth, this.#pending, this.#pendingBytes] = [line, 0, [], 0];
    this.#inString = this.#escaped = this.#afterCr = false;
  }

  /** Returns the object that has begun and not ended, if there is one, without consuming it. */
  peek(): (Piece & { bytes: Uint8Array }) | undefined {
    if (this.#depth === 0) return undefined;
    if (this.#pending.length > 1) this.#pending = [concatBytes(...this.#pending)];
    return { kind: 'unclosed', line: this.#objectLine, bytes: this.#pending[0]! };
  }

  *end(): Generator<Piece> {
    if (this.#depth > 0) yield this.#finishPiece('unclosed', new Uint8Array());
    else if (this.#markBytes > 0) yield this.#stray();
    else if (this.isInArray && this.#state !== 'array-end') {
      yield { kind: 'unclosed-array', line: this.#line };
    }
  }

  #parseLine(line: Uint8Array): ParsedRecord | undefined {
    // A CR before the LF is part of the line's end. Any other starts a new line, which a scan must count.
    const cr = line.indexOf(CR);
    const last = cr < 0 ? line.length - 1 : line.length - 2;
    const isOneLine = cr < 0 || cr === line.length - 1;
    return isOneLine && line[last] === CLOSE_BRACE && last < MAX_RECORD_BYTES ? this.#parse?.(line) : undefined;
  }

  #stray(): Piece {
    return { kind: 'stray', line: this.#line, expected: EXPECTED[this.#state] };
  }

  #finishPiece(kind: 'object' | 'unclosed' | 'oversized', last: Uint8Array): Piece {
    const bytes = this.#pending.length === 0 ? last : concatBytes(...this.#pending, last);
    this.#pending = [];
    this.#pendingBytes = 0;
    return { kind, line: this.#objectLine, bytes };
  }

  #opensObject(byte: number): boolean {
    const state = this.#state;
    if (byte !== OPEN_BRACE || this.#markBytes > 0 || state === 'array-item' || state === 'array-end') return false;
    this.#state = state === 'start' || state === 'sequence' ? 'sequence' : 'array-item';
    this.#objectLine = this.#line;
    return true;
  }

  /** Consumes one byte between objects. Returns false if it is not allowed there. */
  #skipBetween(byte: number): boolean {
    this.#countLine(byte);
    // Files that were joined with `cat` may have a byte order mark in the middle.
    if (this.#markBytes > 0 || byte === BYTE_ORDER_MARK[0]) {
      if (byte !== BYTE_ORDER_MARK[this.#markBytes]) return false;
      this.#markBytes = (this.#markBytes + 1) % BYTE_ORDER_MARK.length;
      return true;
    }
    const state = this.#state;
    if (byte === OPEN_BRACKET && state === 'start') this.#state = 'array-start';
    else if (byte === COMMA && state === 'array-item') this.#state = 'array-comma';
    else if (byte === CLOSE_BRACKET && (state === 'array-start' || state === 'array-item')) this.#state = 'array-end';
    else return byte === SPACE || byte === TAB || byte === LF || byte === CR;
    return true;
  }

  /** Scans to the end of the object or of the chunk, whichever comes first, and returns that offset. */
  #scanObject(chunk: Uint8Array, from: number): number {
    for (let offset = from; offset < chunk.length; offset++) {
      const byte = chunk[offset]!;
      if (this.#inString) {
        if (this.#escaped) this.#escaped = false;
        else if (byte === BACKSLASH) this.#escaped = true;
        else if (byte === QUOTE) this.#inString = false;
        continue;
      }
      this.#countLine(byte);
      if (byte === QUOTE) this.#inString = true;
      else if (byte === OPEN_BRACE) this.#depth++;
      else if (byte === CLOSE_BRACE && --this.#depth === 0) return offset + 1;
    }
    return chunk.length;
  }

  #countLine(byte: number): void {
    if (byte === CR || (byte === LF && !this.#afterCr)) this.#line++;
    this.#afterCr = byte === CR;
  }
}
