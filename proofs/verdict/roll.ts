import pLimit from 'p-limit';
import { EMPTY_ROSTER_DIGEST, nextRosterDigest, parseRoster, type Roster } from '../anchor/roster.js';
import { singlePage } from '../anchor/history.js';
import type { Question } from '../anchor/status.js';
import { equalBytes, HASH_BYTES, toHex } from '../encoding.js';
import { malformed, messageOf } from '../errors.js';
import { findFork, type Answers, type Panel, type Statement } from './panel.js';
import { paced, sourceOf, witnessesFirst, type Party } from './parties.js';
import { assuranceOf, type Assurance } from './standing.js';
import { weighAnswers, type Testimony } from './testimony.js';

const MAX_ROSTER_CHAINS = 2 ** 20;
const CHAINS_AT_ONCE = 16;

export interface RosterAnswer extends Statement {
  roster: Roster;
}

/** All that the log and its witnesses say of which chains a tenant has. */
export interface Roll extends Assurance {
  panel: Panel;
  answers: Answers<RosterAnswer>;
  /** In hex, in the order of their first anchors. */
  tags: string[];
  /** How many of them had been anchored by the panel's as-of time. */
  required: number;
  /** Whether `tags` are all of them, up to the longest roster that anyone signed. */
  whole: boolean;
  /** Why the tags could not be had from a party. */
  refusals: string[];
  split?: string;
}

export async function takeRoll(panel: Panel, tenant: Uint8Array): Promise<Roll> {
  const answers = await panel.poll((party, question) => askRoster(panel, party, tenant, question));
  const longestFirst = witnessesFirst(answers.all).sort((a, b) => b.roster.chains - a.roster.chains);
  const refusals: string[] = [];
  let split = findFork(answers.all);
  let tags: string[] = [];

  for (const holder of longestFirst) {
    try {
      const fetched = await fetchTags(tenant, holder, longestFirst);
      tags = fetched.tags;
      const [stranger] = fetched.strangers;
      if (stranger) split ??= `${stranger.party.name} and ${holder.party.name} list different chains for the tenant`;
      break;
    } catch (error) {
      refusals.push(`${holder.party.name}: ${messageOf(error)}`);
    }
  }

  const binding = answers.all.filter(({ asOf }) => asOf === panel.asOf);
  return {
    ...assuranceOf(panel.policy, answers),
    panel,
    answers,
    tags,
    required: Math.max(0, ...binding.map(({ roster }) => roster.chains)),
    whole: tags.length === (longestFirst[0]?.roster.chains ?? 0),
    refusals,
    split,
  };
}

export async function forEachChain<T>(chains: readonly T[], action: (chain: T) => Promise<void>): Promise<void> {
  const limit = pLimit(CHAINS_AT_ONCE);
  await Promise.all(chains.map((chain) => limit(action, chain))).finally(() => limit.clearQueue());
}

/** For a chain that is not on the roll: each roster says of it what a status with no anchor would. */
export function testimonyOfAbsence({ panel, answers, whole, split }: Roll, tag: Uint8Array): Promise<Testimony> {
  const all = answers.all.map((answer) => ({ ...answer, history: singlePage(new Uint8Array()) }));
  const silent = panel.parties.map((party) => ({ party, cause: "nobody gave the full list of the tenant's chains" }));
  return weighAnswers(panel, tag, { answers: whole ? { ...answers, all } : { all: [], answered: [], silent }, split });
}

export async function askRoster(
  panel: Panel,
  party: Party,
  tenant: Uint8Array,
  question: Question,
): Promise<RosterAnswer> {
  const response = await sourceOf(party).roster(tenant, question);
  const { claim, ...statement } = panel.checkStatement(response, party, question, {
    kind: 'roster',
    parse: parseRoster,
  });
  if (!equalBytes(claim.tenant, tenant)) throw malformed('the roster is about another tenant');
  if (claim.chains > claim.size) throw malformed('the roster lists more chains than the log has leaves');
  return { ...statement, roster: claim };
}

/** The tags of the holder's roster, and the answers whose roster should be a beginning of it and is not. */
export async function fetchTags(
  tenant: Uint8Array,
  holder: RosterAnswer,
  answers: readonly RosterAnswer[],
): Promise<{ tags: string[]; strangers: RosterAnswer[] }> {
  const { chains } = holder.roster;
  if (chains > MAX_ROSTER_CHAINS) throw malformed(`its roster has over ${MAX_ROSTER_CHAINS} chains`);
  const tags = new Set<string>();
  const digests = new Map<number, Uint8Array>([[0, EMPTY_ROSTER_DIGEST]]);
  const counts = new Set(answers.map(({ roster }) => roster.chains));

  const pages = paced((after) => sourceOf(holder.party).tags(tenant, after));
  for (let digest = EMPTY_ROSTER_DIGEST; tags.size < chains;) {
    const page = await pages(tags.size);
    if (page.length === 0 || page.length % HASH_BYTES !== 0) throw malformed(`its tags break off after ${tags.size}`);
    for (let offset = 0; offset < page.length && tags.size < chains; offset += HASH_BYTES) {
      const tag = page.subarray(offset, offset + HASH_BYTES);
      if (!equalBytes(tag.subarray(0, tenant.length), tenant)) throw malformed('it lists a chain of another tenant');
      if (tags.has(toHex(tag))) throw malformed('it lists a chain twice');
      digest = nextRosterDigest(digest, tag);
      if (counts.has(tags.add(toHex(tag)).size)) digests.set(tags.size, digest);
    }
  }

  const differs = ({ roster }: RosterAnswer): boolean => !equalBytes(digests.get(roster.chains)!, roster.digest);
  if (differs(holder)) throw malformed('its tags do not give the digest in its roster');
  return { tags: [...tags], strangers: answers.filter((answer) => answer.roster.chains <= chains && differs(answer)) };
}
