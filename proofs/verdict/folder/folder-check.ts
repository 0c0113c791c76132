import type { Anchor } from '../../anchor/leaf.js';
import { hexToBytes } from '../../encoding.js';
import { isInUse, readDescription } from '../../formats/find.js';
import type { JsonFormat } from '../../formats/format.js';
import type { JsonObject } from '../../json/strict.js';
import { parseScheme } from '../../private/scheme.js';
import type { Vocabulary } from '../../profiles/profile.js';
import { isSpecified } from '../../profiles/registry.js';
import { requiredLength } from '../as-of.js';
import { readChainState } from '../chain-state.js';
import type { VerifyHooks } from '../comparison.js';
import { decideWithinPeriod, unless, type Witnessing } from '../decide.js';
import { expiredAt, witnessedTimeOf } from '../expiry.js';
import { WHOLE_CHAIN, type RecordRange, type Server } from '../inputs.js';
import type { Poll } from '../poll.js';
import { findReader, type ChainSubject } from '../reading.js';
import { worstOf, type Outcome } from '../reasons.js';
import type { DecisionContext } from '../context.js';
import { anchoredProfile, firstTimes, longestAnchored, startTimes, type StatusAnswer } from '../statuses.js';
import { checkAbsent, expiredChain, type ExpiredChain } from './absent.js';
import { ChainStarts } from './by-content.js';
import { ChainAssembler, decideOnFiles } from './chain-assembler.js';
import { ChainNames, type NamedSeries } from './chain-names.js';
import { findShorterCopies } from './copies.js';
import type { ChainPart, FolderFile, SkippedFile } from './files.js';
import { Leftovers } from './leftovers.js';
import { classifyOtherFile, kindByPath, type BundleTest } from './pass-over.js';
import { RecorderFolders, type FolderChain } from './recorders.js';
import { sortFolder, type SortedFolder } from './sort.js';

const CHAINS_AT_ONCE = 16;

export interface FolderSubject extends Pick<ChainSubject, 'tenantKey' | 'descriptions' | 'profile' | 'workers'> {
  tenant: string;
  /** Set if the files were given as those of this series. */
  series?: string;
  files: readonly FolderFile[];
  /** Entries that could not be listed as files, such as links to folders. */
  unlisted: readonly { file: string; error: unknown }[];
  /** Whether the auditor chose to exclude this file. */
  isExcluded(path: string): boolean;
  isBundle: BundleTest;
  vocabulary?: Vocabulary;
}

/** Callbacks that receive each chain as it is decided, so that a large folder's anchors are never all in memory. */
export interface FolderHooks<Hooks extends ChainHooks> {
  /** Creates the hooks for one reading of one chain. `onChain` gets them back. */
  hooksFor(witnessing: Witnessing): Hooks;
  onChain(decision: FolderChain, hooks: Hooks): void;
  /** Called for a listed chain that has no file, and has not expired. If `outcome` is undefined, it began too late. */
  onAbsent(witnessing: Witnessing, outcome: Outcome | undefined): void;
  onProgress?(done: number, total: number): void;
}

export type ChainHooks = VerifyHooks & { onAction?: (event: JsonObject, record: number) => void };

/** The chains that must be there. Tags are in hex. */
export interface ChainList {
  listed: ReadonlySet<string>;
  latest(tag: string): Promise<Poll<StatusAnswer>>;
}

export interface FilesDecision {
  outcome?: Outcome;
  /** Whether any chain is here, may be, or has expired. */
  hasChain: boolean;
  /**
   * Whether a listed chain's records were found only in a file that cannot count for it, such as a README. The chain
   * may then be missing, without being reported so.
   */
  hasMisplaced: boolean;
  /** The time at which each server took the first anchor of the first chain on the list. */
  tenantSince: ReadonlyMap<Server, number>;
  /** The most uncovered records that one rotated series has. The allowed tail is for all its generations together. */
  longestTail: number;
  expired: ExpiredChain[];
  names: ChainNames;
  skipped: SkippedFile[];
}

type Decided<Hooks> = FolderChain & { hooks: Hooks };

