import { sha256, sha512 } from '#hash';
import { toHex, utf8ToBytes } from '../encoding.js';
import { isJsonObject, type JsonObject } from '../json/strict.js';
import type { Description } from './format.js';
import { valueAt, without, type Path } from './paths.js';
import { serialise } from './serialisers.js';

/** How many bytes a message shows of each end. A prefix or a suffix is as likely to be wrong as the JSON. */
const SHOWN_BYTES = 400;

/** The text that a record's own format hashes. */
export function hashedText(record: JsonObject, description: Description): string {
  const { hash, link, fields, omit = [], add, serialiser = 'rfc8785', prefix = '', suffix = '' } = description;
  let covered = omit.reduce(without, hash ? without(record, hash) : record);
  if (description.omit_nulls) covered = withoutNulls(covered, link) as JsonObject;
  if (add) covered = { ...covered, ...add };
  const order = fields && add ? [...new Set([...fields, ...Object.keys(add)])] : fields;
  const previous = link && valueAt(record, link);
  const fill = (text: string): string => text.split('{link}').join(typeof previous === 'string' ? previous : '');
  return fill(prefix) + serialise(covered, serialiser, order) + fill(suffix);
}

/** A record's hash, as its own format writes it. */
export function recordHash(record: JsonObject, description: Description): string {
  const digest = description.digest === 'sha512' ? sha512 : sha256;
  return (description.digest_prefix ?? '') + toHex(digest(hashedText(record, description)));
}

/** Shows the hashed bytes in printable ASCII, with any other byte as \xNN. */
export function showHashed(record: JsonObject, description: Description): string {
  const bytes = utf8ToBytes(hashedText(record, description));
  const showByte = (byte: number): string =>
    byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : `\\x${byte.toString(16).padStart(2, '0')}`;
  const isLong = bytes.length > 2 * SHOWN_BYTES;
  const parts = isLong ? [bytes.subarray(0, SHOWN_BYTES), bytes.subarray(-SHOWN_BYTES)] : [bytes];
  return `these ${bytes.length} bytes: ${parts.map((part) => Array.from(part, showByte).join('')).join('…')}`;
}

/** Drops the members that are null at any depth, except the one at `kept`. */
function withoutNulls(value: unknown, kept?: Path): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item));
  if (!isJsonObject(value)) return value;
  const members: [string, unknown][] = [];
  for (const [key, inner] of Object.entries(value)) {
    const rest = kept?.[0] === key ? kept.slice(1) : undefined;
    if (inner !== null || rest?.length === 0) members.push([key, withoutNulls(inner, rest)]);
  }
  return Object.fromEntries(members);
}
