import { quote } from '../errors.js';
import { ExactNumber } from '../json/exact-number.js';
import { exactCanonicalJson } from '../json/exact.js';
import type { JsonObject } from '../json/strict.js';
import { RecordError, SequenceError, type RecordFault } from '../profiles/profile.js';
import type { Description } from './format.js';
import { quotePath, valueAt, type Path } from './paths.js';
import { recordHash, showHashed } from './record-hash.js';

/** The last millisecond of the year 9999, after which RFC 3339 has no form. */
const LAST_MILLISECOND = 253402300799999;

/** The text or the number at a path, as text. */
export function scalarAt(record: JsonObject, path: Path | undefined): string | undefined {
  const value = path && valueAt(record, path);
  const isScalar = typeof value === 'string' || typeof value === 'number' || value instanceof ExactNumber;
  return isScalar ? String(value) : undefined;
}

/** Whether `newer` claims to come right after `older`. */
export function precedes(older: JsonObject, newer: JsonObject, description: Description): boolean {
  const { link, sequence } = description;
  if (link) return valueAt(newer, link) === recordHash(older, description);
  return Number(scalarAt(older, sequence)) + 1 === Number(scalarAt(newer, sequence));
}

/** Checks what the records of one chain claim of themselves, in order. */
export class DescribedChecker {
  readonly #description: Description;
  readonly #recordsBefore: number;
  #checked = 0;
  #line = 0;
  #previous: { record: JsonObject; hash: string | undefined } | undefined;

  constructor(description: Description, recordsBefore: number) {
    this.#description = description;
    this.#recordsBefore = recordsBefore;
  }

  /**
   * Checks the next record, and returns the time that it claims.
   * @param knownHash the record's `recordHash`, if a worker has computed it.
   * @throws `RecordError`
   */
  check(record: JsonObject, line: number, knownHash?: string): string | undefined {
    const { chain, sequence, time, id, link, hash } = this.#description;
    this.#line = line;
    for (const path of [chain, sequence, time, id, hash]) {
      if (!path || scalarAt(record, path) !== undefined) continue;
      this.#fail('schema', `the field ${quotePath(path)} is missing, or is neither text nor a number`);
    }
    if (chain) this.#checkChain(record, chain);
    if (sequence) this.#checkSequence(record, sequence);
    if (link) this.#checkLink(record, link);
    this.#checkParent(record);
    const computed = link || hash ? (knownHash ?? recordHash(record, this.#description)) : undefined;
    if (hash && valueAt(record, hash) !== computed) {
      const detail = this.#checked === 0 ? this.#explain(valueAt(record, hash), record) : '';
      this.#fail('digest-mismatch', `its content does not match its ${quotePath(hash)}${detail}`);
    }
    this.#previous = { record, hash: computed };
    this.#checked++;
    return time && readTime(scalarAt(record, time)!, this.#description.time_unit);
  }

  #fail(fault: RecordFault, message: string): never {
    throw new RecordError(fault, message, this.#line);
  }

  #checkChain(record: JsonObject, path: Path): void {
    const [name, former] = [scalarAt(record, path)!, scalarAt(this.#previous?.record ?? record, path)!];
    if (name !== former) this.#fail('chain-mismatch', `it belongs to the chain ${quote(name)}, not ${quote(former)}`);
  }

  #checkSequence(record: JsonObject, path: Path): void {
    const text = scalarAt(record, path)!;
    // Database drivers often export a 64-bit column as text.
    if (!/^-?\d+$/.test(text) || !Number.isSafeInteger(Number(text))) {
      this.#fail('schema', `${quotePath(path)} is not a whole number below 2^53`);
    }
    const first = this.#description.first_sequence ?? 1;
    const [found, next] = [Number(text), first + this.#recordsBefore + this.#checked];
    if (found === next) return;
    throw new SequenceError(`its sequence number is ${found}, where ${next} comes next`, this.#line, found - first + 1);
  }

  #checkLink(record: JsonObject, path: Path): void {
    const { genesis, hash } = this.#description;
    const found = valueAt(record, path);
    if (this.#previous) {
      if (found === this.#previous.hash) return;
      // If records hold their own hash, the first has already shown that the description is right.
      const detail = this.#checked === 1 && !hash ? this.#explain(found, this.#previous.record) : '';
      this.#fail('link-mismatch', `its ${quotePath(path)} is not the hash of the record before it${detail}`);
    }
    if (this.#recordsBefore > 0 || (found ?? null) === genesis) return;
    const problem = `its ${quotePath(path)} is ${show(found)}, not ${show(genesis)}`;
    this.#fail('genesis-mismatch', `it is the first record, and ${problem}`);
  }

  #checkParent(record: JsonObject): void {
    const { id, parent } = this.#description;
    if (!parent) return;
    if (this.#previous) {
      if (scalarAt(record, parent) === scalarAt(this.#previous.record, id)) return;
      this.#fail('link-mismatch', `its ${quotePath(parent)} does not name the record before it`);
    }
    if (this.#recordsBefore > 0 || (valueAt(record, parent) ?? null) === null) return;
    this.#fail('genesis-mismatch', `it is the first record, and its ${quotePath(parent)} is not null`);
  }

  /** At the first hash that is checked, the mistake may be in the description, so this shows what was hashed. */
  #explain(found: unknown, hashed: JsonObject): string {
    const wanted = recordHash(hashed, this.#description);
    return `: it has ${show(found)}, and the format gives ${show(wanted)} from ${showHashed(hashed, this.#description)}`;
  }
}

/** Unlike `quote`, this leaves room for a whole SHA-512 digest. */
function show(value: unknown): string {
  if (value === undefined) return 'nothing';
  const text = exactCanonicalJson(value);
  return text.length > 160 ? `${text.slice(0, 160).toWellFormed()}…` : text;
}

/** Turns a Unix time into RFC 3339. Any other text is passed on as it is, for the verdict to judge. */
function readTime(text: string, unit: Description['time_unit']): string {
  if (!unit || !/^\d+(\.\d+)?$/.test(text)) return text;
  const milliseconds = Math.round(Number(text) * (unit === 'seconds' ? 1000 : 1));
  return milliseconds <= LAST_MILLISECOND ? new Date(milliseconds).toISOString() : text;
}
