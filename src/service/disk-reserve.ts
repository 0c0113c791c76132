import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../proofs/errors.js';
import type { Store } from '../store/store.js';
import { STORE_FOLDER } from './engine.js';
import { Problem } from './http/problem.js';
import { addGauge, type Telemetry } from './telemetry.js';

const CHECK_MS = 500;
const RETRY_SECONDS = 10;

/**
 * Keeps part of a disk free. A write that fails for lack of space halts the server, so new data is refused before that,
 * while there is still room to merge the store's files, erase content, revoke tokens and publish.
 */
export class DiskReserve {
  readonly bytes: number;
  readonly #freeBytes: () => Promise<number>;
  readonly #logger: Telemetry['logger'];
  #free = Infinity;
  #isFailing = false;

  constructor(bytes: number, freeBytes: () => Promise<number>, { logger, metrics }: Telemetry) {
    this.bytes = bytes;
    this.#freeBytes = freeBytes;
    this.#logger = logger;
    addGauge(metrics, 'anchorlog_disk_room_bytes', 'Free disk above the reserve', () => this.room);
  }

  /** Watches the disk of a server's store. Returns undefined for a database, whose disk cannot be seen from here. */
  static async watch(
    { shared }: Store,
    folder: string,
    bytes: number,
    telemetry: Telemetry,
  ): Promise<DiskReserve | undefined> {
    if (shared) return undefined;
    const freeBytes = async (): Promise<number> => {
      const { bavail, bsize, blocks } = await statfs(join(folder, STORE_FOLDER));
      // Some network and user-space file systems report no size at all.
      return blocks > 0 ? bavail * bsize : Infinity;
    };
    const reserve = new DiskReserve(bytes, freeBytes, telemetry);
    const check = (): Promise<void> =>
      reserve.check().then(() => void setTimeout(() => void check(), CHECK_MS).unref());
    await check();
    return reserve;
  }

  /** The free bytes above the reserve, at the last check. It is negative inside the reserve. */
  get room(): number {
    return this.#free - this.bytes;
  }

  async check(): Promise<void> {
    const wasLow = this.room < 0;
    try {
      this.#free = await this.#freeBytes();
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#logger.warn(`cannot tell how much of the disk is free: ${messageOf(error)}`);
      this.#isFailing = true;
    }
    const sizes = { free: this.#free, reserve: this.bytes };
    if (this.room < 0 && !wasLow) this.#logger.error(sizes, 'the disk is down to its reserve, so new data is refused');
    if (this.room >= 0 && wasLow) this.#logger.info(sizes, 'the disk has room again');
  }

  /** Call before taking new data. @throws a 503 problem. */
  requireRoom(): void {
    if (this.room < 0) throw this.#problem('its reserve');
  }

  /** Call before a small write that may use the first half of the reserve. @throws a 503 problem. */
  requireHalf(): void {
    if (this.room < -this.bytes / 2) throw this.#problem('half of its reserve');
  }

  #problem(limit: string): Problem {
    const detail = `the server's free disk is under ${limit} of ${this.bytes} bytes (disk_reserve_bytes)`;
    return new Problem(503, 'low-disk', detail, RETRY_SECONDS);
  }
}
