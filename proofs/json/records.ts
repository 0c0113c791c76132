import { concatBytes, parseUtf8 } from '../encoding.js';
import { AnchorlogError, malformed, messageOf } from '../errors.js';
import { describeFileStart, HAS_BYTE_ORDER_MARK, MAGIC_BYTES, UTF16 } from '../file-kind.js';
import type { Prepared } from '../parallel/workers.js';
import { RecordError, type ByteStream } from '../profiles/profile.js';
import { parseExactJson } from './exact.js';
import { fragmentLength, parseOrSkip, type FragmentRules } from './fragments.js';
import { parsePlainJson } from './plain.js';
import { MAX_RECORD_BYTES, ObjectSplitter, type LineParser, type Piece } from './splitter.js';
import { JsonSyntaxError, MAX_JSON_DEPTH, parseStrictJson, type JsonObject } from './strict.js';

export interface RecordSink {
  /** Parse with `parseExactJson`, which keeps every number. */
  exact?: boolean;
  /** An optional fast path, which is tried first on each whole line. */
  parseLine?: LineParser;
  /** @param prepared what `parseLine` returned with this record, if it parsed it. */
  onObject(record: JsonObject, line: number, prepared?: Prepared): void;
  onUnfinished(line: number): void;
  /** Receives each record's own text, before `onObject`. */
  onText?: (text: Uint8Array) => void;
  /** If given, reading goes on after half a record that a crash left. It gets the error that is otherwise thrown. */
  onFragment?: (error: RecordError) => void;
  isRecord?: FragmentRules['isRecord'];
}

/** Each fragment has up to a record's bytes scanned again, so a file may hold only so many. */
const MAX_FRAGMENTS = 1000;
const LF = 0x0a;

type TextParser = (text: string, what: string) => unknown;

/** Thrown for a file that is text, but not of any JSON profile. It may still be a `lines` chain. */
export class NotJsonProfileError extends AnchorlogError {
  constructor(message: string, options?: { cause?: unknown }) {
    super('unreadable', message, options);
  }
}

/**
 * Reads a file of JSON objects as a stream, in constant memory.
 * @param continues whether records of the same chain came before this file.
 * @throws `unreadable` if the chain's first record does not parse, and `RecordError` if a later one does not.
 */
export async function readJsonRecords(input: ByteStream, sink: RecordSink, continues = false): Promise<void> {
  const parser = recordParser(sink, continues);
  for await (const chunk of input) parser.push(chunk);
  parser.end();
}

/** Made once, because a stack trace costs more than reading a record. */
const ENOUGH = new Error('one record is enough');

/** Returns a file's first record, or undefined if that does not parse. */
export async function readFirstRecord(bytes: ByteStream): Promise<JsonObject | undefined> {
  let first: JsonObject | undefined;
  const onObject = (record: JsonObject): void => {
    first = record;
    throw ENOUGH;
  };
  try {
    await readJsonRecords(bytes, { exact: true, onObject, onUnfinished: () => undefined });
  } catch (error) {
    if (!first && !(error instanceof AnchorlogError)) throw error;
  }
  return first;
}

/** `readJsonRecords`, for a caller that has work to do between chunks. */
export function recordParser(sink: RecordSink, continues = false): { push(chunk: Uint8Array): void; end(): void } {
  return new RecordParser(sink, continues);
}

class RecordParser {
  readonly #sink: RecordSink;
  readonly #continues: boolean;
  readonly #rules: FragmentRules;
  readonly #splitter: ObjectSplitter;
  #start: Uint8Array = new Uint8Array();
  #count = 0;
  #fragments = 0;
  /** The bytes from a record that does not parse, which are held until its line has ended. */
  #suspect?: { error: RecordError; bytes: Uint8Array };

