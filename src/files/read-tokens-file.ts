import { z } from 'zod';
import { tokensByPrefix, type ReadTokens } from '../../proofs/read-tokens.js';
import { withPathInErrors } from './files.js';
import { readJsonFile, versionOne } from './json-file.js';

const SHAPE = 'expected {"version": 1, "tokens": {"URL": "TOKEN"}}';

// Use a fixed message, because zod's own would quote a JSON key, and the user may have put a token there by mistake.
const schema = z.strictObject(
  { version: versionOne, tokens: z.custom<ReadTokens>((value) => z.looseObject({}).safeParse(value).success, SHAPE) },
  SHAPE,
);

export async function readReadTokens(path: string): Promise<ReadTokens> {
  const { tokens } = await readJsonFile(path, schema);
  withPathInErrors(path, () => tokensByPrefix(tokens));
  return tokens;
}
