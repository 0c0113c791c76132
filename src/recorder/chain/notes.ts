import { createReadStream, existsSync } from 'node:fs';
import { parseRecorderNote, type RecorderNote } from '../../../proofs/recorder-note.js';
import { textLines } from '../../../proofs/text-lines.js';

/** Reads a file of notes beside its chain, from the start and in flat memory. */
export class NoteReader {
  readonly #notes: AsyncGenerator<RecorderNote, void>;
  #ahead: RecorderNote | undefined;

  constructor(path: string) {
    this.#notes = notesIn(path);
  }

  /** Ask in the chain's order. */
  async find(position: number, head: string): Promise<RecorderNote | undefined> {
    for (this.#ahead ??= await this.#next(); this.#ahead; this.#ahead = await this.#next()) {
      if (this.#ahead.head === head) return this.#ahead;
      if (this.#ahead.position > position) break;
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

async function* notesIn(path: string): AsyncGenerator<RecorderNote, void> {
  if (!existsSync(path)) return;
  const input = createReadStream(path, 'utf8');
  try {
    for await (const line of textLines(input)) {
      // A blank or torn line is passed over. Whoever needs the note that it held finds it missing.
      const note = parseRecorderNote(line);
      if (note) yield note;
    }
  } finally {
    input.destroy();
  }
}
