// Decides on all of a tenant's chains at once. It wraps the decision on each chain, and can only lower that.

import pLimit from 'p-limit';
import { tenantTag } from '../../anchor/names.js';
import { hexToBytes } from '../../encoding.js';
import type { JsonObject } from '../../json/strict.js';
import type { Vocabulary } from '../../profiles/profile.js';
import { checkAsOf, requiredLength } from '../as-of.js';
import { queryStatuses } from '../chain-state.js';
import type { VerifyHooks } from '../comparison.js';
import { unless, type Witnessing } from '../decide.js';
import type { Server } from '../inputs.js';
import { checkAge, checkComplete, checkOneView, isComplete } from '../poll.js';
import { queryChain, unlistedChain } from '../query.js';
import { worstOf, type Outcome } from '../reasons.js';
import { queryRoster, type TenantRoster } from '../roster.js';
import type { Context } from '../statements.js';
import { findShorterCopies } from './copies.js';
import type { FolderFile, Part, Skipped } from './files.js';
import { PartOrder } from './parts.js';
import { classify, type BundleTest } from './pass-over.js';
import { RecorderFolders, type FolderChain } from './recorders.js';
import { sortFolder } from './sort.js';

const CHAINS_AT_ONCE = 16;

export interface FolderSubject {
  tenant: string;
  files: readonly FolderFile[];
  /** What the folder holds that could not be listed as a file. */
  unlisted: readonly { file: string; error: unknown }[];
  /** The auditor's own choice of what to pass over. */
  isExcluded(path: string): boolean;
  isBundle: BundleTest;
  vocabulary?: Vocabulary;
}

/** Is told of each chain as it is decided, so that a large folder's anchors are never all in memory. */
export interface FolderHooks<Hooks extends ChainHooks> {
  hooksFor(witnessing: Witnessing): Hooks;
  onChain(decision: FolderChain, hooks: Hooks): void;
  /** For a chain on the roster that has no file. Without an outcome, the as-of time excuses it. */
  onAbsent(witnessing: Witnessing, outcome: Outcome | undefined): void;
  onProgress?(done: number, total: number): void;
}

export type ChainHooks = VerifyHooks & { onAction?: (event: JsonObject, record: number) => void };

export interface FolderDecision {
  outcome?: Outcome;
  /** Whether the rosters are the cause of it, rather than a chain or a file. */
  isOfRoster: boolean;
  /** Whether a chain's records lie only under a name that cannot stand for it, so that it may be missing. */
  hasMisplaced: boolean;
  roster: TenantRoster;
  tenantSince: ReadonlyMap<Server, number>;
  skipped: Skipped[];
}

export async function forEachChain<T>(chains: readonly T[], action: (chain: T) => Promise<void>): Promise<void> {
  const limit = pLimit(CHAINS_AT_ONCE);
  await Promise.all(chains.map((chain) => limit(action, chain))).finally(() => limit.clearQueue());
}

