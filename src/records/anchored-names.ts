import type { ChainNameStore, NamedChain } from '../log/extension.js';
import type { BatchReads, BatchTree } from '../log/sequence/sequencer.js';
import type { Write } from '../store/store.js';
import type { AnchorRow } from '../tree/anchor-index.js';
import type { Tree } from '../tree/tree.js';
import type { MasterKey } from './storage/master-key.js';
import { nameKey, nameWrite, openName } from './storage/name-rows.js';

/**
 * Stores the names of chains that are anchored from outside, that is, not hosted. A leaf has only the chain's tag.
 *
 * Every anchor is committed together with its chain's name, unless a readable name is stored already. So a chain that
 * has been anchored since this process started is known to have its name, and needs no read. Any other chain may have
 * lost its name to a restore, a recovery or another master key, or may never have had one stored, so its name is
 * checked at its next anchor.
 */
export class AnchoredNames implements ChainNameStore {
  readonly #tree: Tree;
  readonly #master: MasterKey;
  /** A chain with an anchor at or after this leaf index is assumed to have its name in the store. */
  #namedFrom: number;

  constructor(tree: Tree, master: MasterKey) {
    this.#tree = tree;
    this.#master = master;
    this.#namedFrom = tree.size;
  }

  keysToCheck(chains: readonly NamedChain[], tree: BatchTree): Buffer[] {
    const unchecked = chains.filter(({ tag }) => (tree.latestAnchor(tag)?.index ?? Infinity) < this.#namedFrom);
    return unchecked.map(({ tag }) => nameKey(tag));
  }

  async missingNames(chains: readonly NamedChain[], tree: BatchTree, reads: BatchReads): Promise<Write[]> {
    const writes: Write[] = [];
    const seen = new Set<string>();
    for (const { tag, chain } of chains) {
      const latest = tree.latestAnchor(tag)?.index;
      if ((latest !== undefined && latest >= this.#namedFrom) || seen.has(tag)) continue;
      seen.add(tag);
      const key = nameKey(tag);
      const stored = latest === undefined ? undefined : openName(this.#master, key, await reads.get(key));
      if (stored === undefined) writes.push(nameWrite(this.#master, key, chain));
    }
    return writes;
  }

  /**
   * Returns the name of each chain, or undefined where no readable name is stored.
   * @param latest the latest anchor of each chain. None of the chains may be hosted.
   */
  async read(latest: readonly AnchorRow[]): Promise<(string | undefined)[]> {
    const keys = latest.map(({ anchor }) => nameKey(anchor.tag));
    const values = await this.#tree.store.getMany(keys);
    const names = keys.map((key, slot) => openName(this.#master, key, values[slot]));
    // If a name that was assumed to be stored is missing, it was damaged. Drop the assumption, so that every chain's
    // name is checked again at its next anchor.
    if (latest.some(({ index }, slot) => index >= this.#namedFrom && names[slot] === undefined))
      this.#namedFrom = this.#tree.size;
    return names;
  }
}
