import canonicalize from 'canonicalize';
import { ExactNumber } from './exact-number.js';
import { MAX_JSON_DEPTH, type JsonObject } from './strict.js';

/** Matches the characters that need care. A string without any is written as it is, between quotes. */
// eslint-disable-next-line no-control-regex
const ESCAPED_OR_SURROGATE = /["\\\x00-\x1f\ud800-\udfff]/;

const MAX_LAYOUTS = 256;
const MAX_LAYOUTS_PER_KEY = 8;
const MAX_LAYOUT_CHARACTERS = 2048;

/** How to write any object that has exactly these keys, in this order. */
interface Layout {
  keys: readonly string[];
  /** The keys in canonical order. A label is the text before the key's value: a comma, the quoted key and a colon. */
  members: readonly { key: string; label: string }[];
}

/**
 * A cache of layouts, by their first key. Records repeat a few layouts, and sorting and quoting their keys each time
 * would be most of the work.
 */
const layouts = new Map<string | undefined, Layout[]>();
let layoutCount = 0;

/**
 * Returns the RFC 8785 form of a value. It gives the same result or error as the `canonicalize` package, but faster,
 * and hands anything that is not plain JSON data to that package.
 */
export function canonicalJson(value: unknown): string {
  return write(value, 0);
}

/**
 * Returns, as `text`, the RFC 8785 form of an object without the `omitted` keys.
 *
 * `whole()` returns the form of the entire object, with the values that the omitted keys have at that time. It reuses
 * `text`, so a record is serialised once for both its hash and the store. A key that is added later is not written.
 */
export function canonicalWithout(object: JsonObject, omitted: readonly string[]): { text: string; whole(): string } {
  const { members } = getLayout(Object.keys(object)) ?? throwLoneSurrogate();
  const gaps: { key: string; label: string; at: number }[] = [];
  let rest = '';
  for (const { key, label } of members) {
    if (omitted.includes(key)) gaps.push({ key, label, at: rest.length });
    else rest += writeMember(label, object[key]);
  }
  const whole = (): string => {
    let [all, from] = ['', 0];
    for (const { key, label, at } of gaps)
      [all, from] = [all + rest.slice(from, at) + writeMember(label, object[key]), at];
    return `{${(all + rest.slice(from)).slice(1)}}`;
  };
  return { text: `{${rest.slice(1)}}`, whole };
}

function writeMember(label: string, value: unknown): string {
  return isLeftOut(value) ? '' : label + write(value, 1);
}

function throwLoneSurrogate(): never {
  throw new Error('Lone surrogate is not allowed');
}

function write(value: unknown, depth: number): string {
  if (typeof value === 'string' && !ESCAPED_OR_SURROGATE.test(value)) return `"${value}"`;
  if (typeof value === 'string' && value.isWellFormed()) return JSON.stringify(value);
  if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  if (value instanceof ExactNumber) return value.toString();
  // A circular value reaches the depth limit, and the package then refuses it.
  if (typeof value !== 'object' || depth > MAX_JSON_DEPTH || typeof (value as JsonObject).toJSON === 'function') {
    return canonicalize(value)!;
  }
  if (!Array.isArray(value)) return writeObject(value as JsonObject, depth);
  return `[${value.map((item) => (isLeftOut(item) ? 'null' : write(item, depth + 1))).join(',')}]`;
}

function isLeftOut(value: unknown): boolean {
  return value === undefined || typeof value === 'symbol';
}

function writeObject(object: JsonObject, depth: number): string {
  const layout = getLayout(Object.keys(object));
  if (!layout) return canonicalize(object)!;
  let text = '';
  for (const { key, label } of layout.members) {
    const value = object[key];
    if (!isLeftOut(value)) text += (text ? label : label.slice(1)) + write(value, depth + 1);
  }
  return `{${text}}`;
}

/** Finds or builds the layout for these keys. Returns undefined if a key holds a lone surrogate. */
function getLayout(keys: readonly string[]): Layout | undefined {
  const alike = layouts.get(keys[0]) ?? [];
  for (const known of alike) {
    if (known.keys.length === keys.length && known.keys.every((key, index) => key === keys[index])) return known;
  }
  if (!keys.every((key) => key.isWellFormed())) return undefined;
  const layout = { keys, members: keys.toSorted().map((key) => ({ key, label: `,${JSON.stringify(key)}:` })) };
  if (keys.reduce((sum, key) => sum + key.length, 0) > MAX_LAYOUT_CHARACTERS) return layout;
  if (++layoutCount > MAX_LAYOUTS) {
    layouts.clear();
    layoutCount = 0;
  }
  layouts.set(keys[0], [layout, ...alike.slice(0, MAX_LAYOUTS_PER_KEY - 1)]);
  return layout;
}
