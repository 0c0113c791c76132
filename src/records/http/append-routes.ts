// This folder has the HTTP routes of hosted records, and their OpenAPI description (`operations.ts`, `shapes.ts`).
// Start with this file, which has the route that appends. The tenant always comes from the token, never from the URL or
// the body. A read sends no record or content before the event that records it is on disk.

import type { Request, Router } from 'express';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { parseDecimal } from '../../../proofs/encoding.js';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { readRecoveryHistory } from '../../log/admin/recovery-history.js';
import { requireChain } from '../../log/auth/access.js';
import type { Grant } from '../../log/auth/grant.js';
import { waitsForQuorum, type WriteAuth } from '../../log/auth/write-auth.js';
import { requireItemList, requireWritable } from '../../log/http/bodies.js';
import { strictRouter } from '../../service/http/app.js';
import { badRequest } from '../../service/http/problem.js';
import { queryText } from '../../service/http/request.js';
import { appendRecords } from '../append.js';
import { actorOf, addEvent } from '../events.js';
import type { Host } from '../host.js';
import { invalidRecord } from '../link/linking.js';
import { hostedProfile } from '../link/profiles.js';
import { drainOutbox } from '../outbox.js';
import { describeSettings } from '../settings.js';

/** Records have free fields, so this allows 50 values in each of 10,000 records. */
const MAX_RECORD_VALUES = 500_000;

export const IDEMPOTENCY_KEY = /^[\x20-\x7e]{1,256}$/;

/** Returns the chain that the URL names, if the token may use it. @throws a 400 or 403 problem. */
export function authorisedChain(request: Request, grant: Grant): string {
  const { chain } = request.params;
  if (!isChainName(chain)) throw badRequest(CHAIN_RULE);
  requireChain(grant, chain);
  return chain;
}

export function parsePosition({ params }: Request): number {
  return parseDecimal(String(params.position), "the record's position");
}

function parseRecords(body: unknown): JsonObject[] {
  return (Array.isArray(body) ? requireItemList(body) : [body]).map((item, slot) => {
    if (!isJsonObject(item))
      throw invalidRecord(`${Array.isArray(body) ? `item ${slot}` : 'the body'} is not a JSON object`);
    return item;
  });
}

function parseIdempotencyKey({ headers }: Request): string | undefined {
  const key = headers['idempotency-key'];
  if (key === undefined || (typeof key === 'string' && IDEMPOTENCY_KEY.test(key))) return key;
  throw badRequest('Idempotency-Key is not 1 to 256 printable ASCII characters');
}

export function appendRoutes(host: Host, auth: WriteAuth): Router {
  return strictRouter().post('/v1/chains/:chain/records', async (request, response) => {
    const chain = requireWritable(authorisedChain(request, auth.authorise(request, 'append')));
    const profile = hostedProfile(queryText(request, 'profile') ?? AAT);
    const [idempotencyKey, waits] = [parseIdempotencyKey(request), waitsForQuorum(request)];
    const { body, bytes, grant } = await auth.receiveItems(request, response, 'append', MAX_RECORD_VALUES);
    const records = parseRecords(body);

    let hasStartedHosting = false;
    const stored = await host.transact(
      grant.tenant,
      { chain, items: records.length, bytes, mayCreateTenant: true },
      async (transaction) => {
        const appended = await appendRecords(transaction, { chain, profile, records, by: grant.id, idempotencyKey });
        if (transaction.tenant.isHosting) return { appended, eventIndex: 0 };
        // These are the tenant's first records. Start its events chain, which need not report earlier restores.
        hasStartedHosting = true;
        transaction.setState({ setbacksNoted: (await readRecoveryHistory(transaction.reads)).length });
        const { vocabulary, ...settings } = describeSettings(transaction.tenant.state.settings);
        const details = { settings, vocabulary: vocabulary.version };
        const event = await addEvent(transaction, {
          type: 'hosting.started',
          actor: actorOf(grant),
          resource: chain,
          details,
        });
        return { appended, eventIndex: event.index };
      },
    );
    // Append the events that waited for the events chain to exist. If that fails, the records are stored all the same,
    // and housekeeping drains the outbox later.
    const lastOutboxIndex = hasStartedHosting ? await drainOutbox(host, grant.tenant).catch(() => 0) : 0;

    const indexes = stored.appended.map(({ index }) => index);
    const { status, receipt } = await auth.receipt(
      response,
      { tenant: grant.tenant, items: records.length, bytes },
      indexes,
      waits,
      Math.max(stored.eventIndex, lastOutboxIndex),
    );
    // Splice in the stored text, so that the client gets each record byte for byte as it is stored.
    const json = `${JSON.stringify(receipt).slice(0, -1)},"records":[${stored.appended.map(({ text }) => text).join(',')}]}`;
    response.status(status).type('json').send(json);
  });
}
