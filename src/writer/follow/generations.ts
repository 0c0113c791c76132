import { generationName } from '../../../proofs/anchor/series.js';
import { chainTag, isChainName } from '../../../proofs/anchor/names.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import { privateLeaf, PrivateLeaves } from '../../../proofs/private/leaves.js';
import { hintOf, parseScheme } from '../../../proofs/private/scheme.js';
import { chainNameOfFile } from '../../../proofs/profiles/identify.js';
import { withoutMark } from '../../../proofs/profiles/line-splitter.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { Enough, readStart } from '../../../proofs/verdict/placing/first-record.js';
import type { ChainKind } from '../../client/anchoring/target.js';
import { ignoreForbidden, isOutage } from '../../client/http.js';
import { fetchStoredAnchor } from '../../client/stored-history.js';
import { Moved, signatureOf, type Assignment, type Plan, type RunContext, type TrailFiles } from './context.js';
import { isPacked, type SeenFile } from './scanner.js';
import { changedWithin, isCopyOfLive, useSeen } from './seen-file.js';

/** The search ends after this many files that are wholly anchored, since older ones were anchored with them or before. */
const ANCHORED_FILES = 2;
/** For how long after its last change a copy may still be being written, and its original may still be there. */
const COPY_MS = { written: 2000, kept: 60_000 };

/** A generation whose anchors a file matches, all of them. */
interface Fit {
  number: number;
  length: number;
  /** Whether the file has no further record. */
  isExact: boolean;
}

/** Finds out, by content, which generation of a series each file holds. It keeps nothing that the log does not know. */
export class Generations {
  /** How many generations are known to have an anchor. */
  count = 0;
  readonly #context: RunContext;
  readonly #kind: ChainKind;
  /** The `profile` of each generation's anchors, which has a hint at its first record. */
  readonly #profiles = new Map<number, string>();
  /** The generations whose first record each file has. */
  readonly #beginnings = new WeakMap<SeenFile, number[]>();
  /** The generations of files that were found wholly anchored, by their signatures. */
  #anchored = new Map<string, number>();

  constructor(context: RunContext, kind: ChainKind) {
    this.#context = context;
    this.#kind = kind;
  }

