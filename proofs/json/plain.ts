import { AnchorlogError } from '../errors.js';
import { isFaithfulNumber, MAX_SHORT_LITERAL } from './numbers.js';

const [QUOTE, COMMA, COLON, BACKSLASH] = [0x22, 0x2c, 0x3a, 0x5c];
const [PLUS, MINUS, POINT, ZERO, NINE, CAPITAL_E, SMALL_E] = [0x2b, 0x2d, 0x2e, 0x30, 0x39, 0x45, 0x65];
const [OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Bounds on what a text may make the parser build. Tiny values cost far more memory and time than their bytes. */
export interface JsonLimits {
  /** The length of the outermost array. */
  items: number;
  /** Array items and object members at any depth. An empty array or object counts as having one. */
  values: number;
  /** The same, within one item of the outermost array, or within the whole text if it is no array. */
  itemValues?: number;
}

const NO_LIMITS: JsonLimits = { items: Infinity, values: Infinity };

/**
 * The fast path of `parseStrictJson`. Returns the parsed value if the text clearly breaks no rule, and otherwise
 * undefined, which leaves the decision to the slow path.
 *
 * `JSON.parse` drops one of two equal keys, so the text has no duplicate if the parsed value has as many keys as the
 * text. Nothing was dropped in that case, so the strings can be checked on the value.
 * @throws `too-large`, before anything is built.
 */
export function parsePlainJson(text: string, maxDepth: number, limits = NO_LIMITS): unknown {
  // Check the depth before parsing, because `JSON.parse` takes seconds over megabytes of open brackets.
  const keys = keysInText(text, maxDepth, limits);
  if (Number.isNaN(keys)) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    return undefined;
  }
  return keysInValue(value) === keys ? value : undefined;
}

/** Counts the keys in JSON text, as the colons outside strings. NaN if it nests too deep or has a bad number. */
function keysInText(text: string, maxDepth: number, limits: JsonLimits): number {
  const isList = text.trimStart().startsWith('[');
  const { itemValues = Infinity } = limits;
  let [count, items, values, maxValues] = [0, 1, 0, Math.min(limits.values, itemValues + Number(isList))];
  for (let at = 0, depth = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === COLON) count++;
    else if (code === COMMA) {
      if (isList && depth === 1) {
        if (++items > limits.items) throw tooLarge(`${limits.items} items`);
        maxValues = Math.min(limits.values, values + 1 + itemValues);
      }
      if (++values > maxValues) throw tooManyValues(values, limits);
    } else if (code >= ZERO && code <= NINE) {
      at = lastOfNumber(text, at);
      if (at < 0) return NaN;
    } else if (code === CLOSE_BRACE || code === CLOSE_BRACKET) depth--;
    else if (code === OPEN_BRACE || code === OPEN_BRACKET) {
      if (++depth > maxDepth) return NaN;
      if (++values > maxValues) throw tooManyValues(values, limits);
    }
  }
  return count;
}

function tooManyValues(count: number, { values, itemValues }: JsonLimits): AnchorlogError {
  return tooLarge(count > values ? `${values} values` : `${itemValues} values in one item`);
}

function tooLarge(limit: string): AnchorlogError {
  return new AnchorlogError('too-large', `more than ${limit}`);
}

/** The offset of the last character of the number that starts at `first`, or -1 if parsing would round it. */
function lastOfNumber(text: string, first: number): number {
  let end = first + 1;
  let hasExponent = false;
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end);
    if ((code >= ZERO && code <= NINE) || code === POINT) continue;
    if (code !== SMALL_E && code !== CAPITAL_E && code !== PLUS && code !== MINUS) break;
    hasExponent = true;
  }
  const isShort = !hasExponent && end - first <= MAX_SHORT_LITERAL;
  return isShort || isFaithfulNumber(text.slice(first, end)) ? end - 1 : -1;
}

/** The next quote that no backslash escapes, or else the end of the text. */
function closingQuote(text: string, opening: number): number {
  for (let at = opening; (at = text.indexOf('"', at + 1)) >= 0;) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** Counts the keys in a parsed value. Returns NaN, which equals no count, if the value holds a lone surrogate. */
function keysInValue(value: unknown): number {
  if (typeof value === 'string') return value.isWellFormed() ? 0 : NaN;
  if (typeof value !== 'object' || value === null) return 0;
  let count = 0;
  if (Array.isArray(value)) {
    for (const item of value) count += keysInValue(item);
    return count;
  }
  for (const key in value) {
    if (!Object.prototype.hasOwnProperty.call(value, key) || !key.isWellFormed()) return NaN;
    count += 1 + keysInValue((value as Record<string, unknown>)[key]);
  }
  return count;
}
