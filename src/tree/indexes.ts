import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { checkedWrite } from '../store/checked.js';
import { toByteString } from '../store/keys.js';
import type { StoreView, Write } from '../store/store.js';
import { nextTip, partOfTag, type ChainTip } from './anchor-rows.js';
import { AnchorRuns } from './anchor-runs.js';
import { ANCHOR, ARRIVAL_BYTES, ARRIVALS_BYTES, ENTRY, REPEATED_ENTRY, writeArrival } from './arrivals.js';
import { HashIndex, partOfFingerprint, type SweptEntries } from './hash-index.js';
import { makeEntry } from './hash-page.js';
import type { Layout } from './layout.js';
import type { Leaf } from './leaf.js';
import { fullBundles, PARTS, UnsweptChanges } from './sweep.js';

/** What a batch must load from the store before it can answer questions about these chains and leaves. */
export interface Lookups {
  /** The tags of chains, as byte strings. */
  chains?: readonly string[];
  /** Leaves that are not treated as anchors, to be looked up by hash. */
  opaque?: readonly Leaf[];
}

/** The indexes of a tree's first `size` leaves, by chain and by hash, with what the sweep has not reached of them. */
export class Indexes {
  readonly layout: Layout;
  readonly anchors: AnchorRuns;
  readonly hashes: HashIndex;
  size = 0;
  /** The arrivals of the unfinished bundle. */
  arrivals: Buffer = Buffer.of();

  constructor(store: StoreView, layout: Layout) {
    this.layout = layout;
    this.anchors = new AnchorRuns(store, layout);
    this.hashes = new HashIndex(store, layout);
  }

  /** Returns the index of the first leaf with this hash. It may be a later one than `size`. */
  async indexOf(hash: Uint8Array): Promise<number | undefined> {
    return (await this.hashes.find([this.hashes.fingerprint(toByteString(hash))], this.size))[0];
  }
}

/**
 * The indexes with a batch of leaves that are not committed yet. First `load` the chains and leaves that the batch
 * concerns, then `append`, commit the `writes`, and call `onCommitted`. The indexes do not change until then.
 */
export class IndexBatch {
  readonly baseSize: number;
  size: number;
  protected readonly indexes: Indexes;

  readonly #tips: UnsweptChanges<ChainTip>;
  readonly #entries: UnsweptChanges<string>;
  readonly #sweeps: (SweptEntries & { tips: ChainTip[]; arrivals: Buffer })[] = [];
  #arrivals = Buffer.allocUnsafe(ARRIVALS_BYTES);
  /** Null means "looked up and not found", and a missing key means "not loaded". */
  readonly #latest = new Map<string, ChainTip | null>();
  /** By leaf hash. An entry that is not in the tree has its fingerprint here, so that this is computed once. */
  readonly #indexByHash = new Map<string, number | string>();

