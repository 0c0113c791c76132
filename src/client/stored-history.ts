import { History, linkedAnchors } from '../../proofs/anchor/history.js';
import { chainTag } from '../../proofs/anchor/names.js';
import type { Connection } from './connection.js';

/**
 * Fetches every anchor of a chain that the log has on disk, published or not. No signature or proof backs the answer.
 */
export async function fetchStoredHistory(
  connection: Connection,
  chain: string,
): Promise<{ tag: Uint8Array; history: History }> {
  const tag = chainTag(await connection.tenant(), chain);
  const route = `v1/anchors/${encodeURIComponent(chain)}`;
  const history = new History();
  const pages = async (after: number): Promise<Uint8Array> => (await connection.call(route, { query: { after } })).body;
  for await (const anchor of linkedAnchors(tag, pages)) history.add(anchor);
  return { tag, history };
}
