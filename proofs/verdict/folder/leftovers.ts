import { toHex } from '../../encoding.js';
import { parseScheme } from '../../private/scheme.js';
import type { Reader } from '../../profiles/profile.js';
import { isSpecified } from '../../profiles/registry.js';
import type { Witnessing } from '../decide.js';
import { claimedPosition } from '../placing/first-record.js';
import { byName, OrderSearch, type PartOrder } from '../placing/part-order.js';
import { planReading, type ChainSubject, type Reading } from '../reading.js';
import type { Outcome } from '../reasons.js';
import { ChainStarts, type FileStart } from './by-content.js';
import type { ChainNames, NamedSeries } from './chain-names.js';
import { addTo, type FolderFile, type SkippedFile } from './files.js';
import { kindByPath } from './pass-over.js';

/** What was found for a listed chain that no file's name or first record had settled. */
export interface Placement {
  /** Its files, oldest first. */
  files: FolderFile[];
  /** Set if the chain may be in the folder, in a file that cannot count for it or cannot be compared with it. */
  doubt?: Outcome;
}

/** Matches the files that no chain has taken with the listed chains that have no sound file, by content. */
export class Leftovers {
  /** The files that hold a chain but cannot count for it, or that cannot be read. */
  readonly skipped = new Map<FolderFile, SkippedFile>();
  readonly taken = new Set<FolderFile>();
  /** Every chain must be added here before the first file is. */
  readonly starts: ChainStarts;
  readonly #subject: ChainSubject & { series?: string };
  readonly #chainNames: ChainNames;
  /** For each file, the listed series that it suggests. */
  readonly #names = new Map<FolderFile, NamedSeries[]>();
  readonly #looks = new Map<FolderFile, FileStart>();
  readonly #beginning = new Map<string, FolderFile[]>();
  readonly #named = new Map<NamedSeries | undefined, FolderFile[]>();
  /** For each series, the file of the generation that was last placed. */
  readonly #lastPlaced = new Map<NamedSeries | undefined, FolderFile>();
  #isAnyMispacked = false;

  /** @param subject its `series` is set if all files were given as that series'. */
  constructor(subject: ChainSubject & { series?: string }, names: ChainNames) {
    this.#subject = subject;
    this.#chainNames = names;
    this.starts = new ChainStarts(subject);
  }

