import { pack, readNumber } from '../store/keys.js';
import type { KeyRange } from '../store/store.js';

/** Builds the store key of each part of one tree. docs/internals/storage.md describes the values. */
export class Layout {
  readonly #prefix: Uint8Array;

  /** @param prefix keeps this tree's keys apart from all others in the store. */
  constructor(prefix: Uint8Array) {
    this.#prefix = prefix;
  }

  head(): Buffer {
    return pack(this.#prefix, 'H');
  }

  /** The latest checkpoint that the log signed, which a mirror calls pending. */
  latestCheckpoint(): Buffer {
    return pack(this.#prefix, 'L');
  }

  publishedCheckpoint(): Buffer {
    return pack(this.#prefix, 'P');
  }

  /** The key under which a witness records how it follows the log. */
  settings(): Buffer {
    return pack(this.#prefix, 'S');
  }

  tile(level: number, index: number): Buffer {
    return pack(this.#prefix, 't', Uint8Array.of(level), index);
  }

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

  indexByHash(hash: Uint8Array | string): Buffer {
    return pack(this.#prefix, 'i', hash);
  }

  anchor(tag: Uint8Array | string, length: number): Buffer {
    return pack(this.#prefix, 'a', tag, length);
  }

  latestAnchor(tag: Uint8Array | string): Buffer {
    return pack(this.#prefix, 'c', tag);
  }

  roster(tenant: Uint8Array | string, ordinal: number): Buffer {
    return pack(this.#prefix, 'r', tenant, ordinal);
  }

  latestRoster(tenant: Uint8Array | string): Buffer {
    return pack(this.#prefix, 'R', tenant);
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
      i: (rest) => `the index entry for the leaf hash ${rest.toString('hex')}`,
      a: (rest) => `the index entry for an anchor of the tag ${rest.toString('hex', 0, 32)}`,
      c: (rest) => `the index entry for the latest anchor of the tag ${rest.toString('hex')}`,
      r: (rest) => `a row of the roster of the tenant ${rest.toString('hex', 0, 16)}`,
      R: (rest) => `the latest roster of the tenant ${rest.toString('hex')}`,
    };
    return Object.entries(names).map(([kind, name]) => ({
      gte: pack(this.#prefix, kind),
      lt: pack(this.#prefix, Uint8Array.of(kind.charCodeAt(0) + 1)),
      what: (key) => name(key.subarray(this.#prefix.length + 1)),
    }));
  }
}
