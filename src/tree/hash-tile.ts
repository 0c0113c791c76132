import { HASH_BYTES } from '../../proofs/encoding.js';
import { joinSubtrees } from '../../proofs/merkle/hash.js';
import { perfectSubtrees } from '../../proofs/merkle/ranges.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { writeByteString } from '../store/keys.js';
import { sha256String } from './string-hash.js';

const NODES_BYTES = (2 * TILE_WIDTH - 1) * HASH_BYTES;
const NODE_PREFIX = 1;

/**
 * A tile's hashes together with every interior node above them, row after row in one buffer. For speed it computes
 * those nodes itself, and a test checks that the result equals `nodeHash`.
 */
export class HashTile {
  readonly #nodes = new Uint8Array(NODES_BYTES + 1 + 2 * HASH_BYTES).fill(NODE_PREFIX, NODES_BYTES);
  /**
   * Scratch space at the buffer's end: the node prefix and room for two children. With it, hashing a node allocates
   * nothing but the resulting string.
   */
  readonly #pair = this.#nodes.subarray(NODES_BYTES);
  #width = 0;

  static from(hashes: Uint8Array): HashTile {
    const tile = new HashTile();
    tile.#nodes.set(hashes);
    while (tile.#width * HASH_BYTES < hashes.length) tile.#grow();
    return tile;
  }

  get width(): number {
    return this.#width;
  }

  /** @param width how many of the hashes to keep. */
  clone(width = this.#width): HashTile {
    if (width > this.#width) throw new RangeError('the tile does not have that many hashes yet');
    const tile = new HashTile();
    tile.#nodes.set(this.#nodes);
    tile.#width = width;
    return tile;
  }

  /** Appends a hash, given as a byte string. */
  push(hash: string): void {
    writeByteString(this.#nodes, hash, offsetOf(0, this.#width));
    this.#grow();
  }

  /** Counts the next hash, which must already be in the buffer, and computes the nodes that it completes. */
  #grow(): void {
    for (let height = 0, index = this.#width++; index % 2 === 1; height++, index >>= 1) {
      this.#nodes.copyWithin(NODES_BYTES + 1, offsetOf(height, index - 1), offsetOf(height, index + 1));
      writeByteString(this.#nodes, sha256String(this.#pair), offsetOf(height + 1, index >> 1));
    }
  }

  /** The node over hashes `index * 2^height` up to `(index + 1) * 2^height`, which must all be there. */
  node(height: number, index: number): Uint8Array {
    if ((index + 1) << height > this.#width) throw new RangeError('the tile does not have that node yet');
    const offset = offsetOf(height, index);
    return this.#nodes.subarray(offset, offset + HASH_BYTES);
  }

  /** The Merkle root of the hashes that the tile has so far. */
  root(): Uint8Array {
    const subtrees = perfectSubtrees({ start: 0, end: this.#width });
    return joinSubtrees(subtrees.map(({ height, index }) => this.node(height, index)));
  }

  /** The tile as tlog-tiles serves it. */
  hashes(width = this.#width): Uint8Array {
    return this.#nodes.subarray(0, Math.min(width, this.#width) * HASH_BYTES);
  }
}

function offsetOf(height: number, index: number): number {
  return (2 * TILE_WIDTH - ((2 * TILE_WIDTH) >> height) + index) * HASH_BYTES;
}
