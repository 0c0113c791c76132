import { RateLimiterMemory, RateLimiterRes } from 'rate-limiter-flexible';
import { Problem } from '../../service/http/problem.js';
import type { LogConfig } from '../config.js';

/** Refusals by the sequencer that come before any work, and so cost the tenant nothing. */
const NOT_TAKEN = ['pool-full', 'tenant-busy'];

/** How many items each tenant may submit in a window, which opens with its first request. */
export class Rates {
  readonly #usual: RateLimiterMemory | undefined;
  readonly #own: Map<string, RateLimiterMemory | undefined>;

  constructor({ rate_limit, tenants = {} }: LogConfig) {
    const limiterOf = (rate: LogConfig['rate_limit']): RateLimiterMemory | undefined =>
      rate ? new RateLimiterMemory({ points: rate.items, duration: rate.per_seconds }) : undefined;
    this.#usual = limiterOf(rate_limit);
    this.#own = new Map(Object.entries(tenants).map(([tenant, own]) => [tenant, limiterOf(own.rate_limit)]));
  }

  /** @throws a 429 problem, or a 413 if no wait would help. */
  async within<Result>(tenant: string, items: number, submit: () => Promise<Result>): Promise<Result> {
    const limiter = this.#own.has(tenant) ? this.#own.get(tenant) : this.#usual;
    if (!limiter) return submit();
    const rule = `this tenant may write ${limiter.points} items in ${limiter.duration} s`;
    if (items > limiter.points) throw new Problem(413, 'too-large', `${rule}; send fewer at a time`);
    try {
      await limiter.consume(tenant, items);
      return await submit();
    } catch (error) {
      const isOver = error instanceof RateLimiterRes;
      if (isOver || (error instanceof Problem && NOT_TAKEN.includes(error.code))) await limiter.reward(tenant, items);
      throw isOver ? new Problem(429, 'rate-limited', rule, Math.max(1, Math.ceil(error.msBeforeNext / 1000))) : error;
    }
  }
}
