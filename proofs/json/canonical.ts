import canonicalize from 'canonicalize';
import { MAX_JSON_DEPTH, type JsonObject } from './strict.js';

/** A string with none of these is written as it is, between quotes. */
// eslint-disable-next-line no-control-regex
const ESCAPED_OR_SURROGATE = /["\\\x00-\x1f\ud800-\udfff]/;

const MAX_LAYOUTS = 256;
const MAX_LAYOUTS_PER_KEY = 8;
const MAX_LAYOUT_CHARACTERS = 2048;

/** How to write any object that has exactly these keys, in this order. */
interface Layout {
  keys: readonly string[];
  /** Sorted. A label is the key in JSON with its colon, after a comma. */
  members: readonly { key: string; label: string }[];
}

/** By first key. Records repeat a few layouts, and sorting and quoting their keys anew would be most of the work. */
const layouts = new Map<string | undefined, Layout[]>();
let layoutCount = 0;

/**
 * The RFC 8785 form of a value: what `canonicalize` gives or throws, in less time. Whatever is not plain JSON data is
 * left to that library.
 */
export function canonicalJson(value: unknown): string {
  return write(value, 0);
}

/**
 * The form of a JSON object without some of its keys. `whole` gives that of all of it, with the values that those keys
 * have by then, and does not write the rest again: so a record is written once for its hash and for the store.
 * A key that the object gains later is not written.
 */
export function canonicalWithout(object: JsonObject, omitted: readonly string[]): { text: string; whole(): string } {
  const { members } = layoutOf(Object.keys(object)) ?? throwLoneSurrogate();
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
  // A value that holds itself comes to this depth, and is refused by the library.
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
  const layout = layoutOf(Object.keys(object));
  if (!layout) return canonicalize(object)!;
  let text = '';
  for (const { key, label } of layout.members) {
    const value = object[key];
    if (!isLeftOut(value)) text += (text ? label : label.slice(1)) + write(value, depth + 1);
  }
  return `{${text}}`;
}

/** Undefined if a key holds a lone surrogate. */
function layoutOf(keys: readonly string[]): Layout | undefined {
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
