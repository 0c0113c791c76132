import { chainTag } from '../../proofs/anchor/names.js';
import { MAX_RECORD_BYTES } from '../../proofs/json/splitter.js';
import { NewAnchor } from '../log/sequence/new-anchor.js';
import type { BatchReads, BatchTree, JobOutcome } from '../log/sequence/sequencer.js';
import { Problem } from '../service/http/problem.js';
import { hexOf, toByteString } from '../store/keys.js';
import type { Write } from '../store/store.js';
import type { ChainTip } from '../tree/anchor-rows.js';
import type { Leaf } from '../tree/leaf.js';
import { claimedTime, type HostedProfile, type LinkContext, type LinkResult } from './link/linking.js';
import { contentWrites, findChain, recordWrite, type ChainRow, type StoredRecord } from './storage/rows.js';
import { termWriter, type TermWriter } from './storage/terms.js';
import type { Tenant, TenantState } from './tenant.js';

/** A chain's state within one transaction, with the records that were added so far. */
export interface PendingChain {
  name: string;
  tag: Uint8Array;
  /** The tag as text, which is how the tree looks chains up. */
  key: string;
  chainId: Uint8Array;
  termWrites: TermWriter;
  /** Absent until the chain has a hosted record. */
  row?: ChainRow;
  /**
   * The latest anchor. It is ahead of `row` if the chain is anchored from outside, or if the store has lost records.
   */
  latest?: Pick<ChainTip, 'length' | 'profile' | 'hash'>;
}

/**
 * Collects the leaves and writes that one request adds to one tenant's chains. They reach the sequencer's batch only
 * through `finish`, so either all of them are committed or none.
 */
export class TenantTransaction {
  readonly tenant: Tenant;
  readonly tree: BatchTree;
  readonly reads: BatchReads;
  /** The time of the transaction, in Unix milliseconds. */
  readonly now: number;
  readonly writes: Write[] = [];
  readonly #leaves: Leaf[] = [];
  readonly #chains = new Map<string, PendingChain>();
  readonly #changedChains = new Set<PendingChain>();

  constructor(tenant: Tenant, tree: BatchTree, reads: BatchReads, now: number) {
    this.tenant = tenant;
    this.tree = tree;
    this.reads = reads;
    this.now = now;
  }

  /** Loads a chain, which need not exist yet. Opening it again returns the same object. */
  async openChain(name: string): Promise<PendingChain> {
    const known = this.#chains.get(name);
    if (known) return known;
    const [tag, chainId] = [chainTag(this.tenant.name, name), this.tenant.layout.chainId(name)];
    const key = toByteString(tag);
    const [row] = await Promise.all([findChain(this.tenant, this.reads, chainId), this.tree.load([{ chains: [key] }])]);
    const termWrites = termWriter(this.tenant, name);
    const chain = { name, tag, key, chainId, termWrites, row, latest: this.tree.latestAnchor(key) };
    this.#chains.set(name, chain);
    return chain;
  }

  /** The context in which the chain's next record is to be linked. */
  nextLinkContext({ name, row }: PendingChain): LinkContext {
    const { tenant, now } = this;
    const position = (row?.length ?? 0) + 1;
    return {
      tenant: tenant.name,
      chain: name,
      position,
      previous: row?.head,
      now,
      settings: tenant.state.settings,
    };
  }

  /** Stores a record that was linked at the chain's end, and anchors it. */
  appendAndAnchor(chain: PendingChain, profile: HostedProfile, linked: LinkResult, by: string): StoredRecord {
    const { position } = this.nextLinkContext(chain);
    const anchor = new NewAnchor(chain.tag, {
      profile: profile.rules.name,
      length: position,
      head: hexOf(linked.head),
    });
    const leaf = anchor.link(chain.latest?.hash);
    chain.latest = { length: position, profile: anchor.profile, hash: leaf.hash };
    const index = this.tree.size + this.#leaves.length;
    this.#leaves.push(leaf);
    return this.storeRecord(chain, profile, linked, { position, index, by });
  }

  /** Stores a record with its index entries and its content, but adds no anchor. Its anchor is the leaf at `index`. */
  storeRecord(
    chain: PendingChain,
    profile: HostedProfile,
    linked: LinkResult,
    at: { position: number; index: number; by: string },
  ): StoredRecord {
    const { tenant } = this;
    const { record, text, head, contents } = linked;
    const { position, index, by } = at;
    if (Buffer.byteLength(text) > MAX_RECORD_BYTES) {
      throw new Problem(413, 'too-large', `it is longer than ${MAX_RECORD_BYTES} bytes once it is linked`);
    }
    const stored = {
      id: { chainId: chain.chainId, position },
      text,
      index,
      time: claimedTime(profile.rules, record),
      storedAt: this.now,
      by,
      fields: [...contents.keys()],
    };
    this.writes.push(recordWrite(tenant, stored), ...chain.termWrites(stored, profile.facets(record)));
    for (const [field, content] of contents)
      if (content) this.writes.push(...contentWrites(tenant, stored, head, field, content));
    if (position > (chain.row?.length ?? 0)) {
      const { name, row } = chain;
      this.setChainRow(chain, {
        name,
        profile: profile.rules.name,
        length: position,
        head: hexOf(head),
        expired: row?.expired,
      });
    }
    return stored;
  }

  setChainRow(chain: PendingChain, row: ChainRow): void {
    chain.row = row;
    this.#changedChains.add(chain);
  }

  setState(change: Partial<TenantState>): void {
    const { tenant } = this;
    tenant.state = { ...tenant.state, ...change };
    this.writes.push(tenant.jsonWrite(tenant.layout.state(), tenant.state));
  }

  /** Returns everything for the sequencer to commit, with one write for each chain that has changed. */
  finish<Result>(result: Result): JobOutcome<Result> {
    const { tenant } = this;
    const rows = Array.from(this.#changedChains, ({ chainId, row }) =>
      tenant.jsonWrite(tenant.layout.chain(chainId), row),
    );
    return { leaves: this.#leaves, writes: this.writes.concat(rows), result };
  }
}
