import { equalBytes } from '../../../proofs/encoding.js';
import { malformed, messageOf } from '../../../proofs/errors.js';
import { checkSubtree, type TreeHead } from '../../../proofs/merkle/check.js';
import { proveSubtree, readSubtreeHash, type NodeReader } from '../../../proofs/merkle/prove.js';
import type { Range } from '../../../proofs/merkle/ranges.js';
import { tileNodeReader } from '../../../proofs/tlog/tile-reader.js';
import type { Party } from '../../../proofs/verdict/parties.js';

const REMEMBERED_READERS = 16;

export interface Proven {
  hash: Uint8Array;
  path: Uint8Array[];
}

/** Builds proofs from anybody's tiles. It gives only what leads to a signed root, so wrong tiles accuse nobody. */
export class TileProver {
  readonly #parties: readonly Party[];
  readonly #readers = new Map<string, NodeReader>();
  /** The size of the checkpoint that each party serves, for which it must have the partial tiles. */
  readonly sizes = new Map<Party, number>();

  constructor(parties: readonly Party[]) {
    this.#parties = parties;
  }

  /**
   * The hash that `tree` has for a subtree, with the proof of it.
   * @param first whom to ask first.
   * @param expected spares the reading of the hash, and is then the only one accepted.
   * @throws why `first`, or else the first with a URL, could not give it.
   */
  async prove(subtree: Range, tree: TreeHead, first: Party, expected?: Uint8Array): Promise<Proven> {
    let failure: Error | undefined;
    for (const party of new Set([first, ...this.#parties])) {
      if (!party.source) continue;
      for (const size of new Set([tree.size, Math.max(tree.size, this.sizes.get(party) ?? 0)])) {
        try {
          const read = this.#reader(party, size);
          const path = await proveSubtree(read, subtree, tree.size);
          const hash = expected ?? (await readSubtreeHash(read, subtree));
          if (checkSubtree(subtree, hash, tree, path)) return { hash, path };
          throw malformed('its tiles do not lead to the signed root');
        } catch (error) {
          failure ??= new Error(`${party.name}: ${messageOf(error)}`);
        }
      }
    }
    throw failure ?? new Error('no URL is known for any party');
  }

  /** @returns the proof that `newer` begins with another tree than `older`, if it does. @throws if nobody can tell. */
  async findFork(older: TreeHead, newer: TreeHead, first: Party): Promise<Proven | undefined> {
    if (older.size === 0 && newer.size > 0) return undefined;
    const proven =
      older.size === newer.size
        ? { hash: newer.root, path: [] }
        : await this.prove({ start: 0, end: older.size }, newer, first);
    return equalBytes(proven.hash, older.root) ? undefined : proven;
  }

  #reader(party: Party, size: number): NodeReader {
    const key = `${size} ${this.#parties.indexOf(party)}`;
    const reader = this.#readers.get(key) ?? tileNodeReader(party.source!, size);
    if (this.#readers.size >= REMEMBERED_READERS) this.#readers.clear();
    this.#readers.set(key, reader);
    return reader;
  }
}
