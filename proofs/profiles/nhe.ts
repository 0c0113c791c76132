import { sha256 } from '#hash';
import { isCount } from '../encoding.js';
import { quote } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import { parseInstant } from '../time.js';
import { digestProblem, isHexOf } from './hex-digest.js';
import type { JsonRules, RecordChecker } from './json-profile.js';
import { RecordError, SequenceError, type ReadingContext, type RecordFault } from './profile.js';

export const NO_CONTENT = '0'.repeat(64);
/** A field's length is written as two 32-bit halves. For null, every bit of both is set. */
const NULL_HALF = 0xffffffff;
/** Reused for each entry, because allocating a buffer costs more than hashing it. */
const SCRATCH = new Uint8Array(4096);
const utf8 = new TextEncoder();

type Value = string | number | null;
/** Says what is wrong with a field's value. */
type Rule = (field: string, value: unknown) => string | undefined;

function rule(expected: string, holds: (value: unknown) => boolean): Rule {
  return (field, value) => (holds(value) ? undefined : `"${field}" is not ${expected}`);
}

function oneOf(...values: readonly string[]): Rule {
  return rule(`one of ${values.join(', ')}`, (value) => values.includes(value as string));
}

function orNull(inner: Rule): Rule {
  return (field, value) => (value === null ? undefined : inner(field, value));
}

// `hashCanon` encodes 7 and "7" alike, so the hash cannot detect a change of type. These rules must.
const text = rule('text', (value) => typeof value === 'string');
const count = rule('a whole number', isCount);
const digest: Rule = (field, value) => digestProblem(field, value, 64);
const timestamp = rule(
  'a time such as 2026-09-20T14:06:31.000000000Z, with nine fraction digits',
  (value) => typeof value === 'string' && /^.{10}T.{8}\.\d{9}Z$/.test(value) && parseInstant(value) !== undefined,
);

/** In the order in which they are hashed. */
const HASHED_FIELDS: Record<string, Rule> = {
  entry_index: count,
  request_id: text,
  timestamp,
  subject_id: text,
  provider: orNull(text),
  model: orNull(text),
  content_hash: digest,
  token_count: orNull(count),
  byte_count: count,
  tokenizer_id: orNull(text),
  capture_mode: oneOf('reasoning', 'action'),
  content_mode: oneOf('full', 'hash-only', 'none'),
  prev_hash: digest,
};
const FIELDS = new Map(Object.entries({ ...HASHED_FIELDS, entry_hash: digest }));

interface NheEntry extends JsonObject {
  entry_index: number;
  subject_id: string;
  prev_hash: string;
  entry_hash: string;
}

/** Hashes values in the profile's CANON encoding: each as UTF-8 text, preceded by its length in 64 bits. */
function hashCanon(values: readonly Value[]): Uint8Array {
  const texts = values.map((value) => (value === null ? null : String(value)));
  // UTF-8 takes at most three bytes for each unit of a string.
  const maxBytes = texts.reduce((sum, text) => sum + 8 + 3 * (text?.length ?? 0), 0);
  const bytes = maxBytes <= SCRATCH.length ? SCRATCH : new Uint8Array(maxBytes);
  const view = new DataView(bytes.buffer);
  let end = 0;
  for (const text of texts) {
    const length = text === null ? 0 : utf8.encodeInto(text, bytes.subarray(end + 8)).written;
    view.setUint32(end, text === null ? NULL_HALF : 0);
    view.setUint32(end + 4, text === null ? NULL_HALF : length);
    end += 8 + length;
  }
  return sha256(bytes.subarray(0, end));
}

function entryDigest(entry: JsonObject): Uint8Array {
  return hashCanon(Object.keys(HASHED_FIELDS).map((field) => entry[field] as Value));
}

function schemaProblem(entry: JsonObject): string | undefined {
  for (const [field, check] of FIELDS) {
    const problem = entry[field] === undefined ? `the field "${field}" is missing` : check(field, entry[field]);
    if (problem) return problem;
  }
  const further = Object.keys(entry).find((field) => !FIELDS.has(field));
  if (further !== undefined) return `it has the further field ${quote(further)}, which its hash does not cover`;
  if (entry.content_mode !== 'none' || entry.content_hash === NO_CONTENT) return undefined;
  return '"content_mode" is "none", and "content_hash" is not 64 zeros';
}

function checker(context: ReadingContext): RecordChecker {
  let subject = context.chain;
  let index = context.recordsBefore ?? 0;
  let previous = context.headBefore;

  return {
    check(object, line, knownDigest) {
      const fail = (fault: RecordFault, message: string): never => {
        throw new RecordError(fault, message, line);
      };
      const problem = schemaProblem(object);
      if (problem) fail('schema', problem);
      const entry = object as NheEntry;

      subject ??= entry.subject_id;
      if (entry.subject_id !== subject) {
        fail('chain-mismatch', `it is of the subject ${quote(entry.subject_id)}, not ${quote(subject)}`);
      }
      if (entry.entry_index !== index) {
        const message = `its "entry_index" is ${entry.entry_index}, where ${index} comes next`;
        throw new SequenceError(message, line, entry.entry_index + 1);
      }
      const link = index === 0 ? hashCanon([subject]) : previous;
      if (link && !isHexOf(entry.prev_hash, link)) {
        if (!previous)
          fail('genesis-mismatch', 'it is the first entry, and its "prev_hash" is not that of its subject');
        fail('link-mismatch', 'its "prev_hash" is not the hash of the entry before it');
      }
      previous = knownDigest ?? entryDigest(entry);
      if (!isHexOf(entry.entry_hash, previous)) {
        fail('digest-mismatch', 'its content does not match its "entry_hash"');
      }
      index++;
      return previous;
    },
  };
}

export const nheRules: JsonRules = {
  name: 'nhe-1',
  fields: { chain: 'subject_id', time: 'timestamp', number: 'entry_index', link: 'prev_hash', hash: 'entry_hash' },
  firstNumber: 0,
  recognises: (record) => 'entry_hash' in record || 'entry_index' in record,
  schemaProblem,
  digest: entryDigest,
  genesis: (subject) => hashCanon([subject]),
  checker,
};
