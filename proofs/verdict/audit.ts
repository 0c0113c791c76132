import { tenantTag } from '../anchor/names.js';
import { counted } from '../counted.js';
import { hexToBytes } from '../encoding.js';
import { formatTime } from '../time.js';
import type { SignatureCheck } from '../tlog/keys.js';
import type { Policy } from '../tlog/policy.js';
import { FolderChains, type ChainReport, type FolderOptions } from './folder-chains.js';
import type { FolderFile, Skipped } from './folder.js';
import { convene, type HearingOptions } from './hearing.js';
import { checkRules, type ChainRules } from './judge.js';
import {
  doubtAge,
  doubtAnswers,
  doubtAsOf,
  failed,
  splitView,
  timeOfVerdict,
  unconfirmed,
  type Outcome,
} from './outcome.js';
import type { SourceFinder } from './parties.js';
import { REASONS, type Report } from './report.js';
import { forEachChain, takeRoll, type Roll } from './roll.js';
import { AUTHOR_NOT_CHECKED, describeAnswers, joinScopes, NEVER_CHECKED, type Scope } from './scope.js';
import { bestCheckpoint } from './standing.js';
import { takeTestimony } from './testimony.js';

export type { ChainReport };

export interface AuditOptions extends FolderOptions, HearingOptions {
  policy: Policy;
  /** What the folder holds that could not be listed as a file. */
  skipped?: readonly Skipped[];
}

type Shared =
  'verdict' | 'reason' | 'detail' | 'checkpoint' | 'answered' | 'silent' | 'as_of' | 'checked' | 'not_checked';

export interface AuditReport extends Pick<Report, Shared> {
  tenant: string;
  chains: ChainReport[];
  /** The tags, in hex, of the chains that the roster has and the folder lacks. A tag does not give away its name. */
  missing: string[];
  skipped: Skipped[];
}

const byText = (a: string, b: string): number => Number(a > b) - Number(a < b);

/** Reaches one verdict on all of a tenant's chains. @throws `bad-argument` */
export async function judgeFolder(
  files: readonly FolderFile[],
  options: AuditOptions,
  findSource: SourceFinder,
  signatureCheck?: SignatureCheck,
): Promise<AuditReport> {
  const { policy, tenant } = options;
  checkRules(options);
  const roll = await takeRoll(convene(policy, tenant, options, findSource, signatureCheck), tenantTag(tenant));
  const folder = new FolderChains(roll, options);
  await folder.read(files);

  const chains = folder.chains.sort((a, b) => byText(a.chain!, b.chain!) || byText(a.files[0]!, b.files[0]!));
  const missing = await findMissing(roll, folder.found);
  // Whoever makes a bundle can put new rosters beside old statuses.
  const oldest = chains.reduce((time, { as_of }) => Math.min(time, as_of ?? time), timeOfVerdict(roll) ?? Infinity);
  const as_of = oldest === Infinity ? null : oldest;
  const silent = new Set([...roll.answers.silent.map(({ party }) => party.name), ...chains.flatMap((it) => it.silent)]);
  const names = roll.panel.parties.map(({ name }) => name);
  const skipped = [...folder.skipped, ...(options.skipped ?? [])].sort((a, b) => byText(a.file, b.file));
  const count = skipped.length === 1 ? '1 file was' : `${skipped.length} files were`;
  const unchecked = skipped.length > 0 ? ` ${count} skipped, and not checked.` : '';
  const tails = allowedTails(chains);
  const allowed =
    tails > 0 ? ` No anchor covers ${counted(tails, 'record')} at the chains' ends, which was allowed.` : '';
  const whole = `Every chain that the tenant anchored is here, whole and unaltered`;
  return {
    ...(findTrouble(roll, folder, missing, options) ?? {
      verdict: 'verified',
      reason: null,
      detail: `${whole}${as_of === null ? '' : `, as of ${formatTime(as_of)}`}.${allowed}${unchecked}`,
    }),
    tenant,
    chains,
    missing,
    skipped,
    checkpoint: bestCheckpoint(policy, roll.answers.all),
    answered: names.filter((name) => !silent.has(name)),
    silent: names.filter((name) => silent.has(name)),
    as_of,
    ...joinScopes(describeAnswers(roll, "the tenant's chains"), describeFolder(roll, chains)),
  };
}

