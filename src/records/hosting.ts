import type { Logger } from 'pino';
import { messageOf, quote } from '../../proofs/errors.js';
import { Denial } from '../log/access.js';
import type { Extension, ExtensionParts } from '../log/extension.js';
import { Problem } from '../service/problem.js';
import { appendRoutes } from './append-routes.js';
import { contentRoutes } from './content-routes.js';
import { Denials } from './denials.js';
import { actorOf } from './events.js';
import { Host } from './host.js';
import { Housekeeping } from './housekeeping.js';
import { TenantLayout } from './layout.js';
import { openTenants } from './maintenance.js';
import { drainOutbox, outboxWrite } from './outbox.js';
import { readRoutes } from './read-routes.js';
import { settingsRoutes } from './settings-routes.js';

/** Hosted records, as the log takes them in without knowing what they are. */
export async function hostRecords(
  parts: ExtensionParts,
  now = Date.now,
): Promise<Extension & { housekeeping: Housekeeping }> {
  const { folder, log, gate, config, logger } = parts;
  const host = new Host(log, await openTenants(folder, config, log.tree.store), now);
  const denials = new Denials(host);
  const housekeeping = new Housekeeping(host, denials, logger);

  return {
    housekeeping,
    routes: [
      appendRoutes(host, gate),
      readRoutes(host, gate),
      contentRoutes(host, gate, housekeeping),
      settingsRoutes(host, gate),
    ],

    async requireAnchorable(tenant, chains, reads) {
      const layout = new TenantLayout(tenant);
      if (!(await reads.get(layout.secret()))) return;
      const rows = await reads.getMany(chains.map((chain) => layout.chain(layout.chainId(chain))));
      const hosted = chains.find((_, slot) => rows[slot]);
      if (hosted !== undefined)
        throw new Problem(409, 'hosted-chain', `the chain ${quote(hosted)} is hosted, so the log anchors it`);
    },

    tokenObserver: {
      writesWith({ id, tenant, revoked_at, ...allowed }, by) {
        const type = revoked_at ? 'token.revoked' : 'token.granted';
        return [outboxWrite(tenant, { type, actor: actorOf(by), resource: id, details: allowed }, now())];
      },
      onStored: ({ tenant }) => drainOutbox(host, tenant).then(() => undefined, putOff(logger)),
    },

    async onProblem(problem, route) {
      if (problem instanceof Denial) await denials.note(problem, route).catch(putOff(logger));
    },

    start: () => housekeeping.start(config.sweep_seconds * 1000),
    beginStop: () => housekeeping.stop(),
    idle: () => housekeeping.idle(),
  };
}

function putOff(logger: Logger): (error: unknown) => void {
  return (error) => logger.debug(`an event is put off: ${messageOf(error)}`);
}
