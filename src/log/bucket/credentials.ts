import { z } from 'zod';
import { AnchorlogError, malformed } from '../../../proofs/errors.js';
import { readJsonFile, versionOne } from '../../files/json-file.js';
import { requireOwnerOnly } from '../../files/key-file.js';

const SHAPE = '{"version": 1, "access_key_id": "…", "secret_access_key": "…"}';

const secret = z.string().regex(/^[!-~]+$/);
const schema = z.strictObject({
  version: versionOne,
  access_key_id: secret,
  secret_access_key: secret,
  session_token: secret.optional(),
});

export interface Credentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

export async function readCredentials(path: string): Promise<Credentials> {
  const file = await readJsonFile(path, schema).catch((error: unknown) => {
    // Replace the parser's message, because it may quote the file and so reveal the secret.
    throw error instanceof AnchorlogError && error.code === 'malformed' ? malformed(`${path} is not ${SHAPE}`) : error;
  });
  await requireOwnerOnly(path);
  return { accessKeyId: file.access_key_id, secretAccessKey: file.secret_access_key, sessionToken: file.session_token };
}
