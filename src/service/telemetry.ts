import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

/** Neither may be given a key, a token, a chain's name or an entry. */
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

/** Counts what a limit or a missing token turned away, by a reason from a fixed set. */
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

/** A gauge with one series for each pair that `read` gives at the time of the scrape. */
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
