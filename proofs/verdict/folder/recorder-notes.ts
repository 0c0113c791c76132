import { hexToBytes, utf8ToBytes } from '../../encoding.js';
import { contentHash } from '../../hosted/content.js';
import { recordParser } from '../../json/records.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../../json/strict.js';
import type { ByteStream } from '../../profiles/profile.js';
import { removedBy, type RecorderNote } from '../../recorder-note.js';
import { isSalt, noteLines, type NoteLine } from './note-lines.js';

/** A problem in one of a recorder's two files of notes. */
export interface NoteFault {
  file: 'actions' | 'reasoning';
  /**
   * - `altered`: the text and salt do not give their entry's `content_hash`
   * - `stray`: the line shows something that the chain does not cover
   * - `unreadable`: the line is not a note
   * - `absent`: the file lacks the text of an action
   * - `hosted`: it lacks them on the recorder's word that the log has them, which nothing here can check
   */
  code: 'altered' | 'stray' | 'unreadable' | 'absent' | 'hosted';
  line?: number;
  /** The position of the record concerned, from 1. */
  record?: number;
}

export interface NotesCheck {
  /** How many texts match their entry. */
  checked: number;
  /** How many are encrypted, and so cannot be checked. */
  sealed: number;
  /** Set if the recorder has removed the texts of actions, because the log hosts them. */
  isHosted?: true;
  /** The first `altered` fault, which fails the chain. */
  altered?: NoteFault;
  /** The first fault with any other code, which leaves the file of notes unchecked. */
  unchecked?: NoteFault;
}

type OnAction = (event: JsonObject, record: number) => void;

/** The files of notes in one recorder's folder. */
export type NoteStreams = Partial<Record<NoteFault['file'], ByteStream>>;

interface NoteHooks {
  /**
   * Receives each `nhe-1` action whose text matches its hash and is a JSON object. It gets none if some are hosted,
   * since part of a history would give false findings.
   */
  onAction?: OnAction;
  /** Receives every fault, with the index of the folder that it is in. */
  onFault?: (fault: NoteFault, folder: number) => void;
}

type PlacedLine = NoteLine & { folder: number };

/** What a record says about its note. */
interface Entry {
  /** The index of the folder beside the record's file. */
  folder: number;
  position: number;
  head: unknown;
  file: NoteFault['file'];
  /** Absent in `aat-ref-1`, whose records have no content beside them. */
  content?: { hash: unknown; isKept: boolean };
}

/**
 * Checks the notes that a recorder keeps beside a chain against the chain's records, in constant memory. Notes must be
 * in the order of their records, as a recorder writes them, but may be in a later file's folder. Reasoning may be
 * missing, because it may be erased.
 * @param chain the files, in order, of an `nhe-1` or `aat-ref-1` chain whose records have been found valid.
 * @param folders the notes beside each of those files, and then any that follow.
 */
export async function checkRecorderNotes(
  chain: Iterable<ByteStream>,
  folders: readonly NoteStreams[],
  hooks: NoteHooks = {},
): Promise<NotesCheck> {
  const result: NotesCheck = { checked: 0, sealed: 0 };
  const files = (['actions', 'reasoning'] as const).flatMap((name) =>
    folders.some((folder) => folder[name]) ? new NoteFile(name, folders, result, hooks) : [],
  );
  try {
    let position = 0;
    for await (const entry of readEntries(chain)) {
      position = entry.position;
      for (const file of files) await file.checkUpTo(entry);
    }
    for (const file of files) await file.checkRest(position);
    return result;
  } finally {
    for (const file of files) await file.close();
  }
}

/** Whether a file holds only the salts of digests, which show a reader nothing. */
export async function holdsOnlySalts(input: ByteStream): Promise<boolean> {
  for await (const { note } of noteLines(input)) if (!note || hasOtherFields(note, ['salts'])) return false;
  return true;
}

async function* readEntries(chain: Iterable<ByteStream>): AsyncGenerator<Entry, void> {
  const ready: Entry[] = [];
  let folder = 0;
  const onObject = (record: JsonObject): void => void ready.push(toEntry(record, folder));
  for (const file of chain) {
    const parser = recordParser({ onObject, onUnfinished: () => undefined }, folder > 0);
    for await (const chunk of file) {
      parser.push(chunk);
      yield* ready.splice(0);
    }
    parser.end();
    folder++;
  }
}

function toEntry(record: JsonObject, folder: number): Entry {
  // An aat-ref-1 record must have this field, and an nhe-1 entry cannot.
  if ('schema_version' in record)
    return { folder, position: Number(record.sequence), head: record.hash, file: 'actions' };
  const content = { hash: record.content_hash, isKept: record.content_mode === 'full' };
  const file = record.capture_mode === 'action' ? 'actions' : 'reasoning';
  return { folder, position: Number(record.entry_index) + 1, head: record.entry_hash, file, content };
}

async function* readLines(name: NoteFault['file'], folders: readonly NoteStreams[]): AsyncGenerator<PlacedLine, void> {
  for (const [folder, streams] of folders.entries())
    for await (const line of noteLines(streams[name] ?? [])) yield { ...line, folder };
}

