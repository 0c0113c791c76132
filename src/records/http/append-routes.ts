import type { Request, Router } from 'express';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { parseDecimal } from '../../../proofs/encoding.js';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { readSetbacks } from '../../log/admin/recovery-history.js';
import { requireChain } from '../../log/auth/access.js';
import type { Grant } from '../../log/auth/grant.js';
import { waitsForQuorum, type WriteAuth } from '../../log/auth/write-auth.js';
import { itemsOf, requireWritable } from '../../log/http/bodies.js';
import { strictRouter } from '../../service/http/app.js';
import { badRequest } from '../../service/http/problem.js';
import { queryText, readJsonBody } from '../../service/http/request.js';
import { appendRecords } from '../append.js';
import { actorOf, addEvent } from '../events.js';
import type { Host } from '../host.js';
import { invalid } from '../link/linking.js';
import { hostedProfile } from '../link/profiles.js';
import { drainOutbox } from '../outbox.js';
import { describeSettings } from '../settings.js';

export const IDEMPOTENCY_KEY = /^[\x20-\x7e]{1,256}$/;

/** @throws a 400 or 403 problem. */
export function chainIn(request: Request, grant: Grant): string {
  const { chain } = request.params;
  if (!isChainName(chain)) throw badRequest(CHAIN_RULE);
  requireChain(grant, chain);
  return chain;
}

export function positionIn({ params }: Request): number {
  return parseDecimal(String(params.position), "the record's position");
}

function recordsIn(body: unknown): JsonObject[] {
  return (Array.isArray(body) ? itemsOf(body) : [body]).map((item, slot) => {
    if (!isJsonObject(item)) throw invalid(`${Array.isArray(body) ? `item ${slot}` : 'the body'} is not a JSON object`);
    return item;
  });
}

function idempotencyKeyIn({ headers }: Request): string | undefined {
  const key = headers['idempotency-key'];
  if (key === undefined || (typeof key === 'string' && IDEMPOTENCY_KEY.test(key))) return key;
  throw badRequest('Idempotency-Key is not 1 to 256 printable ASCII characters');
}

export function appendRoutes(host: Host, gate: WriteAuth): Router {
  return strictRouter().post('/v1/chains/:chain/records', async (request, response) => {
    const chain = requireWritable(chainIn(request, gate.authorise(request, 'append')));
    const profile = hostedProfile(queryText(request, 'profile') ?? AAT);
    const [idempotencyKey, waits] = [idempotencyKeyIn(request), waitsForQuorum(request)];
    const { body, bytes, grant } = await gate.receive(request, 'append', readJsonBody);
    const records = recordsIn(body);

    let began = false;
    const stored = await host.transact(
      grant.tenant,
      { chain, items: records.length, bytes, mayBegin: true },
      async (ledger) => {
        const appended = await appendRecords(ledger, { chain, profile, records, by: grant.id, idempotencyKey });
        if (ledger.tenant.isHosting) return { appended, last: 0 };
        began = true;
        ledger.setState({ setbacksNoted: (await readSetbacks(ledger.reads)).length });
        const { vocabulary, ...settings } = describeSettings(ledger.tenant.state.settings);
        const details = { settings, vocabulary: vocabulary.version };
        const event = await addEvent(ledger, {
          type: 'hosting.started',
          actor: actorOf(grant),
          resource: chain,
          details,
        });
        return { appended, last: event.index };
      },
    );
    // If this fails the records are stored all the same, and housekeeping will do it.
    const last = began ? await drainOutbox(host, grant.tenant).catch(() => 0) : 0;

    const indexes = stored.appended.map(({ index }) => index);
    const { status, receipt } = await gate.receipt(
      response,
      { tenant: grant.tenant, items: records.length, bytes },
      indexes,
      waits,
      Math.max(stored.last, last),
    );
    // The records go out as the very text that is stored.
    const json = `${JSON.stringify(receipt).slice(0, -1)},"records":[${stored.appended.map(({ text }) => text).join(',')}]}`;
    response.status(status).type('json').send(json);
  });
}