async function findMissing({ panel, answers, tags, required }: Roll, found: ReadonlySet<string>): Promise<string[]> {
  const places = new Map(tags.slice(0, required).map((tag, place) => [tag, place]));
  const missing = new Set([...places.keys()].filter((tag) => !found.has(tag)));
  // Where a signer's clock stepped back, its roster as of a time may list a chain that began after it. Only that
  // signer can take it back, and not with a status that is older than the roster.
  await forEachChain(panel.asOf === undefined ? [] : [...missing], async (tag) => {
    const { binding, required } = await takeTestimony(panel, hexToBytes(tag));
    const listing = answers.all.filter(({ asOf, roster }) => asOf === panel.asOf && roster.chains > places.get(tag)!);
    const isTakenBack = listing.every((roster) =>
      binding.some(({ party, checkpoint }) => party === roster.party && checkpoint.size >= roster.checkpoint.size),
    );
    if (isTakenBack && required === 0) missing.delete(tag);
  });
  return [...missing];
}

function findTrouble(
  roll: Roll,
  { chains, found }: FolderChains,
  missing: readonly string[],
  rules: ChainRules,
): Outcome | undefined {
  const ofChains = (reason: Report['reason']): Outcome | undefined => {
    const count = chains.filter((chain) => chain.reason === reason).length;
    const { verdict, chain, detail } = chains.find((report) => report.reason === reason) ?? {};
    return verdict && { verdict, reason, detail: `${chain}${count > 1 ? ` and ${count - 1} more` : ''}: ${detail}` };
  };
  const lacking = `The folder lacks ${missing.length} of the ${roll.required} chains that the tenant anchored.`;
  const listing = roll.answers.all.filter(({ roster }) => roster.chains > 0);
  const own = [
    splitView(roll.split),
    missing.length > 0 ? failed('missing-chain', lacking) : undefined,
    doubtAnswers(roll, rules, 'a chain that the folder lacks'),
    roll.whole ? undefined : unconfirmed('no-history', "Nobody gave the full list of the tenant's chains."),
    chains.length > 0
      ? undefined
      : unconfirmed('not-anchored', 'The folder has no chain, and the roster asks for none.'),
    roll.tags.every((tag) => found.has(tag)) ? undefined : doubtAsOf(roll.panel, listing, 'a chain of this tenant'),
    doubtAge(roll, rules),
  ];
  for (const reason of [...REASONS.failed, ...REASONS.unconfirmed]) {
    const outcome = own.find((candidate) => candidate?.reason === reason) ?? ofChains(reason);
    if (outcome) return outcome;
  }
  return undefined;
}

function allowedTails(chains: readonly ChainReport[]): number {
  return chains.reduce((sum, it) => sum + (it.verdict === 'verified' ? it.records - it.covered : 0), 0);
}

function describeFolder({ whole, complete, required, refusals, answers }: Roll, chains: readonly ChainReport[]): Scope {
  const checked = whole && complete ? [`Whether each of the ${required} chains on the roster has a file.`] : [];
  const not_checked = whole ? [] : refusals.map((refusal) => `The list of chains from ${refusal}.`);
  for (const { name } of answers.answered) {
    const count = chains.filter(({ silent }) => silent.includes(name)).length;
    if (count > 0) not_checked.push(`What ${name} knows of ${count} of the chains: it gave a roster, but no status.`);
  }
  const tails = allowedTails(chains);
  if (tails > 0) not_checked.push(`The ${tails} records after their chains' last witnessed anchors, as was allowed.`);
  not_checked.push('Chains that were never anchored.', ...NEVER_CHECKED, AUTHOR_NOT_CHECKED);
  return { checked, not_checked };
}
