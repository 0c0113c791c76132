import type { Router } from 'express';
import type { WriteAuth } from '../../log/auth/write-auth.js';
import { strictRouter } from '../../service/http/app.js';
import { readJsonBody } from '../../service/http/request.js';
import { cutoffs } from '../erasure.js';
import { actorOf, addEvent, type LogEvent } from '../events.js';
import type { Host } from '../host.js';
import { outboxWrite } from '../outbox.js';
import { changeSettings, DEFAULT_SETTINGS, describeSettings, parseSettingsChange } from '../settings.js';

const MAX_SETTINGS_BYTES = 256 * 1024;

export function settingsRoutes(host: Host, gate: WriteAuth): Router {
  const router = strictRouter();

  router.get('/v1/settings', async (request, response) => {
    const { tenant } = gate.authorise(request, 'admin', 'append', 'read');
    response.json(describeSettings((await host.tenant(tenant))?.state.settings ?? DEFAULT_SETTINGS));
  });

  router.patch('/v1/settings', async (request, response) => {
    const { body, grant } = await gate.receive(request, 'admin', readJsonBody, MAX_SETTINGS_BYTES);
    const change = parseSettingsChange(body);
    const changed = await host.transact(grant.tenant, { mayBegin: true }, async (ledger) => {
      const old = ledger.tenant.state.settings;
      const settings = changeSettings(old, change);
      if (JSON.stringify(settings) === JSON.stringify(old)) return settings;
      ledger.setState({ settings, expired: [...cutoffs(ledger.tenant, ledger.now)] });
      const details = { ...change, vocabulary: describeSettings(settings).vocabulary.version };
      const event: LogEvent = { type: 'settings.changed', actor: actorOf(grant), resource: 'settings', details };
      if (ledger.tenant.isHosting) await addEvent(ledger, event);
      else ledger.writes.push(outboxWrite(grant.tenant, event, ledger.now));
      return settings;
    });
    response.json(describeSettings(changed));
  });

  return router;
}
