import { RateLimiterMemory, RateLimiterRes } from 'rate-limiter-flexible';
import { Problem } from '../../service/http/problem.js';
import type { LogConfig } from '../config.js';

/** The sequencer refuses with these codes before it does any work, so the tenant's items are refunded. */
const REFUNDED_CODES = ['pool-full', 'tenant-busy'];

/** Limits how many items each tenant may submit in a fixed window of time, which opens with its first request. */
export class TenantRateLimiter {
  readonly #defaultLimiter: RateLimiterMemory | undefined;
  readonly #tenantLimiters: Map<string, RateLimiterMemory | undefined>;

  constructor({ rate_limit, tenants = {} }: LogConfig) {
    const createLimiter = (rate: LogConfig['rate_limit']): RateLimiterMemory | undefined =>
      rate ? new RateLimiterMemory({ points: rate.items, duration: rate.per_seconds }) : undefined;
    this.#defaultLimiter = createLimiter(rate_limit);
    this.#tenantLimiters = new Map(
      Object.entries(tenants).map(([tenant, own]) => [tenant, createLimiter(own.rate_limit)]),
    );
  }

  /**
   * Charges `items` to the tenant, and calls `submit`.
   * @throws a 429 problem if the tenant is over its limit, or a 413 if the request is larger than the whole limit.
   */
  async within<Result>(tenant: string, items: number, submit: () => Promise<Result>): Promise<Result> {
    const limiter = this.#tenantLimiters.has(tenant) ? this.#tenantLimiters.get(tenant) : this.#defaultLimiter;
    if (!limiter) return submit();
    const rule = `this tenant may write ${limiter.points} items in ${limiter.duration} s`;
    if (items > limiter.points) throw new Problem(413, 'too-large', `${rule}; send fewer at a time`);
    try {
      await limiter.consume(tenant, items);
      return await submit();
    } catch (error) {
      const isOver = error instanceof RateLimiterRes;
      if (isOver || (error instanceof Problem && REFUNDED_CODES.includes(error.code)))
        await limiter.reward(tenant, items);
      throw isOver ? new Problem(429, 'rate-limited', rule, Math.max(1, Math.ceil(error.msBeforeNext / 1000))) : error;
    }
  }
}
