import { isAnchorOf } from '../../../proofs/anchor/leaf.js';
import { counted } from '../../../proofs/counted.js';
import { equalBytes } from '../../../proofs/encoding.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { checkSubtree } from '../../../proofs/merkle/check.js';
import { leafHash, rootOf } from '../../../proofs/merkle/hash.js';
import { proveConsistency, proveInclusion, proveSubtree, type NodeReader } from '../../../proofs/merkle/prove.js';
import { parseCheckpoint, type Checkpoint } from '../../../proofs/tlog/checkpoint.js';
import { formatInclusionProof } from '../../../proofs/tlog/inclusion-proof.js';
import { readBundle } from '../../../proofs/tlog/leaves.js';
import { readTile, tileNodeReader, type TileSource } from '../../../proofs/tlog/tile-reader.js';
import { formatTilePath, TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import type { Endpoint } from '../http.js';

const TILES_AT_ONCE = 8;

/** Builds proofs for one checkpoint from its tiles, for a server with no proof routes. The caller checks the proofs. */
export class TiledTree {
  readonly #note: string;
  readonly #head: Checkpoint;
  readonly #tiles: TileSource;
  readonly #readNode: NodeReader;

  constructor(endpoint: Endpoint, note: string) {
    this.#note = note;
    this.#head = parseCheckpoint(note);
    this.#tiles = { tile: async (tile) => (await endpoint.call(formatTilePath(tile))).body };
    this.#readNode = tileNodeReader(this.#tiles, this.#head.size);
  }

  async inclusionProof(index: number): Promise<string> {
    const { size } = this.#head;
    if (index >= size)
      throw new AnchorlogError('not-found', `a tree of ${counted(size, 'leaf', 'leaves')} has no leaf ${index}`);
    const leaves = await readBundle(this.#tiles, index - (index % TILE_WIDTH), [size]);
    const path = await proveInclusion(this.#readNode, index, size);
    return formatInclusionProof(leaves[index % TILE_WIDTH]!, index, path, this.#note);
  }

  consistencyPath(from: number): Promise<Uint8Array[]> {
    return proveConsistency(this.#readNode, from, this.#head.size);
  }

  /**
   * Finds the first leaf with this hash. A static server has no index, so this reads every leaf hash up to that leaf.
   */
  async indexOf(hash: Uint8Array): Promise<number> {
    const { size } = this.#head;
    const count = Math.ceil(size / TILE_WIDTH);
    for (let first = 0; first < count; first += TILES_AT_ONCE) {
      const length = Math.min(TILES_AT_ONCE, count - first);
      const tiles = await Promise.all(Array.from({ length }, (_, at) => readTile(this.#tiles, 0, first + at, size)));
      const found = tiles.flat().findIndex((other) => equalBytes(other, hash));
      if (found >= 0) return first * TILE_WIDTH + found;
    }
    throw new AnchorlogError('not-found', `no leaf among the first ${size} has that hash`);
  }

  /**
   * Finds the index of a chain's latest anchor, reading entry bundles from the end. Each is checked against the root,
   * so that the server cannot hide a later anchor.
   */
  async latestAnchor(tag: Uint8Array): Promise<number | undefined> {
    const { size } = this.#head;
    for (let start = (Math.ceil(size / TILE_WIDTH) - 1) * TILE_WIDTH; start >= 0; start -= TILE_WIDTH) {
      const leaves = (await readBundle(this.#tiles, start, [size])).slice(0, size - start);
      const range = { start, end: start + leaves.length };
      const path = await proveSubtree(this.#readNode, range, size);
      if (!checkSubtree(range, rootOf(leaves.map(leafHash)), this.#head, path)) {
        throw new AnchorlogError('bad-proof', `the leaves from ${start} do not lead to the checkpoint's root`);
      }
      const found = leaves.findLastIndex((leaf) => isAnchorOf(tag, leaf));
      if (found >= 0) return start + found;
    }
    return undefined;
  }
}