/** Runs `action` on a few chains at a time, and starts no more once one has failed. */
export async function forEachChain<T>(chains: Iterable<T>, action: (chain: T) => Promise<void>): Promise<void> {
  // A loop that throws ends the generator, and with it the other loops.
  const queue = (function* () {
    yield* chains;
  })();
  const work = async (): Promise<void> => {
    for (const chain of queue) await action(chain);
  };
  await Promise.all(Array.from({ length: CHAINS_AT_ONCE }, work));
}

/** Holds a set of files against a list of chains. Start at `run`. */
export class FolderCheck<Hooks extends ChainHooks> {
  readonly #context: DecisionContext;
  readonly #subject: FolderSubject;
  readonly #hooks: FolderHooks<Hooks>;
  readonly #list: ChainList;
  readonly #names: ChainNames;
  readonly #reading: ChainSubject;
  /** The first anchors' times, for the first chain of the list and of each series. */
  readonly #firstChains = new Map<string, Promise<Poll<StatusAnswer>>>();
  readonly #anchoredProfiles = new Set<string>();
  /** The tags of the chains that got a verdict, each with how many records its files have past its anchors. */
  readonly #found = new Map<string, number>();
  readonly #expired = new Map<string, ExpiredChain>();
  /** For a chain that was sought by content: why it may be here although no file counts for it. */
  readonly #doubts = new Map<string, Outcome | undefined>();
  /** Decisions that rest on a guess from a file's name or first record, and that its content may yet overturn. */
  readonly #guesses = new Map<FolderFile, Decided<Hooks>>();
  readonly #skipped: SkippedFile[] = [];
  readonly #links: FolderFile[] = [];
  readonly #checkedPaths = new Set<string>();
  /** How many uncovered records each rotated series has, in all its generations. */
  readonly #seriesTails = new Map<NamedSeries, number>();
  #chainsOutcome: Outcome | undefined;

  constructor(context: DecisionContext, subject: FolderSubject, hooks: FolderHooks<Hooks>, list: ChainList) {
    const { tenant, vocabulary, tenantKey, profile, workers } = subject;
    this.#context = context;
    this.#subject = subject;
    this.#hooks = hooks;
    this.#list = list;
    this.#names = new ChainNames(tenant, list.listed);
    this.#reading = { tenant, vocabulary, tenantKey, profile, workers };
  }

