import { RateLimiterMemory, RateLimiterRes } from 'rate-limiter-flexible';
import type { DiskReserve } from '../../service/disk-reserve.js';
import { Problem } from '../../service/http/problem.js';
import type { LogConfig } from '../config.js';
import type { Job } from '../sequence/sequencer.js';

/** This much of each item is outside the quota on bytes, so that the quota does not slow anchors and small entries. */
const FREE_ITEM_BYTES = 512;
/** Roughly what an item's hashes and indexes take on disk. */
const INDEX_BYTES = 256;
/** The disk is nearly full once what is free above the reserve is less than this many times the reserve. */
const NEAR_RESERVES = 3;
/** A tenant may then store one part in this many of that room in a day. */
const ROOM_PARTS = 16;
const DAY_MS = 24 * 60 * 60 * 1000;

/** The sequencer refuses with these codes before it does any work, so the tenant is refunded. */
const REFUNDED_CODES = ['pool-full', 'tenant-busy'];

/** A limit on what each tenant may use in a fixed window of time, which opens with its first request. */
interface Window {
  limiter: RateLimiterMemory;
  rule: string;
  refuse: typeof overQuota;
}

type Charge = [window: Window, points: number];

/** Limits what each tenant may add to the store: its rate of items, of bytes and of read events, and its part of the disk. */
export class Quotas {
  readonly #config: LogConfig;
  readonly #disk: DiskReserve | undefined;
  readonly #windows = new Map<string, Record<'items' | 'bytes' | 'reads', Window | undefined>>();
  /** Roughly how much each tenant has stored since `#dayStart`. */
  readonly #storedToday = new Map<string, number>();
  #dayStart = performance.now();

  constructor(config: LogConfig, disk?: DiskReserve) {
    this.#config = config;
    this.#disk = disk;
  }

  /**
   * Charges a job to its tenant, and calls `submit`.
   * @throws a 429 or 503 problem, or a 413 if the job is larger than a whole window allows.
   */
  async within<Result>(tenant: string, job: Job<unknown>, submit: () => Promise<Result>): Promise<Result> {
    const { items, bytes, kind = 'data' } = job;
    if (kind === 'data') this.#requireRoom(tenant);
    else if (kind === 'read') this.#disk?.requireHalf();

    const charged: Charge[] = [];
    const stored = kind === 'data' ? bytes + items * INDEX_BYTES : 0;
    this.#addStored(tenant, stored);
    let isSubmitted = false;
    try {
      for (const charge of this.#chargesOf(tenant, job)) await consume(tenant, charge, charged);
      isSubmitted = true;
      return await submit();
    } catch (error) {
      this.#addStored(tenant, -stored);
      if (!isSubmitted || (error instanceof Problem && REFUNDED_CODES.includes(error.code)))
        await Promise.all(charged.map(([{ limiter }, points]) => limiter.reward(tenant, points)));
      throw error;
    }
  }

  #chargesOf(tenant: string, { items, bytes, kind = 'data' }: Job<unknown>): Charge[] {
    const windows = this.#windows.get(tenant) ?? createWindows(this.#config, tenant);
    this.#windows.set(tenant, windows);
    const charges: Charge[] = [];
    const largeBytes = kind === 'data' ? bytes - items * FREE_ITEM_BYTES : 0;
    if (windows.items) charges.push([windows.items, items]);
    if (windows.bytes && largeBytes > 0) charges.push([windows.bytes, largeBytes]);
    if (windows.reads && kind === 'read') charges.push([windows.reads, 1]);
    return charges;
  }

  /** As the disk nears its reserve, the heaviest writers are refused first, which leaves the room to the others. */
  #requireRoom(tenant: string): void {
    if (!this.#disk) return;
    this.#disk.requireRoom();
    if (performance.now() - this.#dayStart > DAY_MS) {
      this.#storedToday.clear();
      this.#dayStart = performance.now();
    }
    const { room, bytes: reserve } = this.#disk;
    if (room >= NEAR_RESERVES * reserve) return;
    const allowed = Math.floor(room / ROOM_PARTS);
    if ((this.#storedToday.get(tenant) ?? 0) <= allowed) return;
    const rule = `the log's disk is nearly full, so a tenant may store ${allowed} bytes a day until it has more room`;
    throw overQuota(rule, 60);
  }

  #addStored(tenant: string, bytes: number): void {
    this.#storedToday.set(tenant, (this.#storedToday.get(tenant) ?? 0) + bytes);
  }
}

function overQuota(rule: string, retrySeconds: number): Problem {
  return new Problem(429, 'over-quota', rule, retrySeconds);
}

function rateLimited(rule: string, retrySeconds: number): Problem {
  return new Problem(429, 'rate-limited', rule, retrySeconds);
}

async function consume(tenant: string, charge: Charge, charged: Charge[]): Promise<void> {
  const [{ limiter, rule, refuse }, points] = charge;
  if (points > limiter.points) throw new Problem(413, 'too-large', `${rule}; send fewer at a time`);
  charged.push(charge);
  try {
    await limiter.consume(tenant, points);
  } catch (error) {
    if (!(error instanceof RateLimiterRes)) throw error;
    throw refuse(rule, Math.max(1, Math.ceil(error.msBeforeNext / 1000)));
  }
}

function createWindows(
  { tenants = {}, ...defaults }: LogConfig,
  tenant: string,
): Record<'items' | 'bytes' | 'reads', Window | undefined> {
  const own = Object.hasOwn(tenants, tenant) ? tenants[tenant] : undefined;
  const { rate_limit: rate, quota_bytes: bytes, quota_reads: reads } = { ...defaults, ...own };
  const window = (points: number, duration: number, refuse: Window['refuse'], what: string): Window => ({
    limiter: new RateLimiterMemory({ points, duration }),
    refuse,
    rule: `this tenant may ${what} in ${duration} s`,
  });
  return {
    items: rate ? window(rate.items, rate.per_seconds, rateLimited, `write ${rate.items} items`) : undefined,
    bytes: bytes ? window(bytes, 60, overQuota, `write ${bytes} bytes of large items (quota_bytes)`) : undefined,
    reads: reads ? window(reads, 60, overQuota, `read records ${reads} times (quota_reads)`) : undefined,
  };
}
