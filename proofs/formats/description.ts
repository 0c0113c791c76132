import { sha256 } from '#hash';
import { isCount, toHex, utf8ToBytes } from '../encoding.js';
import { malformed, quote } from '../errors.js';
import { exactCanonicalJson, parseExactJson } from '../json/exact.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import type { Description, JsonFormat } from './format.js';
import type { Path } from './paths.js';
import { describedFormat } from './reader.js';
import { SERIALISERS } from './serialisers.js';

export const DESCRIPTION_FORMAT = 'anchorlog/format/v1';
export const MAX_DESCRIPTION_BYTES = 16 * 1024;

type Field = keyof Description;

interface Kind {
  expected: string;
  /** Returns undefined for a value of another kind. */
  read(value: unknown): unknown;
}

const isText = (value: unknown): value is string => typeof value === 'string';
const isTextList = (value: unknown): value is string[] =>
  Array.isArray(value) && value.length > 0 && value.every(isText);

function kind(expected: string, holds: (value: unknown) => boolean): Kind {
  return { expected, read: (value) => (holds(value) ? value : undefined) };
}

function oneOf(...names: readonly string[]): Kind {
  return kind(`one of ${names.join(', ')}`, (value) => names.includes(value as string));
}

function readPath(value: unknown): Path | undefined {
  if (isTextList(value)) return value;
  return isText(value) && !value.split('.').includes('') ? value.split('.') : undefined;
}

const TEXT = kind('text', isText);
const PATH: Kind = { expected: 'a path, such as "a.b" or ["a", "b"]', read: readPath };

/** Each field's kind, and then the fields of which it needs one, because it would have no effect otherwise. */
const FIELDS: Record<Field, [Kind, ...Field[]]> = {
  records: [PATH],
  record: [PATH],
  chain: [PATH],
  sequence: [PATH],
  first_sequence: [kind('a whole number', isCount), 'sequence'],
  time: [PATH],
  time_unit: [oneOf('seconds', 'milliseconds'), 'time'],
  id: [PATH, 'parent'],
  parent: [PATH, 'id'],
  link: [PATH, 'genesis'],
  genesis: [kind('text or null', (value) => value === null || isText(value)), 'link'],
  hash: [PATH],
  fields: [
    kind('a list of different keys', (value) => isTextList(value) && new Set(value).size === value.length),
    'link',
    'hash',
  ],
  omit: [
    {
      expected: 'a list of paths',
      read: (value) => (Array.isArray(value) && value.every(readPath) ? value.map(readPath) : undefined),
    },
    'link',
    'hash',
  ],
  omit_nulls: [kind('true or false', (value) => typeof value === 'boolean'), 'link', 'hash'],
  add: [kind('an object', isJsonObject), 'link', 'hash'],
  serialiser: [oneOf(...Object.keys(SERIALISERS)), 'link', 'hash'],
  prefix: [TEXT, 'link', 'hash'],
  suffix: [TEXT, 'link', 'hash'],
  digest: [oneOf('sha256', 'sha512'), 'link', 'hash'],
  digest_prefix: [TEXT, 'link', 'hash'],
};

/** @throws `malformed`, with the name of the field that is wrong. */
export function parseDescription(text: string): JsonFormat {
  if (text.length > MAX_DESCRIPTION_BYTES || utf8ToBytes(text).length > MAX_DESCRIPTION_BYTES) {
    throw malformed(`the description is longer than ${MAX_DESCRIPTION_BYTES} bytes`);
  }
  // The digest ignores key order, so the description is read from its canonical form: equal digests then mean equal
  // rules.
  const canonical = exactCanonicalJson(parseExactJson(text.replace(/^\ufeff/, ''), 'the description'));
  const description = readFields(parseExactJson(canonical, 'the description'));
  const digest = sha256(canonical);
  const name = `f-${toHex(digest).slice(0, 12)}`;
  return { ...describedFormat({ profile: name, description: text }, description), digest, recognises: () => false };
}

function readFields(object: unknown): Description {
  if (!isJsonObject(object)) throw malformed('the description is not a JSON object');
  const { format, ...given } = object;
  if (format !== DESCRIPTION_FORMAT) throw malformed(`"format" in the description must be "${DESCRIPTION_FORMAT}"`);
  const unknown = Object.keys(given).find((field) => !Object.hasOwn(FIELDS, field));
  if (unknown !== undefined) {
    throw malformed(
      `the description has the unknown field ${quote(unknown)}; known: ${Object.keys(FIELDS).join(', ')}`,
    );
  }
  const description: JsonObject = {};
  for (const [field, value] of Object.entries(given)) {
    const [{ expected, read }, ...needs] = FIELDS[field as Field];
    const where = `"${field}" in the description`;
    description[field] = read(value);
    if (description[field] === undefined) throw malformed(`${where} must be ${expected}`);
    if (needs.length > 0 && !needs.some((other) => other in given)) {
      throw malformed(`${where} needs ${needs.map(quote).join(' or ')}`);
    }
    if ((field === 'prefix' || field === 'suffix') && (value as string).includes('{link}') && !('link' in given)) {
      throw malformed(`${where} holds {link}, which needs "link"`);
    }
  }
  return description;
}
