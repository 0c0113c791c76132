import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { messageOf } from '../../../proofs/errors.js';
import { pause } from '../../time/pause.js';
import { backoffMs } from '../../time/retry.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Log } from '../log.js';
import type { Bucket, Held } from './bucket.js';
import { sizeOfOwn } from './ownership.js';
import { fullTiles, partialTiles, uploadTiles, type Step } from './tiles.js';

const LOOK_EVERY_MS = 100;
const BACKOFF = { firstMs: 100, longestMs: 10_000 };
const COMPLAIN_EVERY_MS = 60_000;

export interface CopyParts {
  log: Pick<Log, 'tree' | 'publication'>;
  bucket: Bucket;
  /** Whether this process, of those that share the store, is the one that copies. */
  leads: () => boolean;
  minIntervalMs: number;
  logger: Logger;
}

/** Keeps a bucket up with the published checkpoint. It reads from the tree, so nothing queues up while it cannot write. */
export class BucketCopy {
  readonly #parts: CopyParts;
  readonly #stop = new AbortController();
  #round: AbortController | undefined;
  #running: Promise<void> | undefined;
  /** The published note that needs no more work. */
  #settled: string | undefined;
  /** That of the bucket's checkpoint, when it was last read or written. */
  #size = 0;
  /** The bucket has the full tiles up to here, so a round that failed goes on where it stopped. */
  #filled = 0;
  #failures = 0;
  #complainedAt = -Infinity;
  #owesAllClear = false;

  constructor(parts: CopyParts) {
    this.#parts = parts;
  }

  /** Published leaves that the bucket's checkpoint is not known to cover. */
  get lag(): number {
    const { log, leads } = this.#parts;
    return leads() ? Math.max(0, (log.publication.current?.size ?? 0) - this.#size) : 0;
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  start(): void {
    this.#running ??= this.#run();
  }

  /** Waits for no request. What is left is copied after the next start. */
  async stop(): Promise<void> {
    this.#stop.abort();
    this.#round?.abort();
    await this.#running;
    this.#parts.bucket.close();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) await pause(await this.#turn(), signal);
  }

  /** @returns how long to pause. */
  async #turn(): Promise<number> {
    const { log, leads, minIntervalMs, logger } = this.#parts;
    if (!leads()) {
      this.#settled = undefined;
      this.#failures = 0;
      return LOOK_EVERY_MS;
    }
    const published = log.publication.current;
    if (!published || published.note === this.#settled) return LOOK_EVERY_MS;

    const round = (this.#round = new AbortController());
    setMaxListeners(0, round.signal);
    try {
      const wrote = await this.#copy(published, round);
      this.#settled = published.note;
      this.#failures = 0;
      if (this.#owesAllClear) logger.info({ size: this.#size }, 'the copy to the bucket works again');
      this.#owesAllClear = false;
      return wrote ? minIntervalMs : 0;
    } catch (error) {
      if (round.signal.aborted) return LOOK_EVERY_MS;
      if ((error as { code?: string }).code === 'bucket-foreign') this.#size = this.#filled = 0;
      this.#complain(error);
      return backoffMs(++this.#failures, BACKOFF);
    } finally {
      round.abort();
    }
  }

  /** @returns whether it wrote the checkpoint. */
  async #copy(published: SignedCheckpoint, round: AbortController): Promise<boolean> {
    const { log, bucket, leads } = this.#parts;
    const { signal } = round;
    const requireLead = (): void => {
      if (!leads()) round.abort();
      signal.throwIfAborted();
    };
    const onDone = ({ completes }: Step): void => {
      if (completes) [this.#filled, this.#failures] = [completes, Math.min(this.#failures, 1)];
      requireLead();
    };

    let held = await this.#read(published, signal);
    while (held?.note !== published.note && this.#size <= published.size) {
      requireLead();
      const steps = tilesFor(published.size, this.#size, this.#filled);
      await uploadTiles({ tree: log.tree, bucket, signal }, steps, onDone);
      // The tiles may have taken long, and not every server heeds a condition.
      const before = held;
      held = await this.#read(published, signal);
      if (held?.note !== before?.note) continue;
      requireLead();
      await bucket.putCheckpoint(published.note, held, signal);
      this.#size = published.size;
      return true;
    }
    return false;
  }

  async #read(published: SignedCheckpoint, signal: AbortSignal): Promise<Held | undefined> {
    const { log, bucket } = this.#parts;
    const held = await bucket.readCheckpoint(signal);
    const size = held ? await sizeOfOwn(held.note, log.tree, published) : 0;
    // A bucket whose checkpoint went back may have lost tiles too.
    this.#filled = size < this.#size ? size : Math.max(size, this.#filled);
    this.#size = size;
    return held;
  }

  #complain(error: unknown): void {
    if (performance.now() - this.#complainedAt < COMPLAIN_EVERY_MS) return;
    this.#complainedAt = performance.now();
    this.#owesAllClear = true;
    const fields = { code: (error as { code?: string }).code, cause: messageOf(error), lag: this.lag };
    this.#parts.logger.warn(fields, 'cannot copy to the bucket');
  }
}

function* tilesFor(size: number, heldSize: number, filled: number): Generator<Step> {
  yield* fullTiles(filled, size);
  yield* partialTiles(heldSize, size);
}
