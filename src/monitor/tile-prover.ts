import { equalBytes } from '../../proofs/encoding.js';
import { malformed, messageOf } from '../../proofs/errors.js';
import { checkSubtree, type TreeHead } from '../../proofs/merkle/check.js';
import { proveSubtree, readSubtreeHash, type NodeReader } from '../../proofs/merkle/prove.js';
import type { Range } from '../../proofs/merkle/ranges.js';
import { tileNodeReader } from '../../proofs/tlog/tile-reader.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import type { StatusClient } from '../client/status-client.js';

const REMEMBERED_READERS = 16;

export interface Proven {
  hash: Uint8Array;
  path: Uint8Array[];
}

/** Builds proofs from anybody's tiles. It gives only what leads to a signed root, so wrong tiles accuse nobody. */
export class TileProver {
  readonly #client: StatusClient;
  readonly #readers = new Map<string, NodeReader>();
  /** The size of the checkpoint that each server serves, for which it must have the partial tiles. */
  readonly sizes = new Map<Server, number>();

  constructor(client: StatusClient) {
    this.#client = client;
  }

  /**
   * The hash that `tree` has for a subtree, with the proof of it.
   * @param first whom to ask first.
   * @param expected spares the reading of the hash, and is then the only one accepted.
   * @throws why `first`, or else the first with a URL, could not give it.
   */
  async prove(subtree: Range, tree: TreeHead, first: Server, expected?: Uint8Array): Promise<Proven> {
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

  /** @returns the proof that `newer` begins with another tree than `older`, if it does. @throws if nobody can tell. */
  async findFork(older: TreeHead, newer: TreeHead, first: Server): Promise<Proven | undefined> {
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
    if (this.#readers.size >= REMEMBERED_READERS) this.#readers.clear();
    this.#readers.set(key, reader);
    return reader;
  }
}
