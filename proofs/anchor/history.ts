import { counted } from '../counted.js';
import { equalBytes, HASH_BYTES } from '../encoding.js';
import { malformed } from '../errors.js';
import { leafHash } from '../merkle/hash.js';
import { decodeBundle } from '../tlog/entry-bundle.js';
import { DigestList } from './digest-list.js';
import { brokenRule, decodeAnchor, type HashedAnchor } from './leaf.js';

export const MAX_HISTORY_ANCHORS = 2 ** 24;

/** Gives the page of a list that follows `after`. A history's pages are entry bundles, and empty at the end. */
export type Pages<Page = Uint8Array> = (after: number) => Promise<Page>;

/** A list that is all at hand, as pages. */
export function singlePage(page: Uint8Array): Pages {
  return (after) => Promise.resolve(after === 0 ? page : new Uint8Array());
}

/** What one anchor says of a chain. */
export interface AnchorPoint {
  length: number;
  commitment: Uint8Array;
}

/** @throws `malformed` unless the leaf is an anchor of this chain. */
export function readAnchorOf(tag: Uint8Array, leaf: Uint8Array): HashedAnchor {
  const anchor = decodeAnchor(leaf);
  if (!anchor || !equalBytes(anchor.tag, tag)) throw malformed('a leaf is not an anchor of this chain');
  return { anchor, hash: leafHash(leaf) };
}

/** Yields a chain's anchors from its first. @throws `malformed` where one does not follow from the one before. */
export async function* linkedAnchors(tag: Uint8Array, pages: Pages): AsyncGenerator<HashedAnchor> {
  let latest: HashedAnchor | undefined;
  for (let count = 0; ;) {
    const page = await pages(latest?.anchor.length ?? 0);
    if (page.length === 0) return;
    for (const leaf of decodeBundle(page)) {
      const next = readAnchorOf(tag, leaf);
      const broken = brokenRule(latest, next.anchor);
      if (broken)
        throw malformed(`the history breaks at the anchor of ${counted(next.anchor.length, 'record')}: ${broken}`);
      if (++count > MAX_HISTORY_ANCHORS) throw malformed(`the history has over ${MAX_HISTORY_ANCHORS} anchors`);
      yield (latest = next);
    }
  }
}

/** A chain's anchors in order, at 40 bytes each. */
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
