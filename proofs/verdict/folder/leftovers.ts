import { chainTag, isChainName } from '../../anchor/names.js';
import { toHex } from '../../encoding.js';
import { parseScheme } from '../../private/scheme.js';
import { isSpecified } from '../../profiles/registry.js';
import type { Witnessing } from '../decide.js';
import { byName, OrderSearch, type PartOrder } from '../part-order.js';
import { planReading, type ChainSubject, type Reading } from '../reading.js';
import type { Outcome } from '../reasons.js';
import { ChainStarts, namesSuggestedBy, type FileStart } from './by-content.js';
import { addTo, type FolderFile, type SkippedFile } from './files.js';
import { kindByPath } from './pass-over.js';

/** What was found for a listed chain that no file's name or first record had settled. */
export interface Placement {
  /** Its files, oldest first. */
  files: FolderFile[];
  /** Its name, if one of the files suggests it. */
  name?: string;
  /** Set if the chain may be in the folder, in a file that cannot count for it or cannot be compared with it. */
  doubt?: Outcome;
}

/** Matches the files that no chain has taken with the listed chains that have no sound file, by content. */
export class Leftovers {
  /** The files that hold a chain but cannot count for it, or that cannot be read. */
  readonly skipped = new Map<FolderFile, SkippedFile>();
  readonly taken = new Set<FolderFile>();
  readonly #subject: ChainSubject;
  readonly #starts = new ChainStarts();
  /** For each file, the names that it suggests by their tags, as far as those are on the roster. */
  readonly #names = new Map<FolderFile, Map<string, string>>();
  readonly #looks = new Map<FolderFile, FileStart>();
  readonly #beginning = new Map<string, FolderFile[]>();
  readonly #named = new Map<string, FolderFile[]>();
  #isAnyMispacked = false;

  constructor(subject: ChainSubject) {
    this.#subject = subject;
  }

  async addChain({ state }: Witnessing): Promise<void> {
    this.#starts.add(state, await planReading(state, this.#subject));
  }

  /** Call this once every chain has been added. */
  async addFile(file: FolderFile, roster: ReadonlySet<string>): Promise<void> {
    const start = await this.#starts.look(file);
    if (kindByPath(file.path)) {
      // Nobody looks for records in a README, so the true chain could be hidden there while a reader is shown a forgery.
      if (start.begins.length > 0) this.skipped.set(file, { file: file.path, code: 'holds-records' });
    } else {
      const names = [...namesSuggestedBy(file.path), start.name].filter(isChainName);
      const byTag = names.map((name) => [toHex(chainTag(this.#subject.tenant!, name)), name] as const);
      this.#names.set(file, new Map(byTag.filter(([tag]) => roster.has(tag))));
      this.#looks.set(file, start);
      for (const tag of this.#names.get(file)!.keys()) addTo(this.#named, tag, file);
      if (start.mispacked) this.skipped.set(file, { file: file.path, code: 'unreadable', error: start.mispacked });
      this.#isAnyMispacked ||= start.mispacked !== undefined;
    }
    for (const tag of start.begins) addTo(this.#beginning, tag, file);
  }

  /** Finds a chain's files, and takes them. Call it for one chain at a time. */
  async place({ state }: Witnessing): Promise<Placement> {
    const tag = toHex(state.tag);
    const reading = await planReading(state, this.#subject);
    const beginning = (this.#beginning.get(tag) ?? []).filter((file) => !this.taken.has(file));
    // A file that begins another chain is not judged against this one.
    const named = (this.#named.get(tag) ?? []).filter((file) => this.#isFree(file, tag));
    let files = await this.#order(
      reading,
      state.anchored,
      tag,
      beginning.filter((file) => this.#mayHold(file, tag)),
    );
    const isSelfNaming = isSpecified(state.profile && parseScheme(state.profile).profile);
    if (files.length === 0 && beginning.length === 0 && !isSelfNaming && (named.length === 1 || !reading.lacking))
      files = await this.#order(reading, state.anchored, tag, named);
    for (const file of files) this.taken.add(file);

    for (const file of beginning.filter((one) => !this.taken.has(one) && !this.skipped.has(one))) {
      const [other] = this.#mayHold(file, tag) ? [] : this.#names.get(file)!.values();
      this.skipped.set(
        file,
        other
          ? { file: file.path, code: 'named-otherwise', other }
          : { file: file.path, code: 'same-chain', other: files[0]!.path },
      );
    }
    const name = files.map((file) => this.#names.get(file)!.get(tag)).find(Boolean);
    const isHidden = files.length === 0 && beginning.length > 0;
    const isSpare = ({ begins }: FileStart): boolean => begins.every((other) => this.#beginning.get(other)!.length > 1);
    const hasOthers =
      reading.lacking && [...this.#looks].some(([file, start]) => !this.taken.has(file) && isSpare(start));
    const unchecked =
      isHidden || this.#isAnyMispacked ? ({ reason: 'unchecked-files', cause: 'may-be-here' } as const) : undefined;
    return { files, name, doubt: (hasOthers && !isSelfNaming ? reading.lacking : undefined) ?? unchecked };
  }

  /** A reader goes by a file's name, so one that is named for another of the tenant's chains cannot stand for this one. */
  #mayHold(file: FolderFile, tag: string): boolean {
    const names = this.#names.get(file);
    return names !== undefined && (names.size === 0 || names.has(tag));
  }

  #isFree(file: FolderFile, tag: string): boolean {
    const { begins, mispacked } = this.#looks.get(file)!;
    return !this.taken.has(file) && !mispacked && begins.every((other) => other === tag);
  }

  /** Tries each file that may be the first, and keeps the order that matches most. */
  async #order(reading: Reading, anchored: number, tag: string, firsts: readonly FolderFile[]): Promise<FolderFile[]> {
    if (firsts.length === 0) return [];
    const isNamed = (file: FolderFile): boolean => this.#names.get(file)!.has(tag);
    // A later part may start as a chain does, with a header or a banner, so such files are tried too, but last.
    const later = [...this.#looks]
      .filter(([file, { mispacked }]) => !this.taken.has(file) && !mispacked && this.#mayHold(file, tag))
      .sort(([, a], [, b]) => Math.sign(a.begins.length) - Math.sign(b.begins.length))
      .map(([file]) => file);
    const [named, unnamed] = [firsts.filter(isNamed), firsts.filter((file) => !isNamed(file))];
    const plainParts = later.filter((file) => this.#looks.get(file)!.begins.length === 0);
    // The likeliest and cheapest searches come first, since other files in between would spoil each run.
    const searches: [firsts: FolderFile[], pool: FolderFile[]][] = [
      [named, later.filter(isNamed)],
      [unnamed, []],
      [[...named, ...unnamed], plainParts],
      [[...named, ...unnamed], plainParts.length < later.length ? later : []],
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
    const files = placed.length > 0 ? placed : [first];
    // What the anchors still lack can only be in the other files of that name, which are therefore judged too.
    const rest = later.filter(
      (file) => isNamed(file) && !files.includes(file) && this.#looks.get(file)!.begins.length === 0,
    );
    return matched < anchored ? [...files, ...rest.sort((a, b) => byName(b.path, a.path))] : files;
  }
}
