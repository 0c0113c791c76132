import type { Router } from 'express';
import { uint64 } from '../../../proofs/encoding.js';
import { cosignatureTime } from '../../../proofs/tlog/note.js';
import { strictRouter } from '../../service/http/app.js';
import { queryNumber } from '../../service/http/request.js';
import { publishedCheckpoint, rejectPercentEncoding, type ViewFinder } from '../../service/http/view.js';
import { stripChecksum } from '../../store/checked.js';
import type { Store } from '../../store/store.js';
import type { Clock } from '../../time/clock.js';
import { checkpointWrite } from '../../tree/checkpoints.js';
import { withCosignature, type Cosigned } from './cosigned.js';

const PREFIX = Buffer.from('hourly/');
const HOUR = 3600;
/** A witness whose clock is further off dates nothing of use, and could fill the store with hours. */
const MAX_SKEW = 86_400;
const PAGE = 1024;

const hourOf = ({ signature }: Cosigned): number => Math.floor(Number(cosignatureTime(signature)) / HOUR);
const startOf = (hour: number): Buffer => Buffer.concat([PREFIX, uint64(hour)]);
const nameOf = ({ witness: { key } }: Cosigned): string => `${key.name}+${key.id}`;

/**
 * Keeps each witness's first cosignature of every hour, and its last before a silence. For a witness that keeps only
 * checkpoints, they are all that dates the anchors.
 */
export class KeptCheckpoints {
  /** Rises whenever more may have been stored. */
  version = 0;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #hours = new Map<string, number>();

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /**
   * Stores a new cosignature if it is the first of its hour. It never throws: a failed write has halted the store, or
   * the next cosignature takes its place.
   * @param largest the witness's cosignature on the largest tree before this one.
   */
  async offer(cosigned: Cosigned, largest: Cosigned | undefined): Promise<void> {
    const [name, hour] = [nameOf(cosigned), hourOf(cosigned)];
    if (hour <= (this.#hours.get(name) ?? 0) || Math.abs(hour * HOUR - this.#clock()) > MAX_SKEW) return;
    const keyOf = (one: Cosigned, suffix = ''): Buffer =>
      Buffer.concat([startOf(hourOf(one)), Buffer.from(name + suffix)]);
    try {
      const writes = [checkpointWrite(keyOf(cosigned), withCosignature(cosigned))];
      const isAfterSilence = largest && hourOf(largest) < hour - 1 && this.#hours.get(name) !== hour - 1;
      if (isAfterSilence) writes.push(checkpointWrite(keyOf(largest, ' last'), withCosignature(largest)));
      if (!(await this.#store.get(keyOf(cosigned)))) await this.#store.commit(writes);
      this.#hours.set(name, hour);
      this.version++;
    } catch {
      return;
    }
  }

  /** A page holds whole hours. A damaged row is left out, which only makes some anchors look later. */
  async page(after: number): Promise<{ checkpoints: string[]; next: number | null }> {
    const range = { gte: startOf(Math.floor(after / HOUR) + 1), lt: startOf(Number.MAX_SAFE_INTEGER) };
    const rows = await this.#store.scan({ ...range, limit: PAGE });
    const hourAt = (key: Buffer): number => Number(key.readBigUInt64BE(PREFIX.length));
    const cutHour = rows.length === PAGE ? hourAt(rows.at(-1)!.key) : Infinity;
    const whole = rows.filter(({ key }) => hourAt(key) < cutHour);
    return {
      checkpoints: whole.flatMap(({ key, value }) => stripChecksum(key, value)?.toString() ?? []),
      next: cutHour === Infinity ? null : cutHour * HOUR - 1,
    };
  }

  /** All of them as one page, for a bucket, which cannot answer a query. */
  async asFile(): Promise<string> {
    const checkpoints: string[] = [];
    for (let next: number | null = 0; next !== null;) {
      const page = await this.page(next);
      checkpoints.push(...page.checkpoints);
      next = page.next;
    }
    return JSON.stringify({ checkpoints, next: null });
  }
}

export function keptCheckpointsRoute(kept: KeptCheckpoints, findView: ViewFinder): Router {
  return strictRouter().get('/v1/cosigned', async (request, response) => {
    publishedCheckpoint(await rejectPercentEncoding(findView)(request));
    response.json(await kept.page(queryNumber(request, 'after') ?? 0));
  });
}
