import { LRUCache } from 'lru-cache';
import { Counter } from 'prom-client';
import type { Telemetry } from './telemetry.js';

/** The same damage is logged at most this often, since a client can ask for it in a loop. */
const REPEAT_MS = 60_000;

/**
 * Returns a function that logs and counts damage which does not halt the server. Its description must hold no content
 * and no chain's name.
 */
export function damageReporter(
  { logger, metrics }: Pick<Telemetry, 'logger'> & Partial<Telemetry>,
  found_by: 'request' | 'check',
): (what: string) => void {
  const name = 'anchorlog_damage_total';
  const help = 'Times that missing or damaged data was found in the store';
  const counter =
    (metrics?.getSingleMetric(name) as Counter | undefined) ??
    new Counter({ name, help, labelNames: ['found_by'], registers: metrics ? [metrics] : [] });
  // Start the series at 0, so that an alert on its increase sees the first finding.
  counter.inc({ found_by }, 0);
  const logged = new LRUCache<string, true>({ max: 1000, ttl: REPEAT_MS });
  return (what) => {
    counter.inc({ found_by });
    if (logged.has(what)) return;
    logged.set(what, true);
    logger.error({ code: 'damaged', found_by }, `the store is damaged: ${what}`);
  };
}
