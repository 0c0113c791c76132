// This folder is the witness, `anchorlog-witness`. It cosigns a log's checkpoints, and as a mirror it also keeps the
// leaves and signs statuses. Start with `serveWitness` below, then followed-log.ts (`add-checkpoint`) and mirror.ts
// (`add-entries`). A witness must never cosign two conflicting checkpoints. So it commits each checkpoint before it
// releases the cosignature, and refuses to go on from a store that it finds to have gone back.

import { startControl } from '../src/service/admin/control.js';
import { openOwnStore } from '../src/service/admin/rotation.js';
import { BackgroundCheck } from '../src/service/background-check.js';
import { parseAddress } from '../src/service/config.js';
import { DiskReserve } from '../src/service/disk-reserve.js';
import { evidenceFolder } from '../src/service/evidence.js';
import { createApp } from '../src/service/http/app.js';
import { Problem } from '../src/service/http/problem.js';
import { readAccess } from '../src/service/http/read-access.js';
import { readQueue } from '../src/service/http/read-queue.js';
import { runService } from '../src/service/server.js';
import { watchSigner } from '../src/service/signer-watch.js';
import { addLabelledGauge, createTelemetry, refusalCounter } from '../src/service/telemetry.js';
import { systemClock as clock } from '../src/time/clock.js';
import { treeWalk } from '../src/tree/check-stored.js';
import { readWitnessFolder, requireLatestStore } from './folder.js';
import type { FollowedLog } from './followed-log.js';
import { importRoutes } from './import.js';
import { aboutRoute } from './lists/about.js';
import { refreshLists } from './lists/following.js';
import { LogRegistry } from './registry.js';
import { RollbackDetector } from './rollback-detector.js';
import { readRoutes, submissionRoutes } from './routes.js';

const DRAIN_MS = 10_000;

const GAUGES: [name: string, help: string, read: (log: FollowedLog) => number][] = [
  ['anchorlog_pending_size', 'Size of the latest checkpoint accepted', (log) => log.latest?.size ?? 0],
  ['anchorlog_tree_size', 'Leaves on disk', (log) => log.tree.size],
  ['anchorlog_published_size', 'Size of the latest checkpoint cosigned', (log) => log.published?.size ?? 0],
];

/** Runs the witness in a folder until it is asked to stop. */
export async function serveWitness(folder: string, options: { listen?: string }): Promise<void> {
  const { signer, config } = await readWitnessFolder(folder);
  const { mode } = config;
  const address = parseAddress(options.listen ?? config.listen);
  const { logger, metrics } = createTelemetry('anchorlog-witness', config.log_level);

  const store = await openOwnStore(folder, mode, signer, { shared: true });
  await requireLatestStore(store);
  const evidence = evidenceFolder(folder, clock, logger);
  const registry = await LogRegistry.open(folder, { store, signer, mode, clock, evidence });
  logger.info({ witness: signer.key.name, mode, logs: registry.opened.length }, 'witness opened');
  for (const [name, help, read] of GAUGES) {
    addLabelledGauge(metrics, { name, help, label: 'origin' }, () =>
      registry.opened.map((log) => [log.origin, read(log)]),
    );
  }

  const stopping = new AbortController();
  let refreshing: Promise<void> | undefined;
  const requireReady = (): void => {
    store.halted.throwIfAborted();
    if (stopping.signal.aborted) throw new Problem(503, 'stopping', 'the witness is shutting down');
  };
  const access = readAccess(config.read_token_sha256);
  const guards = [access, readQueue(config.limits)];
  const routes = [aboutRoute(folder, signer, config), readRoutes(registry, config, guards)];
  const disk = await DiskReserve.watch(store, folder, config.disk_reserve_bytes, { logger, metrics });
  const writes = submissionRoutes({ registry, config, requireReady, disk, refused: refusalCounter(metrics) });
  const describe = async (): Promise<object> => (await import('./openapi.js')).describeWitness(config);
  const signerWatch = await watchSigner(signer, { logger, metrics });
  const stopControl = await startControl(folder, [importRoutes(registry)], logger);
  const rollbackDetector = store.shared && new RollbackDetector(store.shared, registry);
  const check = new BackgroundCheck({
    folder,
    logger,
    metrics,
    parts: () => registry.opened.map(({ origin, tree, opaque }) => [origin, treeWalk(tree, opaque)]),
  });
  await runService(
    {
      handler: createApp({
        store,
        logger,
        metrics,
        routes,
        writes,
        access,
        describe,
        requireReady() {
          requireReady();
          signerWatch.requireSigning();
        },
        refresh: rollbackDetector?.poll,
      }),
      drainMs: DRAIN_MS,
      start() {
        check.start();
        signerWatch.start();
        refreshing = refreshLists(folder, config.list_refresh_seconds * 1000, logger, stopping.signal);
      },
      beginStop: () => stopping.abort(),
      close: () =>
        Promise.all([stopControl(), rollbackDetector?.stop(), check.stop(), signerWatch.stop(), refreshing]).then(() =>
          store.close(),
        ),
    },
    address,
    { folder, config, logger, metrics },
  );
}
