import { chainTag, isChainName } from '../../anchor/names.js';
import { toHex } from '../../encoding.js';
import { chainNameOfFile, identifyFile } from '../../profiles/identify.js';
import type { FolderFile, Part, Skipped } from './files.js';
import { kindByPath } from './pass-over.js';

// Which of a folder's files is which chain. A wrong guess cannot give `verified`: each part must match its anchors.

export interface SortedFolder {
  parts: Part[];
  skipped: Skipped[];
  /** The files that are no chain's. */
  rest: FolderFile[];
  /** The tags of chains whose records lie under a name that cannot stand for one. */
  misnamed: Set<string>;
}

/** @param roster the tenant's tags, in hex. */
export async function sortFolder(
  files: readonly FolderFile[],
  tenant: string,
  roster: ReadonlySet<string>,
): Promise<SortedFolder> {
  const partOf = (file: FolderFile, chain: string | undefined): Part | undefined =>
    isChainName(chain) ? { file, chain, tag: toHex(chainTag(tenant, chain)), start: 1 } : undefined;

  const named = new Map<FolderFile, Part>();
  const hidden = new Map<FolderFile, string>();
  for (const file of files) {
    const identity = await identifyFile(() => file.open());
    const part = partOf(file, identity?.chain);
    // Nobody looks for records in litter or a README, so the true chain could lie there beside a forgery.
    if (part && kindByPath(file.path)) hidden.set(file, part.tag);
    else if (part) named.set(file, { ...part, ...identity });
  }

  // A file that was anchored line by line goes by its path, or else by its name if it was moved into a subfolder.
  const byPath = new Map<FolderFile, Part>();
  const taken = new Map(Array.from(named.values(), ({ tag, file }) => [tag, file]));
  const rivals = new Map<FolderFile, string>();
  const asPath = (path: string): string[] => [path, path.replace(/\.gz$/i, '')];
  const asName = (path: string): string[] => (kindByPath(path) ? [] : [chainNameOfFile(path)]);
  for (const namesOf of [asPath, asName]) {
    for (const file of files.filter((one) => !byPath.has(one))) {
      const listed = namesOf(file.path)
        .flatMap((name) => partOf(file, name) ?? [])
        .filter(({ tag }) => roster.has(tag));
      const part = listed.find(({ tag }) => !taken.has(tag));
      if (part) byPath.set(file, part);
      else if (listed[0]) rivals.set(file, taken.get(listed[0].tag)!.path);
    }
    for (const { tag, file } of byPath.values()) taken.set(tag, file);
  }
  for (const file of byPath.keys()) if (!roster.has(named.get(file)?.tag ?? '')) named.delete(file);

  const others = files.filter((file) => !named.has(file) && !byPath.has(file));
  const sorted: SortedFolder = {
    parts: [...named.values(), ...byPath.values()],
    skipped: [],
    rest: [],
    misnamed: new Set(),
  };
  for (const file of others) {
    const [tag, other] = [hidden.get(file), rivals.get(file)];
    if (tag !== undefined) sorted.misnamed.add(tag);
    if (tag !== undefined) sorted.skipped.push({ file: file.path, code: 'holds-records' });
    else if (other !== undefined) sorted.skipped.push({ file: file.path, code: 'same-name', other });
    else sorted.rest.push(file);
  }
  return sorted;
}
