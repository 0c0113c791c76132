import type { Registry } from 'prom-client';
import { addGauge, addLabelledGauge } from '../service/telemetry.js';
import type { Log } from './log.js';

export function addLogMetrics(metrics: Registry, { tree, publication, publisher, sequencer }: Log): void {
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
    () => publisher.progress().map(({ name, lag }) => [name, lag] as const),
  );
  addLabelledGauge(
    metrics,
    { name: 'anchorlog_witness_failing', help: '1 if the last attempt at the witness failed', label: 'witness' },
    () => publisher.progress().map(({ name, failing }) => [name, Number(failing)] as const),
  );
}
