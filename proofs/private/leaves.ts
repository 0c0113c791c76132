// This folder has private anchors (docs/reference/formats.md). Such an anchor's head is the Merkle root over the records
// since the anchor before, each hashed with a salt. Start with `PrivateLeaves` below; scheme.ts has the tenant key, and
// how an anchor says that it is private.
// Without the tenant key, nothing in the log may let a reader test a guess at a record. These bytes must never change.

import { sha256OfParts, sha256Stream, shake256 } from '#hash';
import { concatBytes, uint64, utf8ToBytes } from '../encoding.js';

export const SALT_BYTES = 32;
/** Salts are made this many at a time, because a hash for each would cost a third of the work of verifying a line. */
const SALTS_PER_BLOCK = 64;
const SALT_PREFIX = utf8ToBytes('anchorlog/salts/v1\n');
const POSITION_OFFSET = 1 + SALT_BYTES;

/** Hashes one record's leaf. The zero byte is RFC 9162's mark of a leaf. */
export function privateLeaf(salt: Uint8Array, position: number, content: Uint8Array): Uint8Array {
  return sha256OfParts(Uint8Array.of(0), salt, uint64(position), content);
}

/** Hashes a chain's records into leaves, in order. It gives the same results as `privateLeaf`, with fewer copies. */
export class PrivateLeaves {
  /** The position of the last record that was hashed, and its leaf. */
  position: number;
  last: Uint8Array = new Uint8Array();
  readonly #seed: Uint8Array;
  readonly #prefix = new Uint8Array(POSITION_OFFSET + 8);
  readonly #prefixView = new DataView(this.#prefix.buffer);
  #block = -1;
  #salts: Uint8Array = new Uint8Array();

  constructor(key: Uint8Array, tag: Uint8Array, recordsBefore = 0) {
    this.#seed = concatBytes(SALT_PREFIX, key, tag);
    this.position = recordsBefore;
  }

  saltAt(position: number): Uint8Array {
    const offset = this.#loadSalts(position);
    return this.#salts.slice(offset, offset + SALT_BYTES);
  }

  add(content: Uint8Array): Uint8Array {
    return this.#finish(sha256OfParts(this.#nextPrefix(), content));
  }

  /** `add`, for a record that comes in pieces. It counts only once `digest` is called. */
  stream(): ReturnType<typeof sha256Stream> {
    const hash = sha256Stream();
    hash.update(this.#nextPrefix());
    return { update: (bytes) => hash.update(bytes), digest: () => this.#finish(hash.digest()) };
  }

  #finish(leaf: Uint8Array): Uint8Array {
    this.position++;
    return (this.last = leaf);
  }

  #nextPrefix(): Uint8Array {
    const position = this.position + 1;
    const offset = this.#loadSalts(position);
    for (let at = 0; at < SALT_BYTES; at++) this.#prefix[1 + at] = this.#salts[offset + at]!;
    this.#prefixView.setUint32(POSITION_OFFSET, Math.floor(position / 2 ** 32));
    this.#prefixView.setUint32(POSITION_OFFSET + 4, position % 2 ** 32);
    return this.#prefix;
  }

  /** Returns where the position's salt is in `#salts`. */
  #loadSalts(position: number): number {
    const block = Math.floor((position - 1) / SALTS_PER_BLOCK);
    if (block !== this.#block)
      this.#salts = shake256(concatBytes(this.#seed, uint64(block)), SALTS_PER_BLOCK * SALT_BYTES);
    this.#block = block;
    return ((position - 1) % SALTS_PER_BLOCK) * SALT_BYTES;
  }
}
