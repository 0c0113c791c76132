import { messageOf } from '../../proofs/errors.js';
import { systemCause } from '../files/files.js';
import { remark } from '../terminal/output.js';

/** A cause in our own words, which may go into the package as it is. */
export class Unread extends Error {}

/** What the package lacks. */
export interface Gap {
  what: string;
  why: string;
}

const CAUSES: Record<string, string> = {
  malformed: 'a file is not valid',
  'bad-key': 'a key file is open to other users, or is not the right one',
};

/** A message may quote a file or name a path, so the package gets only the kind of fault. */
function causeOf(error: unknown): string {
  if (error instanceof Unread) return error.message;
  const { code = '', cause } = error as { code?: string; cause?: unknown };
  const system = [error, cause].find((one) => (one as NodeJS.ErrnoException | undefined)?.errno !== undefined);
  if (system) return systemCause(system);
  return CAUSES[code] ?? (/^[\w-]+$/.test(code) ? `it gave the error ${code}` : 'it gave an error');
}

/** Null, with a gap noted, if the reading fails. @param isSecret set if a message might quote a secret. */
export async function tryReading<T>(
  gaps: Gap[],
  what: string,
  read: () => Promise<T>,
  { isSecret = false } = {},
): Promise<T | null> {
  try {
    return await read();
  } catch (error) {
    gaps.push({ what, why: `Could not be read: ${causeOf(error)}.` });
    if (!(error instanceof Unread))
      remark(`${what} could not be read: ${isSecret ? causeOf(error) : messageOf(error)}`);
    return null;
  }
}