/** Reads one kind of notes, folder by folder, in step with the chain, and adds what it finds to `result`. */
class NoteFile {
  readonly #name: NoteFault['file'];
  readonly #lines: AsyncGenerator<PlacedLine, void>;
  /** Up to two lines that have been read but not yet checked. */
  readonly #ahead: PlacedLine[] = [];
  readonly #result: NotesCheck;
  readonly #onFault: NoteHooks['onFault'];
  #onAction: OnAction | undefined;
  #isRemoved = removedBy(undefined);

  constructor(name: NoteFault['file'], folders: readonly NoteStreams[], result: NotesCheck, hooks: NoteHooks) {
    this.#name = name;
    this.#lines = readLines(name, folders);
    this.#result = result;
    this.#onAction = hooks.onAction;
    this.#onFault = hooks.onFault;
  }

  /** Checks the lines up to the first one that belongs to a record after `entry`. */
  async checkUpTo(entry: Entry): Promise<void> {
    const { position: record, head } = entry;
    let ownNote: RecorderNote | undefined;
    for (let next; (next = await this.#peek(0)); this.#ahead.shift()) {
      const { folder, line, note } = next;
      const isAwaited = !ownNote && entry.file === this.#name;
      if (!note) this.#reportFault('unreadable', { folder, line });
      else if (note.head !== head) {
        // Stop at a later record's note, unless this record's note comes right after it: then it is out of order.
        if (note.position > record && !(isAwaited && (await this.#peek(1))?.note?.head === head)) break;
        this.#reportFault('stray', { folder, line });
      } else if (!isAwaited) this.#reportFault('stray', { folder, line, record });
      else {
        ownNote = note;
        this.#checkNote(note, entry, next);
      }
    }
    const needsText = this.#name === 'actions' && entry.file === 'actions' && entry.content?.isKept;
    if (needsText && ownNote?.text === undefined)
      this.#reportFault(this.#isRemoved(record) ? 'hosted' : 'absent', { folder: entry.folder, record });
  }

  /** Checks the lines that are left after a chain of this length. */
  async checkRest(length: number): Promise<void> {
    for (let next; (next = await this.#peek(0)); this.#ahead.shift()) {
      const { folder, line, note } = next;
      if (!note) this.#reportFault('unreadable', { folder, line });
      // A note is written before its record, so a crash can leave a note with no record. That is harmless if it holds
      // only salts, which show a reader nothing.
      else if (note.position <= length || hasOtherFields(note, ['salts', 'salt']))
        this.#reportFault('stray', { folder, line });
    }
  }

  async close(): Promise<void> {
    await this.#lines.return();
  }

  #checkNote(note: RecorderNote, entry: Entry, { folder, line }: PlacedLine): void {
    const { position: record, content } = entry;
    const { salt, text, sealed } = note;
    const isStray = note.position !== record || hasOtherFields(note, allowedFields(entry, note));
    if (isStray) this.#reportFault('stray', { folder, line, record });
    else if (sealed !== undefined) this.#result.sealed++;
    if (text === undefined || !content) return;
    // The hash is of the salt and the text joined, so a longer salt could swallow the start of the text.
    if (!isSalt(salt) || contentHash(hexToBytes(salt), utf8ToBytes(text)) !== content.hash) {
      return this.#reportFault('altered', { folder, line, record });
    }
    this.#result.checked++;
    const event = this.#onAction && entry.file === 'actions' ? tryParseObject(text) : undefined;
    if (event) this.#onAction?.(event, record);
  }

  #reportFault(
    code: NoteFault['code'],
    { folder, ...place }: Pick<NoteFault, 'line' | 'record'> & { folder: number },
  ): void {
    const fault = { file: this.#name, code, ...place };
    this.#result[code === 'altered' ? 'altered' : 'unchecked'] ??= fault;
    this.#onFault?.(fault, folder);
  }

  async #peek(offset: 0 | 1): Promise<PlacedLine | undefined> {
    if (this.#ahead.length === offset) {
      const { value } = await this.#lines.next();
      if (value?.header && this.#name === 'actions') {
        this.#isRemoved = removedBy(value.header);
        this.#onAction = undefined;
        this.#result.isHosted = true;
        this.#reportFault('hosted', { folder: value.folder, line: value.line });
        return this.#peek(offset);
      }
      if (value) this.#ahead.push(value);
    }
    return this.#ahead[offset];
  }
}

/** The fields that a note of this entry may hold besides `position` and `head`. Only reasoning is ever sealed. */
function allowedFields({ file, content }: Entry, note: RecorderNote): string[] {
  if (!content) return ['salts'];
  if (file === 'actions') return ['salts', 'salt', 'text'];
  return ['salt', content.isKept && note.text === undefined ? 'sealed' : 'text'];
}

function hasOtherFields(note: RecorderNote, allowed: readonly string[]): boolean {
  const hasOther = (object: object, keys: string[]): boolean => Object.keys(object).some((key) => !keys.includes(key));
  return (
    hasOther(note, ['position', 'head', ...allowed]) || hasOther(note.salts ?? {}, ['parameters', 'input', 'result'])
  );
}

/** Parses an action's text if it is a JSON object. An action from another writer may be any text. */
function tryParseObject(text: string): JsonObject | undefined {
  try {
    const value = parseStrictJson(text, 'the action');
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
