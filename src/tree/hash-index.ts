import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { HASH_BYTES } from '../../proofs/encoding.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import { checkedWrite, getChecked, stripChecksum } from '../store/checked.js';
import { fromByteString, pack, readNumber, writeByteString } from '../store/keys.js';
import { haltAsDamaged, StoreUnavailable, type StoreView, type Write } from '../store/store.js';
import {
  addressOf,
  addToFilter,
  newFilter,
  filterOf,
  findInEntries,
  findInPage,
  FINGERPRINT_BYTES,
  mayHold,
  splitPage,
} from './hash-page.js';
import type { Layout } from './layout.js';
import { sha256String } from './string-hash.js';
import { fullBundles, lastVisit, PARTS, type Unswept } from './sweep.js';

// The index from a leaf's hash to its place has levels of 256, 1,024, 4,096… pages, and an entry is in the page at its
// address of one of them. A full bundle rewrites one page of each level: the one at its own number. It adds its part of
// the unswept entries to the first, and from each page it moves on those entries that belong in the next. A level is
// begun once the tree has as many bundles as the level has pages. So a page stays near 10 kB, however large the tree.

const GROWTH = 4;
const SALT_BYTES = 16;
const PAGES_PER_READ = 256;

/** One version of a page. */
interface PageId {
  /** How many pages its level has. */
  period: number;
  /** The bundle that wrote this version. */
  bundle: number;
}

/** The entries that a full bundle takes from memory. */
export interface SweptEntries {
  bundle: number;
  entries: readonly string[];
}

/**
 * Filters of the pages that were searched lately, so that a new entry is known to be new without a read. All trees share
 * this, and it holds those of about 16 million leaves.
 */
const filters = new LRUCache<number, { index: number; bits: Uint8Array }>({
  maxSize: 48 * 1024 * 1024,
  sizeCalculation: ({ bits }) => 300 + bits.length,
});
let indexesOpened = 0;

function exists({ period, bundle }: PageId): boolean {
  return bundle >= (period === PARTS ? 0 : period);
}

function pagesWrittenBy(bundle: number): PageId[] {
  const pages: PageId[] = [];
  for (let period = PARTS; exists({ period, bundle }); period *= GROWTH) pages.push({ period, bundle });
  return pages;
}

export function partOfFingerprint(fingerprint: string): number {
  return addressOf(fingerprint) % PARTS;
}

/** Finds leaves by their hashes. */
export class HashIndex {
  readonly unswept: Unswept<string> = new Map();
  readonly #store: StoreView;
  readonly #layout: Layout;
  /** A filter of each part's list of unswept entries, and how many it covers. A list is only added to or dropped. */
  readonly #unsweptFilters = new WeakMap<string[], { bits: Uint8Array; count: number }>();
  readonly #id = indexesOpened++;
  /** The salt, which is random until a stored one is loaded, and then room for a hash. */
  readonly #salted = randomBytes(SALT_BYTES + HASH_BYTES);

  constructor(store: StoreView, layout: Layout) {
    this.#store = store;
    this.#layout = layout;
  }

