import { messageOf } from '../../proofs/errors.js';
import { systemCause } from '../files/files.js';
import { printStderr } from '../terminal/output.js';

/** An error whose message is our own fixed wording, and so is safe to put into the package as it is. */
export class PublishableError extends Error {}

/** Something that the package lacks, and why. */
export interface Gap {
  what: string;
  why: string;
}

const CAUSES: Record<string, string> = {
  malformed: 'a file is not valid',
  'bad-key': 'a key file is open to other users, or is not the right one',
};

/** Describes only the kind of error, because its message may quote a file or name a path. */
function describeSafely(error: unknown): string {
  if (error instanceof PublishableError) return error.message;
  const { code = '', cause } = error as { code?: string; cause?: unknown };
  const system = [error, cause].find((one) => (one as NodeJS.ErrnoException | undefined)?.errno !== undefined);
  if (system) return systemCause(system);
  return CAUSES[code] ?? (/^[\w-]+$/.test(code) ? `it gave the error ${code}` : 'it gave an error');
}

/**
 * Runs `read`. If that fails, it adds a gap and returns null.
 * @param isSecret set if the error's message might quote a secret, so that it is not shown on the terminal either.
 */
export async function readOrNoteGap<T>(
  gaps: Gap[],
  what: string,
  read: () => Promise<T>,
  { isSecret = false } = {},
): Promise<T | null> {
  try {
    return await read();
  } catch (error) {
    gaps.push({ what, why: `This could not be read: ${describeSafely(error)}.` });
    if (!(error instanceof PublishableError))
      printStderr(`${what} could not be read: ${isSecret ? describeSafely(error) : messageOf(error)}`);
    return null;
  }
}
