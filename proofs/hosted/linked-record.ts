import { equalBytes, hexToBytes } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import { isJsonObject } from '../json/strict.js';
import type { JsonRules } from '../profiles/json-profile.js';
import { JSON_RULES } from '../profiles/registry.js';

/** Where a record says that it belongs in its chain. The record's own hash has been checked. */
export interface LinkedRecord {
  chain: string;
  /** The record's position, from 1. */
  position: number;
  /** The head of the chain before this record. */
  link: Uint8Array;
  head: Uint8Array;
}

/** @throws `malformed` */
export function rulesForProfile(profile: unknown): JsonRules {
  const rules = JSON_RULES.find(({ name }) => name === profile);
  if (rules) return rules;
  throw malformed(`the profile ${quote(String(profile))} is not ${JSON_RULES.map(({ name }) => name).join(' or ')}`);
}

/** Checks one record's schema and its own hash, without its neighbours. @throws `malformed` or `bad-proof` */
export function checkLinkedRecord(rules: JsonRules, record: unknown, what: string): LinkedRecord {
  if (!isJsonObject(record)) throw malformed(`${what} is not a JSON object`);
  const problem = rules.schemaProblem(record);
  if (problem) throw malformed(`in ${what}, ${problem}`);
  const { chain, number, link, hash } = rules.fields;
  const head = rules.digest(record);
  if (!equalBytes(head, hexToBytes(record[hash] as string))) {
    throw new AnchorlogError('bad-proof', `${what} does not match its "${hash}"`);
  }
  const position = (record[number] as number) - rules.firstNumber + 1;
  return { chain: record[chain] as string, position, link: hexToBytes(record[link] as string), head };
}
