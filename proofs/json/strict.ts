// This folder reads JSON records strictly and writes their RFC 8785 form, so that a hash covers all that a reader sees.
// Start at `parseStrictJson` below for the rules, and at records.ts for reading a file.
// plain.ts and one-pass.ts are fast paths: they must give the result of `parseByToken`, or give up. lenient.ts and
// members.ts read broken text, and must never be used to accept a record. exact.ts is for other people's records,
// which may hold any number.

import { printParseErrorCode, visit } from 'jsonc-parser';
import { AnchorlogError, malformed, quote } from '../errors.js';
import { ExactNumber } from './exact-number.js';
import { isFaithfulNumber } from './numbers.js';
import { parsePlainJson, type JsonLimits } from './plain.js';

export const MAX_JSON_DEPTH = 64;
const MAX_COSTLY_CHARACTERS = 1_000_000;

export type JsonObject = Record<string, unknown>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

export class JsonSyntaxError extends AnchorlogError {
  /** Whether the text is valid as far as it goes, and only ends too soon. */
  readonly unfinished: boolean;

  constructor(message: string, unfinished: boolean) {
    super('malformed', message);
    this.unfinished = unfinished;
  }
}

/**
 * Parses JSON, and refuses what two parsers could read differently or a hash of the value could not see: a duplicate
 * key, a lone surrogate, and a number that is too large to hold or that parsing would round.
 * @throws `malformed`, or `too-large` past the limits.
 */
export function parseStrictJson(text: string, what: string, limits?: JsonLimits): unknown {
  const value = parsePlainJson(text, MAX_JSON_DEPTH, limits);
  if (value !== undefined) return value;
  if (limits && isCostlyByToken(text)) {
    throw malformed(`${what} is not strict JSON, and has over ${MAX_COSTLY_CHARACTERS} spaces and escapes to search`);
  }
  return parseByToken(text, what);
}

/** The slow path builds a string for each space and escape, which takes 300 MB to find the fault in 16 MiB of them. */
function isCostlyByToken(text: string): boolean {
  let count = 0;
  for (let at = 0; at < text.length && count <= MAX_COSTLY_CHARACTERS; at++) {
    if (text[at]! <= ' ' || text[at] === '\\') count++;
  }
  return count > MAX_COSTLY_CHARACTERS;
}

/** The slow path of `parseStrictJson`. It applies the rules in full, and is the source of every error message. */
export function parseByToken(text: string, what: string, { anyNumber = false } = {}): unknown {
  const keysByDepth: Set<string>[] = [];
  const enter = (): void => {
    if (keysByDepth.push(new Set()) > MAX_JSON_DEPTH) throw malformed(`${what} nests deeper than ${MAX_JSON_DEPTH}`);
  };
  const leave = (): void => void keysByDepth.pop();
  const checkText = (value: string): void => {
    if (!value.isWellFormed()) throw malformed(`${what} holds a lone surrogate`);
  };
  const atEnd = (offset: number): boolean => offset >= text.trimEnd().length;

  visit(
    text,
    {
      onObjectBegin: enter,
      onArrayBegin: enter,
      onObjectEnd: leave,
      onArrayEnd: leave,
      onObjectProperty(key) {
        const keys = keysByDepth.at(-1)!;
        if (keys.has(key)) throw malformed(`${what} has the key ${quote(key)} twice`);
        keys.add(key);
        checkText(key);
      },
      onLiteralValue(value: unknown, offset, length) {
        // Skip a literal that is cut off by the end of the text: it may be incomplete, and the unclosed bracket around
        // it is refused anyway.
        if (keysByDepth.length > 0 && offset + length === text.length) return;
        if (typeof value === 'string') checkText(value);
        else if (typeof value === 'number' && !anyNumber) checkNumber(value, text.slice(offset, offset + length), what);
      },
      onError(code, offset, length, line, column) {
        const place = `line ${line + 1}, column ${column + 1}`;
        const fault = printParseErrorCode(code).replace(/\B[A-Z]/g, ' $&');
        const message = `${what} is not valid JSON: ${fault.toLowerCase()} at its ${place}`;
        throw new JsonSyntaxError(message, atEnd(offset + length));
      },
    },
    { disallowComments: true },
  );
  try {
    return JSON.parse(text);
  } catch {
    // The engine's own message quotes the text, which may be a secret.
    throw new JsonSyntaxError(`${what} is not valid JSON`, false);
  }
}

function checkNumber(value: number, literal: string, what: string): void {
  if (isFaithfulNumber(literal)) return;
  const size = Math.abs(value) > Number.MAX_SAFE_INTEGER ? 'beyond 2^53 ' : '';
  const problem = Number.isFinite(value) ? `${size}that would be rounded` : 'too large for JSON';
  throw malformed(`${what} holds a number ${problem}; send it as a string`);
}
