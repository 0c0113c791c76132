import { concatBytes, parseUtf8 } from '../encoding.js';
import { AnchorlogError, malformed, messageOf } from '../errors.js';
import { describeStart, MARKED, START_BYTES, UTF16 } from '../file-kind.js';
import { RecordError, type ByteStream } from '../profiles/profile.js';
import { parsePlainJson } from './plain.js';
import { MAX_RECORD_BYTES, ObjectSplitter, type LineParser, type Parsed, type Piece } from './splitter.js';
import { JsonSyntaxError, MAX_JSON_DEPTH, parseStrictJson, type JsonObject } from './strict.js';

export interface RecordSink {
  /** Is offered whole lines first. */
  parseLine?: LineParser;
  /** @param digest is what `parseLine` gave with this record. */
  onObject(record: JsonObject, line: number, digest?: Uint8Array): void;
  onUnfinished(line: number): void;
}

/** The file is text, and not that of a JSON profile. */
export class OtherTextError extends AnchorlogError {
  constructor(message: string, options?: { cause?: unknown }) {
    super('unreadable', message, options);
  }
}

/**
 * Reads a file of JSON objects in flat memory.
 * @param continues whether records of the same chain came before this file.
 * @throws `unreadable` if the chain's first record does not parse, and `RecordError` if a later one does not.
 */
export async function readJsonRecords(input: ByteStream, sink: RecordSink, continues = false): Promise<void> {
  const parser = recordParser(sink, continues);
  for await (const chunk of input) parser.push(chunk);
  parser.end();
}

/** `readJsonRecords`, for a caller that has work to do between chunks. */
export function recordParser(sink: RecordSink, continues = false): { push(chunk: Uint8Array): void; end(): void } {
  const splitter = new ObjectSplitter((bytes) => sink.parseLine?.(bytes) ?? parsePlainRecord(bytes));
  let start: Uint8Array = new Uint8Array();
  let count = 0;

  const refuse = (error: unknown, line: number): never => {
    // A first record that parses and breaks a rule of ours is a bad record; one that does not parse, another file.
    if (count > 0 || !(error instanceof JsonSyntaxError)) throw new RecordError('schema', messageOf(error), line);
    const kind = describeStart(start);
    const advice = kind === UTF16 ? '; save it as UTF-8' : '';
    const isText = !kind || kind === MARKED;
    const cause = isText ? `at line ${line}, ${messageOf(error)}` : `it ${kind}${advice}`;
    const message = `the file cannot be read as JSON records: ${cause}`;
    if (continues) throw new RecordError('schema', message, line);
    throw isText ? new OtherTextError(message) : new AnchorlogError('unreadable', message);
  };

  const parse = (piece: Piece): JsonObject | undefined => {
    try {
      return parsePiece(piece);
    } catch (error) {
      return refuse(error, piece.line);
    }
  };

  const take = (piece: Piece): void => {
    const record = parse(piece);
    count++;
    if (record) sink.onObject(record, piece.line, piece.kind === 'parsed' ? piece.parsed.digest : undefined);
    else sink.onUnfinished(piece.line);
  };

  const push = (chunk: Uint8Array): void => {
    if (start.length < START_BYTES) start = concatBytes(start, chunk.subarray(0, START_BYTES));
    for (const piece of splitter.push(chunk)) take(piece);
    // A live file has no end at which a torn record would show, so an empty chunk asks for a look at the open one.
    const open = chunk.length === 0 ? splitter.peek() : undefined;
    if (open) parse(open);
  };
  const end = (): void => {
    for (const piece of splitter.end()) take(piece);
  };
  return { push, end };
}

/** Undefined if there is any doubt. `parsePiece` then has the last word. */
function parsePlainRecord(bytes: Uint8Array): Parsed | undefined {
  try {
    const record = parsePlainJson(decodeRecord(bytes), MAX_JSON_DEPTH) as JsonObject | undefined;
    return record && { record };
  } catch {
    return undefined;
  }
}

/** Undefined for a record that may be half written. */
function parsePiece(piece: Piece): JsonObject | undefined {
  if (piece.kind === 'parsed') return piece.parsed.record;
  if (piece.kind === 'unclosed-array') return undefined;
  if (piece.kind === 'stray') throw new JsonSyntaxError(`${piece.expected} was expected`, false);
  if (piece.kind === 'object') return parseStrictJson(decodeRecord(piece.bytes), 'the record') as JsonObject;

  // A lost brace or quote swallows the records after it, and must not pass for one that is still being written.
  try {
    parseStrictJson(new TextDecoder().decode(piece.bytes), 'the record');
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
