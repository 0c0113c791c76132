import { MAX_PROOFS_FILE_BYTES } from '../../proofs/authorship/files.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { readSmallFile } from './files.js';

/** Gives undefined in place of a file that is not there. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof AnchorlogError && error.code === 'no-file') return undefined;
  throw error;
}

export function proofsPath(historyPath: string): string {
  return `${historyPath.replace(/\.gz$/i, '')}.proofs`;
}

export async function readProofsFile(historyPath: string): Promise<string | undefined> {
  return (await readSmallFile(proofsPath(historyPath), MAX_PROOFS_FILE_BYTES).catch(unlessMissing))?.toString();
}
