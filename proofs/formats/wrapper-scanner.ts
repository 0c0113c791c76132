import { parseUtf8 } from '../encoding.js';
import type { recordParser } from '../json/records.js';
import { MAX_JSON_DEPTH } from '../json/strict.js';
import { MispackedError, RecordError } from '../profiles/profile.js';
import type { OutsidePart, OutsideParts } from './outside.js';
import { quotePath, type Path } from './paths.js';

const [LF, CR, QUOTE, BACKSLASH, OPEN_BRACKET, CLOSE_BRACKET] = [0x0a, 0x0d, 0x22, 0x5c, 0x5b, 0x5d];
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];
const LINE_END = Uint8Array.of(LF);
/** The longest key or number in a wrapper. Other strings are skipped, and may be of any length. */
const MAX_TOKEN_BYTES = 4096;

/**
 * Finds the array at a path in one JSON document, and passes its bytes to a parser of records. It follows the grammar
 * of the rest and keeps none of its values, so no other reader can find a different array there and memory is constant.
 */
export class WrapperScanner {
  readonly #path: Path;
  readonly #parser: ReturnType<typeof recordParser>;
  readonly #outside: OutsideParts;
  readonly #onUnfinished: (line: number) => void;
  /** The opening bracket of each container around the current place. */
  readonly #open: string[] = [];
  /** What may come next: punctuation as itself, `k` for a key and `v` for a value. */
  #expected = 'v';
  /** How many keys of the path have been found. */
  #matched = 0;
  /** The outermost member around the current place that is not on the path, and the depth of its object. */
  #part: { part: OutsidePart; depth: number } | undefined;
  /** The bytes so far of a key, a number or a word. */
  #token: number[] | undefined;
  #inString = false;
  #escaped = false;
  #arrayDepth = 0;
  #found = false;
  #markBytes = 0;
  #line = 1;
  #afterCr = false;

  constructor(
    path: Path,
    parser: ReturnType<typeof recordParser>,
    outside: OutsideParts,
    onUnfinished: (line: number) => void,
  ) {
    this.#path = path;
    this.#parser = parser;
    this.#outside = outside;
    this.#onUnfinished = onUnfinished;
  }

  push(chunk: Uint8Array): void {
    if (chunk.length === 0) this.#parser.push(chunk);
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!;
      const startsLine = byte === CR || (byte === LF && !this.#afterCr);
      this.#afterCr = byte === CR;
      if (startsLine) this.#line++;
      if (this.#arrayDepth > 0) {
        this.#scanArray(byte);
        if (this.#arrayDepth === 0) this.#parser.push(chunk.subarray(from, at + 1));
        continue;
      }
      // The parser counts lines from the start of the file.
      if (startsLine && !this.#found) this.#parser.push(LINE_END);
      this.#scanWrapper(byte);
      from = at;
    }
    if (this.#arrayDepth > 0) this.#parser.push(chunk.subarray(from));
  }

  end(): void {
    if (!this.#found) this.#failToFind();
    this.#parser.end();
    if (this.#arrayDepth === 0 && this.#open.length > 0) this.#onUnfinished(this.#line);
  }

  /** Looks only for the array's end. The parser of records checks all that is in it. */
  #scanArray(byte: number): void {
    if (this.#inString) this.#scanString(byte);
    else if (byte === QUOTE) this.#inString = true;
    else if (byte === OPEN_BRACKET) this.#arrayDepth++;
    else if (byte === CLOSE_BRACKET) this.#arrayDepth--;
  }

  #scanString(byte: number): void {
    this.#inString = this.#escaped || byte !== QUOTE;
    this.#escaped = !this.#escaped && byte === BACKSLASH;
  }

  #scanWrapper(byte: number): void {
    if (this.#token && this.#token.length > MAX_TOKEN_BYTES) this.#fail('has a key or a number that is too long');
    if (this.#inString) {
      if (byte < 0x20) this.#fail();
      this.#token?.push(byte);
      this.#scanString(byte);
      if (!this.#inString && this.#token) this.#onKey(this.#takeToken() as string);
      return;
    }
    const character = String.fromCharCode(byte);
    if (this.#token) {
      if (/[\w.+-]/.test(character)) return void this.#token.push(byte);
      this.#takeToken();
    }
    if (' \t\r\n'.includes(character)) return;
    if (this.#open.length === 0 && byte === BYTE_ORDER_MARK[this.#markBytes]) return void this.#markBytes++;
    if (this.#expected === '' && !this.#found) this.#failToFind();
    if (this.#expected === '') this.#fail('has more after its end');
    if (',:]}'.includes(character)) return this.#onPunctuation(character);
    if (byte === QUOTE && this.#expected.includes('k')) [this.#inString, this.#token] = [true, [byte]];
    else this.#onValue(character);
  }

  #takeToken(): unknown {
    const bytes = Uint8Array.from(this.#token!);
    this.#token = undefined;
    try {
      return JSON.parse(parseUtf8(bytes, 'the wrapper'));
    } catch {
      return this.#fail();
    }
  }

  #onPunctuation(character: string): void {
    if (!this.#expected.includes(character)) this.#fail();
    if (character === ':') this.#expected = 'v';
    else if (character === ',') this.#expected = this.#open.at(-1) === '{' ? 'k' : 'v';
    else {
      this.#open.pop();
      this.#expectAfterValue();
    }
  }

  #expectAfterValue(): void {
    this.#expected = this.#open.length === 0 ? '' : this.#open.at(-1) === '{' ? ',}' : ',]';
  }

  #onKey(key: string): void {
    const depth = this.#open.length;
    this.#expected = ':';
    if (this.#part && depth > this.#part.depth) return this.#part.part.addKey(key);
    const isOnPath = key === this.#path[depth - 1];
    // Parsers differ in which of two equal keys they keep.
    if (isOnPath && this.#matched >= depth) this.#fail(`has the key ${quotePath([key])} twice`);
    if (isOnPath) this.#matched = depth;
    this.#part = isOnPath ? undefined : { part: this.#outside.at([...this.#path.slice(0, depth - 1), key]), depth };
  }

  /** Takes the first character of a value. */
  #onValue(character: string): void {
    if (!this.#expected.includes('v')) this.#fail();
    const isRecords = !this.#part && this.#open.length === this.#path.length;
    if (!this.#part && character !== (isRecords ? '[' : '{')) this.#failToFind();
    this.#expectAfterValue();
    if (isRecords) [this.#found, this.#arrayDepth] = [true, 1];
    else if (character === '"') this.#inString = true;
    else if (character !== '{' && character !== '[') this.#token = [character.charCodeAt(0)];
    else {
      if (character === '{' && this.#open.at(-1) === '[') this.#part!.part.listsObjects = true;
      if (this.#open.push(character) > MAX_JSON_DEPTH) this.#fail(`nests deeper than ${MAX_JSON_DEPTH}`);
      this.#expected = character === '{' ? 'k}' : 'v]';
    }
  }

  #fail(problem = 'is not valid JSON'): never {
    if (this.#found) throw new RecordError('schema', `the document around the records ${problem}`, this.#line);
    throw new MispackedError(`at line ${this.#line}, the document around the records ${problem}`);
  }

  #failToFind(): never {
    const path = quotePath(this.#path);
    throw new MispackedError(`the file has no array at ${path}, where the description expects the records`);
  }
}