export async function decideFolder<Hooks extends ChainHooks>(
  context: Context,
  subject: FolderSubject,
  hooks: FolderHooks<Hooks>,
): Promise<FolderDecision> {
  const { question } = context;
  const { tenant, vocabulary } = subject;
  const roster = await queryRoster(context, tenantTag(tenant));
  const listed = new Set(roster.tags);
  const tenantSince = await sinceFirstChain(context, roster);
  const query = async (tag: string): Promise<Witnessing> => {
    const isUnlisted = !listed.has(tag) && roster.isWhole && isComplete(question, roster);
    const state = await (isUnlisted
      ? unlistedChain(context, roster, hexToBytes(tag))
      : queryChain(context, hexToBytes(tag)));
    return { question, state: { ...state, tenantSince } };
  };

  const included = subject.files.filter(({ path }) => !subject.isExcluded(path));
  const { skipped, rest, misnamed, ...sorted } = await sortFolder(included, tenant, listed);
  const shorter = await findShorterCopies(sorted.parts);
  for (const [{ file }, longer] of shorter)
    skipped.push({ file: file.path, code: 'shorter-copy', other: longer.file.path });
  const parts = sorted.parts.filter((part) => !shorter.has(part));
  const [order, recorders] = [new PartOrder(parts), new RecorderFolders(parts, rest)];
  /** The tags of the chains that got a verdict. */
  const found = new Set<string>();
  /** For each tag that a file which was read names, whether its chain was read to the end. */
  const reached = new Map<string, boolean>();
  let ofChains: Outcome | undefined;

  async function decideFrom(first: Part): Promise<void> {
    const witnessing = await query(first.tag);
    let chainHooks!: Hooks;
    const hooksFor = (): Hooks => (chainHooks = hooks.hooksFor(witnessing));
    for await (const read of order.decide(first, witnessing, { tenant, chain: first.chain, vocabulary }, hooksFor)) {
      const decision = await recorders.check(read, chainHooks.onAction);
      ofChains = worstOf(ofChains, decision.outcome);
      // After a rollover a part names another chain, and must not stand for an anchored one of that name.
      found.add(first.tag);
      for (const { tag } of decision.parts) reached.set(tag, !decision.file.badRecord);
      hooks.onChain(decision, chainHooks);
    }
    hooks.onProgress?.(order.read.size, parts.length);
  }

  const unread = (): Part[] => parts.filter((part) => !order.read.has(part));
  await forEachChain(
    parts.filter(({ follows }) => follows === undefined),
    decideFrom,
  );
  // A chain whose first file is absent is read from the earliest that is here, and fails there.
  const latestFirst = unread().sort((a, b) => b.start - a.start);
  const withoutStart = new Map(latestFirst.filter(({ tag }) => !reached.has(tag)).map((part) => [part.tag, part]));
  await forEachChain([...withoutStart.values()], decideFrom);

  const absent = roster.tags.filter((tag) => !found.has(tag) && !misnamed.has(tag));
  let ofAbsent: Outcome | undefined;
  await forEachChain(absent, async (tag) => {
    const witnessing = await query(tag);
    const outcome = checkAbsent(witnessing);
    ofAbsent = worstOf(ofAbsent, outcome);
    hooks.onAbsent(witnessing, outcome);
  });

  for (const { file, tag } of unread())
    skipped.push({ file: file.path, code: reached.get(tag) ? 'overlap' : 'after-break' });
  for (const [{ file }, goesFurther] of order.overlapping)
    skipped.push({ file: file.path, code: goesFurther ? 'needed-overlap' : 'overlap' });
  for (const file of rest) {
    if (!recorders.checked.has(file)) skipped.push(await classify(file, subject.isBundle, recorders.pathWithin(file)));
  }
  for (const one of [...recorders.skipped.filter(({ file }) => !subject.isExcluded(file)), ...leftOut(subject)])
    skipped.push(one);

  const ofRoster =
    checkOneView(roster) ??
    checkComplete(question, roster) ??
    unless(roster.isWhole, 'no-history') ??
    unless(found.size > 0 || misnamed.size > 0, 'not-anchored') ??
    checkAge(question, roster);
  const ofFiles = unless(
    skipped.every(({ isPassedOver }) => isPassedOver),
    'unchecked-files',
  );
  const hasMisplaced = [...misnamed].some((tag) => listed.has(tag) && !found.has(tag));
  const outcome = worstOf(ofRoster, ofChains, ofAbsent, ofFiles);
  return { outcome, isOfRoster: outcome === ofRoster, hasMisplaced, roster, tenantSince, skipped };
}

/** A chain that began after the as-of time is excused only by mirrors that had the tenant by then. */
async function sinceFirstChain(context: Context, { tags: [first] }: TenantRoster): Promise<Map<Server, number>> {
  const { answers = [] } = first === undefined ? {} : await queryStatuses(context, hexToBytes(first));
  return new Map(answers.flatMap(({ server, times }) => (times ? [[server, times.first]] : [])));
}

function checkAbsent({ question, state }: Witnessing): Outcome | undefined {
  if (requiredLength(question, state) > 0) return checkOneView(state) ?? { reason: 'missing-chain' };
  // A roster comes with no proof, so by itself it cannot fail a folder.
  const unproven = state.anchored === 0 ? ({ reason: 'no-history', cause: 'unproven-chain' } as const) : undefined;
  return (
    checkOneView(state) ??
    checkComplete(question, state) ??
    unproven ??
    checkAsOf(question, state, 0) ??
    checkAge(question, state)
  );
}

function* leftOut(subject: FolderSubject): Generator<Skipped> {
  const excluded = (file: string): Skipped => ({ file, code: 'excluded', isPassedOver: true });
  for (const { path } of subject.files) if (subject.isExcluded(path)) yield excluded(path);
  for (const { file, error } of subject.unlisted) {
    yield subject.isExcluded(file) ? excluded(file) : { file, code: 'unreadable', error };
  }
}
