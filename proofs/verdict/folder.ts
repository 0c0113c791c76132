import { chainTag, isChainName } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { identifyBadFile, identifyFile } from '../profiles/registry.js';

// Which of a folder's files is which chain. Nothing here is trusted: a wrong guess can only make an audit fail.

export interface FolderFile {
  /** Within the folder, with "/" between its parts. */
  path: string;
  /** From the start, each time that it is called. */
  open(): ByteStream;
}

export interface Claim {
  file: FolderFile;
  chain: string;
  /** In hex. */
  tag: string;
  /** If the file does not begin its chain, the head in hex that it follows. */
  follows?: string;
}

export interface Skipped {
  file: string;
  reason: string;
}

/** What a chain that cannot name itself is called when it is anchored: its file's name, which compressing leaves. */
export function chainNameOfFile(path: string): string {
  return withoutGz(path.slice(path.lastIndexOf('/') + 1));
}

function withoutGz(path: string): string {
  return path.replace(/\.gz$/i, '');
}

/** @param roster the tenant's tags, in hex. */
export async function sortFolder(
  files: readonly FolderFile[],
  tenant: string,
  roster: ReadonlySet<string>,
): Promise<{ claims: Claim[]; skipped: Skipped[] }> {
  const claimOf = (file: FolderFile, chain: string | undefined): Claim | undefined =>
    isChainName(chain) ? { file, chain, tag: toHex(chainTag(tenant, chain)) } : undefined;

  const named = new Map<FolderFile, Claim>();
  const reasons = new Map<FolderFile, string>();
  for (const file of files) {
    let reason = 'its first record names no chain';
    const identity = await identifyFile(file.open()).catch((error: unknown) => {
      if (!(error instanceof AnchorlogError)) throw error;
      reason = error.message;
      // Or a forged copy of a chain could be broken on purpose, to lie unread beside the true one.
      return identifyBadFile(file.open());
    });
    const claim = claimOf(file, identity?.chain);
    if (claim) named.set(file, { ...claim, follows: identity?.follows });
    else reasons.set(file, reason);
  }

  // A file that was anchored line by line goes by its path, or else by its name if it was moved into a subfolder.
  const byPath = new Map<FolderFile, Claim>();
  const taken = new Map(Array.from(named.values(), ({ tag, file }) => [tag, file]));
  const rivals = new Map<FolderFile, string>();
  for (const namesOf of [(path: string) => [path, withoutGz(path)], (path: string) => [chainNameOfFile(path)]]) {
    for (const file of files.filter((one) => !byPath.has(one))) {
      const listed = namesOf(file.path)
        .flatMap((name) => claimOf(file, name) ?? [])
        .filter(({ tag }) => roster.has(tag));
      const claim = listed.find(({ tag }) => !taken.has(tag));
      if (claim) byPath.set(file, claim);
      else if (listed[0]) rivals.set(file, `${taken.get(listed[0].tag)!.path} is taken for the chain of this name`);
    }
    for (const { tag, file } of byPath.values()) taken.set(tag, file);
  }
  for (const file of byPath.keys()) {
    reasons.delete(file);
    if (!roster.has(named.get(file)?.tag ?? '')) named.delete(file);
  }

  const skipped = Array.from(reasons, ([file, reason]) => ({
    file: file.path,
    reason: rivals.get(file) ?? `no roster lists a chain of this name, and ${reason}`,
  }));
  return { claims: [...named.values(), ...byPath.values()], skipped };
}
