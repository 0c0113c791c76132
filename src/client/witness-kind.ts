import { HASH_BYTES } from '../../proofs/encoding.js';
import { HttpError } from './http.js';
import type { Source } from './sources.js';

/** What a mirror answers before it has a log's leaves. */
const NOT_YET = ['unknown-log', 'no-checkpoint'];
/** Refusals that come before the question is looked at. */
const NOT_ASKED = [401, 408, 429];

/** Whether a witness gives statuses, by its own word; undefined if it cannot be asked. A policy does not say. */
export async function isMirror(source: Source | undefined): Promise<boolean | undefined> {
  try {
    return source && (await source.status(new Uint8Array(HASH_BYTES), {}).then(() => true));
  } catch (error) {
    if (error instanceof HttpError)
      return error.status < 500 && !NOT_ASKED.includes(error.status) ? NOT_YET.includes(error.code) : undefined;
    return undefined;
  }
}