  async addFile(file: FolderFile): Promise<void> {
    const suggested = [...this.#chainNames.find([this.#subject.series]), ...this.#chainNames.suggestedBy(file.path)];
    const likely = [...new Set(suggested)].flatMap((series) => [...series.keys()]);
    const start = await this.starts.look(file, likely);
    if (kindByPath(file.path)) {
      // Nobody looks for records in a README, so the true chain could be hidden there while a reader is shown a forgery.
      if (start.begins.length > 0) this.skipped.set(file, { file: file.path, code: 'holds-records' });
    } else {
      const names = [...new Set([...suggested, ...this.#chainNames.find([start.name])])];
      this.#names.set(file, names);
      this.#looks.set(file, start);
      for (const series of names) addTo(this.#named, series, file);
      if (start.mispacked) this.skipped.set(file, { file: file.path, code: 'unreadable', error: start.mispacked });
      this.#isAnyMispacked ||= start.mispacked !== undefined;
    }
    for (const tag of start.begins) addTo(this.#beginning, tag, file);
  }

  /** Whether a file that is not taken begins this chain. */
  isBegun(tag: string): boolean {
    return (this.#beginning.get(tag) ?? []).some((file) => !this.taken.has(file));
  }

  /** The file that begins this chain, if it is the only one and begins no other. That is the usual case. */
  soleFile(tag: string): FolderFile | undefined {
    const [file, other] = this.#beginning.get(tag) ?? [];
    return file &&
      !other &&
      !this.taken.has(file) &&
      this.#mayHold(file, tag) &&
      this.#looks.get(file)!.begins.length === 1
      ? file
      : undefined;
  }

  /**
   * For a chain whose start is absent and whose records carry their position: the files that may be its later parts, in
   * order. `areNamed` is false if nothing but their form suggests that.
   */
  async laterParts(tag: string, reader: Reader): Promise<{ files: FolderFile[]; first: number; areNamed: boolean }> {
    const named = this.#freeNamed(tag);
    const unnamed = (): FolderFile[] =>
      [...this.#names].flatMap(([file, { length }]) => (length === 0 && this.#isFree(file, tag) ? file : []));
    const positions = new Map<FolderFile, number>();
    for (const file of named.length > 0 ? named : unnamed())
      positions.set(file, await claimedPosition(reader, file.open()));
    const later = [...positions].filter(([, first]) => first > 1).sort(([, a], [, b]) => a - b);
    return { files: later.map(([file]) => file), first: later[0]?.[1] ?? 1, areNamed: named.length > 0 };
  }

  /**
   * Finds a chain's files, and takes them. Call it for one chain at a time.
   * @param isExact take only files that match every anchor. Generations may start alike, so each gets its own file
   * before any is judged against one that merely resembles it.
   */
  async place({ state }: Witnessing, isExact: boolean): Promise<Placement> {
    const tag = toHex(state.tag);
    const reading = await planReading(state, this.#subject);
    const series = this.#chainNames.seriesOf(tag);
    const isRotated = (series?.size ?? 0) > 1;
    const beginning = (this.#beginning.get(tag) ?? []).filter((file) => !this.taken.has(file));
    const firsts = this.#nearestFirst(
      beginning.filter((file) => this.#mayHold(file, tag)),
      tag,
    );
    let files = await this.#order(reading, state.anchored, tag, firsts, { isExact, isRotated });
    if (isExact && files.length === 0) return { files };
    const isSelfNaming = isSpecified(state.profile && parseScheme(state.profile).profile);
    if (files.length === 0 && beginning.length === 0 && !isSelfNaming) {
      const named = this.#freeNamed(tag);
      if (!reading.lacking || (named.length === 1 && !isRotated))
        files = await this.#order(reading, state.anchored, tag, named, { isExact, isRotated });
    }
    for (const file of files) this.taken.add(file);
    if (files[0]) this.#lastPlaced.set(series, files[0]);

    for (const file of beginning.filter((one) => !this.taken.has(one) && !this.skipped.has(one))) {
      const [other] = this.#mayHold(file, tag) ? [] : this.#names.get(file)![0]!.values();
      this.skipped.set(
        file,
        other
          ? { file: file.path, code: 'named-otherwise', other }
          : { file: file.path, code: 'same-chain', other: files[0]!.path },
      );
    }
    const isHidden = files.length === 0 && beginning.length > 0;
    const isSpare = ({ begins }: FileStart): boolean => begins.every((other) => this.#beginning.get(other)!.length > 1);
    const hasOthers =
      reading.lacking && [...this.#looks].some(([file, start]) => !this.taken.has(file) && isSpare(start));
    const unchecked =
      isHidden || this.#isAnyMispacked ? ({ reason: 'unchecked-files', cause: 'may-be-here' } as const) : undefined;
    return { files, doubt: (hasOthers && !isSelfNaming ? reading.lacking : undefined) ?? unchecked };
  }

  /** A reader goes by a file's name, so one that is named for another of the tenant's chains cannot stand for this one. */
  #mayHold(file: FolderFile, tag: string): boolean {
    const names = this.#names.get(file);
    return names !== undefined && (names.length === 0 || this.#isNamed(file, tag));
  }

  #isNamed(file: FolderFile, tag: string): boolean {
    return this.#names.get(file)!.some((series) => series.has(tag));
  }

  /** A file that begins another chain is not judged against this one. */
  #isFree(file: FolderFile, tag: string): boolean {
    const { begins, mispacked } = this.#looks.get(file)!;
    return !this.taken.has(file) && !mispacked && begins.every((other) => other === tag);
  }

  #freeNamed(tag: string): FolderFile[] {
    return (this.#named.get(this.#chainNames.seriesOf(tag)) ?? []).filter((file) => this.#isFree(file, tag));
  }

  /** If all generations start with one header, the next one's file is most likely named next to the last one's. */
  #nearestFirst(files: FolderFile[], tag: string): FolderFile[] {
    const last = this.#lastPlaced.get(this.#chainNames.seriesOf(tag));
    if (!last || files.length < 3) return files;
    const sorted = [...files, last].sort((a, b) => byName(a.path, b.path));
    const at = sorted.indexOf(last);
    const distances = new Map(sorted.map((file, index) => [file, Math.abs(index - at)]));
    return files.toSorted((a, b) => distances.get(a)! - distances.get(b)!);
  }

  /** Tries each file that may be the first, and keeps the order that matches most. */
  async #order(
    reading: Reading,
    anchored: number,
    tag: string,
    firsts: readonly FolderFile[],
    { isExact, isRotated }: { isExact: boolean; isRotated: boolean },
  ): Promise<FolderFile[]> {
    if (firsts.length === 0) return [];
    const isNamed = (file: FolderFile): boolean => this.#isNamed(file, tag);
    // A later part may start as a chain does, with a header or a banner, so such files are tried too, but last.
    const later = [...this.#looks]
      .filter(([file, { mispacked }]) => !this.taken.has(file) && !mispacked && this.#mayHold(file, tag))
      .sort(([, a], [, b]) => Math.sign(a.begins.length) - Math.sign(b.begins.length))
      .map(([file]) => file);
    const [named, unnamed] = [firsts.filter(isNamed), firsts.filter((file) => !isNamed(file))];
    const plainParts = later.filter((file) => this.#looks.get(file)!.begins.length === 0);
    // The likeliest and cheapest searches come first, since other files in between would spoil each run.
    const searches: [firsts: FolderFile[], pool: FolderFile[]][] = [
      [named, isRotated ? [] : later.filter(isNamed)],
      [unnamed, []],
      [[...named, ...unnamed], plainParts],
      [[...named, ...unnamed], plainParts.length < later.length && !isRotated ? later : []],
    ];
    const search = new OrderSearch<FolderFile>(reading, anchored);
    let best: (PartOrder<FolderFile> & { first: FolderFile }) | undefined;
    for (const [starts, pool] of searches) {
      if (best?.matched === anchored) break;
      for (const first of starts) {
        const order = await search.find([first, ...pool.filter((file) => file !== first)], first);
        // Of two files that match as much, the longer may be another chain that starts alike.
        if (!best || (order.matched - best.matched || best.records - order.records) > 0) best = { ...order, first };
        if (best.matched === anchored && best.records === anchored) break;
      }
    }
    const { placed, matched, first } = best!;
    if (isExact && matched < anchored) return [];
    const files = placed.length > 0 ? placed : [first];
    // What the anchors still lack can only be in the other files of that name, which are therefore judged too.
    const rest = later.filter(
      (file) => isNamed(file) && !files.includes(file) && this.#looks.get(file)!.begins.length === 0,
    );
    return matched < anchored && !isRotated ? [...files, ...rest.sort((a, b) => byName(b.path, a.path))] : files;
  }
}
