import { chainTag, isChainName } from '../../anchor/names.js';
import { toHex } from '../../encoding.js';
import { chainNameOfFile, identifyFile } from '../../profiles/identify.js';
import { positionPath, readPosition } from '../placing/position-file.js';
import type { ChainNames } from './chain-names.js';
import type { ChainPart, FolderFile, SkippedFile } from './files.js';
import { kindByPath } from './pass-over.js';

// Makes a first guess at which file holds which chain, which leftovers.ts may correct. A wrong guess cannot give `verified`, since each chain must still match its
// anchors.

export interface SortedFolder {
  parts: ChainPart[];
  skipped: SkippedFile[];
  /** The files that belong to no chain. */
  rest: FolderFile[];
  /** For some of those, the path of the file that was taken for the chain of their name. */
  sameNameAs: Map<FolderFile, string>;
  /** The tags of chains whose records were found in a file with a harmless name, such as a README. */
  misnamed: Set<string>;
}

/**
 * Assigns files to chains: by the chain that a file's first record names, or else by the file's path.
 * @param roster the tenant's tags, in hex.
 */
export async function sortFolder(
  given: readonly FolderFile[],
  tenant: string,
  roster: ReadonlySet<string>,
  names: ChainNames,
): Promise<SortedFolder> {
  const toPart = (file: FolderFile, chain: string | undefined): ChainPart | undefined =>
    isChainName(chain) ? { file, chain, tag: toHex(chainTag(tenant, chain)), start: 1 } : undefined;

  const skipped: SkippedFile[] = [];
  const extracts: ChainPart[] = [];
  const unsorted = new Map(given.map((file) => [file.path, file]));
  for (const file of given) {
    const beside = unsorted.get(positionPath(file.path));
    const position = beside && !kindByPath(file.path) ? await readPosition(beside.open()) : undefined;
    const part = toPart(file, position?.chain);
    if (!part || !mayStandFor(file, part, roster, names)) continue;
    extracts.push({ ...part, start: position!.first, head: position!.head });
    skipped.push({ file: beside!.path, code: 'position', isPassedOver: true });
    for (const { path } of [file, beside!]) unsorted.delete(path);
  }
  const files = given.filter(({ path }) => unsorted.has(path));

  const named = new Map<FolderFile, ChainPart>();
  const hidden = new Map<FolderFile, string>();
  for (const file of files) {
    const identity = await identifyFile(() => file.open());
    const part = toPart(file, identity?.chain);
    // A file with a harmless name must not count as a chain's file. Nobody looks for records in a README, so the true
    // chain could be hidden there while a reader is shown a forgery.
    if (part && kindByPath(file.path)) hidden.set(file, part.tag);
    else if (part) named.set(file, Object.assign(part, identity));
  }

  // Other chains do not name themselves. Match a file to the roster by its path, or else by its name alone, in case
  // it was moved into a subfolder.
  const byPath = new Map<FolderFile, ChainPart>();
  const taken = new Map([...extracts, ...named.values()].map(({ tag, file }) => [tag, file]));
  const sameNameAs = new Map<FolderFile, string>();
  const asPath = (path: string): string[] => [path, path.replace(/\.gz$/i, '')];
  const asName = (path: string): string[] => (kindByPath(path) ? [] : [chainNameOfFile(path)]);
  for (const namesOf of [asPath, asName]) {
    for (const file of files.filter((one) => !byPath.has(one))) {
      const listed = namesOf(file.path)
        .flatMap((name) => toPart(file, name) ?? [])
        // A name does not say which generation of a series a file holds.
        .filter(({ tag, chain }) => roster.has(tag) && names.find([chain]).every(({ size }) => size === 1));
      const part = listed.find(({ tag }) => !taken.has(tag));
      if (part) byPath.set(file, part);
      else if (listed[0]) sameNameAs.set(file, taken.get(listed[0].tag)!.path);
    }
    for (const { tag, file } of byPath.values()) taken.set(tag, file);
  }
  // A match by path overrides the chain that the first record names, unless that chain is on the roster too.
  for (const file of byPath.keys()) if (!roster.has(named.get(file)?.tag ?? '')) named.delete(file);

  const others = files.filter((file) => !named.has(file) && !byPath.has(file));
  const sorted: SortedFolder = {
    parts: [...extracts, ...named.values(), ...byPath.values()],
    skipped,
    rest: [],
    sameNameAs,
    misnamed: new Set(),
  };
  for (const file of others) {
    const tag = hidden.get(file);
    if (tag !== undefined) sorted.misnamed.add(tag);
    if (tag !== undefined) sorted.skipped.push({ file: file.path, code: 'holds-records' });
    else sorted.rest.push(file);
  }
  return sorted;
}

/** A reader goes by a file's name, so no position file can make it stand for another chain than it is named for. */
function mayStandFor(
  file: FolderFile,
  { tag, chain }: ChainPart,
  roster: ReadonlySet<string>,
  names: ChainNames,
): boolean {
  const suggested = names.suggestedBy(file.path);
  // This also learns the chain's series, from whose first anchor delays count.
  names.find([chain]);
  return roster.has(tag) && (suggested.length === 0 || suggested.some((series) => series.has(tag)));
}
