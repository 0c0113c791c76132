import { chainTag, isChainName } from '../anchor/names.js';
import { generationName, parseGeneration } from '../anchor/series.js';
import { toHex } from '../encoding.js';
import { LINES } from '../profiles/lines.js';
import { isSpecified } from '../profiles/registry.js';
import { parseScheme } from '../private/scheme.js';
import type { Server } from './inputs.js';
import { checkAge, checkComplete, checkNoSplitView, type Poll } from './poll.js';
import { queryLatest } from './query.js';
import type { Outcome } from './reasons.js';
import type { DecisionContext } from './context.js';
import { anchoredProfile, startTimes, type StatusAnswer } from './statuses.js';

const MAX_AT_ONCE = 16;
/** For a longer series, a scan reads the leaves twice. */
const LIKELY_GENERATIONS = 4096;
/** No release before 2026-12-31 made generations, so a bundle that was signed earlier need not rule one out. */
const FIRST_SERIES = 1_798_675_200;

/** What the servers say of a rotated file's generations. */
export interface Series {
  /** Each generation's latest anchor by its tag in hex, the oldest first. */
  generations: Map<string, Poll<StatusAnswer>>;
  /** The answers on the first number that has no anchor. Absent if the chain cannot have further generations. */
  end?: Poll<StatusAnswer>;
}

/** What a name that a user gave stands for. */
export interface NamedChain {
  /** The chain of that name, which for a series is its first generation. */
  chain: string;
  tag: Uint8Array;
  poll: Poll<StatusAnswer>;
  /** Absent if the name is that of one generation. */
  series?: Series;
  /** For a later generation: when each server took the first anchor of its series. */
  seriesSince?: ReadonlyMap<Server, number>;
}

/** Asks for the latest anchor of a chain and, unless the name has a number, for those of its later generations. */
export async function queryNamed(context: DecisionContext, tenant: string, name: string): Promise<NamedChain> {
  const ask = async (chain: string): Promise<NamedChain> => {
    const tag = chainTag(tenant, chain);
    return { chain, tag, poll: await queryLatest(context, tag) };
  };
  const { series, number } = parseGeneration(name);
  const likely = (): string[] => Array.from({ length: LIKELY_GENERATIONS }, (_, at) => generationName(series, at + 1));
  context.scanner.expect(() => [series, ...likely().filter(isChainName)].map((chain) => chainTag(tenant, chain)));
  const named = await ask(name);
  if (number === undefined) return { ...named, series: await querySeries(context, { tenant, series }, named.poll) };
  // A chain's own name may end in "#1".
  if (number === 1) return anchoredProfile(named.poll.answers) ? named : ask(series);
  const { answers } = (await ask(series)).poll;
  return anchoredProfile(answers) ? { ...named, seriesSince: startTimes(answers) } : named;
}

/** Asks for one generation after another, until nobody knows the next. @param first the answers on the first. */
async function querySeries(
  context: DecisionContext,
  { tenant, series }: { tenant: string; series: string },
  first: Poll<StatusAnswer>,
): Promise<Series> {
  const generations = new Map([[toHex(chainTag(tenant, series)), first]]);
  const profile = anchoredProfile(first.answers);
  if (profile === undefined || isSpecified(parseScheme(profile).profile)) return { generations };
  if (profile === LINES && first.answers.every(({ signed, madeAt }) => signed && madeAt < FIRST_SERIES))
    return { generations };
  for (;;) {
    const { size } = generations;
    const length = Math.min(size, MAX_AT_ONCE);
    const names = Array.from({ length }, (_, at) => generationName(series, size + 1 + at)).filter(isChainName);
    const tags = names.map((name) => chainTag(tenant, name));
    if (tags.length === 0) return { generations };
    for (const [at, poll] of (await Promise.all(tags.map((tag) => queryLatest(context, tag)))).entries()) {
      if (anchoredProfile(poll.answers) === undefined) return { generations, end: poll };
      generations.set(toHex(tags[at]!), poll);
    }
  }
}

/** The check that no further generation was witnessed. */
export function checkSeriesEnd({ question }: DecisionContext, series?: Series): Outcome | undefined {
  const end = series?.end;
  const outcome = end && (checkNoSplitView(end) ?? checkComplete(question, end) ?? checkAge(question, end));
  return outcome && { reason: outcome.reason, cause: 'next-generation' };
}
