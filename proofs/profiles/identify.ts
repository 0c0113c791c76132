import { isCount } from '../encoding.js';
import { readFirstObjectLeniently } from '../json/lenient.js';
import { readFirstRecord } from '../json/records.js';
import { stringField } from './json-profile.js';
import type { ByteStream } from './profile.js';
import { JSON_RULES } from './registry.js';

// Finds out which chain a file claims to hold. None of this is verified here.

export interface FileIdentity {
  chain: string;
  /** The position that its first record claims. */
  start: number;
  /** If `start` is not 1, the head that the first record links to, in hex. */
  follows?: string;
}

/** The chain name for a file whose records name no chain: the file's name, without ".gz". */
export function chainNameOfFile(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1).replace(/\.gz$/i, '');
}

/**
 * Identifies a file by its first record. Returns undefined unless that record, however broken, is of a JSON profile.
 */
export async function identifyFile(open: () => ByteStream): Promise<FileIdentity | undefined> {
  // A forged copy of a chain could be made unparsable on purpose, to escape the check, so fall back to lenient reading.
  const first = (await readFirstRecord(open())) ?? (await readFirstObjectLeniently(open()));
  // A manifest may name a chain too, but only a record links to another.
  const rules = JSON_RULES.find(({ recognises, fields }) => recognises(first) && fields.link in first);
  const chain = rules && stringField(first, rules.fields.chain);
  if (!rules || chain === undefined) return undefined;
  const number = first[rules.fields.number];
  const start = isCount(number) ? number - rules.firstNumber + 1 : 1;
  return { chain, start, follows: start === 1 ? undefined : stringField(first, rules.fields.link) };
}
