import { COMMITMENT_PREFIX, HASH_FIELD_BYTES, NO_PREVIOUS } from '../../../proofs/anchor/leaf.js';
import { HASH_BYTES } from '../../../proofs/encoding.js';
import { encodeAnchor } from '../../../proofs/write/anchor.js';
import { writeByteString, writeNumber } from '../../store/keys.js';
import { NO_PREVIOUS_STRING } from '../../tree/anchor-rows.js';
import type { AnchorFields, Leaf } from '../../tree/leaf.js';
import { leafHashString, sha256String } from '../../tree/string-hash.js';

const MAX_HEAD_BYTES = 64;
const TAG_OFFSET = COMMITMENT_PREFIX.length;
const HEAD_OFFSET = TAG_OFFSET + HASH_BYTES + 8;
/** What a commitment is the hash of. A batch makes thousands, so they share this buffer and its views. */
const committed = Buffer.concat([COMMITMENT_PREFIX], HEAD_OFFSET + MAX_HEAD_BYTES);
const committedViews: Buffer[] = [];

export interface Head {
  length: number;
  /** 20 to 64 bytes, in hex. */
  head: string;
}

/** `commitToHead`, as a byte string. */
export function commitmentOf(tag: Uint8Array, { length, head }: Head): string {
  committed.set(tag, TAG_OFFSET);
  writeNumber(committed, length, TAG_OFFSET + HASH_BYTES);
  const end = HEAD_OFFSET + committed.write(head, HEAD_OFFSET, 'hex');
  return sha256String((committedViews[end] ??= committed.subarray(0, end)));
}

/** An anchor that the log makes. All but its link is worked out before the sequencer gets it. */
export class NewAnchor implements AnchorFields {
  readonly tag: string;
  readonly profile: string;
  readonly length: number;
  readonly commitment: string;
  previous = NO_PREVIOUS_STRING;
  readonly #bytes: Uint8Array;

  constructor(tag: Uint8Array, head: Head & { profile: string }) {
    const { profile, length } = head;
    this.commitment = commitmentOf(tag, head);
    this.tag = committed.toString('latin1', TAG_OFFSET, TAG_OFFSET + HASH_BYTES);
    this.profile = profile;
    this.length = length;
    const blank = { tag, profile, length, commitment: NO_PREVIOUS, previous: NO_PREVIOUS };
    this.#bytes = encodeAnchor(blank, Buffer.allocUnsafe);
    writeByteString(this.#bytes, this.commitment, this.#bytes.length - HASH_FIELD_BYTES - HASH_BYTES);
  }

  /** Completes the leaf with the hash of the chain's latest anchor, if there is one. */
  link(previous = NO_PREVIOUS_STRING): Leaf {
    const bytes = this.#bytes;
    writeByteString(bytes, previous, bytes.length - HASH_BYTES);
    this.previous = previous;
    return { bytes, hash: leafHashString(bytes), anchor: this };
  }
}
