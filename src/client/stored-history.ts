import { History, linkedAnchors, type Pages } from '../../proofs/anchor/history.js';
import type { Anchor } from '../../proofs/anchor/leaf.js';
import { chainTag } from '../../proofs/anchor/names.js';
import type { Connection } from './connection.js';

/**
 * Fetches the anchors of a chain that the log has on disk, published or not, and that are longer than `after`. No
 * signature or proof backs the answer.
 */
export async function fetchStoredHistory(
  connection: Connection,
  chain: string,
  after = 0,
): Promise<{ tag: Uint8Array; history: History }> {
  const tag = chainTag(await connection.tenant(), chain);
  const pages = storedPages(connection, chain);
  const history = new History(after, [() => pages]);
  for await (const anchor of linkedAnchors(tag, pages, after)) history.add(anchor);
  return { tag, history };
}

/** Fetches the first such anchor alone. */
export async function fetchStoredAnchor(connection: Connection, chain: string, after = 0): Promise<Anchor | undefined> {
  const tag = chainTag(await connection.tenant(), chain);
  for await (const { anchor } of linkedAnchors(tag, storedPages(connection, chain), after)) return anchor;
  return undefined;
}

function storedPages(connection: Connection, chain: string): Pages {
  return async (after) => (await connection.call(`v1/anchors/${encodeURIComponent(chain)}`, { query: { after } })).body;
}
