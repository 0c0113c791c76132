import { canonicalJson } from './canonical.js';
import { ExactNumber } from './exact-number.js';
import { parsePlainJson } from './plain.js';
import { MAX_JSON_DEPTH, parseByToken, type JsonObject } from './strict.js';

/** Finds every number of a JSON text, and now and then a part of a string that looks like one. */
const POSSIBLE_NUMBER = /(?:^|[:,[])\s*(-?\d[\d.eE+-]*)(?=\s*(?:[,\]}]|$))/g;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** Starts a string that stands for a number. No real string does, since a lone surrogate is refused. */
const MARK = '\udc00';

/**
 * Parses JSON as `parseStrictJson` does, but takes any number. One that JavaScript would print just as it is spelled
 * becomes a `number`, and any other an `ExactNumber`.
 * @throws `malformed`
 */
export function parseExactJson(text: string, what: string): unknown {
  const plain = parsePlainJson(text, MAX_JSON_DEPTH);
  if (plain === undefined) return parseExactByToken(text, what);
  for (const [, literal] of text.matchAll(POSSIBLE_NUMBER)) if (!isPlain(literal!)) return parseKeepingNumbers(text);
  return plain;
}

/** The slow path of `parseExactJson`. */
export function parseExactByToken(text: string, what: string): unknown {
  parseByToken(text, what, { anyNumber: true });
  return parseKeepingNumbers(text);
}

/** The RFC 8785 form of a value from `parseExactJson`, except that each number keeps its exact decimal value. */
export function exactCanonicalJson(value: unknown): string {
  return canonicalJson(value);
}

/** Whether a value from `parseExactJson` differs from what `JSON.parse` gives. */
export function hasExactNumber(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return value instanceof ExactNumber || Object.values(value).some(hasExactNumber);
}

function isPlain(literal: string): boolean {
  return String(Number(literal)) === literal;
}

/** The text must be known to be strict JSON. Not every browser's `JSON.parse` shows a number's source. */
export function parseKeepingNumbers(text: string): unknown {
  const mark = (token: string): string => (token[0] === '"' || isPlain(token) ? token : `"\\udc00${token}"`);
  return restoreNumbers(JSON.parse(text.replace(STRING_OR_NUMBER, mark)));
}

function restoreNumbers(value: unknown): unknown {
  if (typeof value === 'string') return value[0] === MARK ? new ExactNumber(value.slice(1)) : value;
  if (typeof value !== 'object' || value === null) return value;
  const container = value as JsonObject;
  for (const key of Object.keys(container)) container[key] = restoreNumbers(container[key]);
  return container;
}
