// This folder turns files, as they are handed over, into the text that is checked: it unpacks gzip, zip and tar, and
// converts encodings. The command, the library and the web page share it. Start at `Unpacker` below.
// It writes nothing, and refuses an archive of which another tool could show more than it lists.

import type { Folder } from '../../proofs/audit.js';
import { equalBytes } from '../../proofs/encoding.js';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import { describeFileStart, GZIP, MAGIC_BYTES, TAR, ZIP } from '../../proofs/file-kind.js';
import { MispackedError, type ByteStream } from '../../proofs/profiles/profile.js';
import type { Packing } from '../../proofs/report/provenance.js';
import { classifyOtherFile, kindByPath } from '../../proofs/verdict/folder/pass-over.js';
import type { NamedFile } from '../../proofs/verify.js';
import type { ArchiveReader, Member } from './archive.js';
import { TextInFolder } from './folder-text.js';
import { unpackGzip } from './gzip.js';
import { readStart, type StoredFile } from './stored-file.js';
import { encodingName, RAW, readAsText } from './text.js';

type FolderFile = Folder['files'][number];

const NAMED_ARCHIVE = /\.(zip|tar|tgz)$/i;
/** What macOS and Windows add to a folder. The sender chooses the names, so the content must fit too. */
const LITTER: [name: RegExp, magic: number[]][] = [
  [/(^|\/)\._[^/]*$/, [0x00, 0x05, 0x16, 0x07]],
  [/(^|\/)\.DS_Store$/, [0x00, 0x00, 0x00, 0x01, 0x42, 0x75, 0x64, 0x31]],
  [/(^|\/)Thumbs\.db$/i, [0xd0, 0xcf, 0x11, 0xe0]],
];

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Whether a file is a zip, tar or tar.gz archive, by its content. */
export async function isArchive(file: StoredFile): Promise<boolean> {
  return (await (await import('./archive.js')).archiveKind(file, await describe(file))) !== undefined;
}

/** Opens the files of one check. */
export class Unpacker {
  readonly #encoding: string | undefined;
  #archives: ArchiveReader | undefined;

  /** @throws `bad-argument` for an unknown encoding. */
  constructor(encoding?: string) {
    this.#encoding = encoding === undefined ? undefined : encodingName(encoding);
  }

