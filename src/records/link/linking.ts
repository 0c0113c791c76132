// This folder links a writer's input into a chain: it fills in the missing fields, separates the erasable content, and
// computes the hash. This file has the shared steps, and `aat.ts` and `nhe.ts` have one profile each. Nothing here does
// I/O. Hashes and forms come from the verifier's own rules in `proofs/profiles/`, so that a linked record verifies.

import { quote } from '../../../proofs/errors.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import type { JsonRules } from '../../../proofs/profiles/json-profile.js';
import { parseInstant } from '../../../proofs/time.js';
import { Problem } from '../../service/http/problem.js';
import { hexOf } from '../../store/keys.js';
import type { Settings } from '../settings.js';
import type { Content } from '../storage/rows.js';

/** Where a record is to go, and all else that linking it depends on. */
export interface LinkContext {
  tenant: string;
  chain: string;
  position: number;
  /** The hash of the previous record, in hex. Absent for a chain's first record. */
  previous?: string;
  /** Unix milliseconds. */
  now: number;
  settings: Settings;
  /**
   * Set to check a retry. Linking then reuses this stored record's time, nonce and salts, so that the same input gives
   * the same hash. A salt is undefined if its content was erased.
   */
  earlier?: { record: JsonObject; salts: Map<string, Uint8Array | undefined> };
  /** Set if the record is anchored already. It may then come without its content. */
  isAnchored?: boolean;
}

/** A complete record, with the content that is stored apart from it. */
export interface LinkResult {
  record: JsonObject;
  /** The record's RFC 8785 form. */
  text: string;
  head: Uint8Array;
  /** The content by field. A value is undefined where the record had content that the log does not have. */
  contents: Map<string, Content | undefined>;
}

/** The values by which a record can be searched for. */
export interface Facets {
  task: string;
  actor: string;
  event_type: string;
}

export interface HostedProfile {
  rules: JsonRules;
  /** Fills in what the record lacks, and checks what it has. @throws a 409 or 422 problem. */
  link(input: JsonObject, context: LinkContext): LinkResult;
  facets(record: JsonObject): Facets;
}

/** The 422 problem for a bad record. `detail` may name fields, but must never quote a value that may be content. */
export function invalidRecord(detail: string): Problem {
  return new Problem(422, 'invalid-record', detail);
}

/** Returns the time that the record claims, in Unix milliseconds. @throws a 422 problem. */
export function claimedTime({ fields }: JsonRules, record: JsonObject): number {
  const text = record[fields.time];
  const time = typeof text === 'string' ? parseInstant(text) : undefined;
  if (!time || time.seconds < 0) throw invalidRecord(`"${fields.time}" is not an RFC 3339 time from 1970 on`);
  return time.seconds * 1000 + Math.min(999, Math.floor(time.fraction * 1000 + 1e-7));
}

export function fillIfMissing(record: JsonObject, field: string, value: unknown): void {
  if (record[field] === undefined) record[field] = value;
}

/**
 * Returns a copy of the input with its chain, number, link and time filled in where they are missing.
 * @throws a 422 or 409 problem if the input gives the wrong chain or number.
 */
export function fillChainFields(rules: JsonRules, input: JsonObject, context: LinkContext, time: string): JsonObject {
  const { fields } = rules;
  const number = context.position - 1 + rules.firstNumber;
  // Adding fields to a spread copy is slow, so use `Object.assign`, except that it would drop a `__proto__` field.
  const record = Object.hasOwn(input, '__proto__') ? { ...input } : Object.assign({}, input);
  fillIfMissing(record, fields.chain, context.chain);
  fillIfMissing(record, fields.number, number);
  fillIfMissing(record, fields.link, context.previous ?? hexOf(rules.genesis(context.chain)));
  fillIfMissing(record, fields.time, context.earlier?.record[fields.time] ?? time);

  if (record[fields.chain] !== context.chain)
    throw invalidRecord(`"${fields.chain}" is not ${quote(context.chain)}, which the URL names`);
  if (!Number.isSafeInteger(record[fields.number])) throw invalidRecord(`"${fields.number}" is not a whole number`);
  if (record[fields.number] !== number) {
    throw new Problem(
      409,
      'head-conflict',
      `its "${fields.number}" is ${record[fields.number] as number}, where ${number} comes next`,
    );
  }
  return record;
}

/**
 * Checks the record's form and its link, then fills in its hash, or checks the given one. Changes `record` in place.
 */
export function checkAndHash(rules: JsonRules, record: JsonObject, context: LinkContext): Omit<LinkResult, 'contents'> {
  const { hash, link } = rules.fields;
  // Only a well-formed record can be hashed, but the form requires a hash. So the link stands in for a missing one.
  const given = record[hash];
  fillIfMissing(record, hash, record[link]);
  const problem = rules.schemaProblem(record);
  if (problem) throw invalidRecord(problem);
  claimedTime(rules, record);
  if (context.previous && record[link] !== context.previous) {
    throw new Problem(409, 'head-conflict', `its "${link}" is not the hash of record ${context.position - 1}`);
  }
  const digested = rules.digestWithText?.(record);
  const head = digested?.digest ?? rules.digest(record);
  record[hash] = hexOf(head);
  if ((given ?? record[hash]) !== record[hash]) throw invalidRecord(`"${hash}" is not the hash of the record`);
  if (!context.previous) checkFirstRecord(rules, record, context);
  return { record, text: digested?.text() ?? canonicalJson(record), head };
}

/** Runs the verifier's own check on a chain's first record, since the profile decides what a chain may start from. */
function checkFirstRecord(rules: JsonRules, record: JsonObject, { tenant, chain }: LinkContext): void {
  const ignore = (): void => undefined;
  const checkerContext = {
    tenant,
    chain,
    onRecord: ignore,
    onUnfinished: ignore,
    onFinding: ignore,
    onIdentity: ignore,
  };
  try {
    rules.checker(checkerContext).check(record, 1);
  } catch (error) {
    throw new Problem(409, 'head-conflict', (error as Error).message);
  }
}
