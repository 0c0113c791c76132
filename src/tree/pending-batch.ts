import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { fromByteString } from '../store/keys.js';
import type { Write } from '../store/store.js';
import type { ChainTip } from './anchor-rows.js';
import { getLoaded, IndexBatch, type Indexes, type Lookups } from './indexes.js';
import { AnchorFinder, type Leaf } from './leaf.js';
import type { RightEdge } from './right-edge.js';
import { nextRosterRow, rosterWrite, type RosterIndex, type RosterRow } from './roster-index.js';

/** Where an anchor is, and what it commits to. */
export type PlacedAnchor = Pick<ChainTip, 'index' | 'commitment'>;

/**
 * A tree plus a batch of leaves that are not committed yet. First `load` the chains and leaves that the batch concerns,
 * then `append`, then pass the batch to `Tree.commit`. The tree itself does not change until then.
 */
export class PendingBatch extends IndexBatch {
  readonly edge: RightEdge;
  /** When these leaves arrived, in Unix seconds. */
  readonly time: number;

  readonly #rosters: RosterIndex;
  readonly #added: Leaf[] = [];
  readonly #finder = new AnchorFinder(this.#added);
  /** A chain adds to its roster only once, so these rows go with their leaves and do not wait for the sweep. */
  readonly #rosterWrites: Write[] = [];
  readonly #latestRosters = new Map<string, RosterRow | null>();

  constructor(indexes: Indexes, rosters: RosterIndex, base: RightEdge, time: number) {
    super(indexes);
    this.#rosters = rosters;
    this.edge = base.clone();
    this.time = time;
  }

  override async load(lookups: readonly Lookups[]): Promise<void> {
    const unknown = new Set<string>();
    let tenant: string | undefined;
    for (const { chains = [] } of lookups) {
      for (const tag of chains) {
        if (tenant !== undefined && tag.startsWith(tenant)) continue;
        tenant = tenantPrefix(tag);
        if (!this.#latestRosters.has(tenant)) unknown.add(tenant);
      }
    }
    const tenants = [...unknown];
    const [rows] = await Promise.all([
      this.#rosters.latestToExtend(tenants.map(fromByteString), this.baseSize),
      super.load(lookups),
    ]);
    tenants.forEach((one, slot) => this.#latestRosters.has(one) || this.#latestRosters.set(one, rows[slot] ?? null));
  }

  async anchorAt(tag: string, length: number): Promise<PlacedAnchor | undefined> {
    const slot = this.#finder.slotOf(tag, length);
    if (slot !== undefined) return { index: this.baseSize + slot, commitment: this.#added[slot]!.anchor!.commitment };
    const latest = this.latestAnchor(tag);
    return latest?.length === length ? latest : this.indexes.anchors.at(tag, length);
  }

  override append(leaf: Leaf, time = this.time): ChainTip | undefined {
    const tip = super.append(leaf, time);
    if (tip) this.#addToRoster(tip);
    this.#added.push(leaf);
    this.edge.append(leaf.bytes, leaf.hash);
    return tip;
  }

  /** The batch's writes, and then `extraWrites`. */
  override async writes(extraWrites: readonly Write[] = []): Promise<Iterable<Write>> {
    return this.#allWrites(await super.writes(), extraWrites);
  }

  *#allWrites(indexWrites: Iterable<Write>, extraWrites: readonly Write[]): Generator<Write> {
    const { layout } = this.indexes;
    yield* this.edge.writesSince(this.baseSize, layout);
    yield* indexWrites;
    yield* this.#rosterWrites;
    for (const [tenant, row] of this.#latestRosters) {
      if (row && row.index >= this.baseSize) yield rosterWrite(layout.latestRoster(tenant), row);
    }
    yield* extraWrites;
  }

  #addToRoster({ tag, index, time, previousLength }: ChainTip): void {
    const tenant = tenantPrefix(tag);
    const latest = getLoaded(this.#latestRosters, tenant) ?? undefined;
    const row = nextRosterRow(latest, { tag, index, time, isFirst: previousLength === 0 });
    if (!row) return;
    this.#latestRosters.set(tenant, row);
    this.#rosterWrites.push(rosterWrite(this.indexes.layout.roster(tenant, row.ordinal), row));
  }
}

function tenantPrefix(tag: string): string {
  return tag.slice(0, TENANT_TAG_BYTES);
}
