import { MAX_PROOFS_FILE_BYTES } from '../../proofs/authorship/files.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { readSmallFile } from './files.js';

/** A `catch` handler that turns a missing file into undefined, and rethrows any other error. */
export function ignoreMissingFile(error: unknown): undefined {
  if (error instanceof AnchorlogError && error.code === 'no-file') return undefined;
  throw error;
}

/** The path of the file, beside a key history, that holds the proofs of where its keys ended. */
export function proofsPath(historyPath: string): string {
  return `${historyPath.replace(/\.gz$/i, '')}.proofs`;
}

export async function readProofsFile(historyPath: string): Promise<string | undefined> {
  return (await readSmallFile(proofsPath(historyPath), MAX_PROOFS_FILE_BYTES).catch(ignoreMissingFile))?.toString();
}
