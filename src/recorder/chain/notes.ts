import { createReadStream, existsSync } from 'node:fs';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { textLines } from '../../../proofs/text-lines.js';
import type { Salts } from '../events.js';

/** What belongs to a record and is not in it: one line of `actions.jsonl` or `reasoning.jsonl`. */
export interface Note {
  position: number;
  /** The record's hash. */
  head: string;
  salts?: Salts;
  /** That of an `nhe-1` entry's `content_hash`. */
  salt?: string;
  text?: string;
  sealed?: string;
}

/** Reads a file of notes beside its chain, from the start and in flat memory. */
export class NoteReader {
  readonly #notes: AsyncGenerator<Note, void>;
  #ahead: Note | undefined;

  constructor(path: string) {
    this.#notes = notesIn(path);
  }

  /** Ask in the chain's order. */
  async find(position: number, head: string): Promise<Note | undefined> {
    for (this.#ahead ??= await this.#next(); this.#ahead; this.#ahead = await this.#next()) {
      if (this.#ahead.head === head) return this.#ahead;
      if (this.#ahead.position > position) break;
    }
    return undefined;
  }

  async close(): Promise<void> {
    await this.#notes.return();
  }

  async #next(): Promise<Note | undefined> {
    return (await this.#notes.next()).value ?? undefined;
  }
}

async function* notesIn(path: string): AsyncGenerator<Note, void> {
  if (!existsSync(path)) return;
  const input = createReadStream(path, 'utf8');
  try {
    for await (const line of textLines(input)) {
      const note = parseNote(line);
      if (note) yield note;
    }
  } finally {
    input.destroy();
  }
}

/** Undefined for a blank or torn line. Whoever needs the note that it held finds it missing. */
export function parseNote(line: string): Note | undefined {
  try {
    const note: unknown = JSON.parse(line.trim());
    return isJsonObject(note) && typeof note.position === 'number' ? (note as unknown as Note) : undefined;
  } catch {
    return undefined;
  }
}
