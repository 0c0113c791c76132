import { pack } from '../store/keys.js';

/** Where a tree keeps what. docs/storage.md describes the values. */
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

  /** At a witness, how the log was added. */
  settings(): Buffer {
    return pack(this.#prefix, 'S');
  }

  tile(level: number, index: number): Buffer {
    return pack(this.#prefix, 't', Uint8Array.of(level), index);
  }

  bundle(index: number): Buffer {
    return pack(this.#prefix, 'e', index);
  }

  /** The leaves that one commit added to the unfinished bundle, by their place in it. The next bundle reuses the keys. */
  tail(offset: number): Buffer {
    return pack(this.#prefix, 'E', Uint8Array.of(offset));
  }

  indexByHash(hash: Uint8Array): Buffer {
    return pack(this.#prefix, 'i', hash);
  }

  anchor(tag: Uint8Array, length: number): Buffer {
    return pack(this.#prefix, 'a', tag, length);
  }

  latestAnchor(tag: Uint8Array): Buffer {
    return pack(this.#prefix, 'c', tag);
  }

  roster(tenant: Uint8Array, ordinal: number): Buffer {
    return pack(this.#prefix, 'r', tenant, ordinal);
  }

  latestRoster(tenant: Uint8Array): Buffer {
    return pack(this.#prefix, 'R', tenant);
  }
}
