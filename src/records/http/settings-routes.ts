import type { Router } from 'express';
import type { WriteAuth } from '../../log/auth/write-auth.js';
import { strictRouter } from '../../service/http/app.js';
import { readJsonBody } from '../../service/http/request.js';
import { expiryCutoffs } from '../erasure.js';
import { actorOf, addEvent, type LogEvent } from '../events.js';
import type { Host } from '../host.js';
import { outboxWrite } from '../outbox.js';
import { changeSettings, DEFAULT_SETTINGS, describeSettings, parseSettingsChange } from '../settings.js';

const MAX_SETTINGS_BYTES = 256 * 1024;

export function settingsRoutes(host: Host, auth: WriteAuth): Router {
  const router = strictRouter();

  router.get('/v1/settings', async (request, response) => {
    const { tenant } = auth.authorise(request, 'admin', 'append', 'read');
    response.json(describeSettings((await host.tenant(tenant))?.state.settings ?? DEFAULT_SETTINGS));
  });

  router.patch('/v1/settings', async (request, response) => {
    const { body, grant } = await auth.receive(request, 'admin', readJsonBody, MAX_SETTINGS_BYTES);
    const change = parseSettingsChange(body);
    const changed = await host.transact(grant.tenant, { mayCreateTenant: true }, async (transaction) => {
      const old = transaction.tenant.state.settings;
      const settings = changeSettings(old, change);
      if (JSON.stringify(settings) === JSON.stringify(old)) return settings;
      // Save the cutoffs of the old settings, so that a longer retention cannot bring expired content back.
      const expired = [...expiryCutoffs(transaction.tenant, transaction.now)];
      transaction.setState({ settings, expired, settingsChangedAt: transaction.now });
      const details = { ...change, vocabulary: describeSettings(settings).vocabulary.version };
      const event: LogEvent = { type: 'settings.changed', actor: actorOf(grant), resource: 'settings', details };
      // A tenant with no records has no events chain yet, so its event waits in the outbox.
      if (transaction.tenant.isHosting) await addEvent(transaction, event);
      else transaction.writes.push(outboxWrite(grant.tenant, event, transaction.now));
      return settings;
    });
    response.json(describeSettings(changed));
  });

  return router;
}
