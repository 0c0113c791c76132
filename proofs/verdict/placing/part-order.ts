// This folder finds where files belong in their chain: their order, below, and where the first starts. Nothing here is
// trusted, since in a wrong place records match no anchor.

import { AnchorlogError } from '../../errors.js';
import type { ByteStream } from '../../profiles/profile.js';
import { Comparison, type Progress } from '../comparison.js';
import { claimedPosition, Enough } from './first-record.js';
import type { Reading } from '../reading.js';

/** With more files than this left to place, only their given order, their names' and their counters' are tried. */
const MAX_PERMUTED = 7;
/**
 * The search ends once it has read this many times the chain's records, and this many more, without reaching a further
 * anchor. Opening a file counts too.
 */
const BUDGET = { times: 12, more: 2_000_000, opening: 10 };
/** A file may be tried at each place in the chain, so small ones are kept in memory. */
const CACHE_BYTES = { file: 64 * 1024, all: 16 * 1024 * 1024 };

export const byName = new Intl.Collator('en', { numeric: true }).compare;

export interface Part {
  path: string;
  open(): ByteStream;
}

export interface PartOrder<File> {
  /** The files that the anchors confirm, oldest first. */
  placed: File[];
  /** How many records they have, and how many of those match anchors. */
  records: number;
  matched: number;
  /** The other files, in the order that fitted last. */
  rest: File[];
}

/** How many of a run's files were read, and how far they got if they reached an anchor. */
interface Step {
  used: number;
  to?: Progress;
  /** Set if the last of them has a fault, so that nothing can follow it. */
  isBroken: boolean;
}

function ignoreFaults(error: unknown): void {
  if (!(error instanceof Enough || error instanceof AnchorlogError)) throw error;
}

function* permutations<File>(files: readonly File[]): Generator<File[]> {
  if (files.length === 0) yield [];
  for (const file of files) for (const rest of permutations(files.filter((one) => one !== file))) yield [file, ...rest];
}

/** Yields each run of files that might come next, the likeliest first. */
function* candidateRuns<File>(orders: readonly File[][]): Generator<File[]> {
  const files = orders[0]!;
  for (let start = 0; start < Math.max(1, files.length); start++)
    for (const order of orders) yield [...order.slice(start), ...order.slice(0, start)];
  if (files.length <= MAX_PERMUTED) yield* permutations(files);
}

/** The beginnings of the runs that were read. Another run that begins so would end the same way. */
class TriedRuns<File> {
  readonly #next = new Map<File, TriedRuns<File>>();
  #isEnd = false;

  add([file, ...rest]: readonly File[]): void {
    if (!file) return void (this.#isEnd = true);
    if (!this.#next.has(file)) this.#next.set(file, new TriedRuns());
    this.#next.get(file)!.add(rest);
  }

  covers(run: readonly File[], at = 0): boolean {
    return this.#isEnd || (this.#next.get(run[at]!)?.covers(run, at + 1) ?? false);
  }
}

/** Searches for the order of one chain's files, within one budget. */
export class OrderSearch<File extends Part> {
  readonly #reading: Reading;
  readonly #anchored: number;
  readonly #positions = new Map<File, number>();
  readonly #cache = new Map<File, Uint8Array[]>();
  #cachedBytes = 0;
  readonly #fullBudget: number;
  #budget: number;

  /** @param anchored the chain's length. */
  constructor(reading: Reading, anchored: number) {
    this.#reading = reading;
    this.#anchored = anchored;
    this.#budget = this.#fullBudget = BUDGET.times * anchored + BUDGET.more;
  }

  /**
   * Finds the order in which the files match the most anchors.
   * @param first the file that the chain must start with, if that is known.
   */
  async find(files: readonly File[], first?: File): Promise<PartOrder<File>> {
    let best: PartOrder<File> = { placed: [], records: 0, matched: 0, rest: [...files] };
    if (!this.#reading.reader || !this.#reading.anchored) return best;
    const orders = await this.#likelyOrders(files.filter((file) => file !== first));

    // A file may reach an anchor and still be the wrong one, if it starts with the same header, so this can go back.
    const extend = async ({ placed, rest }: PartOrder<File>, from?: Progress): Promise<void> => {
      const [left, tried] = [new Set(rest), new TriedRuns<File>()];
      for (const tail of candidateRuns(orders.map((order) => order.filter((file) => left.has(file))))) {
        if (best.matched >= this.#anchored || this.#budget < 0) return;
        const run = first && !from ? [first, ...tail] : tail;
        if (tried.covers(run)) continue;
        const { used, to, isBroken } = await this.#readRun(run, from);
        tried.add(run.slice(0, used));
        if (!to) continue;
        const { records, matched } = to;
        const order = { placed: [...placed, ...run.slice(0, used)], records, matched, rest: run.slice(used) };
        if (matched > best.matched) [best, this.#budget] = [order, this.#fullBudget];
        if (!isBroken) await extend(order, to);
      }
    };
    await extend(best);
    return best;
  }

  /** A rotated log counts backwards, and records with a counter say where they belong. */
  async #likelyOrders(files: File[]): Promise<File[][]> {
    if (files.length < 2) return [files];
    const rising = files.toSorted((a, b) => byName(a.path, b.path));
    const orders = [files, rising.toReversed(), rising];
    if (files.length <= MAX_PERMUTED) return orders;
    for (const file of files)
      if (!this.#positions.has(file))
        this.#positions.set(file, await claimedPosition(this.#reading.reader, file.open()));
    return [files.toSorted((a, b) => this.#positions.get(a)! - this.#positions.get(b)!), ...orders.slice(1)];
  }

  /** Reads files until one of them reaches an anchor, or shows that they do not fit. */
  async #readRun(run: readonly File[], from?: Progress): Promise<Step> {
    const { anchored, start } = this.#reading;
    const before = from?.records ?? 0;
    const onRecord = (): void => {
      if (--this.#budget < 0 || comparison.differs) throw new Enough();
    };
    const comparison: Comparison = new Comparison({ anchored, start, onRecord, skipsFragments: true }, from);
    const open = (file: File): ByteStream => this.#open(file);
    let used = 0;
    function* untilMatched(): Generator<{ name: string; bytes: ByteStream }> {
      while (used < run.length && comparison.matched <= before)
        yield { name: run[used]!.path, bytes: open(run[used++]!) };
    }
    await comparison.read(this.#reading.reader!, { files: untilMatched() }).catch(ignoreFaults);
    const isBroken = comparison.differs || comparison.badRecord !== undefined;
    return { used, isBroken, to: comparison.matched > before ? comparison.progress() : undefined };
  }

  async *#open(file: File): AsyncGenerator<Uint8Array> {
    this.#budget -= BUDGET.opening;
    if (!this.#cache.has(file) && this.#cachedBytes < CACHE_BYTES.all)
      this.#cache.set(file, await this.#readIfSmall(file));
    const chunks = this.#cache.get(file);
    yield* chunks?.length ? chunks : file.open();
  }

  /** Returns no chunks for a large file. */
  async #readIfSmall(file: File): Promise<Uint8Array[]> {
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of file.open()) {
      if ((bytes += chunk.length) > CACHE_BYTES.file) return [];
      chunks.push(new Uint8Array(chunk));
    }
    this.#cachedBytes += bytes;
    return chunks;
  }
}
