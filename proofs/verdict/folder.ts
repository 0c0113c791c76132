import { chainTag, isChainName } from '../anchor/names.js';
import { toHex } from '../encoding.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { identifyFile } from '../profiles/registry.js';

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
  return path.slice(path.lastIndexOf('/') + 1).replace(/\.gz$/i, '');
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
    try {
      const { chain, follows } = await identifyFile(file.open());
      const claim = claimOf(file, chain);
      if (claim) named.set(file, { ...claim, follows });
      else reasons.set(file, 'its first record names no chain');
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      reasons.set(file, error.message);
    }
  }

  // A file that was anchored line by line goes by its path, or else by its name if it was moved into a subfolder.
  const byPath: Claim[] = [];
  const taken = new Set(Array.from(named.values(), ({ tag }) => tag));
  for (const nameOf of [(path: string) => path, (path: string) => path.replace(/\.gz$/i, ''), chainNameOfFile]) {
    const placed = new Set(byPath.map(({ file }) => file));
    const found = files
      .filter((file) => !placed.has(file))
      .flatMap((file) => claimOf(file, nameOf(file.path)) ?? [])
      .filter(({ tag }) => roster.has(tag) && !taken.has(tag));
    for (const claim of found) {
      byPath.push(claim);
      taken.add(claim.tag);
      reasons.delete(claim.file);
      if (!roster.has(named.get(claim.file)?.tag ?? '')) named.delete(claim.file);
    }
  }

  const skipped = Array.from(reasons, ([{ path }, reason]) => ({
    file: path,
    reason: `no anchored chain has this name, and ${reason}`,
  }));
  return { claims: [...named.values(), ...byPath], skipped };
}