  /** Takes up the stored salt, and returns whether there is one. */
  async loadSalt(view: StoreView): Promise<boolean> {
    const salt = await getChecked(view, this.#layout.salt());
    salt?.copy(this.#salted, 0, 0, SALT_BYTES);
    return salt !== undefined;
  }

  saltWrite(): Write {
    return checkedWrite(this.#layout.salt(), this.#salted.subarray(0, SALT_BYTES));
  }

  /**
   * What stands for a leaf's hash in the index. The secret salt keeps a writer from choosing leaves that fill one page,
   * or that share a fingerprint. By chance, two of a billion leaves do so in one tree out of 600 million.
   */
  fingerprint(hash: string): string {
    writeByteString(this.#salted, hash, SALT_BYTES);
    return sha256String(this.#salted).slice(0, FINGERPRINT_BYTES);
  }

  /**
   * Returns the index of the first leaf with each fingerprint.
   * @param size the size of the tree whose entries are in `unswept` now.
   */
  async find(fingerprints: readonly string[], size: number): Promise<(number | undefined)[]> {
    const found = fingerprints.map((fingerprint) => this.#findUnswept(fingerprint));
    // Entries only move to later levels, so this order misses none that moves meanwhile.
    for (let period = PARTS; exists({ period, bundle: fullBundles(size) - 1 }); period *= GROWTH) {
      const slotsByBundle = new Map<number, number[]>();
      fingerprints.forEach((fingerprint, slot) => {
        const page = { period, bundle: lastVisit(addressOf(fingerprint) % period, period, size) };
        if (found[slot] !== undefined || !exists(page)) return;
        const filter = this.#filter(page);
        if (filter && !mayHold(filter, fingerprint)) return;
        if (!slotsByBundle.get(page.bundle)?.push(slot)) slotsByBundle.set(page.bundle, [slot]);
      });
      for (const bundles = [...slotsByBundle.keys()]; bundles.length > 0;) {
        const wanted = bundles.splice(0, PAGES_PER_READ).map((bundle) => ({ period, bundle }));
        for (const [at, page] of (await this.#read(wanted)).entries()) {
          for (const slot of slotsByBundle.get(wanted[at]!.bundle)!)
            found[slot] = findInPage(page.entries, fingerprints[slot]!);
          if (!this.#filter(page))
            filters.set(this.#filterKey(page), { index: this.#id, bits: filterOf(page.entries) });
          // A later commit wrote this page, and may have moved entries to pages that are as new.
          size = Math.max(size, (page.bundle + 1) * TILE_WIDTH);
        }
      }
    }
    return found;
  }

  /** Returns the pages that these bundles write. They must be the next after those that the store has. */
  async sweepWrites(sweeps: readonly SweptEntries[]): Promise<Write[]> {
    const first = sweeps[0]?.bundle ?? 0;
    const replaced = sweeps
      .flatMap(({ bundle }) => pagesWrittenBy(bundle))
      .map(({ period, bundle }) => ({ period, bundle: bundle - period }))
      .filter((page) => exists(page) && page.bundle < first);
    const pages = new Map<number, PageId & { entries: Buffer }>();
    const placeOf = ({ period, bundle }: PageId): number => period + (bundle % period);
    for (const page of await this.#read(replaced)) {
      if (page.bundle >= first) throw new StoreUnavailable('another process has added leaves meanwhile');
      pages.set(placeOf(page), page);
      filters.delete(this.#filterKey(page));
    }

    for (const { bundle, entries } of sweeps) {
      let incoming = fromByteString(entries.join(''));
      for (const page of pagesWrittenBy(bundle)) {
        const all = Buffer.concat([pages.get(placeOf(page))?.entries ?? Buffer.of(), incoming]);
        const period = page.period * GROWTH;
        const split = exists({ period, bundle }) ? splitPage(all, bundle % period, period) : undefined;
        pages.set(placeOf(page), { ...page, entries: split?.kept ?? all });
        if (split) incoming = split.moved;
      }
    }
    return Array.from(pages.values(), (page) => checkedWrite(this.#key(page), pack(page.bundle, page.entries)));
  }

  /** Whether the pages that a bundle wrote are whole, as far as they are the latest. It halts nothing. */
  async isSound(bundle: number, size: number): Promise<boolean> {
    const pages = pagesWrittenBy(bundle).filter(({ period }) => bundle + period >= fullBundles(size));
    const values = await this.#store.getMany(pages.map((page) => this.#key(page)));
    return pages.every((page, slot) => this.#decode(page, values[slot]));
  }

  #findUnswept(fingerprint: string): number | undefined {
    const entries = this.unswept.get(partOfFingerprint(fingerprint));
    if (!entries) return undefined;
    let filter = this.#unsweptFilters.get(entries);
    if (!filter) this.#unsweptFilters.set(entries, (filter = { bits: newFilter(TILE_WIDTH), count: 0 }));
    while (filter.count < entries.length) addToFilter(filter.bits, entries[filter.count++]!);
    return mayHold(filter.bits, fingerprint) ? findInEntries(entries, fingerprint) : undefined;
  }

  /** Returns these versions of the pages, or later ones. An earlier one would hide leaves, so it is damage. */
  async #read(pages: readonly PageId[]): Promise<(PageId & { entries: Buffer })[]> {
    const values = await this.#store.getMany(pages.map((page) => this.#key(page)));
    return pages.map((wanted, slot) => {
      const page = this.#decode(wanted, values[slot]);
      if (!page) throw haltAsDamaged(this.#store, 'a page of the index by hash is missing or wrong');
      return page;
    });
  }

  #decode(wanted: PageId, stored: Buffer | undefined): (PageId & { entries: Buffer }) | undefined {
    const value = stored && stripChecksum(this.#key(wanted), stored);
    if (!value || readNumber(value, 0) < wanted.bundle) return undefined;
    return { period: wanted.period, bundle: readNumber(value, 0), entries: value.subarray(8) };
  }

  #key({ period, bundle }: PageId): Buffer {
    return this.#layout.hashPage(period, bundle % period);
  }

  #filter(page: PageId): Uint8Array | undefined {
    const filter = filters.get(this.#filterKey(page));
    return filter?.index === this.#id ? filter.bits : undefined;
  }

  /**
   * One number, since a search makes one for each fingerprint and level: 16 bits of the index's ID, 5 for the level and
   * 32 for the bundle. Two indexes may share a key, so a filter says whose it is.
   */
  #filterKey({ period, bundle }: PageId): number {
    return ((this.#id % 2 ** 16) * 32 + Math.clz32(period - 1)) * 2 ** 32 + bundle;
  }
}
