import { brokenRule, decodeAnchor, type Anchor, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { AnchorlogError } from '../../proofs/errors.js';
import { leafHash } from '../../proofs/merkle/hash.js';
import { checkedWrite } from '../store/checked.js';
import { inKeyOrder, mapKey, pack, readNumber } from '../store/keys.js';
import type { Store, Write } from '../store/store.js';
import { encodeRow, nextRow, type AnchorIndex, type AnchorRow } from './anchor-index.js';
import type { Edge } from './edge.js';
import type { Layout } from './layout.js';
import { nextRosterRow, rosterWrite, tenantOf, type RosterIndex, type RosterRow } from './roster-index.js';

export interface Leaf {
  bytes: Uint8Array;
  hash: Uint8Array;
  /** Set if the leaf is to be held to the anchor rules and indexed. */
  anchor?: Anchor;
  /** The `mapKey` of an anchor's tag, or else of the hash. A draft asks for it often, so it is made once. */
  key: string;
}

/** @throws `malformed` for a leaf that only starts like an anchor. */
export function toLeaf(bytes: Uint8Array, opaque = false, hash = leafHash(bytes)): Leaf {
  const anchor = opaque ? undefined : decodeAnchor(bytes);
  return { bytes, hash, anchor, key: mapKey(anchor?.tag ?? hash) };
}

/** Whether these leaves, of a long run, are enough for one commit. */
export function isFullStep(leaves: readonly Uint8Array[]): boolean {
  return leaves.length >= 8192 || leaves.reduce((total, { length }) => total + length, 0) >= 4 * 1024 * 1024;
}

/** What a draft must read from the store before it can be asked about it. */
export interface Lookups {
  chains?: readonly ChainTag[];
  opaque?: readonly Pick<Leaf, 'hash' | 'key'>[];
}

export interface ChainTag {
  tag: Uint8Array;
  key: string;
}

export function keyed(tag: Uint8Array): ChainTag {
  return { tag, key: mapKey(tag) };
}

interface StoredTree {
  store: Store;
  layout: Layout;
  anchors: AnchorIndex;
  rosters: RosterIndex;
}

/** An opaque leaf's entry in the index by hash. */
interface Place {
  key: Buffer;
  index: number | undefined;
}

interface DraftChain {
  latest: AnchorRow | undefined;
  added: AnchorRow[];
  /** The last of those, as it is stored. */
  encoded: Buffer | undefined;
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
  readonly #writes: Record<'anchors' | 'hashes' | 'rosters', Write[]> = { anchors: [], hashes: [], rosters: [] };
  readonly #chains = new Map<string, DraftChain>();
  readonly #latestRosters = new Map<string, RosterRow | undefined>();
  readonly #indexByHash = new Map<string, Place>();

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
    const [chains, tenants] = [new Map<string, Uint8Array>(), new Map<string, Uint8Array>()];
    const unknown: Place[] = [];
    for (const lookup of lookups) {
      for (const { tag, key } of lookup.chains ?? []) {
        if (this.#chains.has(key)) continue;
        chains.set(key, tag);
        const tenant = tenantKey(key);
        if (!this.#latestRosters.has(tenant) && !tenants.has(tenant)) tenants.set(tenant, tenantOf(tag));
      }
      for (const { hash, key } of lookup.opaque ?? []) {
        if (this.#indexByHash.has(key)) continue;
        const place = { key: this.#layout.indexByHash(hash), index: undefined };
        this.#indexByHash.set(key, place);
        unknown.push(place);
      }
    }
    if (chains.size + unknown.length === 0) return;
    const places = inKeyOrder(unknown, HASH_BYTES);
    const [rows, rosters, indexes] = await Promise.all([
      this.#anchors.latestToExtend(chains),
      this.#rosters.latestToExtend([...tenants.values()], this.baseSize),
      this.#store.getMany(places.map(({ key }) => key)),
    ]);
    [...chains.keys()].forEach((key, slot) =>
      this.#chains.set(key, { latest: rows[slot], added: [], encoded: undefined }),
    );
    [...tenants.keys()].forEach((key, slot) => this.#latestRosters.set(key, rosters[slot]));
    indexes.forEach((value, slot) => value && (places[slot]!.index = readNumber(value, 0)));
  }

  /** Loads all that is needed to append these leaves. */
  loadFor(leaves: readonly Leaf[]): Promise<void> {
    const chains = leaves.filter(({ anchor }) => anchor).map(({ anchor, key }) => ({ tag: anchor!.tag, key }));
    return this.load([{ chains, opaque: leaves.filter(({ anchor }) => !anchor) }]);
  }

  latestAnchor({ key }: ChainTag): AnchorRow | undefined {
    return loaded(this.#chains, key).latest;
  }

  async anchorAt({ tag, key }: ChainTag, length: number): Promise<AnchorRow | undefined> {
    return withLength(loaded(this.#chains, key).added, length) ?? (await this.#anchors.at(tag, length));
  }

  /** Where an opaque leaf first stands. */
  indexOf({ key }: Pick<Leaf, 'key'>): number | undefined {
    return loaded(this.#indexByHash, key).index;
  }

  /** @throws `anchor-rule`, and adds nothing, if the leaf is an anchor that breaks one. */
  append({ bytes, hash, anchor, key }: Leaf, time = this.time): void {
    const index = this.size;
    if (anchor) {
      const chain = loaded(this.#chains, key);
      const broken = brokenRule(chain.latest, anchor);
      if (broken) throw new AnchorlogError('anchor-rule', broken);
      this.#addToRoster(tenantKey(key), anchor.tag, index, time, !chain.latest);
      chain.latest = nextRow(chain.latest, { anchor, hash, leaf: bytes }, index, time);
      chain.added.push(chain.latest);
      chain.encoded = encodeRow(chain.latest);
      this.#writes.anchors.push(checkedWrite(this.#layout.anchor(anchor.tag, anchor.length), chain.encoded));
    }
    // The rules let no anchor come twice. Another log may repeat an opaque leaf, and the index keeps the first.
    const place = anchor ? { key: this.#layout.indexByHash(hash), index } : loaded(this.#indexByHash, key);
    if ((place.index ??= index) === index) this.#writes.hashes.push({ key: place.key, value: pack(index) });
    this.edge.append(bytes, hash);
  }

  writes(): Write[] {
    const latest = [...this.#chains.values()]
      .filter(({ encoded }) => encoded)
      .map(({ latest, encoded }) => checkedWrite(this.#layout.latestAnchor(latest!.anchor.tag), encoded!));
    const rosters = [...this.#latestRosters.values()].flatMap((row) =>
      row && row.index >= this.baseSize ? rosterWrite(this.#layout.latestRoster(tenantOf(row.tag)), row) : [],
    );
    const chainBytes = HASH_BYTES - TENANT_TAG_BYTES;
    return this.edge
      .writesSince(this.baseSize, this.#layout)
      .concat(
        inKeyOrder(this.#writes.anchors, chainBytes + 8),
        inKeyOrder(latest, chainBytes),
        inKeyOrder(this.#writes.hashes, HASH_BYTES),
        this.#writes.rosters,
        rosters,
      );
  }

  onCommitted(): void {
    for (const [key, { encoded }] of this.#chains) if (encoded) this.#anchors.remember(key, encoded);
  }

  #addToRoster(key: string, tag: Uint8Array, index: number, time: number, isFirst: boolean): void {
    const row = nextRosterRow(this.#latestRosters.get(key), { tag, index, time, isFirst });
    if (!row) return;
    this.#latestRosters.set(key, row);
    this.#writes.rosters.push(rosterWrite(this.#layout.roster(tenantOf(tag), row.ordinal), row));
  }
}

/** Among anchors whose lengths rise. */
export function withLength<Row extends HashedAnchor>(rows: readonly Row[], length: number): Row | undefined {
  for (let low = 0, high = rows.length - 1; low <= high;) {
    const middle = (low + high) >> 1;
    const found = rows[middle]!.anchor.length;
    if (found === length) return rows[middle];
    if (found < length) low = middle + 1;
    else high = middle - 1;
  }
  return undefined;
}

function tenantKey(chainKey: string): string {
  return chainKey.slice(0, TENANT_TAG_BYTES);
}

function loaded<Value>(known: Map<string, Value>, key: string): Value {
  const value = known.get(key);
  if (!value) throw new Error('a chain or a hash was asked about before it was loaded');
  return value;
}
