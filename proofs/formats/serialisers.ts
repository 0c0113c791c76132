import { ExactNumber } from '../json/exact-number.js';
import { isJsonObject } from '../json/strict.js';

/** How a program writes the JSON that it hashes. */
interface Style {
  /** Sorts an object's keys in place. */
  sort?(keys: string[]): void;
  spaced?: boolean;
  /** The characters that are written as \uXXXX, beyond those that JSON requires. */
  escaped?: RegExp;
  /** Whether a number is written as its double. Otherwise it is spelled as in the file, which the same program wrote. */
  doubles?: boolean;
}

const NOT_ASCII = /[\x7f-\uffff]/g;
const byCodePoint = (keys: string[]): void => void keys.sort(compareCodePoints);

export const SERIALISERS = {
  rfc8785: { sort: (keys) => void keys.sort(), doubles: true },
  'python-spaced': { sort: byCodePoint, spaced: true, escaped: NOT_ASCII },
  'python-tight': { sort: byCodePoint, escaped: NOT_ASCII },
  'python-spaced-utf8': { sort: byCodePoint, spaced: true },
  'python-tight-utf8': { sort: byCodePoint },
  'php-sorted': { sort: byCodePoint, escaped: /[\u2028\u2029]/g },
  'given-order': {},
} satisfies Record<string, Style>;

export type Serialiser = keyof typeof SERIALISERS;

/** @param order the order of the outermost keys, for a serialiser that does not sort them. */
export function serialise(value: unknown, serialiser: Serialiser, order?: readonly string[]): string {
  const style: Style = SERIALISERS[serialiser];
  const text = write(value, style, order);
  const escape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return style.escaped ? text.replace(style.escaped, escape) : text;
}

function write(value: unknown, style: Style, order?: readonly string[]): string {
  const space = style.spaced ? ' ' : '';
  if (value instanceof ExactNumber) return style.doubles ? String(Number(value.literal)) : value.literal;
  if (Array.isArray(value)) return `[${value.map((item) => write(item, style)).join(`,${space}`)}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const keys = order?.filter((key) => Object.hasOwn(value, key)) ?? Object.keys(value);
  style.sort?.(keys);
  return `{${keys.map((key) => `${JSON.stringify(key)}:${space}${write(value[key], style)}`).join(`,${space}`)}}`;
}

/** Python and PHP sort an emoji after U+FFFF. JavaScript compares UTF-16 units, and sorts it before. */
function compareCodePoints(one: string, other: string): number {
  let at = 0;
  while (at < one.length && one[at] === other[at]) at++;
  return (one.codePointAt(at) ?? -1) - (other.codePointAt(at) ?? -1);
}
