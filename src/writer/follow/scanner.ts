import { existsSync, readdirSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { Minimatch } from 'minimatch';
import { nameBeforeRotation } from '../../../proofs/anchor/series.js';
import { wrongCall } from '../../../proofs/errors.js';
import { chainNameOfFile } from '../../../proofs/profiles/identify.js';
import { kindByPath } from '../../../proofs/verdict/folder/pass-over.js';
import { fileId } from '../chain-file.js';

/** What a folder holds besides records, and a recorder's own folder. */
const NOT_RECORDS = /^\.|\.(recorder|position|tlog-proof|proofs|bundle)$/;
const MAX_GLOB_DEPTH = 32;

/** A file as one scan saw it. */
export interface SeenFile {
  path: string;
  id: string;
  size: number;
  mtimeMs: number;
  ctimeMs: number;
  birthtimeMs: number;
  /** Whether the user named it, by itself or through a folder or a glob. Otherwise it lies beside one that was named. */
  isGiven: boolean;
  /** Whether it is the file that is being written, and not one that was rotated. */
  isLive: boolean;
}

/** A file with what rotation has made of it. */
export interface Family {
  /** The chain's name, unless the records give one. */
  name: string;
  /** The series of which these may only be rotated files. It counts if it is anchored, and `name` is not. */
  otherName?: string;
  /** The file name that its members had before they were rotated. */
  base: string;
  folders: string[];
  /** Whether the user named a symbolic link, whose earlier targets may have any name. */
  isLink?: boolean;
  /** The files that are not empty, the live one first and then the most recently changed. */
  files: SeenFile[];
}

/** Lists the files that a user's paths, folders and globs stand for, with their rotated files. */
export class Scanner {
  readonly #paths: readonly string[];
  readonly #ignored: ReadonlySet<string>;
  /** By family, the further folders to which its files are rotated. */
  readonly #oldFolders = new Map<string, Set<string>>();
  readonly #rotatedTo: string[];
  /** For one scan: each folder's file names, by what they were before rotation. */
  #listed = new Map<string, Map<string, string[]>>();

  /** @param ignored the command's own files, such as a description, which may lie among the records. */
  constructor(paths: readonly string[], ignored: readonly string[], rotatedTo?: string) {
    this.#paths = paths;
    this.#ignored = new Set(ignored.map((path) => resolve(path)));
    this.#rotatedTo = rotatedTo === undefined ? [] : [rotatedTo];
  }

  /** Whether the user named just one file, which need not exist yet. */
  get isOneFile(): boolean {
    const [path, other] = this.#paths;
    return other === undefined && !isFolder(path!) && !isGlob(path!);
  }

  /**
   * @param keepsEmpty list the one file that was named even if it is empty, unless it has rotated files.
   * @throws `bad-argument` if two files would get one name.
   */
  scan(keepsEmpty: boolean): Family[] {
    this.#listed = new Map();
    const families = this.isOneFile ? [this.#familyOfFile(this.#paths[0]!)] : this.#familiesOfMany();
    for (const family of families) {
      const folders = [...family.folders, ...this.#rotatedTo, ...(this.#oldFolders.get(family.name) ?? [])];
      const files = inOrder([...family.files, ...folders.flatMap((folder) => this.#members(folder, family.base))]);
      if (files.length > 0 || !keepsEmpty || !this.isOneFile) family.files = files;
    }
    return families;
  }

  /**
   * Lists the files in which a lost generation may be: others in the family's folders, and those of its name in the folders
   * below and beside them. A folder that has a live file of that name belongs to another program.
   */
  *elsewhere({ base, folders, files, isLink }: Family, isFollowing: boolean): Generator<SeenFile> {
    const known = new Set(files.map(({ id }) => id));
    const below = (folder: string): string[] =>
      entriesOf(folder).flatMap((entry) => (entry.isDirectory() ? join(folder, entry.name) : []));
    const near = folders.flatMap((folder) => [...below(folder), ...below(join(folder, '..'))]);
    for (const folder of near.filter((one) => !see(join(one, base))))
      yield* inOrder(this.#members(folder, base)).filter(({ id }) => !known.has(id));
    for (const folder of folders) {
      const all = entriesOf(folder).flatMap(({ name }) => see(join(folder, name)) ?? []);
      for (const file of inOrder(all).filter(({ id }) => !known.has(id))) {
        const earlier = nameBeforeRotation(basename(file.path));
        const isLive = earlier === basename(file.path);
        // Otherwise an edited copy that is anchored by mistake would pass for the generation after its original.
        if (isFollowing || isLink || (!isLive && earlier === nameBeforeRotation(base))) yield { ...file, isLive };
      }
    }
  }

  /** From now on, lists the family's files in the folder of this one too. Returns false if that adds nothing. */
  addFolderOf(family: Family, file: SeenFile): boolean {
    const folders = this.#oldFolders.get(family.name) ?? new Set<string>();
    if (!this.isMember(family, file) || folders.has(dirname(file.path))) return false;
    this.#oldFolders.set(family.name, folders.add(dirname(file.path)));
    return true;
  }

  isMember({ base }: Family, { path }: SeenFile): boolean {
    return basename(path) !== base && nameBeforeRotation(basename(path)) === base;
  }

  #familyOfFile(path: string): Family {
    const [name, file] = [chainNameOfFile(path), see(path)];
    const earlier = nameBeforeRotation(name);
    const otherName = earlier !== name && see(join(dirname(path), earlier)) ? earlier : undefined;
    const isRotated = isPacked(path) || otherName !== undefined;
    const files = file ? [{ ...file, isGiven: true, isLive: !isRotated }] : [];
    // A symbolic link is switched from one file to the next, so the rotated files are beside its target.
    const target = file && realPath(path);
    if (!target || basename(target) === basename(path))
      return { name, otherName, base: name, folders: [dirname(target ?? path)], files };
    return { name, base: nameBeforeRotation(basename(target)), folders: [dirname(target)], files, isLink: true };
  }

  #familiesOfMany(): Family[] {
    const families = new Map<string, Family>();
    const ids = new Set<string>();
    for (const { root, path } of this.#paths.flatMap((given) => [...expand(given)])) {
      const file = this.#ignored.has(resolve(path)) ? undefined : see(path);
      if (!file || ids.has(file.id)) continue;
      ids.add(file.id);
      const [folder, base] = [dirname(path), nameBeforeRotation(basename(path))];
      const nameIn = (parent: string): string => relative(root, join(parent, base)).replaceAll(sep, '/');
      const family = families.get(nameIn(folder)) ?? { name: nameIn(folder), base, folders: [folder], files: [] };
      const isLive = base === basename(path);
      const rival = isLive && family.files.find((one) => one.isLive);
      if (rival) throw wrongCall(`${rival.path} and ${path} would be one chain; give a folder that holds them both`);
      if (resolve(folder) !== resolve(root)) family.otherName = nameIn(dirname(folder));
      family.files.push({ ...file, isGiven: true, isLive });
      families.set(family.name, family);
    }
    for (const family of families.values()) {
      if (family.files.some(({ isLive }) => isLive)) delete family.otherName;
      const above = families.get(family.otherName ?? '');
      if (above) {
        above.files = above.files.concat(family.files);
        families.delete(family.name);
      }
    }
    for (const { files } of families.values()) {
      // Where each day has a file of its own, the last by name is being written.
      const [latest] = files
        .filter(({ path }) => /\d{4}/.test(basename(path)))
        .sort((a, b) => (basename(a.path) < basename(b.path) ? 1 : -1));
      if (latest && !isPacked(latest.path) && !files.some(({ isLive }) => isLive)) latest.isLive = true;
    }
    return [...families.values()];
  }

  #members(folder: string, base: string): SeenFile[] {
    let byBase = this.#listed.get(folder);
    if (!byBase) {
      this.#listed.set(folder, (byBase = new Map<string, string[]>()));
      for (const { name } of entriesOf(folder)) {
        const earlier = nameBeforeRotation(name);
        if (earlier !== name && !byBase.get(earlier)?.push(name)) byBase.set(earlier, [name]);
      }
    }
    return (byBase.get(base) ?? []).flatMap((name) => see(join(folder, name)) ?? []);
  }
}

export function isPacked(path: string): boolean {
  return /\.gz$/i.test(path);
}

/** Leaves out empty files, second paths to one file, and a packed copy while its original is still there. */
function inOrder(files: readonly SeenFile[]): SeenFile[] {
  const byId = new Map(files.toReversed().map((file) => [file.id, file]));
  const paths = new Set(files.map(({ path }) => resolve(path)));
  const isCopy = ({ path }: SeenFile): boolean => isPacked(path) && paths.has(resolve(path.slice(0, -3)));
  return [...byId.values()]
    .filter((file) => file.size > 0 && !isCopy(file))
    .sort((a, b) => Number(b.isLive) - Number(a.isLive) || b.mtimeMs - a.mtimeMs || b.birthtimeMs - a.birthtimeMs);
}

/** Files come and go while a folder is rotated, so one that cannot be seen is taken to be absent. */
function see(path: string): SeenFile | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile()) return undefined;
    const { size, mtimeMs, ctimeMs, birthtimeMs } = stats;
    return { path, id: fileId(stats), size, mtimeMs, ctimeMs, birthtimeMs, isGiven: false, isLive: false };
  } catch {
    return undefined;
  }
}

function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

export function isFolder(path: string): boolean {
  return existsSync(`${path}/`);
}

export function isGlob(path: string): boolean {
  return !see(path) && new Minimatch(path, { magicalBraces: true, nonegate: true, nocomment: true }).hasMagic();
}

/** Yields the files that one argument stands for, each with the folder from which its chain's name is taken. */
function* expand(given: string): Generator<{ root: string; path: string }, void, void> {
  if (!isFolder(given) && !isGlob(given)) return yield { root: dirname(given), path: given };
  const parts = given.split('/');
  const fixed = isFolder(given) ? parts.length : parts.findIndex((part) => /[*?[{(]/.test(part));
  const root = parts.slice(0, fixed).join('/') || (given.startsWith('/') ? '/' : '.');
  const glob = new Minimatch(parts.slice(fixed).join('/') || '**', { nonegate: true, nocomment: true });
  function* walk(prefix: string, depth: number): Generator<{ root: string; path: string }> {
    // A file comes before a link to it, so that the file's own name counts.
    const entries = entriesOf(join(root, prefix)).sort(
      (a, b) => Number(a.isSymbolicLink()) - Number(b.isSymbolicLink()),
    );
    for (const entry of entries.filter(({ name }) => !NOT_RECORDS.test(name) && !kindByPath(name))) {
      const path = prefix + entry.name;
      if (!entry.isDirectory() && glob.match(path)) yield { root, path: join(root, path) };
      if (entry.isDirectory() && depth < MAX_GLOB_DEPTH && glob.match(path, true)) yield* walk(`${path}/`, depth + 1);
    }
  }
  yield* walk('', 1);
}
