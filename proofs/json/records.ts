import { concatBytes, parseUtf8 } from '../encoding.js';
import { AnchorlogError, malformed, messageOf } from '../errors.js';
import { describeFileStart, HAS_BYTE_ORDER_MARK, MAGIC_BYTES, UTF16 } from '../file-kind.js';
import { RecordError, type ByteStream } from '../profiles/profile.js';
import { parseExactJson } from './exact.js';
import { parsePlainJson } from './plain.js';
import { MAX_RECORD_BYTES, ObjectSplitter, type LineParser, type ParsedRecord, type Piece } from './splitter.js';
import { JsonSyntaxError, MAX_JSON_DEPTH, parseStrictJson, type JsonObject } from './strict.js';

export interface RecordSink {
  /** Parse with `parseExactJson`, which keeps every number. */
  exact?: boolean;
  /** An optional fast path, which is tried first on each whole line. */
  parseLine?: LineParser;
  /** @param digest the digest that `parseLine` returned with this record, if it parsed it. */
  onObject(record: JsonObject, line: number, digest?: Uint8Array): void;
  onUnfinished(line: number): void;
}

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

/** Returns a file's first record, or undefined if that does not parse. */
export async function readFirstRecord(bytes: ByteStream): Promise<JsonObject | undefined> {
  let first: JsonObject | undefined;
  const onObject = (record: JsonObject): void => {
    first = record;
    throw new Error('one record is enough');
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
  const parseText = sink.exact ? parseExactJson : parseStrictJson;
  const parseLineText = sink.exact ? parseExactJson : (text: string): unknown => parsePlainJson(text, MAX_JSON_DEPTH);
  const splitter = new ObjectSplitter((bytes) => sink.parseLine?.(bytes) ?? parseWholeLine(bytes, parseLineText));
  let start: Uint8Array = new Uint8Array();
  let count = 0;

  const refuse = (error: unknown, line: number): never => {
    // If the first record is not even JSON, this is not a file of records. Any other fault is a bad record.
    if (count > 0 || !(error instanceof JsonSyntaxError)) throw new RecordError('schema', messageOf(error), line);
    const kind = describeFileStart(start);
    const advice = kind === UTF16 ? '; save it as UTF-8' : '';
    const isText = !kind || kind === HAS_BYTE_ORDER_MARK;
    const cause = isText ? `at line ${line}, ${messageOf(error)}` : `it ${kind}${advice}`;
    const message = `the file cannot be read as JSON records: ${cause}`;
    if (continues) throw new RecordError('schema', message, line);
    throw isText ? new NotJsonProfileError(message) : new AnchorlogError('unreadable', message);
  };

  const parse = (piece: Piece): JsonObject | undefined => {
    try {
      return parsePiece(piece, parseText);
    } catch (error) {
      return refuse(error, piece.line);
    }
  };

  const emit = (piece: Piece): void => {
    const record = parse(piece);
    count++;
    if (record) sink.onObject(record, piece.line, piece.kind === 'parsed' ? piece.parsed.digest : undefined);
    else sink.onUnfinished(piece.line);
  };

  const push = (chunk: Uint8Array): void => {
    if (start.length < MAGIC_BYTES) start = concatBytes(start, chunk.subarray(0, MAGIC_BYTES));
    for (const piece of splitter.push(chunk)) emit(piece);
    // A file that is being followed has no end at which a torn record would show. So an empty chunk is the signal to
    // check the record that is still open.
    const open = chunk.length === 0 ? splitter.peek() : undefined;
    if (open) parse(open);
  };
  const end = (): void => {
    for (const piece of splitter.end()) emit(piece);
  };
  return { push, end };
}

/** The fast path for a line. Returns undefined for anything unusual, which `parsePiece` then decides. */
function parseWholeLine(bytes: Uint8Array, parseText: TextParser): ParsedRecord | undefined {
  try {
    const record = parseText(decodeRecord(bytes), 'the record') as JsonObject | undefined;
    return record && { record };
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
