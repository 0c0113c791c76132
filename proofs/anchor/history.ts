import { counted } from '../counted.js';
import { equalBytes, HASH_BYTES } from '../encoding.js';
import { malformed } from '../errors.js';
import { leafHash } from '../merkle/hash.js';
import { decodeBundle } from '../tlog/entry-bundle.js';
import { DigestList } from './digest-list.js';
import { decodeAnchor, findBrokenRule, type HashedAnchor } from './leaf.js';

export const MAX_HISTORY_ANCHORS = 2 ** 24;

/** Fetches the page of a list that follows `after`. A history's pages are entry bundles, and an empty one ends it. */
export type Pages<Page = Uint8Array> = (after: number) => Promise<Page>;

/** Presents a list that is already in memory as a single page. */
export function singlePage(page: Uint8Array): Pages {
  return (after) => Promise.resolve(after === 0 ? page : new Uint8Array());
}

/** What an anchor says about its chain: after `length` records, the head gives this commitment. */
export interface AnchorPoint {
  length: number;
  commitment: Uint8Array;
}

/** Decodes a leaf and hashes it. @throws `malformed` unless the leaf is an anchor of this chain. */
export function readAnchorOf(tag: Uint8Array, leaf: Uint8Array): HashedAnchor {
  const anchor = decodeAnchor(leaf);
  if (!anchor || !equalBytes(anchor.tag, tag)) throw malformed('a leaf is not an anchor of this chain');
  return { anchor, hash: leafHash(leaf) };
}

/** Yields a chain's anchors from its first. @throws `malformed` at the first that breaks an anchor rule. */
export async function* linkedAnchors(tag: Uint8Array, pages: Pages): AsyncGenerator<HashedAnchor> {
  let latest: HashedAnchor | undefined;
  for (let count = 0; ;) {
    const page = await pages(latest?.anchor.length ?? 0);
    if (page.length === 0) return;
    for (const leaf of decodeBundle(page)) {
      const next = readAnchorOf(tag, leaf);
      const broken = findBrokenRule(latest, next.anchor);
      if (broken)
        throw malformed(`the history breaks at the anchor of ${counted(next.anchor.length, 'record')}: ${broken}`);
      if (++count > MAX_HISTORY_ANCHORS) throw malformed(`the history has over ${MAX_HISTORY_ANCHORS} anchors`);
      latest = next;
      yield next;
    }
  }
}

/** A chain's anchors in order. Only each one's length and commitment are kept, which takes 40 bytes. */
export class History {
  readonly #commitments = new DigestList(HASH_BYTES);
  latest: HashedAnchor | undefined;

  add(next: HashedAnchor): void {
    this.#commitments.add(next.anchor.length, next.anchor.commitment);
    this.latest = next;
  }

  *[Symbol.iterator](): Generator<AnchorPoint> {
    for (const [length, commitment] of this.#commitments) yield { length, commitment };
  }
}
