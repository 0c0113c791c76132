import { AnchorlogError, quote } from '../../proofs/errors.js';
import type { JsonObject } from '../../proofs/json/strict.js';
import type { JsonRules } from '../../proofs/profiles/json-profile.js';

/**
 * Copies records as the log will read them, with undefined fields dropped and dates as text.
 * @throws `bad-argument` for a number that JSON cannot hold, or that JavaScript may have rounded.
 */
export function asSent(records: readonly JsonObject[], rules: JsonRules, largeNumbers: boolean): JsonObject[] {
  return records.map((record, index) => {
    // Large numbers are safe in a record that brings its own hash, because the hash keeps the log from storing others.
    const limit = largeNumbers || record?.[rules.fields.hash] ? Number.MAX_VALUE : Number.MAX_SAFE_INTEGER;
    const checkNumber = (key: string, value: unknown): unknown => {
      const isUnsafe = typeof value === 'number' ? !(Math.abs(value) <= limit) : typeof value === 'bigint';
      if (!isUnsafe) return value;
      const problem = Number.isFinite(value) ? 'beyond 2^53, which may have been rounded' : 'that JSON cannot hold';
      const message = `item ${index}: ${quote(key)} is a number ${problem}; send it as a string`;
      throw new AnchorlogError('bad-argument', message);
    };
    return JSON.parse(JSON.stringify(record, checkNumber) ?? 'null') as JsonObject;
  });
}
