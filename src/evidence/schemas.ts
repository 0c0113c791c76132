import { canonicalJson } from '../../proofs/json/canonical.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { NO_CONTENT } from '../../proofs/profiles/nhe.js';
import { formatJsonFile } from '../files/json-file.js';
import type { PackageFiles } from './folder.js';
import { sampleChain } from './sample-chain.js';

// JSON Schemas of one record, as the verifier accepts it. A test compares them with the profiles' own checks, so change
// both together.

const DIALECT = 'https://json-schema.org/draft/2020-12/schema';
const AAT_PREFIX = 'TRUNNION-AUDIT-REF-V1';

const hex = (digits: number): object => ({ type: 'string', pattern: `^[0-9a-f]{${digits}}$` });
const text = { type: 'string' };
const count = { type: 'integer', minimum: 0, maximum: Number.MAX_SAFE_INTEGER };
const notBlank = { type: 'string', pattern: '\\S' };
const scalar = { anyOf: [notBlank, { type: 'number' }] };
const textOrObject = { anyOf: [notBlank, { type: 'object' }] };
const orNull = (schema: object): object => ({ anyOf: [schema, { type: 'null' }] });

// The timestamp is a full pattern, because validators are allowed to ignore "format".
const LEAP_YEAR = '[0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00';
const DAY = '(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31';
const TIME_OF_DAY = '([01][0-9]|2[0-3]):[0-5][0-9]:([0-5][0-9]|60)\\.[0-9]{9}';
const timestamp = { type: 'string', pattern: `^([0-9]{4}-(${DAY})|(${LEAP_YEAR})-02-29)T${TIME_OF_DAY}Z$` };

const NOT_EXPRESSED =
  'The verifier also refuses a duplicate key, a lone surrogate and a number that parsing would change, and checks ' +
  'the order, the links and the hashes. JSON Schema can express none of that.';

function objectSchema(title: string, properties: object, rest: object): object {
  const required = Object.keys(properties);
  return { $schema: DIALECT, title, description: NOT_EXPRESSED, type: 'object', required, properties, ...rest };
}

export const RECORD_SCHEMAS = {
  [AAT]: objectSchema(
    'A record of an aat-ref-1 chain',
    {
      chain_id: text,
      sequence: { ...count, minimum: -Number.MAX_SAFE_INTEGER },
      recorded_at: scalar,
      event_type: notBlank,
      actor: textOrObject,
      task_id: { anyOf: [{ type: 'string', minLength: 1 }, { type: 'number' }] },
      action: textOrObject,
      authority: textOrObject,
      outcome: textOrObject,
      schema_version: { const: AAT },
      previous_hash: hex(128),
      hash: hex(128),
    },
    { additionalProperties: true },
  ),
  'nhe-1': objectSchema(
    'An entry of an nhe-1 chain',
    {
      entry_index: count,
      request_id: text,
      timestamp,
      subject_id: text,
      provider: orNull(text),
      model: orNull(text),
      content_hash: hex(64),
      token_count: orNull(count),
      byte_count: count,
      tokenizer_id: orNull(text),
      capture_mode: { enum: ['reasoning', 'action'] },
      content_mode: { enum: ['full', 'hash-only', 'none'] },
      prev_hash: hex(64),
      entry_hash: hex(64),
    },
    {
      additionalProperties: false,
      if: { properties: { content_mode: { const: 'none' } } },
      then: { properties: { content_hash: { const: NO_CONTENT } } },
    },
  ),
};

export interface RecordFormat {
  /** The profile's name, which is also the version of its canonical form. */
  profile: string;
  schema: string | null;
  canonicalization: string;
  hash: string;
}

export const RECORD_FORMATS: readonly RecordFormat[] = [
  {
    profile: AAT,
    schema: `schemas/${AAT}.json`,
    canonicalization: 'RFC 8785, of the record without "hash" and "previous_hash"',
    hash: `SHA-512("${AAT_PREFIX}" LF previous_hash LF canonical form), from a genesis of 128 zeros`,
  },
  {
    profile: 'nhe-1',
    schema: 'schemas/nhe-1.json',
    canonicalization:
      'Each of the 13 fields as a 64-bit big-endian length and its UTF-8 text; null as eight bytes of ff',
    hash: 'SHA-256(canonical form), from a genesis that is the same of subject_id alone',
  },
  {
    profile: 'lines',
    schema: null,
    canonicalization: 'The bytes of a line, without its LF or CRLF',
    hash: 'SHA-256(head before, SHA-256(line)), from a genesis of SHA-256("anchorlog/lines/v1" LF)',
  },
];

export const EXAMPLE = { record: `schemas/${AAT}.example.json`, hashed: `schemas/${AAT}.example.hashed` };

export function addSchemas(files: PackageFiles): void {
  for (const [profile, schema] of Object.entries(RECORD_SCHEMAS)) {
    files.set(`schemas/${profile}.json`, formatJsonFile(schema));
  }
  const record = sampleChain('acme', 'example')[0]!;
  const payload = canonicalJson({ ...record, hash: undefined, previous_hash: undefined });
  files.set(EXAMPLE.record, formatJsonFile(record));
  files.set(EXAMPLE.hashed, `${AAT_PREFIX}\n${record.previous_hash}\n${payload}`);
}
