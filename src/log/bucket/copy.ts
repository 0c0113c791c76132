// This folder copies the published log to an S3 bucket, as static tlog-tiles files. Start with `BucketCopy` below;
// s3.ts is the only file that talks to S3. A checkpoint must be written only after all of its tiles, and nothing may be
// written to a bucket whose checkpoint is not of this tree. A bucket that fails must never hold up the log.

import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { messageOf } from '../../../proofs/errors.js';
import { pause } from '../../time/pause.js';
import { backoffMs } from '../../time/retry.js';
import type { SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Log } from '../log.js';
import type { Bucket, BucketCheckpoint } from './bucket.js';
import { requireOwnCheckpoint } from './ownership.js';
import { fullTiles, partialTiles, uploadTiles, type TileUpload } from './tiles.js';

const POLL_MS = 100;
const BACKOFF = { firstMs: 100, longestMs: 10_000 };
const WARN_EVERY_MS = 60_000;

export interface BucketCopyOptions {
  log: Pick<Log, 'tree' | 'publication' | 'publisher' | 'keptCheckpoints'>;
  bucket: Bucket;
  /** Whether this process is the one that copies, among those that share the store. */
  leads: () => boolean;
  minIntervalMs: number;
  logger: Logger;
}

/**
 * Keeps a bucket up to date with the published checkpoint. It reads what it uploads from the tree, so nothing queues up
 * in memory while the bucket is down.
 */
export class BucketCopy {
  readonly #options: BucketCopyOptions;
  readonly #stop = new AbortController();
  #round: AbortController | undefined;
  #running: Promise<void> | undefined;
  /** The last published note that was fully dealt with. */
  #copiedNote: string | undefined;
  /** The size of the bucket's checkpoint when it was last read or written. */
  #bucketSize = 0;
  /** The size up to which the bucket has every full tile. It lets a failed round resume where it stopped. */
  #fullTilesSize = 0;
  #copiedCosigned = 0;
  #failures = 0;
  #warnedAt = -Infinity;
  #hasWarned = false;

  constructor(options: BucketCopyOptions) {
    this.#options = options;
  }

  /** How many published leaves the bucket's checkpoint is not known to cover. */
  get lag(): number {
    const { log, leads } = this.#options;
    return leads() ? Math.max(0, (log.publication.current?.size ?? 0) - this.#bucketSize) : 0;
  }

  get isFailing(): boolean {
    return this.#failures > 0;
  }

  start(): void {
    this.#running ??= this.#run();
  }

  /** Stops without waiting for requests in flight. Whatever is left is copied after the next start. */
  async stop(): Promise<void> {
    this.#stop.abort();
    this.#round?.abort();
    await this.#running;
    this.#options.bucket.close();
  }

  async #run(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted) await pause(await this.#copyIfNew(), signal);
  }

  /** Copies the published checkpoint if it is new. Returns how many milliseconds to pause before the next call. */
  async #copyIfNew(): Promise<number> {
    const { log, leads, minIntervalMs, logger } = this.#options;
    if (!leads()) {
      this.#copiedNote = undefined;
      this.#failures = 0;
      return POLL_MS;
    }
    const published = log.publication.current;
    if (!published || published.note === this.#copiedNote) return POLL_MS;

    const round = (this.#round = new AbortController());
    setMaxListeners(0, round.signal);
    try {
      const wrote = await this.#copy(published, round);
      this.#copiedNote = published.note;
      this.#failures = 0;
      if (this.#hasWarned) logger.info({ size: this.#bucketSize }, 'the copy to the bucket works again');
      this.#hasWarned = false;
      return wrote ? minIntervalMs : 0;
    } catch (error) {
      if (round.signal.aborted) return POLL_MS;
      if ((error as { code?: string }).code === 'bucket-foreign') this.#bucketSize = this.#fullTilesSize = 0;
      this.#warn(error);
      return backoffMs(++this.#failures, BACKOFF);
    } finally {
      round.abort();
    }
  }

  /**
   * Uploads the missing tiles and then the checkpoint. Returns false if the bucket had that checkpoint or a later one.
   */
  async #copy(published: SignedCheckpoint, round: AbortController): Promise<boolean> {
    const { log, bucket, leads } = this.#options;
    const { signal } = round;
    const requireLead = (): void => {
      if (!leads()) round.abort();
      signal.throwIfAborted();
    };
    const onDone = ({ completes }: TileUpload): void => {
      if (completes) {
        this.#fullTilesSize = completes;
        // Progress resets the backoff, but the copy counts as failing until a whole round succeeds.
        this.#failures = Math.min(this.#failures, 1);
      }
      requireLead();
    };

    let inBucket = await this.#readCheckpoint(published, signal);
    while (inBucket?.note !== published.note && this.#bucketSize <= published.size) {
      requireLead();
      const uploads = tilesFor(published.size, this.#bucketSize, this.#fullTilesSize);
      await uploadTiles({ tree: log.tree, bucket, signal }, uploads, onDone);
      // Read the checkpoint again. The uploads may have taken a long time, and not every server honours a conditional
      // put.
      const before = inBucket;
      inBucket = await this.#readCheckpoint(published, signal);
      if (inBucket?.note !== before?.note) continue;
      requireLead();
      await this.#copyCosigned(signal);
      await bucket.putCheckpoint(published.note, inBucket, signal);
      this.#bucketSize = published.size;
      return true;
    }
    return false;
  }

  /** Only the auditors of a witness that keeps only checkpoints need them. */
  async #copyCosigned(signal: AbortSignal): Promise<void> {
    const { log, bucket } = this.#options;
    const { version } = log.keptCheckpoints;
    if (version === this.#copiedCosigned || !log.publisher.clients.some((client) => client.keepsOnlyCheckpoints))
      return;
    await bucket.putCosigned(await log.keptCheckpoints.asFile(), signal);
    this.#copiedCosigned = version;
  }

  async #readCheckpoint(published: SignedCheckpoint, signal: AbortSignal): Promise<BucketCheckpoint | undefined> {
    const { log, bucket } = this.#options;
    const inBucket = await bucket.readCheckpoint(signal);
    const size = inBucket ? await requireOwnCheckpoint(inBucket.note, log.tree, published) : 0;
    // If the bucket's checkpoint went back, it may have lost tiles too, so upload them again from that size.
    this.#fullTilesSize = size < this.#bucketSize ? size : Math.max(size, this.#fullTilesSize);
    this.#bucketSize = size;
    return inBucket;
  }

  #warn(error: unknown): void {
    if (performance.now() - this.#warnedAt < WARN_EVERY_MS) return;
    this.#warnedAt = performance.now();
    this.#hasWarned = true;
    const fields = { code: (error as { code?: string }).code, cause: messageOf(error), lag: this.lag };
    this.#options.logger.warn(fields, 'cannot copy to the bucket');
  }
}

function* tilesFor(size: number, bucketSize: number, fullTilesSize: number): Generator<TileUpload> {
  yield* fullTiles(fullTilesSize, size);
  yield* partialTiles(bucketSize, size);
}
