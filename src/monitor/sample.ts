import { randomInt } from 'node:crypto';
import { decodeAnchor } from '../../proofs/anchor/leaf.js';
import { toHex } from '../../proofs/encoding.js';

const SAMPLED_CHAINS = 1024;

/** An anchor that is proven to be in the log. */
export interface KnownAnchor {
  index: number;
  leaf: Uint8Array;
}

/** The tag in hex, if the leaf is an anchor. */
export function anchorTag(leaf: Uint8Array): string | undefined {
  try {
    const anchor = decodeAnchor(leaf);
    return anchor && toHex(anchor.tag);
  } catch {
    // A malformed anchor can be skipped: no status can name it, and no mirror cosigns a tree that holds it.
    return undefined;
  }
}

/** The latest anchor of each named chain, and of a bounded random sample of the others. Tags are in hex. */
export class Sample {
  readonly named: ReadonlySet<string>;
  readonly latest = new Map<string, KnownAnchor>();
  readonly #slots: string[] = [];

  constructor(named: readonly string[], anchors: readonly KnownAnchor[]) {
    this.named = new Set(named);
    for (const anchor of anchors) this.add(anchor);
  }

  add({ index, leaf }: KnownAnchor): void {
    const tag = anchorTag(leaf);
    if (tag === undefined) return;
    const known = this.latest.get(tag);
    if (known && known.index >= index) return;
    if (!known && !this.named.has(tag) && !this.#makeRoom(tag, index)) return;
    // Copy the leaf, because it is a view that would keep its whole entry bundle in memory.
    this.latest.set(tag, { index, leaf: Uint8Array.from(leaf) });
  }

  /** Picks the named tags and `count` more: half are the most recently anchored, and half are drawn at random. */
  pick(count: number): string[] {
    const rest = this.#slots.toSorted((a, b) => this.latest.get(b)!.index - this.latest.get(a)!.index);
    const picked = rest.splice(0, count / 2);
    while (picked.length < count && rest.length > 0) picked.push(...rest.splice(randomInt(rest.length), 1));
    return [...this.named, ...picked];
  }

  /**
   * Whether a new chain gets a slot. This is reservoir sampling, so that new chains do not push out all the old ones.
   */
  #makeRoom(tag: string, index: number): boolean {
    const slot = this.#slots.length < SAMPLED_CHAINS ? this.#slots.length : Math.floor(Math.random() * (index + 1));
    if (slot >= SAMPLED_CHAINS) return false;
    if (slot < this.#slots.length) this.latest.delete(this.#slots[slot]!);
    this.#slots[slot] = tag;
    return true;
  }
}
