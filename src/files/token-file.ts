import { wrongCall } from '../../proofs/errors.js';
import { readSmallFile } from './files.js';

const MAX_TOKEN_FILE_BYTES = 4096;

export async function readTokenFile(path: string, what = 'token'): Promise<string> {
  // `trim` also removes a byte order mark.
  const token = (await readSmallFile(path, MAX_TOKEN_FILE_BYTES)).toString().trim();
  if (token.includes('\0')) throw wrongCall(`${path} is UTF-16 or not text; save it as UTF-8`);
  if (!/^\S+$/.test(token)) throw wrongCall(`${path} must hold one ${what} and nothing else`);
  return token;
}
