import { quote } from '../../../proofs/errors.js';
import { canonicalJson } from '../../../proofs/json/canonical.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import type { JsonRules } from '../../../proofs/profiles/json-profile.js';
import { parseInstant } from '../../../proofs/time.js';
import { Problem } from '../../service/http/problem.js';
import { hexOf } from '../../store/keys.js';
import type { Settings } from '../settings.js';
import type { Content } from '../storage/rows.js';

/** Where a record is to go. */
export interface Place {
  tenant: string;
  chain: string;
  position: number;
  /** The head before it, in hex; absent for a chain's first record. */
  previous?: string;
  /** Unix milliseconds. */
  now: number;
  settings: Settings;
  /** Set to make a stored record again, with the time and the random values that it got, and so know a retry. */
  earlier?: { record: JsonObject; salts: Map<string, Uint8Array | undefined> };
  /** Set if the record is anchored already, and its content may be gone. */
  isAnchored?: boolean;
}

export interface Linked {
  record: JsonObject;
  /** Its RFC 8785 form. */
  text: string;
  head: Uint8Array;
  /** By field. Undefined where there was content that the log does not have. */
  contents: Map<string, Content | undefined>;
}

/** What a record can be found by. */
export interface Facets {
  task: string;
  actor: string;
  event_type: string;
}

export interface HostedProfile {
  rules: JsonRules;
  /** Fills in what the record lacks, and checks what it has. @throws a 409 or 422 problem. */
  link(input: JsonObject, place: Place): Linked;
  facets(record: JsonObject): Facets;
}

/** Its message names fields and never holds a value that may be content. */
export function invalid(detail: string): Problem {
  return new Problem(422, 'invalid-record', detail);
}

/** In Unix milliseconds. @throws a 422 problem. */
export function claimedTime({ fields }: JsonRules, record: JsonObject): number {
  const text = record[fields.time];
  const time = typeof text === 'string' ? parseInstant(text) : undefined;
  if (!time || time.seconds < 0) throw invalid(`"${fields.time}" is not an RFC 3339 time from 1970 on`);
  return time.seconds * 1000 + Math.min(999, Math.floor(time.fraction * 1000 + 1e-7));
}

export function fill(record: JsonObject, field: string, value: unknown): void {
  if (record[field] === undefined) record[field] = value;
}

/** A copy of the record with its chain, its number, its link and its time. One that is given must be the right one. */
export function placed(rules: JsonRules, input: JsonObject, place: Place, time: string): JsonObject {
  const { fields } = rules;
  const number = place.position - 1 + rules.firstNumber;
  // Fields are slow to add to a spread copy, and `assign` would lose one of this name.
  const record = Object.hasOwn(input, '__proto__') ? { ...input } : Object.assign({}, input);
  fill(record, fields.chain, place.chain);
  fill(record, fields.number, number);
  fill(record, fields.link, place.previous ?? hexOf(rules.genesis(place.chain)));
  fill(record, fields.time, place.earlier?.record[fields.time] ?? time);

  if (record[fields.chain] !== place.chain)
    throw invalid(`"${fields.chain}" is not ${quote(place.chain)}, which the URL names`);
  if (!Number.isSafeInteger(record[fields.number])) throw invalid(`"${fields.number}" is not a whole number`);
  if (record[fields.number] !== number) {
    throw new Problem(
      409,
      'head-conflict',
      `its "${fields.number}" is ${record[fields.number] as number}, where ${number} comes next`,
    );
  }
  return record;
}

/** Checks the form and the link, and fills in or checks the hash. The record is changed in place. */
export function hashed(rules: JsonRules, record: JsonObject, place: Place): Omit<Linked, 'contents'> {
  const { hash, link } = rules.fields;
  // Any digest will do in place of a missing one: the form is checked first, because only a sound form can be hashed.
  const given = record[hash];
  fill(record, hash, record[link]);
  const problem = rules.schemaProblem(record);
  if (problem) throw invalid(problem);
  claimedTime(rules, record);
  if (place.previous && record[link] !== place.previous) {
    throw new Problem(409, 'head-conflict', `its "${link}" is not the hash of record ${place.position - 1}`);
  }
  const digested = rules.digestWithText?.(record);
  const head = digested?.digest ?? rules.digest(record);
  record[hash] = hexOf(head);
  if ((given ?? record[hash]) !== record[hash]) throw invalid(`"${hash}" is not the hash of the record`);
  if (!place.previous) checkAsFirst(rules, record, place);
  return { record, text: digested?.text() ?? canonicalJson(record), head };
}

/** What a chain may start from is the verifier's to say. */
function checkAsFirst(rules: JsonRules, record: JsonObject, { tenant, chain }: Place): void {
  const ignore = (): void => undefined;
  const context = {
    tenant,
    chain,
    onRecord: ignore,
    onUnfinished: ignore,
    onFinding: ignore,
    onIdentity: ignore,
  };
  try {
    rules.checker(context).check(record, 1);
  } catch (error) {
    throw new Problem(409, 'head-conflict', (error as Error).message);
  }
}
