// This folder decides the verdict on a folder of files, which must hold all of a tenant's chains and nothing that could
// mislead a reader. Start at `decideFolder` below. sort.ts assigns files to chains, chain-assembler.ts orders each
// chain's files, leftovers.ts matches the remaining ones by content, and pass-over.ts classifies the rest.
// Each chain's verdict comes from `decideChain`. The checks here can make the folder's verdict worse, never better.

import pLimit from 'p-limit';
import { tenantTag } from '../../anchor/names.js';
import { hexToBytes } from '../../encoding.js';
import { isInUse, readDescription } from '../../formats/find.js';
import type { JsonFormat } from '../../formats/format.js';
import type { JsonObject } from '../../json/strict.js';
import { parseScheme } from '../../private/scheme.js';
import type { Vocabulary } from '../../profiles/profile.js';
import { isSpecified } from '../../profiles/registry.js';
import { checkAsOf, requiredLength } from '../as-of.js';
import { queryStatuses } from '../chain-state.js';
import type { VerifyHooks } from '../comparison.js';
import { unless, type Witnessing } from '../decide.js';
import type { Server } from '../inputs.js';
import { checkAge, checkComplete, checkNoSplitView, isComplete } from '../poll.js';
import { queryChain, unlistedChain } from '../query.js';
import { planReading, type ChainSubject } from '../reading.js';
import { worstOf, type Outcome } from '../reasons.js';
import { queryRoster, type TenantRoster } from '../roster.js';
import type { DecisionContext } from '../statements.js';
import { ChainStarts } from './by-content.js';
import { ChainAssembler, decideOnFiles } from './chain-assembler.js';
import { findShorterCopies } from './copies.js';
import type { ChainPart, FolderFile, SkippedFile } from './files.js';
import { Leftovers } from './leftovers.js';
import { classifyOtherFile, kindByPath, type BundleTest } from './pass-over.js';
import { RecorderFolders, type FolderChain } from './recorders.js';
import { sortFolder } from './sort.js';

const CHAINS_AT_ONCE = 16;

export interface FolderSubject extends Pick<ChainSubject, 'tenantKey' | 'descriptions'> {
  tenant: string;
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
  /** Called for a chain on the roster that has no file. If `outcome` is undefined, the as-of time excuses it. */
  onAbsent(witnessing: Witnessing, outcome: Outcome | undefined): void;
  onProgress?(done: number, total: number): void;
}

export type ChainHooks = VerifyHooks & { onAction?: (event: JsonObject, record: number) => void };

export interface FolderDecision {
  outcome?: Outcome;
  /** Whether the outcome comes from the rosters, and not from a chain or a file. */
  isOfRoster: boolean;
  /**
   * Whether a listed chain's records were found only in a file that cannot count for it, such as a README. The chain
   * may then be missing, without being reported so.
   */
  hasMisplaced: boolean;
  roster: TenantRoster;
  /** The time at which each server took the first anchor of the tenant's first chain. */
  tenantSince: ReadonlyMap<Server, number>;
  skipped: SkippedFile[];
}

/** Runs `action` on a few chains at a time, and starts no more once one has failed. */
export async function forEachChain<T>(chains: readonly T[], action: (chain: T) => Promise<void>): Promise<void> {
  const limit = pLimit(CHAINS_AT_ONCE);
  await Promise.all(chains.map((chain) => limit(action, chain))).finally(() => limit.clearQueue());
}

/**
 * Reaches one verdict on a folder. It is the worst of four outcomes: those of the rosters, of the chains that are here,
 * of the listed chains that are absent, and of the files that belong to no chain.
 */
