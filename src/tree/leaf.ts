import { HASH_FIELD_BYTES, TAG_END, viewAnchor, type Anchor } from '../../proofs/anchor/leaf.js';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { asBuffer, fromByteString } from '../store/keys.js';
import { leafHashString } from './string-hash.js';

/** An `Anchor` whose hashes are byte strings, for the reason given in string-hash.ts. */
export interface AnchorFields {
  tag: string;
  profile: string;
  length: number;
  commitment: string;
  previous: string;
}

/** A leaf that is about to be appended. */
export interface Leaf {
  bytes: Uint8Array;
  /** The leaf hash, as a byte string. */
  hash: string;
  /** Present if the leaf is to be checked against the anchor rules and indexed by chain. */
  anchor: AnchorFields | undefined;
}

/**
 * Prepares bytes for appending. With `opaque`, they are never treated as an anchor.
 * @throws `malformed` for a leaf that starts like an anchor but is not a valid one.
 */
export function toLeaf(bytes: Uint8Array, opaque = false, hash = leafHashString(bytes)): Leaf {
  const anchor = opaque ? undefined : viewAnchor(bytes);
  if (!anchor) return { bytes, hash, anchor };
  // A view of each hash would cost more than its string does.
  const buffer = asBuffer(bytes);
  const tag = hashBefore(buffer, TAG_END);
  const commitment = hashBefore(buffer, buffer.length - HASH_FIELD_BYTES);
  const previous = hashBefore(buffer, buffer.length);
  return { bytes, hash, anchor: { tag, profile: anchor.profile, length: anchor.length, commitment, previous } };
}

function hashBefore(leaf: Buffer, end: number): string {
  return leaf.toString('latin1', end - HASH_BYTES, end);
}

export function toAnchor({ tag, profile, length, commitment, previous }: AnchorFields): Anchor {
  return {
    tag: fromByteString(tag),
    profile,
    length,
    commitment: fromByteString(commitment),
    previous: fromByteString(previous),
  };
}

/** Whether these leaves are enough for one commit, when a long run of leaves is being stored in several. */
export function fillsOneCommit(leaves: readonly Uint8Array[]): boolean {
  return leaves.length >= 8192 || leaves.reduce((total, { length }) => total + length, 0) >= 4 * 1024 * 1024;
}

/** Finds anchors by tag and length in a growing list. Only repeated requests need this, so it is indexed lazily. */
export class AnchorFinder {
  readonly #leaves: readonly Leaf[];
  readonly #slots = new Map<string, number>();
  #indexed = 0;

  constructor(leaves: readonly Leaf[]) {
    this.#leaves = leaves;
  }

  slotOf(tag: string, length: number): number | undefined {
    for (; this.#indexed < this.#leaves.length; this.#indexed++) {
      const { anchor } = this.#leaves[this.#indexed]!;
      if (anchor) this.#slots.set(`${anchor.tag}${anchor.length}`, this.#indexed);
    }
    return this.#slots.get(`${tag}${length}`);
  }
}
