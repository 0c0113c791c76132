import { brokenRule, viewAnchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { checkedWrite } from '../store/checked.js';
import { bytesOf, inKeyOrder, pack, readNumber } from '../store/keys.js';
import type { Store, Write } from '../store/store.js';
import {
  fromRowText,
  indexInRowText,
  nextRowText,
  storedRow,
  type AnchorIndex,
  type AnchorRow,
  type RowText,
} from './anchor-index.js';
import type { Edge } from './edge.js';
import type { Layout } from './layout.js';
import { AnchorFinder, anchorIn, type Leaf } from './leaf.js';
import { nextRosterRow, rosterWrite, type RosterIndex, type RosterRow } from './roster-index.js';

/** What a draft must read from the store before it can be asked about it. */
export interface Lookups {
  /** Their tags, as text. */
  chains?: readonly string[];
  opaque?: readonly Leaf[];
}

/** An anchor with its leaf's index. */
export type PlacedAnchor = HashedAnchor & { index: number };

interface StoredTree {
  store: Store;
  layout: Layout;
  anchors: AnchorIndex;
  rosters: RosterIndex;
}

/** A tree with leaves that are not yet committed. The tree itself does not change until `Tree.commit`. */
export class Draft {
  readonly baseSize: number;
  readonly edge: Edge;
  /** When these leaves arrived, in Unix seconds. */
  readonly time: number;

  readonly #tree: StoredTree;
  readonly #base: Edge;
  readonly #added: Leaf[] = [];
  readonly #finder = new AnchorFinder(this.#added);
  /** Of those leaves, the anchors. Each row is made once, so a chain's latest is one of these very texts. */
  readonly #anchors: { tag: string; length: number; row: RowText }[] = [];
  readonly #rosterWrites: Write[] = [];
  // In these three, null is what was looked for and is not there.
  readonly #latestRows = new Map<string, RowText | null>();
  readonly #latestRosters = new Map<string, RosterRow | null>();
  readonly #indexByHash = new Map<string, number | null>();

  constructor(tree: StoredTree, base: Edge, time: number) {
    this.#tree = tree;
    this.#base = base;
    this.baseSize = base.size;
    this.edge = base.clone();
    this.time = time;
  }

  get size(): number {
    return this.edge.size;
  }

  /** Reads in four calls to the store what would otherwise take one for each leaf. Leaves may be added meanwhile. */
  async load(lookups: readonly Lookups[]): Promise<void> {
    const { store, layout, anchors, rosters } = this.#tree;
    const tags = lookups.flatMap(({ chains = [] }) => chains.filter((tag) => !this.#latestRows.has(tag)));
    const tenants = [...new Set(tags.map(tenantOf))].filter((tenant) => !this.#latestRosters.has(tenant));
    const hashes = inKeyOrder(
      lookups.flatMap(({ opaque = [] }) => opaque.map(({ hash }) => hash)).filter((one) => !this.#indexByHash.has(one)),
      (hash) => hash,
    );
    if (tags.length + hashes.length === 0) return;
    const chains = [...new Set(tags)];
    const [rows, latestRosters, indexes] = await Promise.all([
      anchors.latestToExtend(chains),
      rosters.latestToExtend(tenants.map(bytesOf), this.baseSize),
      store.getMany(hashes.map((hash) => layout.indexByHash(hash))),
    ]);
    learn(this.#latestRows, chains, rows);
    learn(this.#latestRosters, tenants, latestRosters);
    learn(
      this.#indexByHash,
      hashes,
      indexes.map((value) => value && readNumber(value, 0)),
    );
  }

  /** Before anything is loaded: takes what a draft knows of these, if that draft made the tree that this one builds on. */
  inherit(before: Draft, lookups: readonly Lookups[]): void {
    if (before.edge !== this.#base) return;
    for (const { chains = [], opaque = [] } of lookups) {
      for (const tag of chains) {
        copy(before.#latestRows, this.#latestRows, tag);
        copy(before.#latestRosters, this.#latestRosters, tenantOf(tag));
      }
      for (const { hash } of opaque) copy(before.#indexByHash, this.#indexByHash, hash);
    }
  }

  /** Loads all that is needed to append these leaves. */
  loadFor(leaves: readonly Leaf[]): Promise<void> {
    const chains = leaves.map(({ tag }) => tag).filter((tag) => tag !== undefined);
    return this.load([{ chains, opaque: leaves.filter(({ tag }) => tag === undefined) }]);
  }

  latestAnchor(tag: string): AnchorRow | undefined {
    const row = loaded(this.#latestRows, tag);
    return row && fromRowText(row);
  }

  /** The leaf index of `latestAnchor`. */
  latestIndex(tag: string): number | undefined {
    const row = loaded(this.#latestRows, tag);
    return row && indexInRowText(row);
  }

  async anchorAt(tag: string, length: number): Promise<PlacedAnchor | undefined> {
    const slot = this.#finder.slotOf(tag, length);
    if (slot === undefined) return this.#tree.anchors.at(bytesOf(tag), length);
    return { ...anchorIn(this.#added[slot]!), index: this.baseSize + slot };
  }

  /** Where an opaque leaf first stands. */
  indexOf({ hash }: Leaf): number | undefined {
    return loaded(this.#indexByHash, hash);
  }

  /** @throws `anchor-rule`, and adds nothing, if the leaf is an anchor that breaks one. */
  append(leaf: Leaf, time = this.time): void {
    const [{ tag }, index] = [leaf, this.size];
    if (tag !== undefined) {
      const [latest, anchor] = [this.latestAnchor(tag), viewAnchor(leaf.bytes)!];
      const broken = brokenRule(latest, anchor);
      if (broken) throw new AnchorlogError('anchor-rule', broken);
      this.#addToRoster(tag, index, time, !latest);
      const row = nextRowText(latest, leaf, anchor.length, index, time);
      this.#latestRows.set(tag, row);
      this.#anchors.push({ tag, length: anchor.length, row });
    } else if (this.indexOf(leaf) === undefined) {
      this.#indexByHash.set(leaf.hash, index);
    }
    this.#added.push(leaf);
    this.edge.append(leaf.bytes, leaf.hash);
  }

  /** Its own and then `further`, one by one, so that each is garbage as soon as the store has taken it. */
  *writes(further: readonly Write[]): Generator<Write> {
    const { layout } = this.#tree;
    yield* this.edge.writesSince(this.baseSize, layout);

    const anchors = inKeyOrder(this.#anchors, ({ tag }) => tag, TENANT_TAG_BYTES);
    for (const { tag, length, row } of anchors) yield checkedWrite(layout.anchor(tag, length), storedRow(row));
    for (const { tag, row } of anchors) {
      if (this.#latestRows.get(tag) === row) yield checkedWrite(layout.latestAnchor(tag), storedRow(row));
    }

    for (const slot of inKeyOrder([...this.#added.keys()], (slot) => this.#added[slot]!.hash)) {
      const [{ hash, tag }, index] = [this.#added[slot]!, this.baseSize + slot];
      // The rules let no anchor come twice. Another log may repeat an opaque leaf, and the index keeps the first.
      const isFirst = tag !== undefined || this.#indexByHash.get(hash) === index;
      if (isFirst) yield { key: layout.indexByHash(hash), value: pack(index) };
    }

    yield* this.#rosterWrites;
    for (const [tenant, row] of this.#latestRosters) {
      if (row && row.index >= this.baseSize) yield rosterWrite(layout.latestRoster(tenant), row);
    }
    yield* further;
  }

  onCommitted(): void {
    for (const { tag, row } of this.#anchors) this.#tree.anchors.remember(tag, row);
  }

  #addToRoster(tag: string, index: number, time: number, isFirst: boolean): void {
    const tenant = tenantOf(tag);
    const row = nextRosterRow(loaded(this.#latestRosters, tenant), { tag, index, time, isFirst });
    if (!row) return;
    this.#latestRosters.set(tenant, row);
    this.#rosterWrites.push(rosterWrite(this.#tree.layout.roster(tenant, row.ordinal), row));
  }
}

function tenantOf(tag: string): string {
  return tag.slice(0, TENANT_TAG_BYTES);
}

/** What is known already may be newer than what was read. */
function learn<Value>(known: Map<string, Value | null>, keys: readonly string[], values: (Value | undefined)[]): void {
  keys.forEach((key, slot) => known.has(key) || known.set(key, values[slot] ?? null));
}

function copy<Value>(from: Map<string, Value>, to: Map<string, Value>, key: string): void {
  const value = from.get(key);
  if (value !== undefined) to.set(key, value);
}

function loaded<Value>(known: Map<string, Value | null>, key: string): Value | undefined {
  const value = known.get(key);
  if (value === undefined) throw new Error('a chain or a hash was asked about before it was loaded');
  return value ?? undefined;
}
