import { utf8ToBytes } from '../../../proofs/encoding.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import type { AnchoringPass, AnchorResult } from '../../client/anchoring/pass.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import { HEADS_PER_REQUEST } from '../../client/anchoring/sender.js';
import type { ChainFile } from '../chain-file.js';
import { Tail } from '../tail.js';

const LF = 0x0a;
const BYTE_ORDER_MARK_BYTES = 3;

/** Whether an error says that bytes which were read have changed or gone. */
export function isChange(error: unknown): error is FileRefusal {
  return error instanceof FileRefusal && ['rewritten', 'shrunk'].includes(error.code);
}

/** A file that is held open, and read into one chain as it grows. Renaming it changes nothing. */
export class OpenFile {
  readonly file: ChainFile;
  readonly pass: AnchoringPass;
  readonly tail: Tail;
  /** Whether the text so far ends in the middle of a line. */
  hasOpenLine = false;
  /** Set while a request may or may not have reached the log. Until it is repeated, no more may be read. */
  unanswered?: { withLast: boolean };
  hasEnded = false;
  /** When the file was last seen to change, on the clock of `performance.now()`. */
  readAt = performance.now();
  readonly #reading: Promise<void>;
  #textBytes = 0;
  #countsOpenLine = false;
  /** The reader's request for more bytes, and the wait for its next such request. */
  #give?: (chunk: Uint8Array | undefined) => void;
  #requested!: Promise<void>;
  #onRequest!: () => void;
  #failure?: { error: unknown };

  constructor(file: ChainFile, pass: AnchoringPass) {
    this.file = file;
    this.pass = pass;
    this.tail = new Tail(file);
    this.#awaitRequest();
    this.#reading = pass
      .read(this.#withLastLine(file.text(this.#bytes())))
      .catch((error: unknown) => void (this.#failure = { error }))
      .finally(() => this.#onRequest());
  }

  get isPending(): boolean {
    return this.pass.comparison.records > this.pass.heads.anchoredLength;
  }

  /** Reads what was appended. @param onManyHeads must send the heads that `every` chose. @throws `FileRefusal` */
  async readNew(onManyHeads: () => Promise<void>): Promise<void> {
    if (this.hasEnded) return;
    this.readAt = performance.now();
    for await (const chunk of this.tail.newBytes()) {
      await this.#push(chunk);
      // A packed file is unpacked ahead of its reader, whose heads may therefore not be taken in between.
      if (this.pass.heads.pendingCount >= HEADS_PER_REQUEST && !this.file.isCompressed) await onManyHeads();
    }
    // An empty chunk makes the reader examine an unfinished record, which may be broken in a way that more bytes cannot
    // fix.
    if (!this.file.isCompressed) await this.#push(new Uint8Array());
  }

  /**
   * Ends the reading.
   * @param isClosed whether nothing more will be written, so that a last line with no line end is whole.
   */
  async end(isClosed: boolean): Promise<void> {
    this.hasEnded = true;
    this.#countsOpenLine ||= isClosed && this.pass.profile === LINES;
    await this.#push(undefined);
    await this.#reading;
    if (this.#failure) throw this.#failure.error;
  }

  async send(withLast: boolean): Promise<AnchorResult> {
    this.unanswered ??= { withLast };
    const result = await this.pass.send(this.unanswered.withLast);
    this.unanswered = undefined;
    return result;
  }

  async close(): Promise<void> {
    await this.file.close();
  }

  /** Gives the reader a chunk, or the end, and waits until it has read all that it can. */
  async #push(chunk: Uint8Array | undefined): Promise<void> {
    await this.#requested;
    const give = this.#give;
    this.#give = undefined;
    if (give && !this.#failure) {
      this.#awaitRequest();
      give(chunk);
      await this.#requested;
    }
    if (this.#failure) throw this.#failure.error;
  }

  #awaitRequest(): void {
    this.#requested = new Promise((resolve) => (this.#onRequest = resolve));
  }

  async *#bytes(): AsyncGenerator<Uint8Array> {
    for (;;) {
      const chunk = await new Promise<Uint8Array | undefined>((give) => {
        this.#give = give;
        this.#onRequest();
      });
      if (!chunk) return;
      yield chunk;
    }
  }

  async *#withLastLine(text: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of text) {
      this.#textBytes += chunk.length;
      const isOnlyMark = this.#textBytes === BYTE_ORDER_MARK_BYTES && chunk.at(-1) === 0xbf;
      if (chunk.length > 0) this.hasOpenLine = chunk.at(-1) !== LF && !isOnlyMark;
      yield chunk;
    }
    // With CR before it, the line end leaves a CR of the line's own in place, as `verify` does.
    if (this.#countsOpenLine && this.hasOpenLine) yield utf8ToBytes('\r\n');
  }
}
