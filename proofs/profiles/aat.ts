import canonicalize from 'canonicalize';
import { sha512 } from '#hash';
import { equalBytes, hexToBytes } from '../encoding.js';
import { quote } from '../errors.js';
import type { JsonObject } from '../json/strict.js';
import type { JsonRules, RecordChecker } from './json-profile.js';
import { RecordError, type ChainContext, type RecordFault } from './profile.js';

const NAME = 'aat-ref-1';

export const AAT_GENESIS = '0'.repeat(128);

const REQUIRED_FIELDS = [
  'chain_id',
  'sequence',
  'recorded_at',
  'event_type',
  'actor',
  'task_id',
  'action',
  'authority',
  'outcome',
  'schema_version',
  'previous_hash',
  'hash',
];

interface AatRecord extends JsonObject {
  chain_id: string;
  sequence: number;
  previous_hash: string;
  hash: string;
}

/** The digest that belongs in a record's `hash`. Whatever `hash` holds now is left out. */
export function aatDigest(record: JsonObject & { previous_hash: string }): Uint8Array {
  const payload = canonicalize({ ...record, hash: undefined, previous_hash: undefined })!;
  return sha512(`TRUNNION-AUDIT-REF-V1\n${record.previous_hash}\n${payload}`);
}

export function digestProblem(field: string, value: unknown, digits: number): string | undefined {
  const isHex = typeof value === 'string' && value.length === digits && /^[0-9a-f]*$/i.test(value);
  if (!isHex) return `"${field}" is not ${digits} hex digits`;
  return value === value.toLowerCase() ? undefined : `"${field}" is in uppercase hex, and must be in lowercase`;
}

function schemaProblem(record: JsonObject): string | undefined {
  const missing = REQUIRED_FIELDS.find((field) => record[field] === undefined || record[field] === null);
  if (missing) return `the required field "${missing}" is missing or null`;
  if (record.schema_version !== NAME) return `"schema_version" is not "${NAME}"`;
  if (typeof record.chain_id !== 'string') return '"chain_id" is not text';
  if (!Number.isSafeInteger(record.sequence)) return '"sequence" is not a whole number';
  return digestProblem('previous_hash', record.previous_hash, 128) ?? digestProblem('hash', record.hash, 128);
}

function checker(context: ChainContext): RecordChecker {
  let chainId = context.chain;
  let position = 0;
  let previous: Uint8Array = hexToBytes(AAT_GENESIS);

  return (object, line) => {
    const fail = (fault: RecordFault, message: string): never => {
      throw new RecordError(fault, message, line);
    };
    const problem = schemaProblem(object);
    if (problem) fail('schema', problem);
    const record = object as AatRecord;

    chainId ??= record.chain_id;
    if (record.chain_id !== chainId) {
      fail('chain-mismatch', `it belongs to the chain ${quote(record.chain_id)}, not ${quote(chainId)}`);
    }
    if (record.sequence !== ++position) {
      fail('sequence-mismatch', `its sequence number is ${record.sequence}, where ${position} comes next`);
    }
    if (!equalBytes(hexToBytes(record.previous_hash), previous)) {
      if (position === 1) fail('genesis-mismatch', 'it is the first record, and its "previous_hash" is not all zeros');
      fail('link-mismatch', 'its "previous_hash" is not the hash of the record before it');
    }
    previous = aatDigest(record);
    if (!equalBytes(hexToBytes(record.hash), previous))
      fail('digest-mismatch', 'its content does not match its "hash"');
    return previous;
  };
}

export const aatRules: JsonRules = {
  name: NAME,
  nameField: 'chain_id',
  recognises: (record) => record.schema_version === NAME || 'chain_id' in record,
  checker,
};
