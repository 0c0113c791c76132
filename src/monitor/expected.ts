import pLimit from 'p-limit';
import { tenantTag } from '../../proofs/anchor/names.js';
import { counted } from '../../proofs/counted.js';
import { describeError } from '../../proofs/report/answers.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { serversOf } from '../../proofs/verdict/poll.js';
import { areComplete, witnessesFirst } from '../../proofs/verdict/quorum.js';
import { readTags } from '../../proofs/verdict/roster.js';
import type { AnchorDates } from './anchor-dates.js';
import type { Round } from './round.js';
import { findGenerations, matcherOf, RosterGroups, taggerFor, tagsOfSeries, type Series } from './series.js';

/** This bounds a round's requests, the state file and the metrics. */
const MAX_SERIES = 10_000;
export const SERIES_AT_ONCE = 8;

/** Which chains must get anchors, and how often. */
export interface Expectation {
  tenant: string;
  chains: readonly string[];
  /** In seconds. */
  every: number;
  /** Set if the tenant's other chains are expected too. */
  others?: OtherChains;
}

export interface OtherChains {
  /** Hints at their names. */
  names: readonly string[];
  /** Gives more hints. It is called only if a chain is still unnamed. */
  listNames?: () => AsyncIterable<{ name: string | null }>;
  /** Those to leave out: names, tags, or starts of names that are followed by `*`. */
  ended: readonly string[];
}

/** Lists the series that are expected to get anchors, with the generations that each has now. */
export async function findExpected(
  round: Round,
  { tenant, chains, others }: Expectation,
  dates: AnchorDates,
  answering: readonly Server[],
): Promise<Series[]> {
  const tagOf = taggerFor(tenant);
  const known = new Map(round.state.series.map(({ tag, name, generations }) => [`${tag} ${name}`, generations]));
  const isAnchored = async (tag: string): Promise<boolean> => (await dates.latest(tag)) !== undefined;
  const limit = pLimit(SERIES_AT_ONCE);
  const named = await Promise.all(
    [...new Set(chains)].map((name) =>
      limit(() => findGenerations(name, tagOf, known.get(`${tagOf(name)} ${name}`) ?? 1, isAnchored)),
    ),
  );
  const all = others ? [...named, ...(await findOthers(round, tenant, others, named, answering))] : named;
  if (all.length > MAX_SERIES) {
    const advice = 'give the names of rotated files with --expect or a token, or leave chains out with --ended';
    round.findings.unwatched(
      `the monitor watches ${MAX_SERIES} series, which leaves out ${counted(all.length - MAX_SERIES, 'chain')}; ${advice}`,
    );
  }
  return all.slice(0, MAX_SERIES);
}

async function findOthers(
  round: Round,
  tenant: string,
  { names, listNames, ended }: OtherChains,
  named: readonly Series[],
  answering: readonly Server[],
): Promise<Series[]> {
  const { state, findings, client } = round;
  const tagOf = taggerFor(tenant);
  const roster = await fetchRoster(round, tenantTag(tenant), answering);
  if (!roster) findings.unwatched("too few servers gave the tenant's roster to tell which chains it has");
  const remembered = state.series.filter(({ tag, name, last }) => last && (name === null || tagOf(name) === tag));
  const tags =
    roster ??
    remembered.flatMap(({ tag, name, generations }) => (name ? tagsOfSeries(name, generations, tagOf) : [tag]));

  const groups = new RosterGroups(tags, tagOf);
  for (const { name } of [...named, ...remembered]) if (name !== null) groups.addName(name);
  for (const name of [...ended, ...names]) groups.addName(name);
  groups.leaveOut(ended);
  try {
    if (groups.hasUnnamed && listNames) for await (const { name } of listNames()) if (name) groups.addName(name);
  } catch (error) {
    findings.unreachable(client.checker.servers[0]!, error);
  }

  const found = groups.list();
  // A mistyped tenant must not look like one whose chains are all on time.
  if (roster?.length === 0 && named.length === 0) findings.unwatched(`the tenant ${tenant} has no chain`);
  const [hasEnded, given] = [matcherOf(ended), new Set(named.map(({ name }) => name))];
  return found.filter((series) => !given.has(series.name) && !hasEnded(series));
}

/** The tags of the longest roster, or undefined if the servers that gave theirs could all lack a witnessed chain. */
async function fetchRoster(
  { client, findings }: Round,
  tenant: Uint8Array,
  servers: readonly Server[],
): Promise<string[] | undefined> {
  const replies = await Promise.all(
    servers.map((server) => client.askRoster(server, tenant).catch((error) => findings.unreachable(server, error))),
  );
  const answers = witnessesFirst(replies.flatMap((reply) => reply ?? []));
  answers.sort((a, b) => b.claim.chains - a.claim.chains);
  for (const [at, { server, claim }] of answers.entries()) {
    if (!areComplete(client.checker.policy, serversOf(answers.slice(at)))) break;
    try {
      return (await readTags(client.tags(server, tenant), claim)).tags;
    } catch (error) {
      findings.unreachable(server, describeError(error));
    }
  }
  return undefined;
}
