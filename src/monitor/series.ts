// Works out which of a tenant's chains are expected to get anchors, and groups the generations of a rotated file.

import { chainTagger, isChainName } from '../../proofs/anchor/names.js';
import { generationName, parseGeneration } from '../../proofs/anchor/series.js';
import { toHex } from '../../proofs/encoding.js';

/** No roster is longer. */
export const MAX_GENERATIONS = 2 ** 20;

/** What is watched as one: all generations of a series, a single generation, or a chain with no known name. */
export interface Series {
  name: string | null;
  /** Each generation's tag in hex, oldest first. The first is there even if it has no anchor. */
  tags: string[];
}

/** Gives a chain's tag in hex, or undefined if no chain can have that name. */
export type Tagger = (chain: string) => string | undefined;

export function taggerFor(tenant: string): Tagger {
  const tagOf = chainTagger(tenant);
  return (chain) => (isChainName(chain) ? toHex(tagOf(chain)) : undefined);
}

/**
 * Finds the generations of a series that the operator named. It doubles its step and then halves it, so the questions
 * grow only with the logarithm of the number of new generations.
 * @param known how many generations it is known to have.
 */
export async function findGenerations(
  name: string,
  tagOf: Tagger,
  known: number,
  isAnchored: (tag: string) => Promise<boolean>,
): Promise<Series> {
  const { number, chain } = parseGeneration(name);
  if (number !== undefined) return { name, tags: [tagOf(chain)!] };
  const exists = async (generation: number): Promise<boolean> => {
    const tag = generation > MAX_GENERATIONS ? undefined : tagOf(generationName(name, generation));
    return tag !== undefined && isAnchored(tag);
  };
  let [count, step] = [known, 1];
  for (; await exists(count + step); step *= 2) count += step;
  for (step /= 2; step >= 1; step /= 2) if (await exists(count + step)) count += step;
  return { name, tags: tagsOfSeries(name, count, tagOf) };
}

export function tagsOfSeries(name: string, generations: number, tagOf: Tagger): string[] {
  return Array.from({ length: generations }, (_, at) => tagOf(generationName(name, at + 1))!);
}

/** Sorts the tags of a tenant's roster into series. A name counts only if it hashes to one of them. */
export class RosterGroups {
  readonly #tagOf: Tagger;
  readonly #unnamed: Set<string>;
  readonly #named: Series[] = [];

  constructor(tags: Iterable<string>, tagOf: Tagger) {
    this.#tagOf = tagOf;
    this.#unnamed = new Set(tags);
    // The log's own chains need no hint. One more follows `_events` each time that events were lost.
    this.#takeRun((number) => (number === 1 ? '_events' : `_events.${number}`));
  }

  get hasUnnamed(): boolean {
    return this.#unnamed.size > 0;
  }

  /** Takes a hint, which is the name of a series or of any of its generations. */
  addName(hint: string): void {
    const { series } = parseGeneration(hint);
    const tags = this.#takeRun((generation) => generationName(series, generation));
    if (tags.length > 0) this.#named.push({ name: series, tags });
    // A name such as `ticket#42` may belong to no series.
    const tag = series === hint ? undefined : this.#tagOf(hint);
    if (tag && this.#unnamed.delete(tag)) this.#named.push({ name: hint, tags: [tag] });
  }

  leaveOut(tags: Iterable<string>): void {
    for (const tag of tags) this.#unnamed.delete(tag);
  }

  /** Lists the named series that are not the log's own, and then the other chains, newest first. */
  list(): Series[] {
    const unnamed = [...this.#unnamed].reverse().map((tag) => ({ name: null, tags: [tag] }));
    return [...this.#named.filter(({ name }) => !name!.startsWith('_')), ...unnamed];
  }

  /** Takes the chains that are numbered from 1, up to the first that the roster lacks. */
  #takeRun(nameOf: (number: number) => string): string[] {
    const tags: string[] = [];
    for (;;) {
      const tag = this.#tagOf(nameOf(tags.length + 1));
      if (!tag || !this.#unnamed.delete(tag)) return tags;
      tags.push(tag);
    }
  }
}

/** Makes a test for a list of names, tags, and starts of names that are followed by `*`. */
export function matcherOf(patterns: readonly string[]): (series: Series) => boolean {
  const whole = new Set(patterns);
  const starts = patterns.filter((pattern) => pattern.endsWith('*')).map((pattern) => pattern.slice(0, -1));
  return ({ name, tags }) =>
    whole.has(tags[0]!) || (name !== null && (whole.has(name) || starts.some((start) => name.startsWith(start))));
}
