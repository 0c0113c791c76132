import type { Writable } from 'node:stream';
import { malformed } from '../../../proofs/errors.js';
import { MAX_MESSAGE_BYTES } from '../json-rpc.js';

const LF = 0x0a;

export function hasLineEnd(line: Uint8Array): boolean {
  return line.at(-1) === LF;
}

/**
 * Splits a stream into lines, each with its exact bytes and its line end. Only the last may lack a line end.
 * @throws `malformed` for a line that is too long.
 */
export async function* readLines(chunks: AsyncIterable<Buffer>, sender: string): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length;) {
      const piece = chunk.subarray(start, chunk.indexOf(LF, start) + 1 || chunk.length);
      start += piece.length;
      length += piece.length;
      if (length > MAX_MESSAGE_BYTES)
        throw malformed(`${sender} sent a line of over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`);
      pieces.push(piece);
      if (!hasLineEnd(piece)) continue;
      yield Buffer.concat(pieces);
      pieces = [];
      length = 0;
    }
  }
  if (length > 0) yield Buffer.concat(pieces);
}

/** Writes whole lines, so that those of several senders never mix. */
export class LineWriter {
  readonly #stream: Writable;
  #isMidLine = false;

  constructor(stream: Writable) {
    this.#stream = stream;
  }

  /** Gives true once the line is flushed, or false if the reader has gone. The stream emits its own errors. */
  write(line: Buffer): Promise<boolean> {
    if (!this.#stream.writable) return Promise.resolve(false);
    if (this.#isMidLine) this.#stream.write('\n');
    this.#isMidLine = !hasLineEnd(line);
    return new Promise((resolve) => this.#stream.write(line, (error) => resolve(!error)));
  }
}
