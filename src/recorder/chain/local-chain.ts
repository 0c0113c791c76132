// This folder keeps the recorder's chain on the local disk: the chain file, the notes that hold each record's salts and
// content, the single-writer lock, and repair after a crash. Start with `LocalChain` below. A record's note must be
// synced before the record is, and nothing that a crash left behind is cut off without first being saved.

import pLimit from 'p-limit';
import { rulesForProfile } from '../../../proofs/hosted/linked-record.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { rolledName } from '../../../proofs/recorder-note.js';
import { stringField } from '../../../proofs/profiles/json-profile.js';
import { KeptFiles } from '../content/kept-files.js';
import { toRfc3339, type PendingRecord } from '../events.js';
import { PendingActions } from '../pending-actions.js';
import { toStoredText } from '../sealing.js';
import type { RecorderOptions } from '../types.js';
import { AppendFile } from './append-file.js';
import { readEntries } from './entries.js';
import { asFileError, handsOver, syncFolder, writeManifest, type Manifest, type RecorderPaths } from './folder.js';
import { removeHostedActions, removeHostedReasoning, removeTornNotes } from './hand-over.js';
import { linkRecord, type ChainName, type Entry } from './linking.js';
import type { OwnerFile } from './owner-file.js';
import { readNotesFile, readRange, stretchFrom, type Mark, type Stretch } from './parts.js';
import { cutOffTail, mayBeTorn, validNotesLength, type SavedTail } from './repair.js';
import { brokenChain, replayChain } from './replay.js';
import { ReportKeys } from './report-keys.js';
import { finishRoll, rollFiles } from './roll.js';
import { readState, stampOf, writeState, type State } from './state-file.js';

/** After a crash, opening reads about this many records. */
const RECORDS_PER_STATE = 1000;

type Settings = Manifest & Pick<RecorderOptions, 'contentKey' | 'roll'> & { tenant?: string; retentionMs?: number };
type LiveFiles = Record<'chain' | 'actions' | 'reasoning', AppendFile>;

interface WaitingAppend {
  records: readonly PendingRecord[];
  resolve(position: number): void;
  reject(error: unknown): void;
}

/** The live chain file and its two files of notes, appended to as one. The caller must hold the folder's lock. */
export class LocalChain {
  readonly name: ChainName;
  readonly owner: OwnerFile;
  /** The last record on disk. */
  last: Mark | undefined;
  /** A record that the log had, when all its anchors matched the chain. Opening compares the two from here on. */
  agreed: Mark | undefined;
  /** Called with each record once it is on disk, before its `append` resolves. */
  onEntry: (entry: Entry) => void = () => undefined;

  readonly #paths: RecorderPaths;
  readonly #reportKeys: ReportKeys;
  readonly #settings: Settings;
  readonly #kept: KeptFiles;
  #files: LiveFiles;
  /** The position of the live file's first record. */
  #liveFirst: number;
  /** The byte offset at which the last whole record ends. */
  #end = 0;
  #lastRecord: JsonObject | undefined;
  /** Follows the records on disk alone, where the journal's copy also knows of some that are yet to be written. */
  #pending = new PendingActions();
  /** The length at which the state was last saved. Undefined until `repair`, before which no file may change. */
  #savedAt: number | undefined;
  /** Set from a roll's first step to its last. After a failure, nothing is read or written until it is finished. */
  #isRolling = false;
  /** How many readers rely on the files' names. A roll waits for a write at which there are none. */
  #readers = 0;
  #waiting: WaitingAppend[] = [];
  #writing: Promise<void> | undefined;
  readonly #oneAtATime = pLimit(1);
  /** How many records this process has removed the content of. */
  #hosted = 0;

