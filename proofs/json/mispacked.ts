// Tells records that were only wrapped or reversed from records that were changed. It runs after a file's first record
// has been refused, and only chooses the error: nothing here accepts a record.

import { createScanner } from 'jsonc-parser';
import { MispackedError, RecordError, type ByteStream } from '../profiles/profile.js';
import { NotJsonProfileError, readJsonRecords, type RecordSink } from './records.js';
import { MAX_RECORD_BYTES } from './splitter.js';
import { MAX_JSON_DEPTH, type JsonObject } from './strict.js';

/** How many objects to try in a wrapper. Each is parsed, so this bounds the time. */
const MAX_CANDIDATES = 200;
const OUT_OF_ORDER = ['sequence-mismatch', 'genesis-mismatch', 'link-mismatch'];

export interface ChainShape {
  /** Whether an object, valid or not, is meant as a record of the chain. To throw is to say no. */
  isRecord(object: JsonObject): boolean;
  /** Whether `newer` comes right after `older` in a chain. */
  precedes(older: JsonObject, newer: JsonObject): boolean;
}

/**
 * Reads one file of a chain, as `read` does.
 * @throws `MispackedError` in place of the first record's error, if the file is wrapped or is wholly newest first.
 */
export async function readChainFile(
  file: ByteStream,
  sink: RecordSink,
  shape: ChainShape,
  continues: boolean,
  read = readJsonRecords,
): Promise<void> {
  /** The start of the file, kept until a record is accepted. */
  let start: Uint8Array[] | undefined = [];
  /** Set while the first record is out of order, and each since then has preceded the one above it. */
  let reversed: { error: RecordError; last: JsonObject; records: number } | undefined;

  const onObject: RecordSink['onObject'] = (record, line, prepared) => {
    if (reversed) {
      if (!shape.precedes(record, reversed.last)) throw reversed.error;
      reversed.last = record;
      reversed.records++;
      return;
    }
    try {
      sink.onObject(record, line, prepared);
      start = undefined;
    } catch (error) {
      if (!start || !(error instanceof RecordError) || !OUT_OF_ORDER.includes(error.code)) throw error;
      reversed = { error, last: record, records: 1 };
    }
  };
  const onUnfinished = (line: number): void => {
    if (reversed) throw reversed.error;
    sink.onUnfinished(line);
  };
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let room = MAX_RECORD_BYTES;
    for await (const chunk of file) {
      // A file that is being followed has no end, and an empty chunk says that it has no more for now.
      if (reversed && chunk.length === 0) return;
      if (room > 0 && chunk.length > 0) start?.push(new Uint8Array(chunk.subarray(0, room)));
      room -= chunk.length;
      yield chunk;
    }
  }

  try {
    await read(chunks(), { ...sink, onObject, onUnfinished, isRecord: (object) => shape.isRecord(object) }, continues);
  } catch (error) {
    if (!(error instanceof RecordError || error instanceof NotJsonProfileError)) throw error;
    throw (start && wrappedError(start, shape)) ?? reversed?.error ?? error;
  }
  if (!reversed) return;
  if (reversed.records === 1) throw wrappedError(start, shape) ?? reversed.error;
  throw new MispackedError(
    'the records are in reverse order, newest first; export them oldest first, or reverse a file of lines with tac',
  );
}

function wrappedError(start: readonly Uint8Array[], shape: ChainShape): MispackedError | undefined {
  const decoder = new TextDecoder();
  const text = start.map((chunk) => decoder.decode(chunk, { stream: true })).join('');
  const steps = pathOfWrappedRecord(text, shape);
  if (!steps) return undefined;
  // The keys are untrusted, so only plain ones go into a command that someone may paste.
  const isPlain = steps.every((key) => key === undefined || /^[A-Za-z_]\w{0,63}$/.test(key));
  const filter = steps.map((key) => (key === undefined ? '[]' : `.${key}`)).join('');
  const example = isPlain ? `, as with jq -c '${filter.replace(/^\[/, '.[')}'` : '';
  return new MispackedError(`the records are wrapped in other JSON; take them out${example}`);
}

/** The keys that lead to the first record inside the text's first object, with undefined for an array. */
function pathOfWrappedRecord(text: string, shape: ChainShape): (string | undefined)[] | undefined {
  const isRecord = (from: number, to: number): boolean => {
    try {
      return shape.isRecord(JSON.parse(text.slice(from, to)) as JsonObject);
    } catch {
      return false;
    }
  };
  const scanner = createScanner(text, true);
  const open: { offset: number; key?: string }[] = [];
  let found: (string | undefined)[] | undefined;
  let [lastValue, tried] = ['', 0];
  for (scanner.scan(); scanner.getTokenOffset() < text.length && open.length <= MAX_JSON_DEPTH; scanner.scan()) {
    const offset = scanner.getTokenOffset();
    const token = text[offset];
    if (token === '{' || token === '[') open.push({ offset });
    else if (token === ']') open.pop();
    else if (token === ':' && open.length > 0) open.at(-1)!.key = lastValue;
    else if (token === '}') {
      const from = open.pop()?.offset ?? offset;
      // A record may quote another, and is no wrapper for that.
      if (open.every(({ key }) => key === undefined)) return isRecord(from, offset + 1) ? undefined : found;
      if (!found && tried++ < MAX_CANDIDATES && isRecord(from, offset + 1)) found = open.map(({ key }) => key);
    }
    lastValue = scanner.getTokenValue();
  }
  return found;
}
