import { linkedAnchors } from '../../../proofs/anchor/history.js';
import { chainTag, isChainName } from '../../../proofs/anchor/names.js';
import { toHex } from '../../../proofs/encoding.js';
import { Endpoint } from '../../client/http.js';
import { requireMinimumRate } from '../../client/minimum-rate.js';
import { explainError, fetchProofAt, type Proof } from './inclusion.js';
import { findLog, httpOptions, ownUrlOfLog, type ServerQuery } from './server.js';
import { askTimes, type ServerTimes } from './timeline.js';

/** The most anchors that are kept for the list. They take about 30 MB. */
const MAX_LISTED = 200_000;

type ChainQuery = ServerQuery & { tenant: string; chain: string };

export interface AnchorList {
  count: number;
  /** The latest anchors, the oldest first. Leaf hashes are in hex. */
  anchors: { length: number; hash: string }[];
  /** The length of the anchor before those, or 0. */
  after: number;
  /** The inclusion proof of the latest anchor, which commits to all the earlier ones. */
  proof: Proof;
  times?: ServerTimes;
}

/** What may explain that a server has no anchor of a chain. */
export interface NoAnchors {
  /** A name that has some, and differs only in capitals. */
  nearName?: string;
  /** The log's address, if the log has some. */
  foundAt?: string;
}

export async function listAnchors(query: ChainQuery): Promise<AnchorList | NoAnchors> {
  const tag = chainTag(query.tenant, query.chain);
  const { url } = await findLog(query);
  const anchors: AnchorList['anchors'] = [];
  let [count, after] = [0, 0];
  let latest: Uint8Array | undefined;
  const trim = (): void => void (after = anchors.splice(0, anchors.length - MAX_LISTED).at(-1)?.length ?? after);
  for await (const { anchor, hash } of linkedAnchors(tag, requireMinimumRate(historyAt(url, query)))) {
    count++;
    latest = hash;
    if (anchors.push({ length: anchor.length, hash: toHex(hash) }) === 2 * MAX_LISTED) trim();
  }
  if (!latest) return explainNoAnchors(url, query);
  trim();
  const [proof, times] = await Promise.all([
    fetchProofAt(url, latest, query),
    askTimes(new Endpoint(url, httpOptions(query)), tag, after, anchors.at(-1)!.length),
  ]);
  return { count, anchors, after, proof, times };
}

function historyAt(url: string, query: ChainQuery): (after: number) => Promise<Uint8Array> {
  const [endpoint, tag] = [new Endpoint(url, httpOptions(query)), chainTag(query.tenant, query.chain)];
  return async (after) =>
    (await endpoint.call(`v1/history/${toHex(tag)}`, { query: { after } }).catch(explainError)).body;
}

async function explainNoAnchors(url: string, query: ChainQuery): Promise<NoAnchors> {
  const hasAnchors = (at: string, chain: string): Promise<boolean> =>
    historyAt(at, { ...query, chain })(0).then(
      (page) => page.length > 0,
      () => false,
    );
  const [log, nearName] = [ownUrlOfLog(query, url), query.chain.toLowerCase()];
  if (log !== undefined && log !== url && (await hasAnchors(log, query.chain))) return { foundAt: log };
  return nearName !== query.chain && isChainName(nearName) && (await hasAnchors(url, nearName)) ? { nearName } : {};
}
