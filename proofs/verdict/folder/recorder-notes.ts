import { hexToBytes, utf8ToBytes } from '../../encoding.js';
import { contentHash } from '../../hosted/content.js';
import { recordParser } from '../../json/records.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../../json/strict.js';
import type { ByteStream } from '../../profiles/profile.js';
import type { RecorderNote } from '../../recorder-note.js';
import { isSalt, noteLines, type NoteLine } from './note-lines.js';

export interface NoteFault {
  file: 'actions' | 'reasoning';
  /**
   * - `altered`: the text and salt do not give their entry's `content_hash`
   * - `stray`: the line shows something that the chain does not cover
   * - `unreadable`: the line is not a note
   * - `absent`: the file lacks the text of an action
   */
  code: 'altered' | 'stray' | 'unreadable' | 'absent';
  line?: number;
  /** The position, from 1. */
  record?: number;
}

export interface NotesCheck {
  /** How many texts match their entry. */
  checked: number;
  /** How many are encrypted, and so cannot be checked. */
  sealed: number;
  /** The first. */
  altered?: NoteFault;
  /** The first fault with any other code. */
  unchecked?: NoteFault;
}

type OnAction = (event: JsonObject, record: number) => void;

/** What a record says about its note. */
interface Entry {
  position: number;
  head: unknown;
  file: NoteFault['file'];
  /** Absent in `aat-ref-1`, whose records have no content beside them. */
  content?: { hash: unknown; isKept: boolean };
}

/**
 * Checks the files that a recorder keeps beside a chain, in flat memory. Notes must be in the order of their records,
 * as a recorder writes them. Reasoning may be missing, because it may be erased.
 * @param chain the files, in order, of an `nhe-1` or `aat-ref-1` chain that has been found sound.
 * @param onAction gets each `nhe-1` action whose text matches and is a JSON object.
 */
export async function checkRecorderNotes(
  chain: Iterable<ByteStream>,
  notes: { actions?: ByteStream; reasoning?: ByteStream },
  onAction?: OnAction,
): Promise<NotesCheck> {
  const result: NotesCheck = { checked: 0, sealed: 0 };
  const files = (['actions', 'reasoning'] as const).flatMap((name) =>
    notes[name] ? new NoteFile(name, notes[name], result, onAction) : [],
  );
  try {
    let position = 0;
    for await (const record of recordsOf(chain)) {
      const entry = entryOf(record, ++position);
      for (const file of files) await file.checkUpTo(entry);
    }
    for (const file of files) await file.checkRest(position);
    return result;
  } finally {
    for (const file of files) await file.close();
  }
}

async function* recordsOf(chain: Iterable<ByteStream>): AsyncGenerator<JsonObject, void> {
  const ready: JsonObject[] = [];
  const sink = { onObject: (record: JsonObject) => void ready.push(record), onUnfinished: () => undefined };
  let continues = false;
  for (const file of chain) {
    const parser = recordParser(sink, continues);
    for await (const chunk of file) {
      parser.push(chunk);
      yield* ready.splice(0);
    }
    parser.end();
    continues = true;
  }
}

function entryOf(record: JsonObject, position: number): Entry {
  // An aat-ref-1 record must have this field, and an nhe-1 entry cannot.
  if ('schema_version' in record) return { position, head: record.hash, file: 'actions' };
  const content = { hash: record.content_hash, isKept: record.content_mode === 'full' };
  const file = record.capture_mode === 'action' ? 'actions' : 'reasoning';
  return { position, head: record.entry_hash, file, content };
}

/** Reads one file of notes in step with the chain, and adds what it finds to `result`. */
class NoteFile {
  readonly #name: NoteFault['file'];
  readonly #lines: AsyncGenerator<NoteLine, void>;
  /** Up to two lines that are read and not yet checked. */
  readonly #ahead: NoteLine[] = [];
  readonly #result: NotesCheck;
  readonly #onAction: OnAction | undefined;

