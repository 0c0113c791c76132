import type { Pages } from '../../proofs/anchor/history.js';
import { AnchorlogError } from '../../proofs/errors.js';

/** The time allowed for a paged list, before the extra time that each page earns by its size. */
const GRACE_MS = 30_000;
const MIN_BYTES_PER_MS = 32;

/**
 * Wraps a paged list so that it fails if the pages come too slowly overall. Otherwise a server could answer each page
 * just inside the time-out, and never finish.
 */
export function requireMinimumRate<Page extends { length: number }>(pages: Pages<Page>): Pages<Page> {
  let deadline = Date.now() + GRACE_MS;
  return async (after) => {
    if (Date.now() > deadline) throw new AnchorlogError('unreachable', 'it gives its pages too slowly');
    const page = await pages(after);
    deadline += page.length / MIN_BYTES_PER_MS;
    return page;
  };
}
