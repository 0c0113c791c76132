import { availableParallelism } from 'node:os';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { messageOf } from '../../proofs/errors.js';
import type { PreparedChunk, Task, Workers } from '../../proofs/parallel/workers.js';

/** The main thread keeps about half of the work, so a third thread gains little, and it takes 40 MB. */
const USUAL_THREADS = 2;
/**
 * An input under `total` bytes is done before a thread has started and warmed up. A smaller `chunk` saves too little to
 * count, so that a folder of short chains starts no thread. Gzip is unpacked in pages of this size.
 */
const WORTHWHILE_BYTES = { total: 8 * 1024 * 1024, chunk: 32 * 1024 };
/** A worker with this much to do is offered no more. The main thread then does the chunk itself, and so never idles. */
const BUSY_BYTES = 768 * 1024;
/** Without these, V8 lets each worker's garbage grow as large as the main thread's. */
const HEAP_LIMITS = { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: 256 };

/**
 * Runs `action` with worker threads, which start only once there is enough to do, and are gone when this returns.
 * @param threads counts the main one. Default: two, unless there is only one core.
 * @throws if a worker failed, even if `action` went on and gave a result.
 */
export async function withWorkers<T>(
  threads: number | undefined,
  action: (workers: Workers | undefined) => Promise<T>,
): Promise<T> {
  const count = (threads ?? Math.min(availableParallelism(), USUAL_THREADS)) - 1;
  if (count === 0) return action(undefined);
  const pool = new WorkerPool(count);
  return action(pool).finally(() => pool.close());
}

export class WorkerPool implements Workers {
  readonly #size: number;
  readonly #threads: Thread[] = [];
  readonly #minChunkBytes: number;
  #bytesUntilStart: number;
  #isClosed = false;

  constructor(size: number, worthwhile = WORTHWHILE_BYTES) {
    this.#size = size;
    this.#minChunkBytes = worthwhile.chunk;
    this.#bytesUntilStart = worthwhile.total;
  }

  get bytesAhead(): number {
    return 2 * BUSY_BYTES * this.#threads.length;
  }

  offer(task: Task, chunk: Uint8Array): Promise<PreparedChunk> | undefined {
    // When one chain of an audit has thrown, others may still be read. They must start no thread that nobody stops.
    if (this.#isClosed) return undefined;
    if (chunk.length < this.#minChunkBytes || (this.#bytesUntilStart -= chunk.length) > 0) return undefined;
    for (const thread of this.#threads) thread.receive();
    this.#throwIfFailed();
    const free = this.#threads.find(({ isReady, busyBytes }) => isReady && busyBytes < BUSY_BYTES);
    const mayGrow = this.#threads.length < this.#size && this.#threads.every(({ isReady }) => isReady);
    if (!free && mayGrow) this.#threads.push(new Thread());
    return free?.prepare(task, chunk);
  }

  /** @throws if a worker failed. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#threads.map((thread) => thread.stop()));
    this.#throwIfFailed();
  }

  #throwIfFailed(): void {
    for (const { failure } of this.#threads) if (failure) throw failure;
  }
}

class Thread {
  isReady = false;
  /** The size of the chunks that it has not answered. */
  busyBytes = 0;
  failure: Error | undefined;
  readonly #worker: Worker;
  readonly #port: MessagePort;
  readonly #waiting: { bytes: number; resolve(prepared: PreparedChunk): void; reject(error: Error): void }[] = [];
  #isStopping = false;

  constructor() {
    const { port1, port2 } = new MessageChannel();
    const options = { workerData: port2, transferList: [port2], resourceLimits: HEAP_LIMITS };
    try {
      this.#worker = new Worker(new URL('worker-thread.js', import.meta.url), options);
    } catch (error) {
      throw workerError(error);
    }
    this.#worker.on('error', (error) => this.#fail(error));
    this.#worker.on('exit', (code) => this.#isStopping || this.#fail(`it exited with code ${code}`));
    this.#port = port1.on('message', (message: 'ready' | PreparedChunk) => this.#take(message));
    this.#port.on('messageerror', (error) => this.#fail(error));
  }

  prepare(task: Task, chunk: Uint8Array): Promise<PreparedChunk> {
    this.#port.postMessage({ task, chunk });
    this.busyBytes += chunk.length;
    const prepared = new Promise<PreparedChunk>((resolve, reject) => {
      this.#waiting.push({ bytes: chunk.length, resolve, reject });
    });
    // A reader that stops at a bad record never waits for its later chunks.
    prepared.catch(() => undefined);
    return prepared;
  }

  /** Takes the answers that have come. Unpacking a file can keep the event loop from delivering them for a long time. */
  receive(): void {
    for (let next; (next = receiveMessageOnPort(this.#port));) this.#take(next.message as 'ready' | PreparedChunk);
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#port.close();
    this.#rejectWaiting(workerError('it was stopped'));
    await this.#worker.terminate();
  }

  #take(message: 'ready' | PreparedChunk): void {
    if (message === 'ready') return void (this.isReady = true);
    const request = this.#waiting.shift();
    this.busyBytes -= request?.bytes ?? 0;
    request?.resolve(message);
  }

  #fail(cause: unknown): void {
    this.#rejectWaiting((this.failure ??= workerError(cause)));
  }

  #rejectWaiting(error: Error): void {
    for (const { reject } of this.#waiting.splice(0)) reject(error);
  }
}

function workerError(cause: unknown): Error {
  return new Error(`a worker thread failed, so there is no verdict: ${messageOf(cause)}; try --threads 1`, { cause });
}
