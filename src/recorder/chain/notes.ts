import { Readable } from 'node:stream';
import type { ByteStream } from '../../../proofs/profiles/profile.js';
import { parseRecorderNote, type RecorderNote } from '../../../proofs/recorder-note.js';
import { textLines } from '../../../proofs/text-lines.js';
import { readNotesFile } from './parts.js';

/**
 * Reads files of notes in step with their chain, holding one note at a time. A note is the line that stores a record's
 * salts or content outside the chain.
 */
export class NoteReader {
  readonly #notes: AsyncGenerator<RecorderNote, void>;
  #current: RecorderNote | undefined;

  constructor(files: readonly ByteStream[]) {
    this.#notes = parseNotes(files);
  }

  /** Finds the note of a record, if it has one. The reader only moves forward, so ask in the chain's order. */
  async find(position: number, head: string): Promise<RecorderNote | undefined> {
    for (this.#current ??= await this.#next(); this.#current; this.#current = await this.#next()) {
      if (this.#current.head === head) return this.#current;
      if (this.#current.position > position) break;
    }
    return undefined;
  }

  async close(): Promise<void> {
    await this.#notes.return();
  }

  async #next(): Promise<RecorderNote | undefined> {
    return (await this.#notes.next()).value ?? undefined;
  }
}

export function readNotes(path: string): AsyncGenerator<RecorderNote, void> {
  return parseNotes([readNotesFile(path)]);
}

async function* parseNotes(files: readonly ByteStream[]): AsyncGenerator<RecorderNote, void> {
  for (const file of files) {
    const input = Readable.from(file, { objectMode: false, encoding: 'utf8' });
    try {
      for await (const line of textLines(input)) {
        // A blank or torn line is skipped. A caller that needs the note that it held will find it missing.
        const note = parseRecorderNote(line);
        if (note) yield note;
      }
    } finally {
      input.destroy();
    }
  }
}
