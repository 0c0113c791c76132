import pLimit from 'p-limit';
import { commitToHead, decodeAnchor } from '../../proofs/anchor/leaf.js';
import { chainTag } from '../../proofs/anchor/names.js';
import { equalBytes, hexToBytes, isCount, toBase64 } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { parseInclusionProof } from '../../proofs/tlog/inclusion-proof.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { formatNote } from '../../proofs/write/note.js';
import { Connection, type ConnectionOptions } from './connection.js';
import type { Endpoint, HttpResponse } from './http.js';
import { ProofChecker } from './reader.js';
import { fetchTenantKey } from './tenant-key.js';

const PROOFS_AT_ONCE = 8;

export interface ClientOptions extends ConnectionOptions {
  /**
   * With a policy, a receipt must be signed by its log and cosigned by its quorum. Without, no signature is checked.
   */
  policy?: Policy;
}

export interface ChainHead {
  /** How many records the chain has. */
  length: number;
  /** The last record's digest, in lowercase hex. */
  head: string;
}

export interface AnchorRequest extends ChainHead {
  chain: string;
  profile: string;
  /**
   * The chain's latest anchor, by its head or its leaf hash in hex, or null for none. The log refuses the request if this is wrong, which keeps a rotated
   * file or a second replica from spoiling the chain.
   */
  after: ChainHead | string | null;
}

export interface WriteOptions {
  /** With `stored`, the log answers as soon as the items are on its disk, with no proof. Default `published`. */
  wait?: 'published' | 'stored';
}

/**
 * The log's answer to a write. `proof` is the tlog-proof of the last item. If `published` is false, there is only the
 * log's word that the items are on its disk.
 */
export type Receipt =
  | { published: true; indexes: number[]; checkpoint: string; proof: string }
  | { published: false; indexes: number[]; checkpoint: null; proof: null };

/** Whether a proven leaf is the item that was sent. */
type LeafTest = (leaf: Uint8Array) => boolean;

/**
 * Writes anchors and entries to a log, and checks the receipts. Sending the same write again is always safe, so a
 * request whose answer is lost is retried.
 */
export class Client {
  readonly #connection: Connection;
  readonly #checker: ProofChecker;

  constructor(options: ClientOptions) {
    this.#connection = new Connection(options);
    this.#checker = new ProofChecker(options.policy);
  }

  /**
   * Anchors up to 10,000 heads, all or none, and checks a proof of the longest one of each chain.
   * @throws `HttpError` with `head-conflict`, `stale-length` or `profile-conflict` if a head does not fit its chain.
   */
  async anchor(heads: AnchorRequest | readonly AnchorRequest[], options: WriteOptions = {}): Promise<Receipt> {
    const requests = [heads].flat();
    const longest = new Map<string, number>();
    for (const [position, { chain, length, after }] of requests.entries()) {
      if (after === undefined)
        throw new AnchorlogError('bad-argument', '"after" is the latest anchor, or null for none');
      if (length >= (requests[longest.get(chain) ?? position]?.length ?? 0)) longest.set(chain, position);
    }
    const tenant = await this.#connection.tenant();
    const json = requests.map(({ chain, profile, length, head, after }) => {
      return {
        chain,
        profile,
        length,
        head,
        after: after && typeof after === 'object' ? { length: after.length, head: after.head } : after,
      };
    });
    const positions = new Set([...longest.values(), requests.length - 1]);
    return this.#write('v1/anchors', json, options, positions, (position) =>
      anchorMatcher(tenant, requests[position]!),
    );
  }

  /** Fetches the key of the tenant's private chains. The token needs the scope `anchor` or `read`. */
  tenantKey(): Promise<string> {
    return fetchTenantKey(this.#connection);
  }

  /** Logs up to 10,000 public entries, all or none, and checks a proof of the last. */
  async addEntries(entries: readonly Uint8Array[], options: WriteOptions = {}): Promise<Receipt> {
    const isEntry =
      (position: number): LeafTest =>
      (leaf) =>
        equalBytes(leaf, entries[position]!);
    return this.#write('v1/entries', entries.map(toBase64), options, [entries.length - 1], isEntry);
  }

  /** Sends the items, and checks an inclusion proof of the item at each of `positions`. */
  async #write(
    route: string,
    json: readonly unknown[],
    { wait }: WriteOptions,
    positions: Iterable<number>,
    testFor: (position: number) => LeafTest,
  ): Promise<Receipt> {
    const { endpoint } = this.#connection;
    const query = { wait: wait === 'stored' ? wait : undefined };
    const { receipt } = parseWriteAnswer(
      endpoint,
      await this.#connection.call(route, { method: 'POST', json, query }),
      json.length,
    );
    if (!receipt.published) return receipt;
    const { indexes, proof } = receipt;

    const limit = pLimit(PROOFS_AT_ONCE);
    const check = async (position: number): Promise<void> => {
      const index = indexes[position]!;
      const text = position === json.length - 1 ? proof : await this.#connection.text(`v1/proof/${index}`);
      if (!testFor(position)(this.#checker.inclusion(text, index))) {
        throw endpoint.badAnswer(`proved something else than item ${position}`);
      }
    };
    await Promise.all(Array.from(positions, (position) => limit(check, position))).finally(() => limit.clearQueue());
    return receipt;
  }
}

/** Parses the log's answer to a write. It checks only the form: the caller must verify the proof. */
export function parseWriteAnswer(
  endpoint: Endpoint,
  answer: HttpResponse,
  items: number,
): { receipt: Receipt; body: JsonObject } {
  const parsed = endpoint.parseJson(answer.body);
  const body = isJsonObject(parsed) ? parsed : {};
  const { indexes, proof } = body;
  if (!Array.isArray(indexes) || indexes.length !== items || !indexes.every(isCount)) {
    throw endpoint.badAnswer('did not give an index for each item');
  }
  if (answer.status === 202) return { body, receipt: { published: false, indexes, checkpoint: null, proof: null } };
  if (typeof proof !== 'string') throw endpoint.badAnswer('sent a receipt with no proof');
  // Return the checkpoint from inside the proof, because that is the one that gets verified.
  return {
    body,
    receipt: { published: true, indexes, checkpoint: formatNote(parseInclusionProof(proof).checkpoint), proof },
  };
}

/** Returns a test of whether a leaf is the anchor of this head. */
export function anchorMatcher(
  tenant: string,
  { chain, profile, length, head }: Omit<AnchorRequest, 'after'>,
): LeafTest {
  const tag = chainTag(tenant, chain);
  const commitment = commitToHead(tag, length, hexToBytes(head));
  return (leaf) => {
    const anchor = decodeAnchor(leaf);
    if (anchor?.profile !== profile || anchor.length !== length) return false;
    return equalBytes(anchor.tag, tag) && equalBytes(anchor.commitment, commitment);
  };
}
