import type { Pages } from '../../proofs/anchor/history.js';
import { AnchorlogError } from '../../proofs/errors.js';

/** A list may take this long, and as much longer as its bytes need at the least rate. */
const GRACE_MS = 30_000;
const LEAST_BYTES_PER_MS = 32;

/** Gives up on a server that answers each page just in time, and so would never be done. */
export function paced<Page extends { length: number }>(pages: Pages<Page>): Pages<Page> {
  let deadline = Date.now() + GRACE_MS;
  return async (after) => {
    if (Date.now() > deadline) throw new AnchorlogError('unreachable', 'it gives its pages too slowly');
    const page = await pages(after);
    deadline += page.length / LEAST_BYTES_PER_MS;
    return page;
  };
}
