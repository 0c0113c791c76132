import { brokenRule, decodeAnchor, type Anchor } from '../../proofs/anchor/leaf.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { mapKey, pack, readNumber } from '../store/keys.js';
import type { Store, Write } from '../store/store.js';
import { nextRow, rowWrite, type AnchorIndex, type AnchorRow } from './anchor-index.js';
import type { Edge } from './edge.js';
import type { Layout } from './layout.js';
import { nextRosterRow, rosterWrite, tenantOf, type RosterIndex, type RosterRow } from './roster-index.js';

export interface Leaf {
  bytes: Uint8Array;
  hash: Uint8Array;
  /** Set if the leaf is to be held to the anchor rules and indexed. */
  anchor?: Anchor;
}

/** @throws `malformed` for a leaf that only starts like an anchor. */
export function toLeaf(bytes: Uint8Array, opaque = false): Leaf {
  return { bytes, hash: leafHash(bytes), anchor: opaque ? undefined : decodeAnchor(bytes) };
}

/** Whether these leaves, of a long run, are enough for one commit. */
export function isFullStep(leaves: readonly Uint8Array[]): boolean {
  return leaves.length >= 8192 || leaves.reduce((total, { length }) => total + length, 0) >= 4 * 1024 * 1024;
}

/** What a draft must read from the store before it can be asked about it. */
export interface Lookups {
  tags?: readonly Uint8Array[];
  /** Of opaque leaves. */
  hashes?: readonly Uint8Array[];
}

interface StoredTree {
  store: Store;
  layout: Layout;
  anchors: AnchorIndex;
  rosters: RosterIndex;
}

interface DraftChain {
  latest: AnchorRow | undefined;
  /** By length. */
  added: Map<number, AnchorRow>;
}

/** A tree with leaves that are not yet committed. The tree itself does not change until `Tree.commit`. */
export class Draft {
  readonly baseSize: number;
  readonly edge: Edge;
  /** When these leaves arrived, in Unix seconds. */
  readonly time: number;

  readonly #store: Store;
  readonly #layout: Layout;
  readonly #anchors: AnchorIndex;
  readonly #rosters: RosterIndex;
  readonly #writes: Write[] = [];
  readonly #chains = new Map<string, DraftChain>();
  readonly #latestRosters = new Map<string, RosterRow | undefined>();
  readonly #indexByHash = new Map<string, number | undefined>();

  constructor({ store, layout, anchors, rosters }: StoredTree, base: Edge, time: number) {
    this.#store = store;
    this.#layout = layout;
    this.#anchors = anchors;
    this.#rosters = rosters;
    this.baseSize = base.size;
    this.edge = base.clone();
    this.time = time;
  }

  get size(): number {
    return this.edge.size;
  }

  /** Reads in four calls to the store what would otherwise take one for each leaf. */
  async load(lookups: readonly Lookups[]): Promise<void> {
    const tags = unknownAmong(
      this.#chains,
      lookups.flatMap(({ tags }) => tags ?? []),
    );
    const tenants = unknownAmong(this.#latestRosters, Array.from(tags.values(), tenantOf));
    const hashes = unknownAmong(
      this.#indexByHash,
      lookups.flatMap(({ hashes }) => hashes ?? []),
    );
    if (tags.size + hashes.size === 0) return;
    const [rows, rosters, indexes] = await Promise.all([
      this.#anchors.latestOf([...tags.values()]),
      this.#rosters.latestToExtend([...tenants.values()], this.baseSize),
      this.#store.getMany(Array.from(hashes.values(), (hash) => this.#layout.indexByHash(hash))),
    ]);
    [...tags.keys()].forEach((tag, position) => this.#chains.set(tag, { latest: rows[position], added: new Map() }));
    [...tenants.keys()].forEach((tenant, position) => this.#latestRosters.set(tenant, rosters[position]));
    [...hashes.keys()].forEach((hash, position) => {
      const value = indexes[position];
      this.#indexByHash.set(hash, value && readNumber(value, 0));
    });
  }

  /** Loads all that is needed to append these leaves. */
  loadFor(leaves: readonly Leaf[]): Promise<void> {
    const tags = leaves.flatMap(({ anchor }) => (anchor ? [anchor.tag] : []));
    return this.load([{ tags, hashes: leaves.filter(({ anchor }) => !anchor).map(({ hash }) => hash) }]);
  }

  latestAnchor(tag: Uint8Array): AnchorRow | undefined {
    return this.#chain(tag).latest;
  }

  async anchorAt(tag: Uint8Array, length: number): Promise<AnchorRow | undefined> {
    return this.#chain(tag).added.get(length) ?? (await this.#anchors.at(tag, length));
  }

  /** Where the opaque leaf with this hash first stands. */
  indexOf(hash: Uint8Array): number | undefined {
    const key = mapKey(hash);
    if (!this.#indexByHash.has(key)) throw new Error('a hash was asked about before it was loaded');
    return this.#indexByHash.get(key);
  }

  /** @throws `anchor-rule`, and adds nothing, if the leaf is an anchor that breaks one. */
  append({ bytes, hash, anchor }: Leaf, time = this.time): void {
    const index = this.size;
    if (anchor) {
      const chain = this.#chain(anchor.tag);
      const broken = brokenRule(chain.latest, anchor);
      if (broken) throw new AnchorlogError('anchor-rule', broken);
      this.#addToRoster(anchor.tag, index, time, !chain.latest);
      chain.latest = nextRow(chain.latest, { anchor, hash, leaf: bytes }, index, time);
      chain.added.set(anchor.length, chain.latest);
      this.#writes.push(rowWrite(this.#layout.anchor(anchor.tag, anchor.length), chain.latest));
    }
    // The rules let no anchor come twice. Another log may repeat an opaque leaf, and the index keeps the first.
    if (anchor || this.indexOf(hash) === undefined) {
      if (!anchor) this.#indexByHash.set(mapKey(hash), index);
      this.#writes.push({ key: this.#layout.indexByHash(hash), value: pack(index) });
    }
    this.edge.append(bytes, hash, this.#layout, this.#writes);
  }

  writes(): Write[] {
    const latest = [...this.#chains.values()]
      .filter(({ added }) => added.size > 0)
      .map(({ latest }) => rowWrite(this.#layout.latestAnchor(latest!.anchor.tag), latest!));
    const rosters = [...this.#latestRosters.values()].flatMap((row) =>
      row && row.index >= this.baseSize ? rosterWrite(this.#layout.latestRoster(tenantOf(row.tag)), row) : [],
    );
    return this.#writes.concat(latest, rosters, this.edge.writesSince(this.baseSize, this.#layout));
  }

  #addToRoster(tag: Uint8Array, index: number, time: number, isFirst: boolean): void {
    const tenant = tenantOf(tag);
    const key = mapKey(tenant);
    const row = nextRosterRow(this.#latestRosters.get(key), { tag, index, time, isFirst });
    if (!row) return;
    this.#latestRosters.set(key, row);
    this.#writes.push(rosterWrite(this.#layout.roster(tenant, row.ordinal), row));
  }

  #chain(tag: Uint8Array): DraftChain {
    const chain = this.#chains.get(mapKey(tag));
    if (!chain) throw new Error('a chain was asked about before it was loaded');
    return chain;
  }
}

function unknownAmong(known: Map<string, unknown>, wanted: readonly Uint8Array[]): Map<string, Uint8Array> {
  const unknown = new Map<string, Uint8Array>();
  for (const bytes of wanted) {
    const key = mapKey(bytes);
    if (!known.has(key)) unknown.set(key, bytes);
  }
  return unknown;
}