export async function decideFolder<Hooks extends ChainHooks>(
  context: DecisionContext,
  subject: FolderSubject,
  hooks: FolderHooks<Hooks>,
): Promise<FolderDecision> {
  const { question } = context;
  const { tenant, vocabulary } = subject;
  const roster = await queryRoster(context, tenantTag(tenant));
  const listed = new Set(roster.tags);
  const tenantSince = await queryTenantSince(context, roster);
  const anchoredProfiles = new Set<string>();
  const query = async (tag: string): Promise<Witnessing> => {
    const isUnlisted = !listed.has(tag) && roster.isWhole && isComplete(question, roster);
    const state = await (isUnlisted
      ? unlistedChain(context, roster, hexToBytes(tag))
      : queryChain(context, hexToBytes(tag)));
    if (state.profile) anchoredProfiles.add(parseScheme(state.profile).profile);
    return { question, state: { ...state, tenantSince } };
  };

  const included = subject.files.filter(({ path }) => !subject.isExcluded(path));
  const { skipped, rest, misnamed, sameNameAs, ...sorted } = await sortFolder(included, tenant, listed);
  const travelling = await findDescriptions(rest);
  const descriptions = [...(subject.descriptions ?? []), ...travelling.values()];
  const reading: ChainSubject = { tenant, vocabulary, tenantKey: subject.tenantKey, descriptions };
  const shorter = await findShorterCopies(sorted.parts);
  for (const [{ file }, longer] of shorter)
    skipped.push({ file: file.path, code: 'shorter-copy', other: longer.file.path });
  const parts = sorted.parts.filter((part) => !shorter.has(part));
  const assembler = new ChainAssembler(parts);
  const recorders = new RecorderFolders(parts, rest);
  /** The tags of the chains that got a verdict. */
  const found = new Set<string>();
  /** By the tag of each file that was read: whether its chain was read without a bad record. */
  const readToEnd = new Map<string, boolean>();
  /** Decisions that rest on a guess from a file's name or first record, and that its content may yet overturn. */
  const guesses = new Map<FolderFile, { decision: FolderChain; hooks: Hooks }>();
  /** How the chains that were found by name begin. */
  const starts = new ChainStarts();
  let chainsOutcome: Outcome | undefined;

  function accept(decision: FolderChain, chainHooks: Hooks): void {
    chainsOutcome = worstOf(chainsOutcome, decision.outcome);
    // Only the first file's tag counts as found. After a rollover a later part names another chain, and it must not
    // count as the file of an anchored chain with that name.
    found.add(decision.parts[0]!.tag);
    hooks.onChain(decision, chainHooks);
  }

  async function decideFrom(first: ChainPart): Promise<void> {
    const witnessing = await query(first.tag);
    starts.add(witnessing.state, await planReading(witnessing.state, reading));
    let chainHooks!: Hooks;
    const hooksFor = (): Hooks => (chainHooks = hooks.hooksFor(witnessing));
    // With no anchor to name a format, a file is read as its first record says.
    const chain = { ...reading, chain: first.chain, ...(!witnessing.state.profile && { descriptions: [] }) };
    for await (const read of assembler.decide(first, witnessing, chain, hooksFor)) {
      const decision = await recorders.check(read, chainHooks.onAction);
      for (const { tag } of decision.parts) readToEnd.set(tag, !decision.file.badRecord);
      if (isGuess(decision, listed) && !guesses.has(first.file))
        guesses.set(first.file, { decision, hooks: chainHooks });
      else accept(decision, chainHooks);
    }
    hooks.onProgress?.(assembler.read.size, parts.length);
  }

  const unread = (): ChainPart[] => parts.filter((part) => !assembler.read.has(part));
  await forEachChain(
    parts.filter(({ follows }) => follows === undefined),
    decideFrom,
  );
  // If a chain's first file is absent, read it from the earliest file that is here. It then fails at that file.
  const latestFirst = unread().sort((a, b) => b.start - a.start);
  const withoutStart = new Map(latestFirst.filter(({ tag }) => !readToEnd.has(tag)).map((part) => [part.tag, part]));
  await forEachChain([...withoutStart.values()], decideFrom);

  const others = new Map<FolderFile, SkippedFile>();
  for (const file of rest.filter((one) => !recorders.checked.has(one))) {
    const [{ path }, other] = [file, sameNameAs.get(file)];
    if (travelling.has(file)) others.set(file, { file: path, code: 'format', isPassedOver: true });
    else if (other !== undefined) others.set(file, { file: path, code: 'same-name', other });
    else if (kindByPath(path) && (await starts.look(file)).begins.length > 0)
      others.set(file, { file: path, code: 'holds-records' });
    else others.set(file, await classifyOtherFile(file, subject.isBundle, recorders.pathWithin(file)));
  }

  // Look for the remaining chains among the remaining files, by content.
  const open = roster.tags.filter((tag) => !found.has(tag) && !misnamed.has(tag));
  const unclaimed = [...others].filter(([{ path }, { isPassedOver }]) => !isPassedOver || kindByPath(path));
  const candidates = open.length > 0 ? [...guesses.keys(), ...unclaimed.map(([file]) => file)] : [];
  const leftovers = new Leftovers(reading);
  const doubts = new Map<string, Outcome | undefined>();
  if (candidates.length > 0) await forEachChain(open, async (tag) => leftovers.addChain(await query(tag)));
  for (const file of candidates) await leftovers.addFile(file, listed);
  for (const tag of candidates.length > 0 ? open : []) {
    const witnessing = await query(tag);
    const { files, name: chain, doubt } = await leftovers.place(witnessing);
    doubts.set(tag, doubt);
    if (files.length === 0) continue;
    const chainHooks = hooks.hooksFor(witnessing);
    const opened = files.map((file) => ({ name: file.path, bytes: file.open() }));
    const decision = await decideOnFiles(witnessing, { ...reading, chain }, opened, chainHooks);
    // Without the key, the rest of a short chain may be in any of the other files, and its own may be in any order.
    const isExcused = decision.lacking && decision.failure && (doubt || files.length > 1);
    const excuse = isExcused && { outcome: decision.lacking, failure: undefined };
    accept({ ...decision, ...excuse, parts: files.map((file) => ({ file, chain, tag, start: 1 })) }, chainHooks);
  }
  for (const [file, guess] of guesses) {
    const { tag } = guess.decision.parts[0]!;
    const isOverturned =
      leftovers.taken.has(file) || leftovers.skipped.has(file) || (doubts.has(tag) && found.has(tag));
    if (isOverturned) others.set(file, { file: file.path, code: 'unknown' });
    else accept(guess.decision, guess.hooks);
  }

  let absentOutcome: Outcome | undefined;
  await forEachChain(
    open.filter((tag) => !found.has(tag)),
    async (tag) => {
      const witnessing = await query(tag);
      const absence = checkAbsent(witnessing);
      const outcome = (absence?.reason === 'missing-chain' && doubts.get(tag)) || absence;
      absentOutcome = worstOf(absentOutcome, outcome);
      hooks.onAbsent(witnessing, outcome);
    },
  );

  // Every file that got no verdict is listed, with the reason.
  for (const [file, description] of travelling)
    if (!isInUse(description, descriptions, anchoredProfiles))
      others.set(file, { file: file.path, code: 'unused-format' });
  for (const { file, tag } of unread())
    skipped.push({ file: file.path, code: readToEnd.get(tag) ? 'overlap' : 'after-break' });
  for (const [{ file }, goesFurther] of assembler.overlapping)
    skipped.push({ file: file.path, code: goesFurther ? 'needed-overlap' : 'overlap' });
  for (const [file, one] of others) if (!leftovers.taken.has(file)) skipped.push(leftovers.skipped.get(file) ?? one);
  for (const one of [
    ...recorders.skipped.filter(({ file }) => !subject.isExcluded(file)),
    ...excludedAndUnlisted(subject),
  ])
    skipped.push(one);

  const rosterOutcome =
    checkNoSplitView(roster) ??
    checkComplete(question, roster) ??
    unless(roster.isWhole, 'no-history') ??
    unless(found.size > 0 || misnamed.size > 0 || [...doubts.values()].some(Boolean), 'not-anchored') ??
    checkAge(question, roster);
  const filesOutcome = unless(
    skipped.every(({ isPassedOver }) => isPassedOver),
    'unchecked-files',
  );
  const hasMisplaced = [...misnamed].some((tag) => listed.has(tag) && !found.has(tag));
  const outcome = worstOf(rosterOutcome, chainsOutcome, absentOutcome, filesOutcome);
  return { outcome, isOfRoster: outcome === rosterOutcome, hasMisplaced, roster, tenantSince, skipped };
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
  return listed.has(parts[0]!.tag) ? failure !== undefined && !isSpecified(profile) : true;
}

