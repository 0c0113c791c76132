import { asBuffer, toByteString } from './keys.js';
import type { Store, Write } from './store.js';

/**
 * Reads the store as it will be once the staged writes are committed. It caches every read and never refreshes, so an
 * instance must be used for one batch only.
 */
export class StagedStore {
  readonly writes: Write[] = [];
  readonly #store: Store;
  readonly #known = new Map<string, Buffer | undefined>();

  constructor(store: Store) {
    this.#store = store;
  }

  stage(writes: readonly Write[]): void {
    for (const write of writes) {
      const { key, value } = write;
      this.#known.set(toByteString(key), value && asBuffer(value));
      this.writes.push(write);
    }
  }

  async get(key: Buffer): Promise<Buffer | undefined> {
    const id = toByteString(key);
    return this.#known.has(id) ? this.#known.get(id) : (await this.getMany([key]))[0];
  }

  async getMany(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    const unknown = [...new Map(keys.map((key) => [toByteString(key), key]))].filter(([id]) => !this.#known.has(id));
    const values = unknown.length > 0 ? await this.#store.getMany(unknown.map(([, key]) => key)) : [];
    unknown.forEach(([id], slot) => this.#known.set(id, values[slot]));
    return keys.map((key) => this.#known.get(toByteString(key)));
  }
}
