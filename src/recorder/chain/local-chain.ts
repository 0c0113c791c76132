// This folder keeps the recorder's chain on the local disk: the chain file, the notes that hold each record's salts and
// content, the single-writer lock, and repair after a crash. Start with `LocalChain` below. A record's note must be
// synced before the record is, and nothing that a crash left behind is cut off without first being saved.

import pLimit from 'p-limit';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { RecordError, type ByteStream } from '../../../proofs/profiles/profile.js';
import { removedBy } from '../../../proofs/recorder-note.js';
import type { PendingRecord } from '../events.js';
import { toStoredText } from '../sealing.js';
import { AppendFile } from './append-file.js';
import { readEntries, readFirstBytes } from './entries.js';
import { asFileError, syncFolder, type RecorderPaths } from './folder.js';
import { readHostedHeader, removeHostedActions, removeHostedReasoning, removeTornNotes } from './hand-over.js';
import { linkRecord, type ChainName, type Entry } from './linking.js';
import type { OwnerFile } from './owner-file.js';
import { cutOffTail, mayBeTorn, validNotesLength, type SavedTail } from './repair.js';

interface WaitingAppend {
  records: readonly PendingRecord[];
  resolve(position: number): void;
  reject(error: unknown): void;
}

/** The chain file and its two files of notes, appended to as one. The caller must hold the folder's lock. */
export class LocalChain {
  readonly name: ChainName;
  readonly owner: OwnerFile;
  /** The last record on disk. */
  last: Pick<Entry, 'position' | 'head'> | undefined;
  /** Called with each record once it is on disk, before its `append` resolves. */
  onEntry: (entry: Entry) => void = () => undefined;

  readonly #paths: RecorderPaths;
  readonly #key: Uint8Array | undefined;
  readonly #files: Record<'chain' | 'actions' | 'reasoning', AppendFile>;
  /** The byte offset at which the last whole record ends. */
  #end = 0;
  #waiting: WaitingAppend[] = [];
  #writing: Promise<void> | undefined;
  readonly #oneAtATime = pLimit(1);
  /** How many records this process has removed the content of. */
  #hosted = 0;

  private constructor(
    paths: RecorderPaths,
    owner: OwnerFile,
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

  static async open(
    paths: RecorderPaths,
    owner: OwnerFile,
    name: ChainName,
    key: Uint8Array | undefined,
  ): Promise<LocalChain> {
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

  /** Checks every record and passes it to `replay`, without changing any file. @throws `broken-chain` */
  async load(replay: (entry: Entry) => void): Promise<void> {
    const file = this.#files.chain;
    const lastLine = await file.lineBefore(file.size);
    this.#end = file.size - (mayBeTorn(lastLine) && !isJson(lastLine) ? lastLine.length : 0);
    const broken = (problem: string, cause?: unknown): AnchorlogError =>
      new AnchorlogError('broken-chain', `cannot go on with ${file.path}: ${problem}`, { cause });
    const isRemoved = removedBy(await readHostedHeader(this.#paths));
    try {
      for await (const entry of readEntries(this.bytes(), this.#paths, this.name)) {
        const { position, head, record } = entry;
        // An action entry's event is in its content. Without that, a used approval could look unused, and an open
        // obligation would be forgotten.
        const needsText = this.name.rules.name !== AAT && record.capture_mode === 'action' && !isRemoved(position);
        if (needsText && entry.content?.text === undefined) {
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

  /**
   * Cuts off the torn line and the orphaned notes that a crash left. Call it after `load`.
   * @returns where the chain's torn last line was saved, if there was one.
   */
  async repair(): Promise<SavedTail | undefined> {
    const { chain, actions, reasoning } = this.#files;
    const torn = await cutOffTail(chain, this.#end, this.#paths.folder);
    for (const notes of [actions, reasoning]) {
      await cutOffTail(notes, await validNotesLength(notes, this.length), this.#paths.folder);
    }
    this.#end = chain.size;
    return torn;
  }

  /** Streams the bytes of the records that are on disk now. */
  bytes(): ByteStream {
    return readFirstBytes(this.#paths.chain, this.#end);
  }

  entriesAfter(after: number): AsyncGenerator<Entry> {
    return readEntries(this.bytes(), this.#paths, { ...this.name, after, reasoning: { key: this.#key } });
  }

  /**
   * Appends all of the records or none, unless the process dies part way. Appends that arrive during a write share the
   * next sync.
   * @returns the position of the last record.
   */
  append(records: readonly PendingRecord[]): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ records, resolve, reject });
      this.#writing ??= this.#writeWaiting();
    });
  }

  /** Removes the local copy of the content of the first `hosted` records, which the log must have. */
  removeHostedContent(hosted: number): Promise<void> {
    return this.#oneAtATime(async () => {
      if (hosted <= this.#hosted) return;
      await this.#rollBack();
      await removeHostedReasoning(this.#files.reasoning, hosted);
      await removeHostedActions(this.#files.actions, this.#paths, hosted);
      if (this.#hosted === 0) await removeTornNotes(this.#paths);
      this.#hosted = hosted;
    });
  }

  async close(): Promise<void> {
    await this.#writing;
    await this.#oneAtATime(() => undefined);
    await Promise.all(Object.values(this.#files).map((file) => file.close()));
  }

  async #writeWaiting(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0);
      let position = this.length;
      try {
        await this.#oneAtATime(() => this.#writeBatch(batch.flatMap(({ records }) => records)));
        for (const waiting of batch) waiting.resolve((position += waiting.records.length));
      } catch (error) {
        await this.#oneAtATime(() => this.#rollBack()).catch(() => undefined);
        for (const waiting of batch) waiting.reject(asFileError(error));
      }
    }
    this.#writing = undefined;
  }

  /**
   * Rolls back a failed write. The chain file is rolled back first, just as it is written last, so that a crash never
   * leaves a record without its note.
   */
  async #rollBack(): Promise<void> {
    await this.owner.check();
    for (const file of Object.values(this.#files)) await file.rollBack();
  }

  async #writeBatch(records: readonly PendingRecord[]): Promise<void> {
    const entries: Entry[] = [];
    for (const record of records) entries.push(linkRecord(record, this.name, entries.at(-1) ?? this.last));
    const { chain, actions, reasoning } = this.#files;
    const notes = (isEvent: boolean): string =>
      entries.map((entry) => (!!entry.event === isEvent ? this.#noteLine(entry) : '')).join('');

    await this.owner.check();
    await chain.rollBack();
    // The notes go first. A crash before the chain is written leaves only orphaned notes, which `repair` removes.
    await actions.write(notes(true));
    await reasoning.write(notes(false));
    await chain.write(entries.map(({ record }) => `${JSON.stringify(record)}\n`).join(''));

    for (const file of Object.values(this.#files)) file.commit();
    this.#end = chain.size;
    for (const entry of entries) {
      this.last = { position: entry.position, head: entry.head };
      this.onEntry(entry);
    }
  }

  #noteLine({ position, head, event, salts, content }: Entry): string {
    if (!salts && !content) return '';
    const stored =
      content?.text === undefined ? undefined : toStoredText(content.text, head, event ? undefined : this.#key);
    return `${JSON.stringify({ position, head, salts, salt: content?.salt, ...stored })}\n`;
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
