import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { Registry } from 'prom-client';
import { AnchorlogError } from '../../proofs/errors.js';
import { systemCause } from '../files/files.js';
import { parseAddress } from '../service/config.js';
import { addGauge, addLabelledGauge } from '../service/telemetry.js';
import { FINDING_KINDS } from './findings.js';
import type { MonitorReport } from './monitor.js';

const PREFIX = 'anchorlog_monitor';

/** Serves the latest round's report as Prometheus metrics at /metrics. */
export async function serveMetrics(address: string, latest: () => MonitorReport | undefined): Promise<Server> {
  const { host, port } = parseAddress(address);
  const metrics = new Registry();
  addGauge(metrics, `${PREFIX}_last_round_timestamp_seconds`, 'When the last round ended', () => latest()?.time ?? 0);
  addGauge(metrics, `${PREFIX}_tree_size`, 'The largest tree proven consistent', () => latest()?.size ?? 0);
  addGauge(metrics, `${PREFIX}_leaves_read`, 'Leaves searched for anchors', () => latest()?.leaves_read ?? 0);
  addLabelledGauge(metrics, { name: `${PREFIX}_findings`, help: 'Parties with a finding', label: 'kind' }, () => {
    // Give no series before the first round has ended, because a 0 would clear an alert at each restart.
    const findings = latest()?.findings;
    return findings
      ? FINDING_KINDS.map((kind) => [kind, findings.filter((each) => each.kind === kind).length] as const)
      : [];
  });
  addLabelledGauge(
    metrics,
    { name: `${PREFIX}_party_size`, help: 'The size that a party has published or cosigned', label: 'party' },
    () => latest()?.parties.flatMap(({ name, size }) => (size === null ? [] : [[name, size] as const])) ?? [],
  );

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