/**
 * Finds when each server first had the tenant's first chain. A chain that began after the as-of time may be absent only
 * on the word of mirrors that already had the tenant by then.
 */
async function queryTenantSince(
  context: DecisionContext,
  { tags: [first] }: TenantRoster,
): Promise<Map<Server, number>> {
  const { answers = [] } = first === undefined ? {} : await queryStatuses(context, hexToBytes(first));
  return new Map(answers.flatMap(({ server, times }) => (times ? [[server, times.first]] : [])));
}

/** The outcome for a chain that is on the roster and has no file. Undefined if the as-of time excuses it. */
function checkAbsent({ question, state }: Witnessing): Outcome | undefined {
  if (requiredLength(question, state) > 0) return checkNoSplitView(state) ?? { reason: 'missing-chain' };
  // A roster comes with no inclusion proof, so a chain that no status proves leaves the folder unconfirmed, not failed.
  const unproven = state.anchored === 0 ? ({ reason: 'no-history', cause: 'unproven-chain' } as const) : undefined;
  return (
    checkNoSplitView(state) ??
    checkComplete(question, state) ??
    unproven ??
    checkAsOf(question, state, 0) ??
    checkAge(question, state)
  );
}

function* excludedAndUnlisted(subject: FolderSubject): Generator<SkippedFile> {
  const excluded = (file: string): SkippedFile => ({ file, code: 'excluded', isPassedOver: true });
  for (const { path } of subject.files) if (subject.isExcluded(path)) yield excluded(path);
  for (const { file, error } of subject.unlisted) {
    yield subject.isExcluded(file) ? excluded(file) : { file, code: 'unreadable', error };
  }
}