  nameOf(number: number): string {
    return generationName(this.#kind.chain, number);
  }

  /**
   * @param held the chain of each file that is open, by its ID.
   * @param wanted chains whose files were open and have changed or gone, and so must be found in a copy.
   */
  async plan(seen: TrailFiles, held: ReadonlyMap<string, string>, wanted: readonly string[]): Promise<Plan> {
    const count = (this.count = await this.#context.targets.countGenerations(this.#kind.chain, this.count));
    const numberOf = (chain: string): number =>
      chain === this.#kind.chain ? 1 : Number(chain.slice(this.#kind.chain.length + 1));
    const owners = new Map<SeenFile, number>();
    const known = new Map(this.#anchored);
    this.#anchored = new Map();
    for (const file of seen.files) {
      const number = held.has(file.id) ? numberOf(held.get(file.id)!) : known.get(signatureOf(file));
      if (number === undefined) continue;
      owners.set(file, number);
      if (!held.has(file.id)) this.#anchored.set(signatureOf(file), number);
    }
    const taken = new Set([...owners.values(), ...Array.from(held.values(), numberOf)]);
    const sought = [...new Set([...wanted.map(numberOf), count])].filter((number) => number > 0 && number <= count);
    const { fits, floor } = await this.#examine(seen.files, owners, { taken, sought, wasCut: wanted.length > 0 });
    // A new file may start with the header that is all of an older generation. It must not take that one from its file.
    const isRecent = ({ number }: Fit): boolean => number >= floor;
    for (const [file, all] of fits) if (file.isLive) fits.set(file, all.filter(isRecent));
    const open = this.#assign(fits, owners, taken);

    const oldest = Math.min(...Array.from(owners.keys(), ({ mtimeMs }) => mtimeMs));
    const isNew = (file: SeenFile, found: Fit[]): boolean =>
      file.isGiven ||
      file.mtimeMs > this.#context.startedAt ||
      found.length > 0 ||
      (count > 0 && (oldest === Infinity || file.mtimeMs >= oldest));
    const candidates = [...fits]
      .filter(([file, found]) => !owners.has(file) && isNew(file, found))
      .map(([file]) => file);
    const fresh = this.#withoutCopies(candidates, fits, {
      taken,
      held: new Set(Array.from(held.values(), numberOf)),
    });
    const missing = sought.filter(
      (number) => !taken.has(number) && (fresh.length > 0 || wanted.includes(this.nameOf(number))),
    );
    let lost: string | undefined;
    for (const number of missing) {
      const file = await this.#findElsewhere(seen, number);
      if (file) open.push({ file, chain: this.nameOf(number), first: 1 });
      else lost ??= this.nameOf(number);
    }
    for (const file of fresh.toReversed()) open.push({ file, chain: await this.#ownChain(file), first: 1 });
    return { open, lost, isPartial: fresh.length < candidates.length };
  }

  /**
   * Moving a file to another disk, or packing it under another name, leaves a copy beside it for a while. A follower
   * waits to see whether a file that looks like one stays. @throws `Moved` if it may still be being written.
   */
  #withoutCopies(
    files: readonly SeenFile[],
    fits: ReadonlyMap<SeenFile, Fit[]>,
    { taken, held }: { taken: ReadonlySet<number>; held: ReadonlySet<number> },
  ): SeenFile[] {
    const kept: SeenFile[] = [];
    for (const file of files) {
      const isSuspect = this.#context.options.stop && !file.isLive && changedWithin(file, COPY_MS.kept);
      const isCopy = ({ number, isExact }: Fit): boolean => held.has(number) || (isExact && taken.has(number));
      if (isSuspect && fits.get(file)!.some(isCopy)) continue;
      if (
        isSuspect &&
        changedWithin(file, COPY_MS.written) &&
        this.#beginnings.get(file)?.some((one) => taken.has(one))
      )
        throw new Moved();
      kept.push(file);
    }
    return kept;
  }

  /**
   * Finds what each file fits, from the most recently changed back to where all is anchored. The files of the
   * generations below `floor` were not looked at.
   */
  async #examine(
    files: readonly SeenFile[],
    owners: ReadonlyMap<SeenFile, number>,
    { taken, sought, wasCut }: { taken: ReadonlySet<number>; sought: readonly number[]; wasCut: boolean },
  ): Promise<{ fits: Map<SeenFile, Fit[]>; floor: number }> {
    const fits = new Map<SeenFile, Fit[]>();
    const found = new Set(taken);
    const live = files.find(({ isLive }) => isLive);
    /** The generations of the last files that were wholly anchored, as far as they count down one by one. */
    let run: number[] = [];
    const note = (exact: number[]): void => {
      run = exact.length !== 1 ? [] : [...(run.at(-1) === exact[0]! + 1 ? run : []), ...exact];
    };
    for (const [at, file] of files.entries()) {
      if (run.length >= ANCHORED_FILES && sought.every((number) => found.has(number)))
        return { fits, floor: run.at(-1)! };
      if (owners.has(file)) {
        if (this.#anchored.has(signatureOf(file))) note([owners.get(file)!]);
        continue;
      }
      if (!wasCut && (await isCopyOfLive(file, live))) continue;
      const recent = Math.max(1, this.count - at - ANCHORED_FILES);
      let fitting = await this.#fits(file, this.count, recent).catch((error: unknown) => {
        const isBeingPacked = isPacked(file.path) && changedWithin(file, COPY_MS.written) && !isOutage(error);
        if (isBeingPacked) throw new Moved();
        // A damaged or foreign file that the user did not name must not stop the others.
        return file.isGiven || error instanceof Moved ? Promise.reject(error as Error) : void ignoreOtherKinds(error);
      });
      if (!fitting) continue;
      if (fitting.length === 0 && !file.isLive) fitting = await this.#fits(file, recent - 1, 1, true);
      fits.set(file, fitting);
      for (const { number } of file.isLive ? [] : fitting) found.add(number);
      if (file.isLive && fitting.length === 1) found.add(fitting[0]!.number);
      // Generations may be alike, and are then told apart only by counting them all.
      if (!file.isLive) note(fitting.flatMap(({ number, isExact }) => (isExact ? number : [])));
    }
    return { fits, floor: 0 };
  }

