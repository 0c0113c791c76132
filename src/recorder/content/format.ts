// A file of kept content is a header, and then `POSITION:SEALED` for each record. Under the seal, each value has a line
// `NAME SALT TEXT`. The record's hash is the seal's place, so the line opens for no other record.

import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { KEPT_CONTENT_FORMAT, KEPT_CONTENT_NAME, type Salts } from '../../../proofs/recorder-note.js';
import { isMissing } from '../chain/folder.js';
import type { Mark } from '../chain/parts.js';
import { fromStoredText, toStoredText } from '../sealing.js';

export interface KeptValue {
  name: keyof Salts | 'event';
  salt: string;
  /** The value in RFC 8785 form, which has no line break. */
  text: string;
}

export interface KeptFile {
  path: string;
  /** The file holds nothing of the records before this position. */
  first: number;
  /** In Unix milliseconds. */
  deleteAt: number;
}

export function fileName(first: number, deleteAt: number): string {
  return `${String(first).padStart(12, '0')}-${deleteAt}.sealed`;
}

export async function listKeptFiles(folder: string): Promise<KeptFile[]> {
  const names = await readdir(folder).catch((error: unknown) =>
    isMissing(error) ? [] : Promise.reject(error as Error),
  );
  return names.flatMap((name) => {
    const [, first, deleteAt] = KEPT_CONTENT_NAME.exec(name) ?? [];
    return first ? { path: join(folder, name), first: Number(first), deleteAt: Number(deleteAt) } : [];
  });
}

function seal(text: string, place: string, key: Uint8Array): string {
  return (toStoredText(text, `content/${place}`, key) as { sealed: string }).sealed;
}

/** The header seals an empty text, by which a wrong key is told from a line that was changed. */
export function headerLine(key: Uint8Array): string {
  return `${KEPT_CONTENT_FORMAT}:${seal('', 'key', key)}\n`;
}

export function sealLine({ position, head }: Mark, values: readonly KeptValue[], key: Uint8Array): string {
  return `${position}:${seal(values.map(({ name, salt, text }) => `${name} ${salt} ${text}`).join('\n'), head, key)}\n`;
}

/** @returns undefined unless this was sealed for the record with this hash, under this key. */
export function openSealed(sealed: string, head: string, key: Uint8Array): KeptValue[] | undefined {
  try {
    return fromStoredText({ sealed }, `content/${head}`, key)
      .split('\n')
      .map((line) => {
        const [, name, salt, text] = /^(\w+) ([0-9a-f]{32}) (.*)$/s.exec(line)!;
        return { name, salt, text } as KeptValue;
      });
  } catch {
    return undefined;
  }
}
