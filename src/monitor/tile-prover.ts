import { equalBytes } from '../../proofs/encoding.js';
import { malformed, messageOf } from '../../proofs/errors.js';
import { checkSubtree, type TreeHead } from '../../proofs/merkle/check.js';
import { proveSubtree, readSubtreeHash, type NodeReader } from '../../proofs/merkle/prove.js';
import type { Range } from '../../proofs/merkle/ranges.js';
import { tileNodeReader } from '../../proofs/tlog/tile-reader.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import type { StatusClient } from '../client/status-client.js';

const MAX_CACHED_READERS = 16;

export interface ProvenSubtree {
  hash: Uint8Array;
  path: Uint8Array[];
}

/**
 * Builds proofs from any server's tiles. It returns only proofs that lead to a signed root, so wrong tiles cannot
 * produce a false finding.
 */
export class TileProver {
  readonly #client: StatusClient;
  readonly #readers = new Map<string, NodeReader>();
  /**
   * The size of the checkpoint that each server serves. A server is only sure to have the partial tiles of that size.
   */
  readonly sizes = new Map<Server, number>();

  constructor(client: StatusClient) {
    this.#client = client;
  }

  /**
   * Finds the hash of a subtree of `tree`, with its proof, trying each server in turn.
   * @param first the server to try first.
   * @param expected if given, the hash is not read from the tiles, and only this one is accepted.
   * @throws the failure of the first server that was tried, if none could give the proof.
   */
  async prove(subtree: Range, tree: TreeHead, first: Server, expected?: Uint8Array): Promise<ProvenSubtree> {
    let failure: Error | undefined;
    for (const server of new Set([first, ...this.#client.checker.servers])) {
      if (!this.#client.hasSource(server)) continue;
      for (const size of new Set([tree.size, Math.max(tree.size, this.sizes.get(server) ?? 0)])) {
        try {
          const read = this.#reader(server, size);
          const path = await proveSubtree(read, subtree, tree.size);
          const hash = expected ?? (await readSubtreeHash(read, subtree));
          if (checkSubtree(subtree, hash, tree, path)) return { hash, path };
          throw malformed('its tiles do not lead to the signed root');
        } catch (error) {
          failure ??= new Error(`${server.name}: ${messageOf(error)}`);
        }
      }
    }
    throw failure ?? new Error('no URL is known for any server');
  }

  /**
   * Checks that `newer` extends `older`.
   * @returns undefined if it does, or else the proof that `newer` has another root at the size of `older`.
   * @throws if no server's tiles can show either.
   */
  async findFork(older: TreeHead, newer: TreeHead, first: Server): Promise<ProvenSubtree | undefined> {
    if (older.size === 0 && newer.size > 0) return undefined;
    const proven =
      older.size === newer.size
        ? { hash: newer.root, path: [] }
        : await this.prove({ start: 0, end: older.size }, newer, first);
    return equalBytes(proven.hash, older.root) ? undefined : proven;
  }

  #reader(server: Server, size: number): NodeReader {
    const key = `${size} ${this.#client.checker.servers.indexOf(server)}`;
    const reader = this.#readers.get(key) ?? tileNodeReader(this.#client.sourceOf(server), size);
    if (this.#readers.size >= MAX_CACHED_READERS) this.#readers.clear();
    this.#readers.set(key, reader);
    return reader;
  }
}
