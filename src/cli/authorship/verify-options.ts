import type { Command } from 'commander';
import type { AuthorshipOptions } from '../../../proofs/authorship/check.js';
import { MAX_HEAD_FILE_BYTES } from '../../../proofs/authorship/files.js';
import { readSmallFile } from '../../service/files.js';
import { readInput } from '../inputs.js';
import { wrongCall } from '../options.js';
import { readProofsFile } from './files.js';

export type AuthorshipFlags = Partial<Record<'signedHead' | 'keys' | 'keysChain' | 'signedBy', string>>;

export function addAuthorshipOptions(command: Command): void {
  command
    .option('--signed-head <file>', 'also check who signed the records, from what "anchorlog sign" wrote')
    .option('--keys <file>', "the tenant's key history, with its FILE.proofs beside it if a key has ended")
    .option('--keys-chain <chain>', 'which chain the key history must be (default: keys)')
    .option('--signed-by <vkey>', 'the key that must have signed the head, or have been rotated into the one that did');
}

export async function authorshipSettings(
  options: AuthorshipFlags,
  chain: readonly string[],
): Promise<AuthorshipOptions> {
  const { signedHead, keys, keysChain, signedBy } = options;
  if ((signedHead === undefined) !== (keys === undefined)) throw wrongCall('--signed-head and --keys go together');
  if (signedHead === undefined || keys === undefined) return { keysChain, signedBy };
  if (keys === '-' && chain.includes('-')) throw wrongCall('standard input can be read only once');
  return {
    signedHead: (await readSmallFile(signedHead, MAX_HEAD_FILE_BYTES)).toString(),
    keys: readInput(keys),
    keyProofs: await readProofsFile(keys),
    keysChain,
    signedBy: signedBy?.trim(),
  };
}
