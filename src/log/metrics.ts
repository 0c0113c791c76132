import type { Registry } from 'prom-client';
import { addGauge, addLabelledGauge } from '../service/telemetry.js';
import type { Log } from './log.js';

export function addLogMetrics(metrics: Registry, log: Log): void {
  const { tree, publication, sequencer } = log;
  addGauge(metrics, 'anchorlog_tree_size', 'Leaves on disk', () => tree.size);
  addGauge(
    metrics,
    'anchorlog_published_size',
    'Leaves under the published checkpoint',
    () => publication.current?.size ?? 0,
  );
  addGauge(metrics, 'anchorlog_pool_depth', 'Items waiting to be written', () => sequencer.pool.items);
  addLabelledGauge(
    metrics,
    { name: 'anchorlog_witness_lag', help: 'Leaves on disk that the witness has not cosigned', label: 'witness' },
    () => log.witnessProgress.map(({ name, lag }) => [name, lag] as const),
  );
  addLabelledGauge(
    metrics,
    { name: 'anchorlog_witness_failing', help: '1 if the last attempt at the witness failed', label: 'witness' },
    () => log.witnessProgress.map(({ name, failing }) => [name, Number(failing)] as const),
  );
  addLabelledGauge(
    metrics,
    {
      name: 'anchorlog_witness_rollbacks',
      help: 'Times that the witness named less than it had cosigned',
      label: 'witness',
    },
    () =>
      log.options.policy.witnesses.map(({ name }) => [name, log.latestCosignatures.rollbacks.get(name) ?? 0] as const),
  );
}
