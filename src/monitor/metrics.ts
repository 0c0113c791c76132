import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { Gauge, Registry } from 'prom-client';
import { AnchorlogError } from '../../proofs/errors.js';
import { printable } from '../../proofs/printable.js';
import { systemCause } from '../files/files.js';
import { parseAddress } from '../service/config.js';
import { addGauge, addLabelledGauge } from '../service/telemetry.js';
import { FINDING_KINDS } from './findings.js';
import type { MonitorReport } from './monitor.js';
import type { SeriesReport } from './silence.js';

const PREFIX = 'anchorlog_monitor';

/** Serves the latest round's report as Prometheus metrics at /metrics. */
export async function serveMetrics(address: string, latest: () => MonitorReport | undefined): Promise<Server> {
  const { host, port } = parseAddress(address);
  const metrics = new Registry();
  addGauge(metrics, `${PREFIX}_last_round_timestamp_seconds`, 'When the last round ended', () => latest()?.time ?? 0);
  addGauge(metrics, `${PREFIX}_tree_size`, 'The largest tree proven consistent', () => latest()?.size ?? 0);
  addGauge(metrics, `${PREFIX}_leaves_read`, 'Leaves searched for anchors', () => latest()?.leaves_read ?? 0);
  addLabelledGauge(
    metrics,
    { name: `${PREFIX}_findings`, help: 'Parties or chains with a finding', label: 'kind' },
    () => {
      // Give no series before the first round has ended, because a 0 would clear an alert at each restart.
      const findings = latest()?.findings;
      return findings
        ? FINDING_KINDS.map((kind) => [kind, findings.filter((each) => each.kind === kind).length] as const)
        : [];
    },
  );
  addLabelledGauge(
    metrics,
    { name: `${PREFIX}_party_size`, help: 'The size that a party has published or cosigned', label: 'party' },
    () => latest()?.parties.flatMap(({ name, size }) => (size === null ? [] : [[name, size] as const])) ?? [],
  );
  const addChainGauge = (name: string, help: string, read: (series: SeriesReport) => number): void => {
    new Gauge({
      name: `${PREFIX}_chain_${name}`,
      help,
      labelNames: ['chain', 'tag'],
      registers: [metrics],
      collect() {
        this.reset();
        for (const series of latest()?.chains ?? [])
          this.set({ chain: printable(series.chain ?? ''), tag: series.tag }, read(series));
      },
    });
  };
  addChainGauge('last_anchor_timestamp_seconds', 'When it was last anchored, or 0', (one) => one.last_anchor ?? 0);
  addChainGauge('overdue', 'Whether it has had no anchor for too long', ({ overdue }) => Number(overdue));

  const server = createServer((request, response) => {
    if (request.url?.split('?')[0] !== '/metrics') return void response.writeHead(404).end();
    void metrics.metrics().then((text) => response.writeHead(200, { 'Content-Type': metrics.contentType }).end(text));
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw new AnchorlogError('cannot-listen', `cannot listen on ${host}:${port}: ${systemCause(cause)}`, { cause });
  }
  return server;
}
