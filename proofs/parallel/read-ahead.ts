import type { Prepared, PreparedChunk, Task, Workers } from './workers.js';

/** Returns the result for a line of the chunk that is being read, if a worker prepared it. Ask in the lines' order. */
export type FindPrepared<Result extends Prepared> = (line: Uint8Array) => Result | undefined;

/**
 * Offers a chain's chunks to workers before the reader needs them. The reader gets the same chunks as without it, and
 * an error of the stream at the same place.
 */
export class ReadAhead {
  readonly #workers: Workers;
  #task: Task | undefined;
  /** The chunk that the reader has now, and the first of its results that the reader has not passed. */
  #current: { chunk: Uint8Array; prepared: PreparedChunk; next: number } | undefined;

  constructor(workers: Workers) {
    this.#workers = workers;
  }

  /** A reader calls this once, when it knows its profile. Until then nothing is read ahead. */
  start<Result extends Prepared>(task: Task): FindPrepared<Result> {
    this.#task = task;
    return (line) => this.#find(line) as Result | undefined;
  }

  async *through(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    const queue: { chunk: Uint8Array; offered?: Promise<PreparedChunk> }[] = [];
    let queuedBytes = 0;
    let spare: Uint8Array | undefined;
    const take = async (): Promise<Uint8Array> => {
      const { chunk, offered } = queue.shift()!;
      queuedBytes -= chunk.length;
      this.#current = offered && { chunk, prepared: await offered, next: 0 };
      // The reader is done with it by the time that another chunk is copied.
      return (spare = chunk);
    };
    // A bad record in the queue comes before a fault that is further on in the stream.
    let failure: { error: unknown } | undefined;
    async function* untilFailure(): AsyncGenerator<Uint8Array> {
      try {
        yield* chunks;
      } catch (error) {
        failure = { error };
      }
    }

    for await (const given of untilFailure()) {
      if (!this.#task) {
        yield given;
        continue;
      }
      const chunk = copyOf(given, spare);
      spare = undefined;
      queue.push({ chunk, offered: this.#workers.offer(this.#task, chunk) });
      queuedBytes += chunk.length;
      while (queuedBytes > this.#workers.bytesAhead) yield await take();
    }
    while (queue.length > 0) yield await take();
    if (failure) throw failure.error;
  }

  /** A result counts only for the very bytes that it was made from, so no way of splitting lines can misplace one. */
  #find(line: Uint8Array): Prepared | undefined {
    const current = this.#current;
    if (line.buffer !== current?.chunk.buffer) return undefined;
    const { starts, ends, results } = current.prepared;
    const start = line.byteOffset - current.chunk.byteOffset;
    while (current.next < starts.length && starts[current.next]! < start) current.next++;
    return starts[current.next] === start && ends[current.next] === start + line.length
      ? results[current.next]
      : undefined;
  }
}

/**
 * Copies a chunk, since its stream may reuse the buffer. A copy lives long enough that only a full garbage collection
 * would free it, so a spare one is used if it fits.
 */
function copyOf(chunk: Uint8Array, spare: Uint8Array | undefined): Uint8Array {
  // This keeps the class of a Node Buffer, which finds a line end much faster. Its own `slice` would not copy.
  if (spare?.length !== chunk.length) return Uint8Array.prototype.slice.call(chunk);
  spare.set(chunk);
  return spare;
}
