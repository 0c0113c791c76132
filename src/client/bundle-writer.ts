import {
  encodeBundleFile,
  inParts,
  MAX_BUNDLE_ANSWERS,
  MAX_BUNDLE_BYTES,
  type BundleHead,
  type BundlePart,
} from '../../proofs/bundle/format.js';
import { AnchorlogError } from '../../proofs/errors.js';

const PART_BYTES = 256 * 1024;

export type WriteBytes = (bytes: Uint8Array) => Promise<void> | void;

function emptyPart(): BundlePart {
  return { answers: [], lists: [], timelines: [], histories: [], tags: new Uint8Array(), names: [] };
}

/** Takes what goes into a bundle, and writes it: whole at the end in version 2, or part by part in version 3. */
export class BundleWriter {
  /** What is not written yet. Whoever adds to it must call `count`. */
  part = emptyPart();
  /** How many answers were added. */
  answers = 0;
  readonly #head: BundleHead;
  readonly #write: WriteBytes;
  #isInParts = false;
  #writing: Promise<void> = Promise.resolve();
  #writtenBytes = 0;
  #heldBytes = 0;

  constructor(head: BundleHead, write: WriteBytes) {
    this.#head = head;
    this.#write = write;
  }

  /** Chooses version 3. */
  async beginParts(): Promise<void> {
    this.#isInParts = true;
    await this.#append(inParts.head(this.#head));
  }

  count(bytes: number, answers = 0): void {
    this.#heldBytes += bytes;
    this.answers += answers;
    this.requireRoom(0);
  }

  /** Throws as soon as the bundle passes a limit, so that no more is gathered for a file that no verifier would read. */
  requireRoom(answers: number): void {
    const isTooLong = this.#writtenBytes + this.#heldBytes > MAX_BUNDLE_BYTES;
    if (!isTooLong && this.answers + answers <= MAX_BUNDLE_ANSWERS) return;
    const limit = isTooLong ? `${MAX_BUNDLE_BYTES} bytes` : `${MAX_BUNDLE_ANSWERS} answers`;
    throw new AnchorlogError('bad-argument', `the bundle would hold over ${limit}: make several, of fewer chains`);
  }

  async writeIfFull(): Promise<void> {
    if (this.#isInParts && this.#heldBytes >= PART_BYTES) await this.#append(inParts.part(this.#take()));
  }

  async end(): Promise<void> {
    if (!this.#isInParts) return this.#append(encodeBundleFile({ ...this.#head, ...this.#take() }));
    await this.#append(inParts.part(this.#take()));
    await this.#append(inParts.end());
  }

  #take(): BundlePart {
    const { part } = this;
    this.part = emptyPart();
    this.#heldBytes = 0;
    return part;
  }

  /** Several chains are gathered at once, so writes must wait their turn. */
  #append(bytes: Uint8Array): Promise<void> {
    this.#writtenBytes += bytes.length;
    this.requireRoom(0);
    return (this.#writing = this.#writing.then(() => this.#write(bytes)));
  }
}