  /** The text of a stream that can be read only once, such as standard input. */
  streamFile(bytes: ByteStream, name: string, isForWriter = false): NamedFile {
    return { name, bytes: readAsText(unpackGzip(bytes, name), name, { encoding: this.#encoding, isForWriter }) };
  }

  /**
   * The files of one chain that a file stands for: itself, or an archive's files in the order of their names.
   * @throws `MispackedError`
   */
  async chainFiles(given: StoredFile): Promise<NamedFile[]> {
    const content = await describe(given);
    const members = await this.#members(given, content);
    if (!members) return [this.#chainFile(given, this.#packing(content))];
    const archive = archiveOf(given);
    const files: NamedFile[] = [];
    for (const member of members) {
      if ('error' in member) throw member.error;
      if (members.length > 1 && ['readme', 'checksums'].includes(kindByPath(member.path)!))
        throw new MispackedError(
          `${given.name} holds ${quote(member.path)} too: audit the archive, or unpack the chain's files`,
        );
      if (await startsAsLitter(member.file)) await requireNoRecords(member.path, member.file, given.name);
      else files.push(this.#chainFile(member.file, this.#packing(member.content, archive)));
    }
    if (files.length === 0) throw new MispackedError(`${given.name} is an archive with no file of records`);
    return files.sort((a, b) => byName(a.name, b.name));
  }

  /**
   * The files that one file of an audited folder stands for: itself, or an archive's files under the archive's path. An
   * archive that is refused stays in the list, as a file that cannot be opened.
   */
  async folderFiles(given: StoredFile): Promise<FolderFile[]> {
    const path = given.name;
    try {
      const content = await describe(given);
      const members = await this.#members(given, content);
      if (!members) return [this.#folderFile({ path, file: given, content })];
      const archive = archiveOf(given);
      return members.map((member) => this.#folderFile({ ...member, path: `${path}/${member.path}` }, archive));
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      return [{ ...this.#folderFile({ path, error }), stored: () => given.read(0) }];
    }
  }

  /**
   * The files of an archive that is audited as the folder. If they are all in one folder, that is the root.
   * @throws `MispackedError`, also for a file that is no archive.
   */
  async archiveAsFolder(given: StoredFile): Promise<FolderFile[]> {
    const content = await describe(given);
    const members = await this.#members(given, content);
    if (!members) {
      const kind = content ?? 'is a single file';
      throw new MispackedError(`${given.name} ${kind}; an audit takes a folder, or a zip, tar or tar.gz archive`);
    }
    const paths = members.map(({ path }) => path).filter((path) => !LITTER.some(([name]) => name.test(path)));
    const top = /^[^/]*\//.exec(paths[0] ?? '')?.[0] ?? '';
    const root = paths.every((path) => path.startsWith(top)) ? top : '';
    const archive = archiveOf(given);
    const fromRoot = (path: string): string => (path.startsWith(root) ? path.slice(root.length) : path);
    return members.map((member) => this.#folderFile({ ...member, path: fromRoot(member.path) }, archive));
  }

  /** Lists an archive. Returns undefined for any other file. */
  async #members(file: StoredFile, content: string | undefined): Promise<Member[] | undefined> {
    const isPacked = [GZIP, ZIP, TAR].includes(content ?? '');
    if (this.#encoding === RAW || !(isPacked || NAMED_ARCHIVE.test(file.name))) return undefined;
    const { archiveKind, ArchiveReader } = await import('./archive.js');
    const kind = await archiveKind(file, content);
    if (kind) return (this.#archives ??= new ArchiveReader()).list(file, kind);
    if (content) return undefined;
    // Zip tools skip whatever comes before the first entry, so they would show files where this sees none.
    throw new MispackedError(`${file.name} is named like an archive, but does not start like one`);
  }

  #packing(content: string | undefined, archive?: Packing['archive']): Packing {
    return { isConverted: this.#encoding !== undefined || content === GZIP, archive };
  }

  #chainFile({ name, read }: StoredFile, packing: Packing): NamedFile {
    const open = (): ByteStream => readAsText(unpackGzip(read(0), name), name, { encoding: this.#encoding });
    return { name, bytes: open(), open, stored: () => read(0), packing };
  }

  #folderFile(member: Member, archive?: Packing['archive']): FolderFile {
    const { path } = member;
    if ('error' in member) {
      const open = (): ByteStream => ({ [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(member.error) }) });
      return { path, open, packing: { isConverted: false, archive } };
    }
    return new TextInFolder(member, this.#packing(member.content, archive), this.#encoding);
  }
}

async function describe({ read }: StoredFile): Promise<string | undefined> {
  return describeFileStart(await readStart(read(0, MAGIC_BYTES)));
}

function archiveOf({ name, read }: StoredFile): Packing['archive'] {
  return { name, stored: () => read(0) };
}

/** Litter is dropped unchecked, and records could follow its first bytes. So it must pass the audit's test of content. */
async function requireNoRecords(path: string, { read }: StoredFile, archive: string): Promise<void> {
  const other = await classifyOtherFile({ path, open: () => read(0) }, () => false);
  if (other.code === 'unreadable') throw other.error;
  if (!other.isPassedOver)
    throw new MispackedError(
      `${archive} holds ${quote(path)}, which is named like a system's own file but may hold records: unpack the chain's files`,
    );
}

async function startsAsLitter({ name, read }: StoredFile): Promise<boolean> {
  const magic = LITTER.find(([pattern]) => pattern.test(name))?.[1];
  return magic !== undefined && equalBytes(await readStart(read(0), magic.length), Uint8Array.from(magic));
}
