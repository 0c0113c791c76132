import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

/** A server's logger and metrics. Neither may ever be given a key, a token, a chain's name or an entry. */
export interface Telemetry {
  logger: Logger;
  metrics: Registry;
}

export function createTelemetry(name: string, level: string): Telemetry {
  const output = destination({ sync: true });
  // A full disk under the log file must not end the process in the middle of a commit.
  output.on('error', () => undefined);
  const formatters = { level: (label: string) => ({ level: label }) };
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });
  return { logger: pino({ name, level, formatters, timestamp: stdTimeFunctions.isoTime }, output), metrics };
}

/**
 * Returns a function that counts a request or connection that was turned away by a limit or for lack of a token. The
 * reason becomes a label, so it must come from a fixed set.
 */
export function refusalCounter(metrics: Registry): (reason: string) => void {
  const name = 'anchorlog_refusals_total';
  const counter =
    (metrics.getSingleMetric(name) as Counter | undefined) ??
    new Counter({ name, help: 'Requests and connections turned away', labelNames: ['reason'], registers: [metrics] });
  return (reason) => counter.inc({ reason });
}

export function addGauge(metrics: Registry, name: string, help: string, read: () => number): void {
  new Gauge({
    name,
    help,
    registers: [metrics],
    collect() {
      this.set(read());
    },
  });
}

/** Adds a gauge with one series for each pair of label and value that `read` returns at the time of the scrape. */
export function addLabelledGauge(
  metrics: Registry,
  { name, help, label }: { name: string; help: string; label: string },
  read: () => Iterable<readonly [string, number]>,
): void {
  new Gauge({
    name,
    help,
    labelNames: [label],
    registers: [metrics],
    collect() {
      this.reset();
      for (const [series, value] of read()) this.set({ [label]: series }, value);
    },
  });
}
