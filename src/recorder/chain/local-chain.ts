import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { RecordError, type ByteStream } from '../../../proofs/profiles/profile.js';
import type { Draft } from '../events.js';
import { keep } from '../sealing.js';
import { AppendFile } from './append-file.js';
import { bytesOf, readEntries } from './entries.js';
import { asFileError, syncFolder, type Paths } from './folder.js';
import { link, type ChainName, type Entry } from './linking.js';
import type { Owner } from './owner.js';
import { endAt, lengthOfNotes, mayBeTorn, type SetAside } from './repair.js';

interface Waiting {
  drafts: readonly Draft[];
  resolve(position: number): void;
  reject(error: unknown): void;
}

/** The chain file and its notes. Whoever opens one holds the folder's lock. */
export class LocalChain {
  readonly name: ChainName;
  readonly owner: Owner;
  /** The last record on disk. */
  last: Pick<Entry, 'position' | 'head'> | undefined;
  /** Told of each record once it is on disk, before its writer is. */
  onEntry: (entry: Entry) => void = () => undefined;

  readonly #paths: Paths;
  readonly #key: Uint8Array | undefined;
  readonly #files: Record<'chain' | 'actions' | 'reasoning', AppendFile>;
  /** Where the last whole record ends. */
  #end = 0;
  #waiting: Waiting[] = [];
  #writing: Promise<void> | undefined;

  private constructor(
    paths: Paths,
    owner: Owner,
    name: ChainName,
    key: Uint8Array | undefined,
    files: readonly AppendFile[],
  ) {
    this.#paths = paths;
    this.owner = owner;
    this.name = name;
    this.#key = key;
    this.#files = { chain: files[0]!, actions: files[1]!, reasoning: files[2]! };
  }

  static async open(paths: Paths, owner: Owner, name: ChainName, key: Uint8Array | undefined): Promise<LocalChain> {
    const files: AppendFile[] = [];
    try {
      for (const path of [paths.chain, paths.actions, paths.reasoning]) files.push(await AppendFile.open(path));
      await syncFolder(paths.folder);
      return new LocalChain(paths, owner, name, key, files);
    } catch (error) {
      await Promise.all(files.map((file) => file.close()));
      throw error;
    }
  }

  get length(): number {
    return this.last?.position ?? 0;
  }

  /** Checks every record and hands it to `replay`. It changes nothing. @throws `broken-chain` */
  async load(replay: (entry: Entry) => void): Promise<void> {
    const file = this.#files.chain;
    const lastLine = await file.lineBefore(file.size);
    this.#end = file.size - (mayBeTorn(lastLine) && !isJson(lastLine) ? lastLine.length : 0);
    const broken = (problem: string, cause?: unknown): AnchorlogError =>
      new AnchorlogError('broken-chain', `cannot go on with ${file.path}: ${problem}`, { cause });
    try {
      for await (const entry of readEntries(this.bytes(), this.#paths, this.name)) {
        const { position, head, record } = entry;
        // Without it, a used approval could be taken for a fresh one, and an open obligation would be forgotten.
        if (this.name.rules.name !== AAT && record.capture_mode === 'action' && entry.content?.text === undefined) {
          throw new AnchorlogError('no-content', `${this.#paths.actions} lacks the content of entry ${position}`);
        }
        this.last = { position, head };
        replay(entry);
      }
    } catch (error) {
      if (!(error instanceof AnchorlogError)) throw error;
      throw broken(`${error instanceof RecordError ? `at line ${error.line}, ` : ''}${messageOf(error)}`, error);
    }
    if (/\]\s*$/.test((await file.read(Math.max(0, this.#end - 4096), this.#end)).toString())) {
      throw broken('it is a JSON array, and only JSON Lines can grow');
    }
  }

  /** Takes off what a crash left unfinished. @returns the torn last line, if there was one. */
  async repair(): Promise<SetAside | undefined> {
    const { chain, actions, reasoning } = this.#files;
    const torn = await endAt(chain, this.#end, this.#paths.folder);
    for (const notes of [actions, reasoning]) {
      await endAt(notes, await lengthOfNotes(notes, this.length), this.#paths.folder);
    }
    this.#end = chain.size;
    return torn;
  }

  /** Those of the records that are on disk now. */
  bytes(): ByteStream {
    return bytesOf(this.#paths.chain, this.#end);
  }

  entriesAfter(after: number): AsyncGenerator<Entry> {
    return readEntries(this.bytes(), this.#paths, { ...this.name, after, reasoning: { key: this.#key } });
  }

  /** All or none, unless the process dies. Those that wait share one sync. @returns the position of the last. */
  append(drafts: readonly Draft[]): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ drafts, resolve, reject });
      this.#writing ??= this.#writeAll();
    });
  }

  async close(): Promise<void> {
    await this.#writing;
    await Promise.all(Object.values(this.#files).map((file) => file.close()));
  }

  async #writeAll(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0);
      let position = this.length;
      try {
        await this.#write(batch.flatMap(({ drafts }) => drafts));
        for (const waiting of batch) waiting.resolve((position += waiting.drafts.length));
      } catch (error) {
        await this.#settle().catch(() => undefined);
        for (const waiting of batch) waiting.reject(asFileError(error));
      }
    }
    this.#writing = undefined;
  }

  /** The chain goes first, and is written last, so that no record is ever without its note. */
  async #settle(): Promise<void> {
    await this.owner.check();
    for (const file of Object.values(this.#files)) await file.settle();
  }

  async #write(drafts: readonly Draft[]): Promise<void> {
    const entries: Entry[] = [];
    for (const draft of drafts) entries.push(link(draft, this.name, entries.at(-1) ?? this.last));
    const { chain, actions, reasoning } = this.#files;
    const notes = (isEvent: boolean): string =>
      entries.map((entry) => (!!entry.event === isEvent ? this.#noteOf(entry) : '')).join('');

    await this.owner.check();
    await chain.settle();
    await actions.write(notes(true));
    await reasoning.write(notes(false));
    await chain.write(entries.map(({ record }) => `${JSON.stringify(record)}\n`).join(''));

    for (const file of Object.values(this.#files)) file.accept();
    this.#end = chain.size;
    for (const entry of entries) {
      this.last = { position: entry.position, head: entry.head };
      this.onEntry(entry);
    }
  }

  #noteOf({ position, head, event, salts, content }: Entry): string {
    if (!salts && !content) return '';
    const kept = content?.text === undefined ? undefined : keep(content.text, head, event ? undefined : this.#key);
    return `${JSON.stringify({ position, head, salts, salt: content?.salt, ...kept })}\n`;
  }
}

function isJson(line: Buffer): boolean {
  try {
    JSON.parse(line.toString().trim());
    return true;
  } catch {
    return false;
  }
}
