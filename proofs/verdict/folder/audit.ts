// This folder decides the verdict on a folder of files, which must hold all of a tenant's chains and nothing that could
// mislead a reader. Start at `decideFolder` below, and go on to folder-check.ts. sort.ts assigns files to chains,
// chain-assembler.ts orders each chain's files, leftovers.ts matches the remaining ones by content, and pass-over.ts
// classifies the rest. Each chain's verdict comes from `decideChain`. The checks here can only make a verdict worse.

import { tenantTag } from '../../anchor/names.js';
import { hexToBytes } from '../../encoding.js';
import { unless } from '../decide.js';
import { checkAge, checkComplete, checkNoSplitView, isComplete, type Poll } from '../poll.js';
import { queryLatest, unlistedChain } from '../query.js';
import { worstOf, type Outcome } from '../reasons.js';
import { queryRoster, type TenantRoster } from '../roster.js';
import { checkSeriesEnd, type Series } from '../series.js';
import type { DecisionContext } from '../context.js';
import type { StatusAnswer } from '../statuses.js';
import {
  FolderCheck,
  type ChainHooks,
  type FilesDecision,
  type FolderHooks,
  type FolderSubject,
} from './folder-check.js';

export interface FolderDecision extends FilesDecision {
  /** Whether the outcome comes from the list of chains, and not from a chain or a file. */
  isOfRoster: boolean;
  roster: Poll & Pick<TenantRoster, 'tags' | 'isWhole' | 'refusals'>;
}

/** Reaches one verdict on a folder, which must hold the chains on the tenant's roster. */
export async function decideFolder<Hooks extends ChainHooks>(
  context: DecisionContext,
  subject: FolderSubject,
  hooks: FolderHooks<Hooks>,
): Promise<FolderDecision> {
  const { question } = context;
  const roster = await queryRoster(context, tenantTag(subject.tenant));
  const listed = new Set(roster.tags);
  const latest = async (tag: string): Promise<Poll<StatusAnswer>> => {
    const isUnlisted = !listed.has(tag) && roster.isWhole && isComplete(question, roster);
    return isUnlisted ? unlistedChain(context, roster) : queryLatest(context, hexToBytes(tag));
  };
  const files = await new FolderCheck(context, subject, hooks, { listed, latest }).run();
  const rosterOutcome =
    checkNoSplitView(roster) ??
    checkComplete(question, roster) ??
    unless(roster.isWhole, 'no-history') ??
    unless(files.hasChain, 'not-anchored') ??
    checkAge(question, roster);
  return withList(files, roster, rosterOutcome);
}

/** Reaches one verdict on the files of a series, as if its generations were all that the tenant has. */
export async function decideSeries<Hooks extends ChainHooks>(
  context: DecisionContext,
  subject: FolderSubject,
  hooks: FolderHooks<Hooks>,
  series: Series,
): Promise<FolderDecision> {
  const { generations, end } = series;
  const tags = [...generations.keys()];
  const latest = async (tag: string): Promise<Poll<StatusAnswer>> =>
    generations.get(tag) ?? queryLatest(context, hexToBytes(tag));
  const files = await new FolderCheck(context, subject, hooks, { listed: new Set(tags), latest }).run();
  const list = { ...(end ?? generations.get(tags[0]!)!), tags, isWhole: true, refusals: [] };
  return withList(files, list, checkSeriesEnd(context, series) ?? unless(files.hasChain, 'not-anchored'));
}

function withList(files: FilesDecision, roster: FolderDecision['roster'], ofList: Outcome | undefined): FolderDecision {
  const outcome = worstOf(ofList, files.outcome);
  return { ...files, outcome, isOfRoster: outcome === ofList, roster };
}