  /** Gives each generation to one file, and returns those that have something to anchor or must be held open. */
  #assign(fits: ReadonlyMap<SeenFile, Fit[]>, owners: Map<SeenFile, number>, taken: Set<number>): Assignment[] {
    const open: Assignment[] = [];
    // The newest file that was named gets a receipt even if nothing is new.
    const [newest] = fits.keys();
    const needsNoReceipt = (file: SeenFile): boolean => !file.isLive && !(file.isGiven && file === newest);
    const give = (file: SeenFile, fit: Fit | undefined): void => {
      if (!fit) return;
      owners.set(file, fit.number);
      taken.add(fit.number);
      if (fit.isExact && needsNoReceipt(file)) this.#anchored.set(signatureOf(file), fit.number);
      else open.push({ file, chain: this.nameOf(fit.number), first: 1 });
    };
    const isExactAndFree = ({ number, isExact }: Fit): boolean => isExact && !taken.has(number);
    for (const [file, all] of fits) give(file, all.find(isExactAndFree));
    for (const [file, all] of [...fits].reverse().filter(([one]) => !owners.has(one))) {
      const free = all.filter(({ number }) => !taken.has(number));
      give(file, free.sort((a, b) => b.length - a.length)[0]);
    }
    return open;
  }

  async #findElsewhere({ family }: TrailFiles, number: number): Promise<SeenFile | undefined> {
    const { scanner, options } = this.#context;
    for (const file of scanner.elsewhere(family, options.stop !== undefined)) {
      const [fit] = await this.#fits(file, number, number).catch(ignoreOtherKinds);
      if (!fit) continue;
      // Later generations may be there too, so look again with that folder.
      if (scanner.addFolderOf(family, file)) throw new Moved();
      return file;
    }
    return undefined;
  }

  /** A file that was once anchored by itself keeps the chain of its own name. */
  async #ownChain({ path }: SeenFile): Promise<string | undefined> {
    const { targets, options, scanner } = this.#context;
    const name = chainNameOfFile(path);
    if (scanner.isOneFile || options.chain !== undefined || !isChainName(name) || this.#kind.chain.endsWith(name))
      return undefined;
    return (await fetchStoredAnchor(targets.connection, name).catch(ignoreForbidden)) && name;
  }

  /** Compares a file with the generations from `high` down to `low`. */
  #fits(seen: SeenFile, high: number, low: number, isOneEnough = false): Promise<Fit[]> {
    const { targets, options } = this.#context;
    const { reader } = this.#kind;
    if (high < low) return Promise.resolve([]);
    return useSeen(seen, options.encoding, async (file) => {
      let content: Uint8Array | undefined;
      const onContent = (first: Uint8Array): void => void (content = new Uint8Array(withoutMark(first)));
      await readStart(reader, file.wholeText(), 1, { onContent });
      const fits: Fit[] = [];
      for (let number = high; number >= low && !(isOneEnough && fits.length > 0); number--) {
        if (content && !(await this.#mayBegin(content, number))) continue;
        this.#beginnings.set(seen, [...(this.#beginnings.get(seen) ?? []), number]);
        const { tag, history, key } = await targets.open(this.#kind, this.nameOf(number));
        const onRecord = (_head: Uint8Array, position: number): void => {
          if (position > history.end || comparison.differs) throw new Enough();
        };
        const comparison: Comparison = new Comparison({
          anchored: { tag, anchors: history, key },
          onRecord,
          skipsFragments: true,
        });
        await comparison.read(reader, file.wholeText()).catch((error: unknown) => {
          if (!(error instanceof Enough)) throw error;
        });
        if (comparison.interruption) throw comparison.interruption.error;
        const isExact = comparison.records === history.end && !comparison.badRecord;
        if (comparison.matched === history.end) fits.push({ number, length: history.end, isExact });
      }
      return fits;
    });
  }

  async #mayBegin(content: Uint8Array, number: number): Promise<boolean> {
    const { targets } = this.#context;
    const name = this.nameOf(number);
    if (!this.#profiles.has(number))
      this.#profiles.set(number, (await fetchStoredAnchor(targets.connection, name))?.profile ?? '');
    const { hint } = parseScheme(this.#profiles.get(number)!);
    if (!hint) return this.#profiles.get(number) !== '';
    const key = await targets.keyFor(this.#profiles.get(number));
    const salt = new PrivateLeaves(key, chainTag(await targets.connection.tenant(), name)).saltAt(1);
    return hintOf(privateLeaf(salt, 1, content)) === hint;
  }
}

/** A file beside the records may be of any kind, and may not be ours to read. */
function ignoreOtherKinds(error: unknown): never[] {
  if (isOutage(error) || !(error instanceof AnchorlogError || error instanceof Moved)) throw error;
  return [];
}
