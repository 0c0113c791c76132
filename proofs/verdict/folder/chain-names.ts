import { chainTagger, isChainName } from '../../anchor/names.js';
import { generationName, nameBeforeRotation, parseGeneration } from '../../anchor/series.js';
import { toHex } from '../../encoding.js';

/** The listed chains that one name stands for: a chain, and any later generations. Their names are by tag, in hex. */
export type NamedSeries = ReadonlyMap<string, string>;

/** Learns the names of listed chains from what files suggest. A name counts only if it hashes to a listed tag. */
export class ChainNames {
  readonly #tagOf: (name: string) => Uint8Array;
  readonly #listed: ReadonlySet<string>;
  readonly #byName = new Map<string, NamedSeries>();
  readonly #links = new Map<string, string[]>();
  readonly #byTag = new Map<string, NamedSeries>();

  constructor(tenant: string, listed: ReadonlySet<string>) {
    this.#tagOf = chainTagger(tenant);
    this.#listed = listed;
  }

  /** The series that these names, or the series of which they name a generation, have on the list. */
  find(names: readonly (string | undefined)[]): NamedSeries[] {
    const wanted = names.filter(isChainName).flatMap((name) => [parseGeneration(name).series, name]);
    const found = wanted.map((name) => this.#byName.get(name) ?? this.#lookUp(name));
    return [...new Set(found)].filter(({ size }) => size > 0);
  }

  /** The listed series that a file's path suggests, or a link to it. */
  suggestedBy(path: string): NamedSeries[] {
    return this.find([path, ...(this.#links.get(path) ?? [])].flatMap(namesSuggestedBy));
  }

  addLink(link: string, target: string): void {
    this.#links.set(target, [...(this.#links.get(target) ?? []), link]);
  }

  seriesOf(tag: string): NamedSeries | undefined {
    return this.#byTag.get(tag);
  }

  nameOf(tag: string): string | undefined {
    return this.#byTag.get(tag)?.get(tag);
  }

  #lookUp(first: string): NamedSeries {
    const series = new Map<string, string>();
    for (let name = first; isChainName(name); name = generationName(first, series.size + 1)) {
      const tag = toHex(this.#tagOf(name));
      if (!this.#listed.has(tag)) break;
      const known = this.#byTag.get(tag);
      if (known && series.size === 0) return known;
      this.#byTag.set(tag, series.set(tag, name));
    }
    if (series.size > 0) this.#byName.set(first, series);
    return series;
  }
}

/**
 * The names of chains that a path suggests: itself and its file name, each with fewer and fewer of its endings, and as
 * they were before a rotation, which may also have moved the file into a subfolder.
 */
function namesSuggestedBy(path: string): string[] {
  const names = new Set<string>();
  const [, folder = '', fileName = ''] = /^(.*\/)?(.*)$/s.exec(path)!;
  for (let name of [path, fileName]) {
    for (; !names.has(name); name = name.replace(/(?<=[^/])(\.[^./]*|-\d{8,10}|-\d{4}-\d\d-\d\d)$/, ''))
      names.add(name);
  }
  const earlier = nameBeforeRotation(fileName);
  const parent = earlier === fileName ? folder : folder.replace(/[^/]*\/$/, '');
  return [
    ...names
      .add(folder + earlier)
      .add(parent + earlier)
      .add(earlier),
  ];
}
