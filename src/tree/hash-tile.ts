import { HASH_BYTES } from '../../proofs/encoding.js';
import { nodeHash } from '../../proofs/merkle/hash.js';
import { TILE_HEIGHT, TILE_WIDTH } from '../../proofs/tlog/tiles.js';

const NODES = 2 * TILE_WIDTH - 1;

/** A tile's hashes with every node above them, row after row in one buffer. */
export class HashTile {
  readonly #nodes = new Uint8Array(NODES * HASH_BYTES);
  #width = 0;

  static from(hashes: Uint8Array): HashTile {
    const tile = new HashTile();
    for (let offset = 0; offset < hashes.length; offset += HASH_BYTES) {
      tile.push(hashes.subarray(offset, offset + HASH_BYTES));
    }
    return tile;
  }

  get width(): number {
    return this.#width;
  }

  clone(): HashTile {
    const tile = new HashTile();
    tile.#nodes.set(this.#nodes);
    tile.#width = this.#width;
    return tile;
  }

  push(hash: Uint8Array): void {
    let index = this.#width++;
    this.#nodes.set(hash, offsetOf(0, index));
    for (let height = 0, node = hash; index % 2 === 1; height++, index >>= 1) {
      node = nodeHash(this.node(height, index - 1), node);
      this.#nodes.set(node, offsetOf(height + 1, index >> 1));
    }
  }

  /** The node over hashes `index * 2^height` up to `(index + 1) * 2^height`, which must all be there. */
  node(height: number, index: number): Uint8Array {
    if ((index + 1) << height > this.#width) throw new RangeError('the tile does not have that node yet');
    const offset = offsetOf(height, index);
    return this.#nodes.subarray(offset, offset + HASH_BYTES);
  }

  /** The root of a full tile. */
  root(): Uint8Array {
    return this.node(TILE_HEIGHT, 0);
  }

  /** The tile as tlog-tiles serves it. */
  hashes(width = this.#width): Uint8Array {
    return this.#nodes.subarray(0, Math.min(width, this.#width) * HASH_BYTES);
  }
}

function offsetOf(height: number, index: number): number {
  return (2 * TILE_WIDTH - ((2 * TILE_WIDTH) >> height) + index) * HASH_BYTES;
}
