import { z } from 'zod';
import { tokensByPrefix, type ReadTokens } from '../../proofs/read-tokens.js';
import { inFile } from './files.js';
import { readJsonFile, versionOne } from './json-file.js';

const SHAPE = 'expected {"version": 1, "tokens": {"URL": "TOKEN"}}';

// zod's own messages would quote a key, and a token may have been put there.
const schema = z.strictObject(
  { version: versionOne, tokens: z.custom<ReadTokens>((value) => z.looseObject({}).safeParse(value).success, SHAPE) },
  SHAPE,
);

export async function readReadTokens(path: string): Promise<ReadTokens> {
  const { tokens } = await readJsonFile(path, schema);
  inFile(path, () => tokensByPrefix(tokens));
  return tokens;
}
