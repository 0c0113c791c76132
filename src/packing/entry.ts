import { AnchorlogError } from '../../proofs/errors.js';
import type { ReadRange } from './stored-file.js';

// What the readers of zip and tar have in common: the entries that they list, and the limits on them.

export const MAX_ENTRIES = 100_000;
export const MAX_NESTING = 3;
export const MAX_RATIO = 200;
/** An archive may unpack to this much whatever its own size, since a short log can be very repetitive. */
export const ANY_RATIO_BYTES = 256 * 1024 * 1024;
export const MAX_PATH_BYTES = 1024;

/** An entry of an archive. Its `path` is as the archive gives it, and has not been checked. */
export type Entry = { path: string } & (
  | { kind: 'folder' }
  /** `content` is what `describeFileStart` says of it, noted in passing because to seek in packed data is slow. */
  | { kind: 'file'; size: number; read: ReadRange; content: string | undefined }
  /** `what` follows "it is", as in "a link". */
  | { kind: 'other'; what: string }
);

/** The error for a fault in an archive. The caller adds the archive's name. */
export function refused(cause: string): AnchorlogError {
  return new AnchorlogError('unreadable', cause);
}

/** What one archive may still unpack to, with all the archives inside it. */
export class Allowance {
  readonly #maxBytes: number;
  #bytes = 0;
  #entries = 0;

  constructor(storedBytes: number) {
    this.#maxBytes = Math.max(ANY_RATIO_BYTES, storedBytes * MAX_RATIO);
  }

  /** @throws `unreadable` past a limit. */
  spend(bytes: number, entries = 0): void {
    if ((this.#entries += entries) > MAX_ENTRIES) throw refused(`it has more than ${MAX_ENTRIES} entries`);
    if ((this.#bytes += bytes) <= this.#maxBytes) return;
    throw refused(`it unpacks to more than ${ANY_RATIO_BYTES >> 20} MiB and ${MAX_RATIO} times its size`);
  }
}

/** Decodes a name as UTF-8. An older archive does not say its code page, so any other name gets one letter a byte. */
export function decodeName(bytes: Uint8Array): string {
  if (bytes.length > MAX_PATH_BYTES) throw refused(`it has a path of more than ${MAX_PATH_BYTES} bytes`);
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return String.fromCharCode(...bytes);
  }
}
