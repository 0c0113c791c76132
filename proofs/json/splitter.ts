import { concatBytes } from '../encoding.js';
import type { JsonObject } from './strict.js';

export const MAX_RECORD_BYTES = 1024 * 1024;

const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];

export interface Parsed {
  record: JsonObject;
  /** The record's digest, if its profile worked that out while reading it. */
  digest?: Uint8Array;
}

/** Gives the record if the bytes are surely one object of strict JSON. */
export type LineParser = (bytes: Uint8Array) => Parsed | undefined;

/** A piece of the file, and the line on which it starts. Nothing follows one that is not `parsed` or an `object`. */
export type Piece =
  | { kind: 'parsed'; line: number; parsed: Parsed }
  | { kind: 'object' | 'unclosed' | 'oversized'; line: number; bytes: Uint8Array }
  | { kind: 'stray'; line: number; expected: string }
  | { kind: 'unclosed-array'; line: number };

/** Where the splitter stands between objects, and what may come next there. */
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
  #place: keyof typeof EXPECTED = 'start';
  #line = 1;
  #afterCr = false;
  #markBytes = 0;
  #depth = 0;
  #inString = false;
  #escaped = false;
  #objectLine = 1;
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  readonly #parse: LineParser | undefined;

  /** A line that `parse` takes need not be scanned. */
  constructor(parse?: LineParser) {
    this.#parse = parse;
  }

  *push(chunk: Uint8Array): Generator<Piece, void, void> {
    for (let offset = 0, triedUpTo = 0; offset < chunk.length;) {
      if (this.#depth === 0 && !this.#opensObject(chunk[offset]!)) {
        if (!this.#skipBetween(chunk[offset++]!)) return yield this.#stray();
        continue;
      }
      // Once a line, or many objects on one line would each cost as much as all of them.
      if (this.#depth === 0 && offset >= triedUpTo) {
        const lineEnd = chunk.indexOf(LF, offset);
        triedUpTo = lineEnd < 0 ? chunk.length : lineEnd;
        const parsed = lineEnd < 0 ? undefined : this.#parseLine(chunk.subarray(offset, lineEnd));
        if (parsed) {
          yield { kind: 'parsed', line: this.#line++, parsed };
          this.#afterCr = false;
          offset = lineEnd + 1;
          continue;
        }
      }
      const end = this.#scanObject(chunk, offset);
      const part = chunk.subarray(offset, end);
      offset = end;
      this.#heldBytes += part.length;
      if (this.#heldBytes > MAX_RECORD_BYTES) return yield this.#take('oversized', part);
      if (this.#depth === 0) yield this.#take('object', part);
      // A copy, because whoever gave the chunk may fill it again.
      else this.#held.push(new Uint8Array(part));
    }
  }

  /** The object that has begun and not ended, which stays open. */
  peek(): Piece | undefined {
    if (this.#depth === 0) return undefined;
    if (this.#held.length > 1) this.#held = [concatBytes(...this.#held)];
    return { kind: 'unclosed', line: this.#objectLine, bytes: this.#held[0]! };
  }

  *end(): Generator<Piece> {
    if (this.#depth > 0) yield this.#take('unclosed', new Uint8Array());
    else if (this.#markBytes > 0) yield this.#stray();
    else if (this.#place.startsWith('array') && this.#place !== 'array-end') {
      yield { kind: 'unclosed-array', line: this.#line };
    }
  }

  #parseLine(line: Uint8Array): Parsed | undefined {
    // A CR before the LF is part of the line's end. Any other starts a new line, which a scan must count.
    const cr = line.indexOf(CR);
    const last = cr < 0 ? line.length - 1 : line.length - 2;
    const isOneLine = cr < 0 || cr === line.length - 1;
    return isOneLine && line[last] === CLOSE_BRACE && last < MAX_RECORD_BYTES ? this.#parse?.(line) : undefined;
  }

  #stray(): Piece {
    return { kind: 'stray', line: this.#line, expected: EXPECTED[this.#place] };
  }

  #take(kind: 'object' | 'unclosed' | 'oversized', last: Uint8Array): Piece {
    const bytes = this.#held.length === 0 ? last : concatBytes(...this.#held, last);
    this.#held = [];
    this.#heldBytes = 0;
    return { kind, line: this.#objectLine, bytes };
  }

  #opensObject(byte: number): boolean {
    const place = this.#place;
    if (byte !== OPEN_BRACE || this.#markBytes > 0 || place === 'array-item' || place === 'array-end') return false;
    this.#place = place === 'start' || place === 'sequence' ? 'sequence' : 'array-item';
    this.#objectLine = this.#line;
    return true;
  }

  /** False for a byte that has no business between objects. */
  #skipBetween(byte: number): boolean {
    this.#countLine(byte);
    // Files joined with `cat` have a mark in the middle.
    if (this.#markBytes > 0 || byte === BYTE_ORDER_MARK[0]) {
      if (byte !== BYTE_ORDER_MARK[this.#markBytes]) return false;
      this.#markBytes = (this.#markBytes + 1) % BYTE_ORDER_MARK.length;
      return true;
    }
    const place = this.#place;
    if (byte === OPEN_BRACKET && place === 'start') this.#place = 'array-start';
    else if (byte === COMMA && place === 'array-item') this.#place = 'array-comma';
    else if (byte === CLOSE_BRACKET && (place === 'array-start' || place === 'array-item')) this.#place = 'array-end';
    else return byte === SPACE || byte === TAB || byte === LF || byte === CR;
    return true;
  }

  /** Goes to the end of the object or of the chunk, whichever is first. */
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
