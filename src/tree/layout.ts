import { pack, readNumber } from '../store/keys.js';
import type { KeyRange } from '../store/store.js';

/**
 * Builds the store key of each part of one tree, and says what value it has. These formats are on disk, so a change
 * needs a new version of the store.
 *
 * Numbers are eight bytes, big-endian, and times are Unix seconds. A "checked" value ends with the four-byte CRC-32 of
 * its key and itself, since LevelDB does not report a flipped bit.
 */
export class Layout {
  readonly #prefix: Uint8Array;

  /**
   * @param prefix keeps this tree's keys apart from all others in the store. It is `T` in a log. In a witness it is `W`
   * and the first 16 bytes of the origin's SHA-256.
   */
  constructor(prefix: Uint8Array) {
    this.#prefix = prefix;
  }

  /** Size ‖ the byte 2 ‖ root, absent while the tree is empty. Every commit to the tree is conditional on this value. */
  head(): Buffer {
    return pack(this.#prefix, 'H');
  }

  /** The latest checkpoint that the log signed, which a mirror calls pending. It is checked. */
  latestCheckpoint(): Buffer {
    return pack(this.#prefix, 'L');
  }

  /** The checkpoint that readers are shown. It is checked. */
  publishedCheckpoint(): Buffer {
    return pack(this.#prefix, 'P');
  }

  /**
   * How a witness follows the log, as the checked JSON `{origin, opaque, joined}`. `joined` is the size of the first
   * checkpoint that the witness accepted, and is absent in a store of release 0.1.0.
   */
  settings(): Buffer {
    return pack(this.#prefix, 'S');
  }

  /** A tile of hashes. The unfinished tile of level 0 is not stored. */
  tile(level: number, index: number): Buffer {
    return pack(this.#prefix, 't', Uint8Array.of(level), index);
  }

  /** A full entry bundle. */
  bundle(index: number): Buffer {
    return pack(this.#prefix, 'e', index);
  }

  /**
   * The key of the leaves that one commit added to the unfinished bundle, by the offset of the first of them. The next
   * bundle reuses these keys.
   */
  tail(offset: number): Buffer {
    return pack(this.#prefix, 'E', Uint8Array.of(offset));
  }

  /**
   * A bundle's arrivals, which are checked. Each leaf has one byte, which is 0 for an entry, 1 for an entry that the tree
   * already had, and 2 for an anchor. Six more hold the time at which an anchor arrived, and are 0 for an entry.
   */
  arrivals(bundle: number): Buffer {
    return pack(this.#prefix, 'm', bundle);
  }

  /** 16 random bytes, which are checked. A leaf's fingerprint is the first 11 bytes of SHA-256(salt ‖ leaf hash). */
  salt(): Buffer {
    return pack(this.#prefix, 'K');
  }

  /**
   * A page of the index by hash, which is checked: the bundle that wrote it, and for each of its leaves a fingerprint and
   * an index of five bytes. `period` is the number of pages in its level. hash-index.ts says which page has which leaf.
   */
  hashPage(period: number, address: number): Buffer {
    return pack(this.#prefix, 'h', period, address);
  }

  /**
   * A run of up to 64 of a chain's anchors, by the length of the last. It is checked: the length of the anchor before
   * the run or 0 ‖ `since` of its first, and then for each anchor what it adds to the length, to the index and to the
   * time ‖ its commitment. The index and the time start at 0. These numbers are LEB128, and the time's is zigzag too.
   * `since` is the length since which the chain's times have never gone back, which lets `as_of` use a binary search.
   */
  run(tag: Uint8Array | string, length: number): Buffer {
    return pack(this.#prefix, 'b', tag, length);
  }

  /**
   * The last anchor of a chain's runs, which is checked: length ‖ length of the anchor before ‖ index ‖ time ‖ time of
   * the chain's first anchor ‖ since ‖ commitment ‖ previous ‖ leaf hash ‖ profile.
   */
  tip(tag: Uint8Array | string): Buffer {
    return pack(this.#prefix, 'l', tag);
  }

  /**
   * A row of a tenant's roster, which is checked: index ‖ time ‖ since ‖ ordinal ‖ number of chains ‖ roster digest ‖
   * tag. `tenant` is the first half of a tag, and `since` is the ordinal since which the times have never gone back.
   *
   * A tenant's rows count from 1 without a gap. An anchor adds one if it is its chain's first, or if its time is before
   * that of the latest row.
   */
  roster(tenant: Uint8Array | string, ordinal: number): Buffer {
    return pack(this.#prefix, 'r', tenant, ordinal);
  }

  /** The same row as `roster`, for the tenant's latest one. */
  latestRoster(tenant: Uint8Array | string): Buffer {
    return pack(this.#prefix, 'R', tenant);
  }

  /**
   * The index rows that a leaf has in a store of version 1: by its hash, and for an anchor by its tag and length, and by
   * its tag alone. The second is checked, and starts with the index and the time.
   */
  version1Rows(hash: string, anchor?: { tag: string; length: number }): Buffer[] {
    const ofAnchor = anchor && [
      pack(this.#prefix, 'a', anchor.tag, anchor.length),
      pack(this.#prefix, 'c', anchor.tag),
    ];
    return [pack(this.#prefix, 'i', hash), ...(ofAnchor ?? [])];
  }

  /**
   * The key ranges that can be rebuilt from the leaves and their times, each with a function that describes a key for a
   * message. The tail is left out, because it also depends on how the leaves were split into commits.
   */
  derivedRanges(): (KeyRange & { what: (key: Buffer) => string })[] {
    const names: Record<string, (rest: Buffer) => string> = {
      H: () => "the tree's size and root",
      e: (rest) => `entry bundle ${rest.length === 8 ? readNumber(rest, 0) : '?'}`,
      t: (rest) => `tile ${rest.length === 9 ? readNumber(rest, 1) : '?'} of level ${rest[0]}`,
      K: () => 'the salt of the index by hash',
      m: (rest) => `the row of times for bundle ${rest.length === 8 ? readNumber(rest, 0) : '?'}`,
      h: () => 'a page of the index by hash',
      b: (rest) => `the index entry for anchors of the tag ${rest.toString('hex', 0, 32)}`,
      l: (rest) => `the index entry for the latest anchor of the tag ${rest.toString('hex')}`,
      r: (rest) => `a row of the roster of the tenant ${rest.toString('hex', 0, 16)}`,
      R: (rest) => `the latest roster of the tenant ${rest.toString('hex')}`,
      // Last, so that an interrupted repair has written the times before it deletes their only other copy.
      ...Object.fromEntries([...'aci'].map((kind) => [kind, () => 'an index entry of version 1'])),
    };
    return Object.entries(names).map(([kind, name]) => ({
      gte: pack(this.#prefix, kind),
      lt: pack(this.#prefix, Uint8Array.of(kind.charCodeAt(0) + 1)),
      what: (key) => name(key.subarray(this.#prefix.length + 1)),
    }));
  }
}
