import type { AuthorshipOptions } from '../../../proofs/authorship/check.js';
import { MAX_HEAD_FILE_BYTES } from '../../../proofs/authorship/files.js';
import { wrongCall } from '../../../proofs/errors.js';
import { readSmallFile } from '../../files/files.js';
import { readProofsFile } from '../../files/key-proofs-file.js';
import { readInput } from '../../files/records-input.js';

export type AuthorshipFlags = Partial<Record<'signedHead' | 'keys' | 'keysChain' | 'signedBy', string>>;

/** Reads the files that the authorship flags of `verify` name. @param chainPaths the paths of the chain's own files. */
export async function authorshipSettings(
  options: AuthorshipFlags,
  chainPaths: readonly string[],
): Promise<AuthorshipOptions> {
  const { signedHead, keys, keysChain, signedBy } = options;
  if ((signedHead === undefined) !== (keys === undefined)) throw wrongCall('--signed-head and --keys go together');
  if (signedHead === undefined || keys === undefined) return { keysChain, signedBy };
  if (keys === '-' && chainPaths.includes('-')) throw wrongCall('standard input can be read only once');
  return {
    signedHead: (await readSmallFile(signedHead, MAX_HEAD_FILE_BYTES)).toString(),
    keys: readInput(keys),
    keyProofs: await readProofsFile(keys),
    keysChain,
    signedBy: signedBy?.trim(),
  };
}