  /** The outcome is the worst of three: those of the chains that are here, of those that are absent, and of other files. */
  async run(): Promise<FilesDecision> {
    const { tenant, series, descriptions = [] } = this.#subject;
    const { listed } = this.#list;
    const files = this.#filesToCheck();
    this.#names.find([series]);
    for (const { path } of files) this.#names.suggestedBy(path);
    const sorted = await sortFolder(files, tenant, listed, this.#names);
    const travelling = await findDescriptions(sorted.rest);
    this.#reading.descriptions = [...descriptions, ...travelling.values()];
    const starts = new ChainStarts(this.#reading);

    const recorders = await this.#decideByName(sorted, starts);
    const others = await this.#classifyOthers(sorted, { recorders, starts, travelling });
    const open = [...listed].filter((tag) => !this.#found.has(tag) && !sorted.misnamed.has(tag));
    await this.#decideByContent(open, others);
    const absentOutcome = await this.#decideAbsent(open.filter((tag) => !this.#found.has(tag)));

    for (const [file, description] of travelling)
      if (!isInUse(description, this.#reading.descriptions, this.#anchoredProfiles))
        others.set(file, { file: file.path, code: 'unused-format' });
    const ofRecorders = recorders.skipped.filter(({ file }) => !this.#subject.isExcluded(file));
    const skipped = [
      ...this.#skipped,
      ...sorted.skipped,
      ...others.values(),
      ...ofRecorders,
      ...this.#classifyLinks([...others.values()]),
    ];
    const longestTail = [...this.#seriesTails.values()].reduce((a, b) => Math.max(a, b), 0);
    const isTooLong = longestTail > this.#context.question.allowTail;
    const tailsOutcome = isTooLong ? ({ reason: 'unanchored-tail' } as const) : undefined;
    const filesOutcome = unless(
      skipped.every(({ isPassedOver }) => isPassedOver),
      'unchecked-files',
    );
    const expired = [...listed].flatMap((tag) => (this.#found.has(tag) ? [] : (this.#expired.get(tag) ?? [])));
    return {
      outcome: worstOf(this.#chainsOutcome, tailsOutcome, absentOutcome, filesOutcome),
      longestTail,
      hasChain:
        this.#found.size + sorted.misnamed.size + expired.length > 0 || [...this.#doubts.values()].some(Boolean),
      hasMisplaced: [...sorted.misnamed].some((tag) => listed.has(tag) && !this.#found.has(tag)),
      tenantSince: await this.#since(listed.keys()),
      expired,
      names: this.#names,
      skipped,
    };
  }

  /** Sets aside what the auditor excluded, what could not be listed, and links, whose files are checked in their place. */
  #filesToCheck(): FolderFile[] {
    const subject = this.#subject;
    const passOver = (file: string): false => {
      this.#skipped.push({ file, code: 'excluded', isPassedOver: true });
      return false;
    };
    for (const { file, error } of subject.unlisted)
      if (subject.isExcluded(file)) passOver(file);
      else this.#skipped.push({ file, code: 'unreadable', error });
    return subject.files.filter((file) => {
      if (subject.isExcluded(file.path)) return passOver(file.path);
      return !(this.#isLinkWithinChain(file) && this.#links.push(file));
    });
  }

  /** A link is passed over only if its file was checked as a chain's, or is empty. Any other could show anything. */
  #classifyLinks(others: readonly SkippedFile[]): SkippedFile[] {
    const empty = new Set(others.flatMap(({ file, code }) => (code === 'empty' ? file : [])));
    return this.#links.map(({ path, linksTo }) =>
      this.#checkedPaths.has(linksTo!) || empty.has(linksTo!)
        ? { file: path, code: 'link', isPassedOver: true }
        : { file: path, code: 'unknown' },
    );
  }

  /** A reader goes by a link's name, so the file that it leads to must be of the chain that this name suggests. */
  #isLinkWithinChain({ path, linksTo }: FolderFile): boolean {
    if (linksTo === undefined || this.#subject.isExcluded(linksTo) || kindByPath(linksTo)) return false;
    const [own, target] = [path, linksTo].map((one) => this.#names.suggestedBy(one));
    if (own!.length === 0 || own!.some((series) => target!.includes(series))) return true;
    if (target!.length === 0) this.#names.addLink(path, linksTo);
    return target!.length === 0;
  }

  /** Decides on the chains whose files name them. */
  async #decideByName(sorted: SortedFolder, starts: ChainStarts): Promise<RecorderFolders> {
    const shorter = await findShorterCopies(sorted.parts);
    for (const [{ file }, longer] of shorter)
      this.#skipped.push({ file: file.path, code: 'shorter-copy', other: longer.file.path });
    const parts = sorted.parts.filter((part) => !shorter.has(part));
    const assembler = new ChainAssembler(parts);
    const recorders = new RecorderFolders(parts, sorted.rest);
    /** By the tag of each file that was read: whether its chain was read without a bad record. */
    const readToEnd = new Map<string, boolean>();

    const decideFrom = async (first: ChainPart): Promise<void> => {
      const start = { first: Math.max(1, first.start), head: first.head };
      const begin = (last: number): Promise<{ witnessing: Witnessing; hooks: Hooks }> =>
        this.#begin(first.tag, { first: start.first, last });
      for await (const read of assembler.decide(first, { ...this.#reading, chain: first.chain, start }, begin)) {
        const { tag, profile, anchors } = read.witnessing!.state;
        await starts.add(tag, profile, () => (start.first === 1 ? anchors.history.first?.anchor : undefined));
        const decision = { ...(await recorders.check(read, read.hooks.onAction)), hooks: read.hooks };
        for (const part of decision.parts) readToEnd.set(part.tag, !decision.file.badRecord);
        const isKept = isGuess(decision, this.#list.listed) && !this.#guesses.has(first.file);
        if (isKept) this.#guesses.set(first.file, decision);
        else this.#accept(decision);
      }
      this.#hooks.onProgress?.(assembler.read.size, parts.length);
    };

    const unread = (): ChainPart[] => parts.filter((part) => !assembler.read.has(part));
    await this.#askAbout(
      parts.filter(({ follows }) => follows === undefined),
      decideFrom,
    );
    // If a chain's first file is absent, read it from the earliest file that is here.
    const latestFirst = unread().sort((a, b) => b.start - a.start);
    const withoutStart = new Map(latestFirst.filter(({ tag }) => !readToEnd.has(tag)).map((part) => [part.tag, part]));
    await this.#askAbout([...withoutStart.values()], decideFrom);

    for (const { file, tag } of unread())
      this.#skipped.push({ file: file.path, code: readToEnd.get(tag) ? 'overlap' : 'after-break' });
    for (const [{ file }, goesFurther] of assembler.overlapping)
      this.#skipped.push({ file: file.path, code: goesFurther ? 'needed-overlap' : 'overlap' });
    return recorders;
  }

  async #classifyOthers(
    { rest, sameNameAs }: SortedFolder,
    known: { recorders: RecorderFolders; starts: ChainStarts; travelling: Map<FolderFile, JsonFormat> },
  ): Promise<Map<FolderFile, SkippedFile>> {
    const { recorders, starts, travelling } = known;
    const others = new Map<FolderFile, SkippedFile>();
    for (const file of rest.filter((one) => !recorders.checked.has(one))) {
      const [{ path }, other] = [file, sameNameAs.get(file)];
      if (travelling.has(file)) others.set(file, { file: path, code: 'format', isPassedOver: true });
      else if (other !== undefined) others.set(file, { file: path, code: 'same-name', other });
      else if (kindByPath(path) && (await starts.look(file)).begins.length > 0)
        others.set(file, { file: path, code: 'holds-records' });
      else others.set(file, await classifyOtherFile(file, this.#subject.isBundle, recorders.pathWithin(file)));
    }
    return others;
  }

  /** Looks for the remaining chains among the remaining files, and takes those that it finds out of `others`. */
  async #decideByContent(open: readonly string[], others: Map<FolderFile, SkippedFile>): Promise<void> {
    const unclaimed = [...others].filter(([{ path }, { isPassedOver }]) => !isPassedOver || kindByPath(path));
    const candidates = open.length > 0 ? [...this.#guesses.keys(), ...unclaimed.map(([file]) => file)] : [];
    const leftovers = new Leftovers({ ...this.#reading, series: this.#subject.series }, this.#names);
    const profiles = new Map<string, string | undefined>();
    const needsStatuses = candidates.length > 0 || this.#context.question.since !== undefined;
    await this.#askAbout(needsStatuses ? open : [], async (tag) => {
      const poll = await this.#latest(tag);
      const lastWitnessed = expiredAt(this.#context.question, poll);
      if (lastWitnessed !== undefined) this.#noteExpired(poll, tag, longestAnchored(poll.answers), lastWitnessed);
      if (candidates.length === 0) return;
      profiles.set(tag, anchoredProfile(poll.answers));
      const firstAnchor = async (): Promise<Anchor | undefined> =>
        (await this.#query(tag, { first: 1, last: 0 })).state.anchors.history.first?.anchor;
      await leftovers.starts.add(hexToBytes(tag), profiles.get(tag), firstAnchor);
    });
    for (const file of candidates) await leftovers.addFile(file);
    if (candidates.length > 0) await this.#placeAll(open, leftovers, profiles);

    for (const [file, guess] of this.#guesses) {
      const { tag } = guess.parts[0]!;
      const isOverturned =
        leftovers.taken.has(file) || leftovers.skipped.has(file) || (this.#doubts.has(tag) && this.#found.has(tag));
      if (!isOverturned) this.#accept(guess);
      else if (!leftovers.taken.has(file)) others.set(file, await classifyOtherFile(file, this.#subject.isBundle));
    }
    for (const [file, skipped] of leftovers.skipped) if (others.has(file)) others.set(file, skipped);
    for (const file of leftovers.taken) others.delete(file);
  }

  /** Tries the surest matches first, so that a chain whose file is gone cannot take that of another. */
  async #placeAll(
    open: readonly string[],
    leftovers: Leftovers,
    profiles: Map<string, string | undefined>,
  ): Promise<void> {
    const take = (decision: Decided<Hooks>): void => {
      for (const { file } of decision.parts) leftovers.taken.add(file);
      this.#doubts.set(decision.parts[0]!.tag, this.#doubts.get(decision.parts[0]!.tag));
      this.#accept(decision);
    };
    const alone = open.filter((tag) => leftovers.soleFile(tag));
    await this.#askAbout(alone, async (tag) => {
      const file = leftovers.soleFile(tag);
      const decision = file && (await decideWithinPeriod((last) => this.#decideOn(tag, [file], { first: 1, last })));
      if (decision && !decision.failure && decision.file.records >= decision.witnessing!.state.anchored) take(decision);
    });

    const place = async (tag: string, isExact: boolean): Promise<void> => {
      const witnessing = await this.#query(tag, WHOLE_CHAIN);
      const { files, doubt } = await leftovers.place(witnessing, isExact);
      this.#doubts.set(tag, doubt);
      if (files.length === 0) return;
      const decision = await this.#decideOn(tag, files, WHOLE_CHAIN, witnessing);
      // Without the key, the rest of a short chain may be in any of the other files, and its own may be in any order.
      const isExcused = decision.lacking && decision.failure && (doubt || files.length > 1);
      take({ ...decision, ...(isExcused && { outcome: decision.lacking, failure: undefined }) });
    };
    const placeLaterParts = async (tag: string): Promise<void> => {
      const { reader } = await findReader(profiles.get(tag), this.#reading);
      if (!reader?.hasPositions || !profiles.get(tag) || isSpecified(parseScheme(profiles.get(tag)!).profile)) return;
      const { files, first, areNamed } = await leftovers.laterParts(tag, reader);
      if (files.length === 0) return;
      const decision = await decideWithinPeriod((last) => this.#decideOn(tag, files, { first, last }));
      if (areNamed || (decision.covered > 0 && !decision.file.badRecord && !decision.file.differs)) take(decision);
    };
    const left = (): string[] =>
      open.filter((tag) => !this.#found.has(tag)).sort((a, b) => +this.#expired.has(a) - +this.#expired.has(b));
    for (const tag of left()) await (leftovers.isBegun(tag) ? place(tag, true) : placeLaterParts(tag));
    for (const tag of left()) if (!this.#expired.has(tag) || leftovers.soleFile(tag)) await place(tag, false);
  }

  async #decideAbsent(absent: readonly string[]): Promise<Outcome | undefined> {
    let worst: Outcome | undefined;
    const unexplained = absent.filter((tag) => !this.#expired.has(tag));
    await this.#askAbout(unexplained, async (tag) => {
      const witnessing = await this.#query(tag, { first: 1, last: 0 });
      const { question, state } = witnessing;
      const absence = checkAbsent(witnessing);
      const required = requiredLength(question, state);
      if (!absence && required > 0)
        return this.#noteExpired(state, tag, required, witnessedTimeOf(question, state, required));
      const doubt = this.#doubts.get(tag) ?? this.#mayBeJoined(tag, required);
      const outcome = (absence?.reason === 'missing-chain' && doubt) || absence;
      worst = worstOf(worst, outcome);
      this.#hooks.onAbsent(witnessing, outcome);
    });
    return worst;
  }

  /** Runs an action that asks about a chain on each of these, so that their statuses can be fetched together. */
  #askAbout<T extends string | ChainPart>(chains: readonly T[], action: (chain: T) => Promise<void>): Promise<void> {
    const tags = chains.map((chain) => (typeof chain === 'string' ? chain : chain.tag));
    this.#context.evidence.expect?.(tags.filter((tag) => this.#list.listed.has(tag)));
    return forEachChain(chains, action);
  }

  /** A generation is not called missing if its records could be those that follow an earlier one's in its file. */
  #mayBeJoined(tag: string, records: number): Outcome | undefined {
    const tags = [...(this.#names.seriesOf(tag)?.keys() ?? [])];
    const before = tags.slice(0, tags.indexOf(tag)).findLast((one) => this.#found.has(one));
    return before && this.#found.get(before)! >= records ? { reason: 'unchecked-files', cause: 'joined' } : undefined;
  }

  #noteExpired(poll: Poll<StatusAnswer>, tag: string, length: number, lastWitnessed: number): void {
    this.#expired.set(tag, expiredChain(this.#context.question, poll, { tag, length, lastWitnessed }));
  }

  #accept(decision: Decided<Hooks>): void {
    this.#chainsOutcome = worstOf(this.#chainsOutcome, decision.outcome);
    // Only the first file's tag counts as found. After a rollover a later part names another chain, and it must not
    // count as the file of an anchored chain with that name.
    this.#found.set(decision.parts[0]!.tag, decision.file.records - decision.witnessing!.state.anchored);
    for (const { file } of decision.parts) this.#checkedPaths.add(file.path);
    const series = this.#names.seriesOf(decision.parts[0]!.tag);
    if (series && series.size > 1) this.#seriesTails.set(series, (this.#seriesTails.get(series) ?? 0) + decision.tail);
    this.#hooks.onChain(decision, decision.hooks);
  }

  async #decideOn(tag: string, files: FolderFile[], range: RecordRange, known?: Witnessing): Promise<Decided<Hooks>> {
    const { witnessing, hooks } = await this.#begin(tag, range, known);
    const chain = this.#names.nameOf(tag);
    const opened = files.map((file) => ({ name: file.path, bytes: file.open() }));
    const decision = await decideOnFiles(witnessing, { ...this.#reading, chain, start: range }, opened, hooks);
    return { ...decision, hooks, parts: files.map((file) => ({ file, chain, tag, start: range.first })) };
  }

  async #begin(tag: string, range: RecordRange, known?: Witnessing): Promise<{ witnessing: Witnessing; hooks: Hooks }> {
    const witnessing = known ?? (await this.#query(tag, range));
    return { witnessing, hooks: this.#hooks.hooksFor(witnessing) };
  }

  async #query(tag: string, range: RecordRange): Promise<Witnessing> {
    const state = await readChainState(this.#context, hexToBytes(tag), await this.#latest(tag), range);
    const [first = tag] = this.#names.seriesOf(tag)?.keys() ?? [];
    // A chain that began after the as-of time may be absent only on the word of mirrors that already had the tenant.
    state.tenantSince = await this.#since(this.#list.listed.keys());
    if (first !== tag) state.seriesSince = await this.#since([first], startTimes);
    return { question: this.#context.question, state };
  }

  async #latest(tag: string): Promise<Poll<StatusAnswer>> {
    const poll = await this.#list.latest(tag);
    const profile = anchoredProfile(poll.answers);
    if (profile) this.#anchoredProfiles.add(parseScheme(profile).profile);
    return poll;
  }

  /** When each server took the first anchor of the first of these chains. */
  async #since([tag]: Iterable<string>, timesOf = firstTimes): Promise<Map<Server, number>> {
    if (tag === undefined) return new Map();
    if (!this.#firstChains.has(tag)) this.#firstChains.set(tag, this.#list.latest(tag));
    return timesOf((await this.#firstChains.get(tag)!).answers);
  }
}

async function findDescriptions(files: readonly FolderFile[]): Promise<Map<FolderFile, JsonFormat>> {
  const found = new Map<FolderFile, JsonFormat>();
  for (const file of files) {
    const description = await readDescription(file.open());
    if (description) found.set(file, description);
  }
  return found;
}

/**
 * Whether a file may have been taken for the wrong chain. That is so if only its name tied it to a chain that it fails,
 * or if the chain that its records name was never anchored, since it may be anchored as lines under another name.
 */
function isGuess({ outcome, failure, profile, parts }: FolderChain, listed: ReadonlySet<string>): boolean {
  if (parts.length > 1 || !outcome) return false;
  return listed.has(parts[0]!.tag) ? failure !== undefined && !isSpecified(profile) && parts[0]!.start === 1 : true;
}