  constructor(name: NoteFault['file'], input: ByteStream, result: NotesCheck, onAction: OnAction | undefined) {
    this.#name = name;
    this.#lines = noteLines(input);
    this.#result = result;
    this.#onAction = onAction;
  }

  /** Checks every line before the first that belongs to a later record. */
  async checkUpTo(entry: Entry): Promise<void> {
    const { position: record, head } = entry;
    let own: RecorderNote | undefined;
    for (let next; (next = await this.#peek(0)); this.#ahead.shift()) {
      const { line, note } = next;
      const isAwaited = !own && entry.file === this.#name;
      if (!note) this.#fault('unreadable', { line });
      else if (note.head !== head) {
        // A later record's note waits its turn. If this record's note comes next, though, it is out of place.
        if (note.position > record && !(isAwaited && (await this.#peek(1))?.note?.head === head)) break;
        this.#fault('stray', { line });
      } else if (!isAwaited) this.#fault('stray', { line, record });
      else this.#checkNote((own = note), entry, line);
    }
    const needsText = this.#name === 'actions' && entry.file === 'actions' && entry.content?.isKept;
    if (needsText && own?.text === undefined) this.#fault('absent', { record });
  }

  /** Checks the lines that are left after a chain of this length. */
  async checkRest(length: number): Promise<void> {
    for (let next; (next = await this.#peek(0)); this.#ahead.shift()) {
      const { line, note } = next;
      if (!note) this.#fault('unreadable', { line });
      // A note is written before its record, so a crash can leave one over. Salts alone show nothing.
      else if (note.position <= length || hasOtherFields(note, ['salts', 'salt'])) this.#fault('stray', { line });
    }
  }

  async close(): Promise<void> {
    await this.#lines.return();
  }

  #checkNote(note: RecorderNote, entry: Entry, line: number): void {
    const { position: record, content } = entry;
    const { salt, text, sealed } = note;
    const isStray = note.position !== record || hasOtherFields(note, fieldsFor(entry, note));
    if (isStray) this.#fault('stray', { line, record });
    else if (sealed !== undefined) this.#result.sealed++;
    if (text === undefined || !content) return;
    // The hash is of the salt and the text joined, so a longer salt could swallow the start of the text.
    if (!isSalt(salt) || contentHash(hexToBytes(salt), utf8ToBytes(text)) !== content.hash) {
      return this.#fault('altered', { line, record });
    }
    this.#result.checked++;
    const event = this.#onAction && entry.file === 'actions' ? objectIn(text) : undefined;
    if (event) this.#onAction?.(event, record);
  }

  #fault(code: NoteFault['code'], place: Pick<NoteFault, 'line' | 'record'>): void {
    this.#result[code === 'altered' ? 'altered' : 'unchecked'] ??= { file: this.#name, code, ...place };
  }

  async #peek(offset: 0 | 1): Promise<NoteLine | undefined> {
    if (this.#ahead.length === offset) {
      const { value } = await this.#lines.next();
      if (value) this.#ahead.push(value);
    }
    return this.#ahead[offset];
  }
}

/** What a note of this entry may hold beside its position and head. Only reasoning is ever sealed. */
function fieldsFor({ file, content }: Entry, note: RecorderNote): string[] {
  if (!content) return ['salts'];
  if (file === 'actions') return ['salts', 'salt', 'text'];
  return ['salt', content.isKept && note.text === undefined ? 'sealed' : 'text'];
}

function hasOtherFields(note: RecorderNote, allowed: readonly string[]): boolean {
  const hasOther = (object: object, keys: string[]): boolean => Object.keys(object).some((key) => !keys.includes(key));
  return hasOther(note, ['position', 'head', ...allowed]) || hasOther(note.salts ?? {}, ['parameters', 'result']);
}

/** Another writer's action may be any text. */
function objectIn(text: string): JsonObject | undefined {
  try {
    const value = parseStrictJson(text, 'the action');
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
