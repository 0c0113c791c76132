import { stripComments } from 'jsonc-parser';
import { z } from 'zod';
import { malformed } from '../../proofs/errors.js';
import { parseStrictJson } from '../../proofs/json/strict.js';
import { readSmallFile, withPathInErrors } from './files.js';
import { parseWith } from './schema.js';

const MAX_FILE_BYTES = 1024 * 1024;

/** The schema of the `version` field of our JSON files. */
export const versionOne = z.literal(1, 'this release reads version 1');

export function formatJsonFile(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

/** Reads a JSON file that a person may have edited: comments, a byte order mark and any line ends are fine. */
export async function readJsonFile<Schema extends z.ZodType>(path: string, schema: Schema): Promise<z.output<Schema>> {
  const text = new TextDecoder().decode(await readSmallFile(path, MAX_FILE_BYTES));
  return withPathInErrors(path, () => {
    if (text.includes('\0')) throw malformed('the file is UTF-16 or not text; save it as UTF-8');
    return parseWith(schema, parseStrictJson(stripComments(text, ' '), 'the file'), 'the file');
  });
}