  private constructor(paths: RecorderPaths, owner: OwnerFile, settings: Settings, files: LiveFiles, liveFirst: number) {
    this.#paths = paths;
    this.#reportKeys = new ReportKeys(paths.folder);
    this.owner = owner;
    this.name = { chain: settings.chain, rules: rulesForProfile(settings.profile), tenant: settings.tenant };
    this.#settings = settings;
    const { contentKey: key, retentionMs } = settings;
    const keeping = key && retentionMs ? { key, retentionMs, keepsEvents: handsOver(settings) } : undefined;
    this.#kept = new KeptFiles(paths, keeping);
    this.#files = files;
    this.#liveFirst = liveFirst;
  }

  static async open(paths: RecorderPaths, owner: OwnerFile, settings: Settings): Promise<LocalChain> {
    const liveFirst = await finishRoll(paths);
    await owner.follow(paths.chain);
    return new LocalChain(paths, owner, settings, await openLiveFiles(paths), liveFirst);
  }

  get length(): number {
    return this.last?.position ?? 0;
  }

  /** Checks the chain without changing any file. @returns what it leaves open. @throws `broken-chain` */
  async load(): Promise<PendingActions> {
    const file = this.#files.chain;
    const lastLine = await file.lineBefore(file.size);
    this.#end = file.size - (mayBeTorn(lastLine) && !tryParse(lastLine) ? lastLine.length : 0);
    const { last, record, agreed, pending } = await replayChain(
      { paths: this.#paths, name: this.name, liveFirst: this.#liveFirst, stretchFrom: this.#stretchFrom.bind(this) },
      await readState(this.#paths, this.#subject),
    );
    if (/\]\s*$/.test((await file.read(Math.max(0, this.#end - 4096), this.#end)).toString())) {
      throw brokenChain(file.path, 'it is a JSON array, and only JSON Lines can grow');
    }
    this.last = last && { ...last, place: await this.#findPlace(last) };
    [this.#lastRecord, this.agreed, this.#pending] = [record, agreed, pending];
    // Until the log has said whose the token is, a chain goes on under the tenant that it names.
    this.name.tenant ??= record && stringField(record, 'tenant');
    return new PendingActions(pending.save());
  }

  /**
   * Stores the settings, and cuts off the torn line and the orphaned notes that a crash left. Call it after `load`.
   * @returns where the chain's torn last line was saved, if there was one.
   */
  async repair(): Promise<SavedTail | undefined> {
    const { profile, hosted } = this.#settings;
    const first = this.#liveFirst > 1 ? this.#liveFirst : undefined;
    await writeManifest(this.#paths, { chain: this.name.chain, profile, hosted, first });
    const { chain, actions, reasoning } = this.#files;
    const torn = await cutOffTail(chain, this.#end, this.#paths.folder);
    for (const notes of [actions, reasoning]) {
      await cutOffTail(notes, await validNotesLength(notes, this.length), this.#paths.folder);
    }
    await this.#reportKeys.open(this.length);
    this.#end = chain.size;
    await this.#saveState();
    return torn;
  }

  /** Gives `read` the records that are on disk now, from `position` or as near to it as `stretchFrom` gets. */
  async read<T>(position: number, read: (stretch: Stretch, last: Mark | undefined) => T | Promise<T>): Promise<T> {
    try {
      return await read(...(await this.#beginReading(position)));
    } finally {
      this.#readers--;
    }
  }

  /** @throws `broken-chain` if the first of them are gone. */
  async *entriesAfter(after: number): AsyncGenerator<Entry> {
    try {
      const [stretch] = await this.#beginReading(after + 1);
      if (stretch.first > after + 1) throw this.goneError(after + 1, stretch.first - 1);
      yield* readEntries(stretch, { ...this.name, after, reasoning: { key: this.#settings.contentKey } });
    } finally {
      this.#readers--;
    }
  }

  goneError(from: number, to: number): Error {
    const advice = 'put their rolled files back, or start a new chain';
    return brokenChain(this.#paths.chain, `records ${from} to ${to} are gone, and the log needs them: ${advice}`);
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
      // An older state would be of no use without the texts, and may hold some of them.
      await this.#saveState();
      await removeHostedReasoning(this.#files.reasoning, hosted);
      await removeHostedActions(this.#files.actions, this.#paths, hosted);
      if (this.#hosted === 0) await removeTornNotes(this.#paths);
      this.#hosted = hosted;
    });
  }

  /** @returns when more is due, in Unix milliseconds. */
  deleteExpiredContent(): Promise<number> {
    return this.#oneAtATime(() => this.#kept.expire());
  }

  async close(): Promise<void> {
    await this.#writing;
    await this.#oneAtATime(() => (this.#savedAt === undefined ? undefined : this.#saveState()));
    await this.#kept.close();
    await closeAll(Object.values(this.#files));
    await this.#reportKeys.close();
  }

  get #subject(): string {
    return `${this.#settings.profile} ${this.#settings.chain}`;
  }

  /** A failure is ignored, because an older state or none only makes the next opening read more. */
  async #saveState(): Promise<void> {
    this.#savedAt = this.length;
    const { last, agreed } = this;
    if (!last) return;
    const isHandedOver = handsOver(this.#settings);
    if (isHandedOver) this.#pending.forgetExpired();
    try {
      await this.#rollBack();
      const stamps: State['stamps'] = [['chain', await stampOf(this.#paths.chain)]];
      if (!isHandedOver) stamps.push(['actions', await stampOf(this.#paths.actions)]);
      await writeState(this.#paths, { subject: this.#subject, last, agreed, pending: this.#pending.save(), stamps });
    } catch {
      return;
    }
  }

  /** The caller must decrease `#readers` afterwards, even if this fails. */
  #beginReading(position: number): Promise<[Stretch, Mark | undefined]> {
    return this.#oneAtATime(async () => {
      this.#readers++;
      if (this.#isRolling) await this.#roll();
      return [await this.#stretchFrom(position, this.agreed), this.last];
    });
  }

  async #stretchFrom(position: number, mark?: Mark): Promise<Stretch> {
    const { chain: path, actions, reasoning } = this.#paths;
    if (mark?.place?.liveFirst !== this.#liveFirst || mark.position > position)
      return stretchFrom(position, { path, first: this.#liveFirst, bytes: readRange(path, 0, this.#end) });
    return {
      first: mark.position,
      files: [{ name: path, bytes: readRange(path, mark.place.chain, this.#end) }],
      // The hand-over rewrites this file, and keeps it short.
      actions: [readRange(actions, handsOver(this.#settings) ? 0 : mark.place.actions)],
      reasoning: [readNotesFile(reasoning)],
    };
  }

  /** Where the last record starts, if it is in the live file and has a line to itself. */
  async #findPlace({ position, head }: Mark): Promise<Mark['place']> {
    for (let end = this.#end; end > 0;) {
      const line = await this.#files.chain.lineBefore(end);
      const start = end - line.length;
      end = start - 1;
      if (line.toString().trim() === '') continue;
      if (tryParse(line)?.[this.name.rules.fields.hash] !== head) break;
      const actions = await validNotesLength(this.#files.actions, position - 1);
      return { liveFirst: this.#liveFirst, chain: start, actions };
    }
    return undefined;
  }

  get #isRollDue(): boolean {
    const { bytes = Infinity, daily } = this.#settings.roll ?? {};
    if (this.length < this.#liveFirst || this.#readers > 0) return false;
    if (this.#end >= bytes) return true;
    const time = this.#lastRecord?.[this.name.rules.fields.time];
    return daily === true && !(typeof time === 'string' && time.startsWith(toRfc3339(Date.now()).slice(0, 10)));
  }

  async #roll(): Promise<void> {
    // Once this file is deleted, only the state knows the head and what is open.
    if (!this.#isRolling) await this.#saveState();
    await this.#rollBack();
    this.#isRolling = true;
    const [first, last] = [this.#liveFirst, this.length];
    await rollFiles(this.#paths, { path: rolledName(this.#paths.chain, first, last), first, last });
    await this.owner.follow(this.#paths.chain);
    const rolled = this.#files;
    this.#files = await openLiveFiles(this.#paths);
    [this.#liveFirst, this.#end, this.#isRolling] = [last + 1, 0, false];
    await closeAll(Object.values(rolled));
  }

  async #writeWaiting(): Promise<void> {
    while (this.#waiting.length > 0) {
      const batch = this.#waiting.splice(0);
      let position = this.length;
      try {
        await this.#reportKeys.dropRepeats(batch);
        await this.#oneAtATime(() => this.#writeBatch(batch.flatMap(({ records }) => records)));
        for (const waiting of batch) waiting.resolve((position += waiting.records.length));
      } catch (error) {
        await this.#oneAtATime(() => this.#rollBack()).catch(() => undefined);
        for (const waiting of batch) waiting.reject(asFileError(error));
      }
      if (this.length >= this.#savedAt! + RECORDS_PER_STATE) await this.#oneAtATime(() => this.#saveState());
    }
    this.#writing = undefined;
  }

  /**
   * Rolls back a failed write. The chain file is rolled back first, just as it is written last, so that a crash never
   * leaves a record without its note.
   */
  async #rollBack(): Promise<void> {
    await this.owner.check();
    // A roll begins with nothing to roll back, and then moves the files.
    if (!this.#isRolling) for (const file of Object.values(this.#files)) await file.rollBack();
  }

  async #writeBatch(records: readonly PendingRecord[]): Promise<void> {
    if (this.#isRolling || this.#isRollDue) await this.#roll();
    const entries: Entry[] = [];
    const now = Date.now();
    for (const record of records)
      entries.push(linkRecord(this.#kept.declare(record, now), this.name, entries.at(-1) ?? this.last));
    const { chain, actions, reasoning } = this.#files;
    const notes = (isEvent: boolean): string[] =>
      entries.map((entry) => (!!entry.event === isEvent ? this.#noteLine(entry) : ''));
    const [lines, actionLines] = [entries.map(({ record }) => `${JSON.stringify(record)}\n`), notes(true)];

    await this.owner.check();
    await chain.rollBack();
    // The notes go first. A crash before the chain is written leaves only orphaned notes, which `repair` removes.
    await this.#kept.write(records, entries, now);
    await actions.write(actionLines.join(''));
    await reasoning.write(notes(false).join(''));
    await this.#reportKeys.write(records, this.length + 1);
    await chain.write(lines.join(''));

    this.#reportKeys.commit();
    for (const file of Object.values(this.#files)) file.commit();
    this.#kept.commit();
    this.#end = chain.size;
    for (const entry of entries) {
      this.last = { position: entry.position, head: entry.head };
      this.#lastRecord = entry.record;
      this.#pending.apply(entry);
      if (entry === entries.at(-1)) {
        const start = (file: AppendFile, written: string[]): number => file.size - Buffer.byteLength(written.at(-1)!);
        this.last.place = {
          liveFirst: this.#liveFirst,
          chain: start(chain, lines),
          actions: start(actions, actionLines),
        };
      }
      this.onEntry(entry);
    }
  }

  #noteLine({ position, head, event, salts, content }: Entry): string {
    if (!salts && !content) return '';
    const stored =
      content?.text === undefined
        ? undefined
        : toStoredText(content.text, head, event ? undefined : this.#settings.contentKey);
    return `${JSON.stringify({ position, head, salts, salt: content?.salt, ...stored })}\n`;
  }
}

async function openLiveFiles(paths: RecorderPaths): Promise<LiveFiles> {
  const files: AppendFile[] = [];
  try {
    for (const path of [paths.chain, paths.actions, paths.reasoning]) files.push(await AppendFile.open(path));
    await syncFolder(paths.folder);
    return { chain: files[0]!, actions: files[1]!, reasoning: files[2]! };
  } catch (error) {
    await closeAll(files);
    throw error;
  }
}

async function closeAll(files: readonly AppendFile[]): Promise<void> {
  await Promise.all(files.map((file) => file.close()));
}

function tryParse(line: Buffer): JsonObject | undefined {
  try {
    return JSON.parse(line.toString().trim()) as JsonObject;
  } catch {
    return undefined;
  }
}
