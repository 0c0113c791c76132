import { readPolicy } from '../files/policy-file.js';
import { startControl } from '../service/admin/control.js';
import { BackgroundCheck } from '../service/background-check.js';
import { parseAddress } from '../service/config.js';
import { DiskReserve } from '../service/disk-reserve.js';
import { evidenceFolder } from '../service/evidence.js';
import { anchorRoutes } from '../service/http/anchor-routes.js';
import { createApp } from '../service/http/app.js';
import { readAccess } from '../service/http/read-access.js';
import { readQueue } from '../service/http/read-queue.js';
import { treeRoutes } from '../service/http/tree-routes.js';
import { runService } from '../service/server.js';
import { watchSigner } from '../service/signer-watch.js';
import { createTelemetry } from '../service/telemetry.js';
import { systemClock } from '../time/clock.js';
import { treeWalk } from '../tree/check-stored.js';
import { backupRoute } from './admin/backup.js';
import { Tokens } from './auth/tokens.js';
import { WriteAuth } from './auth/write-auth.js';
import { openBucketCopy } from './bucket/open.js';
import type { Extension, ExtensionContext } from './extension.js';
import { logFilePath, openLogStore, POLICY_FILE } from './folder.js';
import { tenantKeyRoute } from './http/tenant-key-route.js';
import { tokenRoutes } from './http/token-routes.js';
import { storedAnchorRoutes, writeRoutes } from './http/write-routes.js';
import { Log } from './log.js';
import { addLogMetrics } from './metrics.js';
import { exchangeRoutes } from './publish/exchange.js';
import { keptCheckpointsRoute } from './publish/kept-checkpoints.js';

/** How long a shutdown waits for the last checkpoint to be published. */
const LAST_PUBLISH_MS = 2000;

/** Runs the log in a folder until it is asked to stop. `extend` adds hosted records. */
export async function serveLog(
  folder: string,
  options: { listen?: string; policy?: string },
  extend: (context: ExtensionContext) => Promise<Extension>,
): Promise<void> {
  const { signer, config, store } = await openLogStore(folder, { shared: true });
  const address = parseAddress(options.listen ?? config.listen);
  const policy = await readPolicy(options.policy ?? logFilePath(folder, POLICY_FILE));
  const { logger, metrics } = createTelemetry('anchorlog', config.log_level);

  const evidence = evidenceFolder(folder, systemClock, logger);
  const disk = await DiskReserve.watch(store, folder, config.disk_reserve_bytes, { logger, metrics });
  const log = await Log.open({ store, signer, policy, config, logger, evidence, disk, clock: systemClock });
  // This comes second, because opening the log on a copy makes its tokens unconfirmed.
  const tokens = await Tokens.open(store, config.operator_token_sha256, systemClock);
  logger.info({ origin: signer.key.name, size: log.tree.size, quorum: policy.quorum }, 'log opened');
  const unconfirmed = tokens.list(undefined).filter(({ confirmed, revoked_at }) => !confirmed && !revoked_at).length;
  if (unconfirmed > 0)
    logger.warn({ unconfirmed }, 'tokens from a backup or a copy wait for "anchorlog token confirm"');
  addLogMetrics(metrics, log);
  const bucketCopy = await openBucketCopy(folder, config, { log, leads: () => log.leads, logger, metrics });

  const view = log.view.bind(log);
  const writeAuth = new WriteAuth(log, tokens, config);
  const extension = await extend({ folder, log, writeAuth, config, logger });
  tokens.observer = extension.tokenObserver;
  const parts = Object.entries({ tree: treeWalk(log.tree), hosted: extension.walk });
  const check = new BackgroundCheck({
    folder,
    logger,
    metrics,
    parts: () => parts,
    pauseMs: config.sweep_seconds * 1000,
  });
  const access = readAccess(config.read_token_sha256, (authorization) => tokens.requireTenant(authorization));
  const { scheduler } = writeAuth;
  const reads = [
    access,
    readQueue(config.limits),
    scheduler.publicReads,
    treeRoutes(view),
    anchorRoutes(view),
    keptCheckpointsRoute(log.keptCheckpoints, view),
  ];
  const routes = [
    storedAnchorRoutes(log, writeAuth),
    tenantKeyRoute(signer, writeAuth),
    ...extension.routes,
    tokenRoutes(tokens, logger),
    ...reads,
  ];
  const signerWatch = await watchSigner(signer, { logger, metrics });
  const stopControl = await startControl(folder, [backupRoute(store), exchangeRoutes(log)], logger);
  await runService(
    {
      handler: createApp({
        store,
        logger,
        metrics,
        routes: [scheduler.tenantReads, ...routes],
        writes: writeRoutes(log, writeAuth, extension),
        access,
        refresh: store.shared && (() => Promise.all([log.refresh(), tokens.refresh()])),
        describe: async () => (await import('./http/openapi.js')).describeLog(config, await extension.operations()),
        onProblem: extension.onProblem,
        requireReady() {
          log.requireReady();
          signerWatch.requireSigning();
        },
      }),
      wrap: scheduler.paced,
      drainMs: (config.publish_wait_seconds + 5) * 1000,
      start() {
        log.start();
        extension.start();
        bucketCopy?.start();
        check.start();
        signerWatch.start();
      },
      beginStop: () => extension.beginStop().then(() => log.beginStop()),
      async close() {
        // Let the last round finish. A mirror that had the checkpoint but not its leaves could not be used to recover
        // the store, should that be lost while the log is stopped.
        if (log.hasPassedStartCheck)
          await log.publication.waitForSize(log.tree.size, LAST_PUBLISH_MS).catch(() => undefined);
        await Promise.all([log.stop(), stopControl(), extension.idle(), bucketCopy?.stop(), signerWatch.stop()]);
        await check.stop();
        await store.close();
      },
    },
    address,
    { folder, config, logger, metrics, ownerOf: scheduler.tenantOf, onConnection: scheduler.onConnection },
  );
}