  constructor(indexes: Indexes) {
    this.indexes = indexes;
    this.baseSize = this.size = indexes.size;
    this.#tips = new UnsweptChanges(indexes.anchors.unswept);
    this.#entries = new UnsweptChanges(indexes.hashes.unswept);
    indexes.arrivals.copy(this.#arrivals);
  }

  /** Loads the rows for these lookups in a few calls to the store, instead of one for each leaf. */
  async load(lookups: readonly Lookups[]): Promise<void> {
    const { anchors, hashes } = this.indexes;
    const [unknownTags, unknownHashes] = [new Set<string>(), [] as string[]];
    for (const { chains = [], opaque = [] } of lookups) {
      for (const tag of chains) {
        if (this.#latest.has(tag)) continue;
        const tip = anchors.unsweptTip(tag);
        if (tip) this.#latest.set(tag, tip);
        else unknownTags.add(tag);
      }
      for (const { hash } of opaque) if (!this.#indexByHash.has(hash)) unknownHashes.push(hash);
    }
    if (unknownTags.size + unknownHashes.length === 0) return;
    const [tags, fingerprints] = [[...unknownTags], unknownHashes.map((hash) => hashes.fingerprint(hash))];
    const [tips, found] = await Promise.all([anchors.tips(tags), hashes.find(fingerprints, this.indexes.size)]);
    // An append may have come during the read, and what it set is newer.
    tags.forEach((tag, slot) => this.#latest.has(tag) || this.#latest.set(tag, tips[slot] ?? null));
    unknownHashes.forEach(
      (hash, slot) => this.#indexByHash.has(hash) || this.#indexByHash.set(hash, found[slot] ?? fingerprints[slot]!),
    );
  }

  /** Loads all that is needed to append these leaves. */
  loadFor(leaves: readonly Leaf[]): Promise<void> {
    const chains = leaves.filter(({ anchor }) => anchor).map(({ anchor }) => anchor!.tag);
    return this.load([{ chains, opaque: leaves.filter(({ anchor }) => !anchor) }]);
  }

  latestAnchor(tag: string): ChainTip | undefined {
    return getLoaded(this.#latest, tag) ?? undefined;
  }

  /** The index of the first occurrence of an opaque leaf, in the tree or in this batch. */
  indexOf({ hash }: Leaf): number | undefined {
    const known = getLoaded(this.#indexByHash, hash);
    return typeof known === 'number' ? known : undefined;
  }

  /**
   * Appends a leaf, whose chain or hash must have been loaded.
   * @param time when it arrived, in Unix seconds.
   * @returns an anchor's row.
   * @throws `anchor-rule`, and adds nothing, if the leaf is an anchor that breaks one of the anchor rules.
   */
  append({ anchor, hash }: Leaf, time: number): ChainTip | undefined {
    const index = this.size;
    const slot = index % TILE_WIDTH;
    const tip = anchor && nextTip(this.latestAnchor(anchor.tag), anchor, hash, index, time);
    // The anchor rules forbid repeating an anchor. But a mirrored log may repeat an entry, and only the first is indexed.
    const fingerprint = tip ? this.indexes.hashes.fingerprint(hash) : getLoaded(this.#indexByHash, hash);
    const isFirst = typeof fingerprint === 'string';
    if (isFirst) this.#entries.add(partOfFingerprint(fingerprint), makeEntry(fingerprint, index));
    if (tip) {
      this.#latest.set(tip.tag, tip);
      this.#tips.add(partOfTag(tip.tag), tip);
      writeArrival(this.#arrivals, slot, ANCHOR, time);
    } else {
      if (isFirst) this.#indexByHash.set(hash, index);
      writeArrival(this.#arrivals, slot, isFirst ? ENTRY : REPEATED_ENTRY);
    }
    if (++this.size % TILE_WIDTH === 0) this.#sweep(fullBundles(index));
    return tip;
  }

  /** The writes to commit. Most are made on demand, so that each is garbage once the store has taken it. */
  async writes(): Promise<Iterable<Write>> {
    return this.#writes(this.#sweeps.length > 0 ? await this.indexes.hashes.sweepWrites(this.#sweeps) : []);
  }

  onCommitted(): void {
    this.indexes.anchors.apply(this.#tips);
    this.#entries.apply();
    this.indexes.size = this.size;
    this.indexes.arrivals = this.#unfinishedArrivals();
  }

  #sweep(bundle: number): void {
    const [tips, entries] = [this.#tips.sweep(bundle % PARTS), this.#entries.sweep(bundle % PARTS)];
    this.#sweeps.push({ bundle, tips, entries, arrivals: this.#arrivals });
    this.#arrivals = Buffer.allocUnsafe(ARRIVALS_BYTES);
  }

  #unfinishedArrivals(): Buffer {
    return this.#arrivals.subarray(0, (this.size % TILE_WIDTH) * ARRIVAL_BYTES);
  }

  *#writes(pages: readonly Write[]): Generator<Write> {
    if (this.size === this.baseSize) return;
    const { layout, anchors, hashes } = this.indexes;
    if (this.baseSize === 0) yield hashes.saltWrite();
    for (const { bundle, tips, arrivals } of this.#sweeps) {
      yield checkedWrite(layout.arrivals(bundle), arrivals);
      yield* anchors.sweepWrites(tips);
    }
    yield* pages;
    if (this.size % TILE_WIDTH > 0)
      yield checkedWrite(layout.arrivals(fullBundles(this.size)), this.#unfinishedArrivals());
  }
}

export function getLoaded<Value>(known: Map<string, Value>, key: string): Value {
  const value = known.get(key);
  if (value === undefined) throw new Error('a chain or a hash was asked about before it was loaded');
  return value;
}
