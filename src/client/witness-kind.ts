import { HASH_BYTES } from '../../proofs/encoding.js';
import { isRefusal } from './scanning/checkpoints.js';
import type { Source } from './sources.js';

/** The codes with which a mirror answers before it has a log's leaves. */
const EMPTY_MIRROR_CODES = ['unknown-log', 'no-checkpoint'];

/**
 * Whether a witness is a mirror, and so gives statuses. A policy does not say, so this asks it for one. Undefined if it
 * cannot be asked.
 */
export async function isMirror(source: Source | undefined): Promise<boolean | undefined> {
  try {
    return source && (await source.status(new Uint8Array(HASH_BYTES), {}).then(() => true));
  } catch (error) {
    return isRefusal(error) ? EMPTY_MIRROR_CODES.includes(error.code) : undefined;
  }
}
