import { isCount } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import { glimpseFirstObject } from '../json/lenient.js';
import { readJsonRecords } from '../json/records.js';
import type { JsonObject } from '../json/strict.js';
import { textIn } from './json-profile.js';
import type { ByteStream } from './profile.js';
import { JSON_RULES } from './registry.js';

// Which chain a file says that it is. None of it is checked.

export interface FileIdentity {
  chain: string;
  /** The position that its first record claims. */
  start: number;
  /** If that is not 1, the head in hex that it follows. */
  follows?: string;
}

/** What a chain that cannot name itself is called when it is anchored: its file's name, which compressing leaves. */
export function chainNameOfFile(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1).replace(/\.gz$/i, '');
}

/** Reads no further than the first record. Undefined unless that is one of a JSON profile, however broken. */
export async function identifyFile(open: () => ByteStream): Promise<FileIdentity | undefined> {
  // A forged copy of a chain could be broken on purpose, so a file that does not parse is read leniently.
  const first = (await firstObject(open())) ?? (await glimpseFirstObject(open()));
  // A manifest may name a chain too, but only a record links to another.
  const rules = JSON_RULES.find(({ recognises, fields }) => recognises(first) && fields.link in first);
  const chain = rules && textIn(first, rules.fields.chain);
  if (!rules || chain === undefined) return undefined;
  const number = first[rules.fields.number];
  const start = isCount(number) ? number - rules.firstNumber + 1 : 1;
  return { chain, start, follows: start === 1 ? undefined : textIn(first, rules.fields.link) };
}

async function firstObject(bytes: ByteStream): Promise<JsonObject | undefined> {
  let first: JsonObject | undefined;
  const onObject = (record: JsonObject): void => {
    first = record;
    throw new Error('one record is enough');
  };
  try {
    await readJsonRecords(bytes, { onObject, onUnfinished: () => undefined });
  } catch (error) {
    if (!first && !(error instanceof AnchorlogError)) throw error;
  }
  return first;
}
