import { isJsonObject, type JsonObject } from '../json/strict.js';
import type { Path } from './paths.js';

/** Bounds on what is remembered. Past either, the part is assumed to hold records. */
const MAX_PARTS = 64;
const MAX_KEYS = 256;

/** A member of a wrapper that is not on the path to the records. */
export class OutsidePart {
  /** Set for an object in an array, which is how records are listed. */
  listsObjects = false;
  readonly #keys = new Set<string>();

  addKey(key: string): void {
    if (this.#keys.size <= MAX_KEYS) this.#keys.add(key);
  }

  addValue(value: unknown): void {
    if (Array.isArray(value)) {
      this.listsObjects ||= value.some(isJsonObject);
      for (const item of value) this.addValue(item);
    } else if (isJsonObject(value)) {
      for (const [key, inner] of Object.entries(value)) {
        this.addKey(key);
        this.addValue(inner);
      }
    }
  }

  /** A count or a page token cannot pass for records. A list of objects can, and so can half of a record's keys. */
  mayHoldRecords(recordKeys: readonly string[]): boolean {
    const shared = recordKeys.filter((key) => this.#keys.has(key)).length;
    return this.listsObjects || this.#keys.size > MAX_KEYS || (shared > 0 && 2 * shared >= recordKeys.length);
  }
}

/** Collects what lies outside the records of one file, in bounded memory. */
export class OutsideParts {
  readonly #parts = new Map<string, OutsidePart>();

  at(path: Path): OutsidePart {
    const name = path.join('.');
    const isPastLimit = !this.#parts.has(name) && this.#parts.size >= MAX_PARTS;
    const key = isPastLimit ? '…' : name;
    const part = this.#parts.get(key) ?? new OutsidePart();
    part.listsObjects ||= isPastLimit;
    this.#parts.set(key, part);
    return part;
  }

  /** Adds all that an object holds beside `path`, which must exist in it. */
  addBeside(object: JsonObject, [next, ...rest]: Path, above: Path): void {
    for (const [key, value] of Object.entries(object)) {
      if (key !== next) this.at([...above, key]).addValue(value);
      else if (rest.length > 0) this.addBeside(value as JsonObject, rest, [...above, key]);
    }
  }

  list(recordKeys: readonly string[]): { path: string; mayHoldRecords: boolean }[] {
    // A record could also be spread over the wrapper's own members.
    const keyOf = (path: string): string => path.slice(path.lastIndexOf('.') + 1);
    const shared = new Set([...this.#parts.keys()].map(keyOf).filter((key) => recordKeys.includes(key)));
    const isSpread = shared.size > 1 && 2 * shared.size > recordKeys.length;
    return [...this.#parts].map(([path, part]) => ({
      path,
      mayHoldRecords: part.mayHoldRecords(recordKeys) || (isSpread && shared.has(keyOf(path))),
    }));
  }
}
