import { AnchorlogError, quote } from '../../proofs/errors.js';
import { describeFileStart, GZIP, TAR, ZIP } from '../../proofs/file-kind.js';
import { MispackedError } from '../../proofs/profiles/profile.js';
import { Allowance, MAX_NESTING, refused, type Entry } from './entry.js';
import { gunzip, Inflater } from './inflate.js';
import { readStart, type StoredFile } from './stored-file.js';
import { listTar } from './tar.js';
import { listZip } from './zip.js';

export type ArchiveKind = 'zip' | 'tar' | 'tar.gz';

/** A file in an archive, or the reason why it cannot be read. The path has no empty, "." or ".." part. */
export type Member = { path: string } & ({ file: StoredFile; content: string | undefined } | { error: AnchorlogError });

/**
 * Tells the kind of archive. Returns undefined for any other file.
 * @param content what `describeFileStart` says of it.
 */
export async function archiveKind(
  { name, read }: StoredFile,
  content: string | undefined,
): Promise<ArchiveKind | undefined> {
  if (content !== GZIP) return content === ZIP ? 'zip' : content === TAR ? 'tar' : undefined;
  try {
    return describeFileStart(await readStart(gunzip(read(0), name))) === TAR ? 'tar.gz' : undefined;
  } catch (error) {
    // The damage is reported when the file is read.
    if (error instanceof AnchorlogError) return undefined;
    throw error;
  }
}

/** Opens the archives of one check. */
export class ArchiveReader {
  readonly #inflater = new Inflater();

  /**
   * Checks all of an archive, and lists its files in the order in which they are stored. The files of an archive inside
   * it are listed under that one's path.
   * @throws `MispackedError` if it is damaged, ambiguous or past a limit.
   */
  list(file: StoredFile, kind: ArchiveKind): Promise<Member[]> {
    return this.#list(file, kind, new Allowance(file.size), 1);
  }

  async #list(archive: StoredFile, kind: ArchiveKind, allowance: Allowance, depth: number): Promise<Member[]> {
    try {
      if (depth > MAX_NESTING) throw refused(`archives are nested more than ${MAX_NESTING} deep`);
      const members: Member[] = [];
      for (const entry of withCheckedPaths(await this.#entries(archive, kind, allowance))) {
        const { path } = entry;
        const name = `${archive.name}/${path}`;
        if (entry.kind === 'other') {
          members.push({ path, error: new MispackedError(`${name} is ${entry.what}, so it cannot be checked`) });
        } else if (entry.kind === 'file') {
          const file = { name, size: entry.size, read: entry.read };
          for (const member of await this.#membersOf({ path, file, content: entry.content }, allowance, depth))
            members.push(member);
        }
      }
      if (members.length === 0) throw refused('it holds no file');
      return members;
    } catch (cause) {
      if (!(cause instanceof AnchorlogError) || cause.code !== 'unreadable') throw cause;
      const message = `${archive.name} is a ${kind} archive that cannot be checked: ${cause.message}`;
      throw new MispackedError(message, { cause });
    }
  }

  #entries(archive: StoredFile, kind: ArchiveKind, allowance: Allowance): Promise<Entry[]> {
    if (kind === 'zip') return listZip(archive, allowance, this.#inflater);
    return listTar(kind === 'tar' ? archive.read : this.#inflater.unpacked(archive.read, 'gzip', 'it'), allowance);
  }

  async #membersOf(own: Extract<Member, { file: StoredFile }>, allowance: Allowance, depth: number): Promise<Member[]> {
    const { path, file, content } = own;
    const kind = await archiveKind(file, content);
    try {
      if (kind) {
        const inner = await this.#list(file, kind, allowance, depth + 1);
        return inner.map((member) => ({ ...member, path: `${path}/${member.path}` }));
      }
      // A gzip file does not say how much it holds, so unpack it once to hold it to the limit.
      if (content === GZIP) for await (const piece of gunzip(file.read(0), file.name)) allowance.spend(piece.length);
      return [own];
    } catch (error) {
      if (!(error instanceof AnchorlogError) || error.code !== 'unreadable') throw error;
      // Past a limit the whole archive is refused. Any other fault is this file's alone, so an auditor can exclude it.
      allowance.spend(0);
      return [{ path, error: new MispackedError(error.message, { cause: error }) }];
    }
  }
}

/** Normalises the paths, and refuses any with which unpacking would write outside the folder or over another entry. */
function withCheckedPaths(entries: readonly Entry[]): Entry[] {
  const checked = entries.map((entry) => {
    // Windows PowerShell parts the names in a zip with backslashes.
    const parts = entry.path.split(/[/\\]/).filter((part) => part !== '' && part !== '.');
    const isOutside = /^([/\\]|[a-z]:[/\\])/i.test(entry.path) || parts.includes('..');
    if (isOutside) throw refused(`the path ${quote(entry.path)} leads out of it`);
    if (entry.path.includes('\0') || (parts.length === 0 && entry.kind !== 'folder'))
      throw refused(`${quote(entry.path)} is not a file's name`);
    return { ...entry, path: parts.join('/') };
  });
  // With the lowest character for "/", whatever is at or under a file's path sorts right after it.
  const keys = checked
    .map(({ path, kind }) => ({ path, key: `${path.replaceAll('/', '\0')}\0`, isFolder: kind === 'folder' }))
    .sort((a, b) => (a.key === b.key ? Number(a.isFolder) - Number(b.isFolder) : a.key < b.key ? -1 : 1));
  const clash = keys.find(({ key, isFolder }, at) => !isFolder && keys[at + 1]?.key.startsWith(key));
  if (clash) throw refused(`it has two entries called ${quote(clash.path)}`);
  return checked;
}
