import { findBrokenRule, viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { checkedWrite } from '../store/checked.js';
import { fromByteString, pack, readNumber, sortRoughlyByKey } from '../store/keys.js';
import type { Store, Write } from '../store/store.js';
import {
  nextPackedRow,
  packedRowIndex,
  storedRow,
  unpackRow,
  type AnchorIndex,
  type AnchorRow,
  type PackedRow,
} from './anchor-index.js';
import type { Layout } from './layout.js';
import { AnchorFinder, toHashedAnchor, type Leaf } from './leaf.js';
import type { RightEdge } from './right-edge.js';
import { nextRosterRow, rosterWrite, type RosterIndex, type RosterRow } from './roster-index.js';

/** What a batch must load from the store before it can answer questions about these chains and leaves. */
export interface Lookups {
  /** The tags of chains, as byte strings. */
  chains?: readonly string[];
  /** Leaves that are not treated as anchors, to be looked up by hash. */
  opaque?: readonly Leaf[];
}

/** An anchor with its leaf's index. */
export type AnchorWithIndex = HashedAnchor & { index: number };

interface StoredTree {
  store: Store;
  layout: Layout;
  anchors: AnchorIndex;
  rosters: RosterIndex;
}

/**
 * A tree plus a batch of leaves that are not committed yet. First `load` the chains and leaves that the batch concerns,
 * then `append`, then pass the batch to `Tree.commit`. The tree itself does not change until then.
 */
export class PendingBatch {
  readonly baseSize: number;
  readonly edge: RightEdge;
  /** When these leaves arrived, in Unix seconds. */
  readonly time: number;

  readonly #tree: StoredTree;
  readonly #base: RightEdge;
  readonly #added: Leaf[] = [];
  readonly #finder = new AnchorFinder(this.#added);
  /**
   * The anchors among the added leaves. `#latestRows` holds these same rows, which is how `writes` finds a chain's
   * last.
   */
  readonly #anchors: { tag: string; length: number; row: PackedRow }[] = [];
  readonly #rosterWrites: Write[] = [];
  // In these three maps, null means "looked up and not found", and a missing key means "not loaded".
  readonly #latestRows = new Map<string, PackedRow | null>();
  readonly #latestRosters = new Map<string, RosterRow | null>();
  readonly #indexByHash = new Map<string, number | null>();

  constructor(tree: StoredTree, base: RightEdge, time: number) {
    this.#tree = tree;
    this.#base = base;
    this.baseSize = base.size;
    this.edge = base.clone();
    this.time = time;
  }

  get size(): number {
    return this.edge.size;
  }

  /**
   * Loads the rows for these lookups in four calls to the store, instead of one for each leaf. Leaves may be appended
   * while it runs.
   */
  async load(lookups: readonly Lookups[]): Promise<void> {
    const { store, layout, anchors, rosters } = this.#tree;
    const tags = lookups.flatMap(({ chains = [] }) => chains.filter((tag) => !this.#latestRows.has(tag)));
    const tenants = [...new Set(tags.map(tenantPrefix))].filter((tenant) => !this.#latestRosters.has(tenant));
    const hashes = sortRoughlyByKey(
      lookups.flatMap(({ opaque = [] }) => opaque.map(({ hash }) => hash)).filter((one) => !this.#indexByHash.has(one)),
      (hash) => hash,
    );
    if (tags.length + hashes.length === 0) return;
    const chains = [...new Set(tags)];
    const [rows, latestRosters, indexes] = await Promise.all([
      anchors.latestToExtend(chains),
      rosters.latestToExtend(tenants.map(fromByteString), this.baseSize),
      store.getMany(hashes.map((hash) => layout.indexByHash(hash))),
    ]);
    addLoaded(this.#latestRows, chains, rows);
    addLoaded(this.#latestRosters, tenants, latestRosters);
    addLoaded(
      this.#indexByHash,
      hashes,
      indexes.map((value) => value && readNumber(value, 0)),
    );
  }

  /**
   * Copies what the previous batch already knows about these lookups, which saves reading it again. Call it before
   * `load`. It does nothing unless this batch builds on the tree that the previous one produced.
   */
  inherit(previous: PendingBatch, lookups: readonly Lookups[]): void {
    if (previous.edge !== this.#base) return;
    for (const { chains = [], opaque = [] } of lookups) {
      for (const tag of chains) {
        copyEntry(previous.#latestRows, this.#latestRows, tag);
        copyEntry(previous.#latestRosters, this.#latestRosters, tenantPrefix(tag));
      }
      for (const { hash } of opaque) copyEntry(previous.#indexByHash, this.#indexByHash, hash);
    }
  }

  /** Loads all that is needed to append these leaves. */
  loadFor(leaves: readonly Leaf[]): Promise<void> {
    const chains = leaves.map(({ tag }) => tag).filter((tag) => tag !== undefined);
    return this.load([{ chains, opaque: leaves.filter(({ tag }) => tag === undefined) }]);
  }

  latestAnchor(tag: string): AnchorRow | undefined {
    const row = getLoaded(this.#latestRows, tag);
    return row && unpackRow(row);
  }

  /** The leaf index of `latestAnchor`. */
  latestIndex(tag: string): number | undefined {
    const row = getLoaded(this.#latestRows, tag);
    return row && packedRowIndex(row);
  }

  async anchorAt(tag: string, length: number): Promise<AnchorWithIndex | undefined> {
    const slot = this.#finder.slotOf(tag, length);
    if (slot === undefined) return this.#tree.anchors.at(fromByteString(tag), length);
    return { ...toHashedAnchor(this.#added[slot]!), index: this.baseSize + slot };
  }

  /** The index of the first occurrence of an opaque leaf, in the tree or in this batch. */
  indexOf({ hash }: Leaf): number | undefined {
    return getLoaded(this.#indexByHash, hash);
  }

  /**
   * Appends a leaf, whose chain or hash must have been loaded.
   * @throws `anchor-rule`, and adds nothing, if the leaf is an anchor that breaks one of the anchor rules.
   */
  append(leaf: Leaf, time = this.time): void {
    const [{ tag }, index] = [leaf, this.size];
    if (tag !== undefined) {
      const [latest, anchor] = [this.latestAnchor(tag), viewAnchor(leaf.bytes)!];
      const broken = findBrokenRule(latest, anchor);
      if (broken) throw new AnchorlogError('anchor-rule', broken);
      this.#addToRoster(tag, index, time, !latest);
      const row = nextPackedRow(latest, leaf, anchor.length, index, time);
      this.#latestRows.set(tag, row);
      this.#anchors.push({ tag, length: anchor.length, row });
    } else if (this.indexOf(leaf) === undefined) {
      this.#indexByHash.set(leaf.hash, index);
    }
    this.#added.push(leaf);
    this.edge.append(leaf.bytes, leaf.hash);
  }

  /**
   * Yields the batch's writes and then `extraWrites`. Each is made on demand, so that it can be garbage-collected as
   * soon as the store has taken it.
   */
  *writes(extraWrites: readonly Write[]): Generator<Write> {
    const { layout } = this.#tree;
    yield* this.edge.writesSince(this.baseSize, layout);

    const anchors = sortRoughlyByKey(this.#anchors, ({ tag }) => tag, TENANT_TAG_BYTES);
    for (const { tag, length, row } of anchors) yield checkedWrite(layout.anchor(tag, length), storedRow(row));
    for (const { tag, row } of anchors) {
      if (this.#latestRows.get(tag) === row) yield checkedWrite(layout.latestAnchor(tag), storedRow(row));
    }

    for (const slot of sortRoughlyByKey([...this.#added.keys()], (slot) => this.#added[slot]!.hash)) {
      const [{ hash, tag }, index] = [this.#added[slot]!, this.baseSize + slot];
      // The anchor rules forbid repeating an anchor. But a mirrored log may repeat an opaque leaf, and the index then
      // points to the first occurrence.
      const isFirst = tag !== undefined || this.#indexByHash.get(hash) === index;
      if (isFirst) yield { key: layout.indexByHash(hash), value: pack(index) };
    }

    yield* this.#rosterWrites;
    for (const [tenant, row] of this.#latestRosters) {
      if (row && row.index >= this.baseSize) yield rosterWrite(layout.latestRoster(tenant), row);
    }
    yield* extraWrites;
  }

  onCommitted(): void {
    for (const { tag, row } of this.#anchors) this.#tree.anchors.cacheLatest(tag, row);
  }

  #addToRoster(tag: string, index: number, time: number, isFirst: boolean): void {
    const tenant = tenantPrefix(tag);
    const row = nextRosterRow(getLoaded(this.#latestRosters, tenant), { tag, index, time, isFirst });
    if (!row) return;
    this.#latestRosters.set(tenant, row);
    this.#rosterWrites.push(rosterWrite(this.#tree.layout.roster(tenant, row.ordinal), row));
  }
}

function tenantPrefix(tag: string): string {
  return tag.slice(0, TENANT_TAG_BYTES);
}

/** Adds what was read to `known`. An existing entry is kept, because an append may have updated it during the read. */
function addLoaded<Value>(
  known: Map<string, Value | null>,
  keys: readonly string[],
  values: (Value | undefined)[],
): void {
  keys.forEach((key, slot) => known.has(key) || known.set(key, values[slot] ?? null));
}

function copyEntry<Value>(from: Map<string, Value>, to: Map<string, Value>, key: string): void {
  const value = from.get(key);
  if (value !== undefined) to.set(key, value);
}

function getLoaded<Value>(known: Map<string, Value | null>, key: string): Value | undefined {
  const value = known.get(key);
  if (value === undefined) throw new Error('a chain or a hash was asked about before it was loaded');
  return value ?? undefined;
}
