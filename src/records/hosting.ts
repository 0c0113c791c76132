// This folder implements hosted chains, whose records the log itself links, encrypts, stores and anchors. This file
// plugs them into the log. To follow a write, read `http/append-routes.ts`, `host.ts`, `append.ts` and
// `transaction.ts`. A new record and its anchor are always in the same commit. Records are never changed. Their
// content can be erased, and `retention/` removes a chain's oldest ones. The log does not import this folder.

import type { Logger } from 'pino';
import { TENANT_TAG_BYTES } from '../../proofs/anchor/names.js';
import { messageOf } from '../../proofs/errors.js';
import { Denial } from '../log/auth/access.js';
import type { Extension, ExtensionContext } from '../log/extension.js';
import { fromByteString } from '../store/keys.js';
import { openMasterKey } from './admin/master-key-check.js';
import { hostedWalk } from './admin/walk.js';
import { AnchoredNames } from './anchored-names.js';
import { DenialRecorder } from './denials.js';
import { actorOf } from './events.js';
import { Host } from './host.js';
import { Housekeeping } from './housekeeping.js';
import { appendRoutes } from './http/append-routes.js';
import { contentRoutes } from './http/content-routes.js';
import { nameRoutes, NAMES_PATH } from './http/name-routes.js';
import { readRoutes } from './http/read-routes.js';
import { settingsRoutes } from './http/settings-routes.js';
import { drainOutbox, outboxWrite } from './outbox.js';
import { TenantLayout } from './storage/layout.js';
import { Tenants } from './tenant.js';

/** Builds the extension through which the log serves hosted records. */
export async function hostRecords(
  context: ExtensionContext,
  now = Date.now,
): Promise<Extension & { housekeeping: Housekeeping }> {
  const { folder, log, config, logger } = context;
  const master = await openMasterKey(folder, config, log.tree.store);
  const host = new Host(log, new Tenants(master), now);
  const names = new AnchoredNames(log.tree, master);
  const denials = new DenialRecorder(host);
  const housekeeping = new Housekeeping(host, denials, logger);

  return {
    housekeeping,
    names,
    walk: hostedWalk(host),
    routes: [
      appendRoutes(host, context.writeAuth),
      readRoutes(host, context.writeAuth),
      contentRoutes(host, context.writeAuth, housekeeping),
      settingsRoutes(host, context.writeAuth),
      nameRoutes(host, context.writeAuth, names),
    ],
    operations: async () => (await import('./http/operations.js')).hostedOperations,

    hosted(tenant) {
      const layout = new TenantLayout(tenant);
      return { any: layout.secret(), of: (tag) => layout.chain(fromByteString(tag.slice(TENANT_TAG_BYTES))) };
    },

    tokenObserver: {
      writesWith({ id, tenant, revoked_at, ...allowed }, by) {
        const type = revoked_at ? 'token.revoked' : 'token.granted';
        return [outboxWrite(tenant, { type, actor: actorOf(by), resource: id, details: allowed }, now())];
      },
      onStored: ({ tenant }) => drainOutbox(host, tenant).then(() => undefined, logPostponedEvent(logger)),
    },

    async onProblem(problem, route) {
      // Listing names adds no event, even if it is refused, because `anchorlog bundle` tries it with any token it has.
      if (route === `GET ${NAMES_PATH}`) return;
      if (problem instanceof Denial) await denials.record(problem, route).catch(logPostponedEvent(logger));
    },

    start: () => housekeeping.start(config.sweep_seconds * 1000),
    beginStop: () => housekeeping.stop(),
    idle: () => housekeeping.idle(),
  };
}

/** A failure to append an event must not fail the request. Housekeeping catches up on it later. */
function logPostponedEvent(logger: Logger): (error: unknown) => void {
  return (error) => logger.debug(`an event is put off: ${messageOf(error)}`);
}
