import { counted } from '../counted.js';
import { equalBytes, HASH_BYTES } from '../encoding.js';
import { malformed } from '../errors.js';
import { leafHash } from '../merkle/hash.js';
import { decodeBundle, encodeBundle } from '../tlog/entry-bundle.js';
import { DigestList } from './digest-list.js';
import { decodeAnchor, findBrokenRule, viewAnchor, type HashedAnchor } from './leaf.js';

/** As many as a server gives on one page. */
const BLOCK_ANCHORS = 1024;
/** This many blocks stay in memory, which is 5 MB. Any further ones are fetched again when they are needed. */
const KEPT_BLOCKS = 128;

/** Fetches the page of a list that follows `after`. A history's pages are entry bundles, and an empty one ends it. */
export type Pages<Page = Uint8Array> = (after: number) => Promise<Page>;

/** Serves a history that is in memory, as one entry bundle, in pages. */
export function pagesOf(anchors: Uint8Array): Pages {
  const pages: { after: number; offset: number }[] = [];
  const lengthOf = (leaf: Uint8Array): number => viewAnchor(leaf)?.length ?? Infinity;
  let isIndexed = false;
  return async (after) => {
    let [count, offset, length] = [0, 0, 0];
    for (const leaf of isIndexed ? [] : decodeBundle(anchors)) {
      if (count++ % BLOCK_ANCHORS === 0) pages.push({ after: length, offset });
      [offset, length] = [offset + 2 + leaf.length, lengthOf(leaf)];
    }
    isIndexed = true;
    const at = pages.findLastIndex((page) => page.after <= after);
    const leaves = [...decodeBundle(anchors.subarray(pages[at]?.offset, pages[at + 1]?.offset))];
    return Promise.resolve(encodeBundle(leaves.filter((leaf) => after === 0 || lengthOf(leaf) > after)));
  };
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

/**
 * Yields a chain's anchors that are longer than `after`.
 * @throws `malformed` at the first that breaks an anchor rule.
 */
export async function* linkedAnchors(tag: Uint8Array, pages: Pages, after = 0): AsyncGenerator<HashedAnchor> {
  for (let latest: HashedAnchor | undefined; ;) {
    const page = await pages(latest?.anchor.length ?? after);
    if (page.length === 0) return;
    for (const leaf of decodeBundle(page)) {
      const next = readAnchorOf(tag, leaf);
      const { length } = next.anchor;
      const isLaterStart = !latest && length > after && after > 0;
      const broken = isLaterStart
        ? undefined
        : length <= after
          ? 'it is too early'
          : findBrokenRule(latest, next.anchor);
      if (broken) throw malformed(`the history breaks at the anchor of ${counted(length, 'record')}: ${broken}`);
      latest = next;
      yield next;
    }
  }
}

/** Consecutive anchors: those longer than `after`, up to the length `end`. */
export interface AnchorBlock {
  after: number;
  end: number;
  /** The leaf hashes of the anchor before the first, and of the last. */
  previous: Uint8Array;
  hash: Uint8Array;
  /** Each anchor's length and commitment. */
  points: DigestList;
}

/**
 * A run of a chain's anchors, of any length. Past the first blocks it keeps only the hashes at each block's ends, which
 * authenticate the block when it is fetched again.
 */
export class History {
  /** The run holds the anchors that are longer than this. */
  readonly after: number;
  size = 0;
  first: HashedAnchor | undefined;
  latest: HashedAnchor | undefined;
  readonly #sources: readonly (() => Pages)[];
  readonly #blocks: (Omit<AnchorBlock, 'points'> & Partial<AnchorBlock>)[] = [];

  /** @param sources where to fetch a block again, in order of preference. None of them is trusted. */
  constructor(after = 0, sources: readonly (() => Pages)[] = []) {
    this.after = after;
    this.#sources = sources;
  }

  /** The length of the longest anchor, or 0. */
  get end(): number {
    return this.latest?.anchor.length ?? 0;
  }

  add(next: HashedAnchor): void {
    const { length, commitment, previous } = next.anchor;
    let block = this.#blocks.at(-1);
    if (!block || block.points!.size === BLOCK_ANCHORS) {
      if (block && this.#blocks.length > KEPT_BLOCKS) block.points = undefined;
      const after = block?.end ?? this.after;
      block = { after, end: length, previous, hash: next.hash, points: new DigestList(HASH_BYTES) };
      this.#blocks.push(block);
    }
    block.points!.add(length, commitment);
    block.end = length;
    block.hash = next.hash;
    this.size++;
    this.first ??= next;
    this.latest = next;
  }

  /** Frees the memory of anchors that will not be needed again. No more may be added. */
  release(): void {
    for (const block of this.#blocks) block.points = undefined;
  }

  /** The lengths of the anchors that are in memory, and of each other block's last. They are enough for a picture. */
  *knownLengths(): Generator<number> {
    for (const { points, end } of this.#blocks) for (const [length] of points ?? [[end] as const]) yield length;
  }

  /** The length after which the block that covers this record starts. */
  blockStart(record: number): number {
    return this.#blocks.find(({ end }) => end >= record)?.after ?? this.end;
  }

  /** Yields the blocks that hold an anchor longer than `length`. @throws if nobody gives one of them again. */
  async *blocksAfter(length: number): AsyncGenerator<AnchorBlock> {
    for (const block of this.#blocks)
      if (block.end > length) yield { ...block, points: block.points ?? (await this.#fetchAgain(block)) };
  }

  async #fetchAgain({ after, end, previous, hash }: Omit<AnchorBlock, 'points'>): Promise<DigestList> {
    let failure: unknown = malformed('the history changed while it was being read');
    for (const source of this.#sources) {
      const points = new DigestList(HASH_BYTES);
      try {
        for await (const next of linkedAnchors(this.latest!.anchor.tag, source(), after)) {
          if (points.size === 0 && !equalBytes(next.anchor.previous, previous)) break;
          points.add(next.anchor.length, next.anchor.commitment);
          if (equalBytes(next.hash, hash)) return points;
          if (next.anchor.length >= end || points.size === BLOCK_ANCHORS) break;
        }
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }
}