  constructor(sink: RecordSink, continues: boolean) {
    this.#sink = sink;
    this.#continues = continues;
    this.#rules = { parse: sink.exact ? parseExactJson : parseStrictJson, isRecord: sink.isRecord };
    this.#splitter = new ObjectSplitter((bytes) => {
      const parsed = sink.parseLine?.(bytes);
      if (parsed) return parsed;
      const record = parseWholeLine(bytes, sink.exact);
      return record && { record };
    });
  }

  push(chunk: Uint8Array): void {
    if (this.#start.length < MAGIC_BYTES) this.#start = concatBytes(this.#start, chunk.subarray(0, MAGIC_BYTES));
    this.#split(chunk);
    // A file that is being followed has no end at which a torn record would show. So an empty chunk is the signal to
    // check the record that is still open.
    if (chunk.length === 0) this.#checkOpenRecord();
  }

  end(): void {
    this.#checkOpenRecord();
    while (this.#suspect) {
      this.#split(this.#skipFragment(this.#suspect.bytes.length));
      this.#checkOpenRecord();
    }
    for (const piece of this.#splitter.end()) this.#emit(piece);
  }

  #split(chunk: Uint8Array): void {
    for (let bytes: Uint8Array | undefined = chunk; bytes;) {
      if (!this.#suspect) for (const piece of this.#splitter.push(bytes)) if (!this.#emit(piece)) break;
      if (!this.#suspect) return;
      this.#suspect.bytes = concatBytes(this.#suspect.bytes, bytes.subarray(this.#splitter.offset));
      this.#splitter.offset = 0;
      const lineEnd = this.#suspect.bytes.indexOf(LF);
      if (lineEnd < 0 && this.#suspect.bytes.length > 2 * MAX_RECORD_BYTES) throw this.#suspect.error;
      bytes = lineEnd < 0 ? undefined : this.#skipFragment(lineEnd);
    }
  }

  #checkOpenRecord(): void {
    for (let open; !this.#suspect && (open = this.#splitter.peek());) {
      this.#parse(open);
      if (!this.#suspect && this.#mayBeFragment(open) && this.#holdsRecord(open.bytes))
        this.#suspect = { error: new RecordError('schema', 'it breaks off', open.line), bytes: open.bytes };
      if (!this.#suspect) return;
      this.#splitter.offset = 0;
      this.#split(new Uint8Array());
    }
  }

  /** Whether the chain's next record was written where a value was due, so that the open record is still valid JSON. */
  #holdsRecord(bytes: Uint8Array): boolean {
    const lineEnd = bytes.indexOf(LF);
    const length = lineEnd < 0 ? undefined : fragmentLength(bytes.subarray(0, lineEnd), this.#rules);
    if (length !== lineEnd) return length !== undefined;
    const next = parseOrSkip(bytes.subarray(lineEnd + 1), this.#rules);
    return next !== undefined && (this.#sink.isRecord?.(next) ?? false);
  }

  /** Reports the fragment with which the held line starts, and returns the bytes after it. */
  #skipFragment(lineEnd: number): Uint8Array {
    const { error, bytes } = this.#suspect!;
    const length = fragmentLength(bytes.subarray(0, lineEnd), this.#rules);
    if (length === undefined || ++this.#fragments > MAX_FRAGMENTS) throw error;
    this.#sink.onFragment!(error);
    this.#suspect = undefined;
    this.#splitter.restart(error.line);
    return bytes.subarray(length);
  }

  #mayBeFragment(piece: Piece): piece is Piece & { bytes: Uint8Array } {
    const isAfterRecord = this.#count > 0 || this.#continues;
    return 'bytes' in piece && isAfterRecord && this.#sink.onFragment !== undefined && !this.#splitter.isInArray;
  }

  /** Returns false if the piece may be a fragment, and is now held. */
  #emit(piece: Piece): boolean {
    const record = this.#parse(piece);
    if (this.#suspect) return false;
    this.#count++;
    if (!record) this.#sink.onUnfinished(piece.line);
    else if ('bytes' in piece) {
      this.#sink.onText?.(piece.bytes);
      this.#sink.onObject(record, piece.line, piece.kind === 'parsed' ? piece.parsed.prepared : undefined);
    }
    return true;
  }

  #parse(piece: Piece): JsonObject | undefined {
    try {
      return parsePiece(piece, this.#rules.parse);
    } catch (cause) {
      const error = this.#refusal(cause, piece.line);
      if (!(error instanceof RecordError && this.#mayBeFragment(piece))) throw error;
      this.#suspect = { error, bytes: piece.bytes };
      return undefined;
    }
  }

  #refusal(error: unknown, line: number): AnchorlogError {
    // If the first record is not even JSON, this is not a file of records. Any other fault is a bad record.
    if (this.#count > 0 || !(error instanceof JsonSyntaxError))
      return new RecordError('schema', messageOf(error), line);
    const kind = describeFileStart(this.#start);
    const advice = kind === UTF16 ? '; save it as UTF-8' : '';
    const isText = !kind || kind === HAS_BYTE_ORDER_MARK;
    const cause = isText ? `at line ${line}, ${messageOf(error)}` : `it ${kind}${advice}`;
    const message = `the file cannot be read as JSON records: ${cause}`;
    if (this.#continues) return new RecordError('schema', message, line);
    return isText ? new NotJsonProfileError(message) : new AnchorlogError('unreadable', message);
  }
}

/** The fast path for a line that starts with "{". Returns undefined for anything unusual, which `parsePiece` decides. */
export function parseWholeLine(bytes: Uint8Array, exact = false): JsonObject | undefined {
  try {
    const text = decodeRecord(bytes);
    return (exact ? parseExactJson(text, 'the record') : parsePlainJson(text, MAX_JSON_DEPTH)) as
      JsonObject | undefined;
  } catch {
    return undefined;
  }
}

/** Parses a line in which all the rules of strict JSON have been checked, except perhaps the grammar and the UTF-8. */
export function parseCheckedLine(
  bytes: Uint8Array,
  parse: (text: string) => unknown = JSON.parse,
): JsonObject | undefined {
  try {
    return parse(decodeRecord(bytes)) as JsonObject;
  } catch {
    return undefined;
  }
}

/** Parses a piece strictly. Returns undefined for a last record that may be half written. */
function parsePiece(piece: Piece, parseText: TextParser): JsonObject | undefined {
  if (piece.kind === 'parsed') return piece.parsed.record;
  if (piece.kind === 'unclosed-array') return undefined;
  if (piece.kind === 'stray') throw new JsonSyntaxError(`${piece.expected} was expected`, false);
  if (piece.kind === 'object') return parseText(decodeRecord(piece.bytes), 'the record') as JsonObject;

  // The object did not end. It counts as half written only if it is valid JSON as far as it goes: a lost brace or quote
  // swallows the records after it, and must not pass for that.
  try {
    parseText(new TextDecoder().decode(piece.bytes), 'the record');
  } catch (error) {
    if (!(error instanceof JsonSyntaxError && error.unfinished)) throw error;
  }
  if (piece.kind === 'oversized') throw malformed(`the record is longer than ${MAX_RECORD_BYTES} bytes`);
  return undefined;
}

function decodeRecord(bytes: Uint8Array): string {
  try {
    return parseUtf8(bytes, 'the record');
  } catch (error) {
    throw new JsonSyntaxError(messageOf(error), false);
  }
}
