import { setTimeout as sleep } from 'node:timers/promises';
import type { Router } from 'express';
import { z } from 'zod';
import { counted } from '../../../proofs/counted.js';
import { toHex } from '../../../proofs/encoding.js';
import { quote } from '../../../proofs/errors.js';
import { parseWith } from '../../files/schema.js';
import { requireTime } from '../../log/auth/access.js';
import { statedPurpose, type WriteAuth } from '../../log/auth/write-auth.js';
import { BYTES, reply, strictRouter } from '../../service/http/app.js';
import { notFound, Problem } from '../../service/http/problem.js';
import { queryText, readJsonBody } from '../../service/http/request.js';
import { readContent } from '../content.js';
import { fieldName, isPurged, redact } from '../erasure.js';
import { actorOf } from '../events.js';
import { noSuchChain, type Host } from '../host.js';
import type { Housekeeping } from '../housekeeping.js';
import { hostedProfile } from '../link/profiles.js';
import { getPublishedChain, getPublishedRecord } from '../reading.js';
import { getRecord, headOf, parseRecord, requireKept, type StoredRecord } from '../storage/rows.js';
import { authorisedChain, parsePosition } from './append-routes.js';

const MAX_REDACT_BYTES = 16 * 1024;
const PURGE_WAIT_MS = 10_000;

export const redactSchema = z.strictObject({
  reason: z.string().trim().min(1).max(1000).meta({ pattern: '^\\s*\\S[\\s\\S]*$' }),
  field: z.string().min(1).optional(),
});

function noContent(detail: string): Problem {
  return new Problem(404, 'no-content', detail);
}

/**
 * Returns the field that the request asks for. It may name none if the record has content in only one field.
 * @throws a 404 problem.
 */
function chooseField({ fields }: StoredRecord, requested: string | undefined): string {
  if (fields.length === 0) throw noContent('the log never had content of this record');
  const field =
    requested === undefined && fields.length === 1 ? fields[0] : fields.find((one) => fieldName(one) === requested);
  if (field === undefined)
    throw noContent(`"field" must be one of ${fields.map((one) => quote(fieldName(one))).join(', ')}`);
  return field;
}

/** The routes that read and redact a record's content. */
export function contentRoutes(host: Host, auth: WriteAuth, housekeeping: Housekeeping): Router {
  const router = strictRouter();

  router.get('/v1/chains/:chain/records/:position/content', async (request, response) => {
    const grant = auth.authorise(request, 'content');
    const chain = await getPublishedChain(host, grant.tenant, authorisedChain(request, grant));
    const record = await getPublishedRecord(host, chain, parsePosition(request), grant);
    const field = chooseField(record, queryText(request, 'field'));
    const head = headOf(hostedProfile(chain.profile).rules, parseRecord(record));

    const event = { actor: actorOf(grant), resource: chain.name, purpose: statedPurpose(request) };
    const { salt, bytes } = await host.transact(grant.tenant, {}, (transaction) =>
      readContent(transaction, { record, head, field }, event),
    );
    if (salt.length > 0) response.setHeader('Content-Salt', toHex(salt));
    if (!bytes)
      throw noContent('the entry is hash-only: the log kept its salt, which is in Content-Salt, and no content');
    reply(response, BYTES, bytes);
  });

  router.post('/v1/chains/:chain/records/:position/redact', async (request, response) => {
    const [chain, position] = [authorisedChain(request, auth.authorise(request, 'redact')), parsePosition(request)];
    const { body, grant } = await auth.receive(request, 'redact', readJsonBody, MAX_REDACT_BYTES);
    const { reason, field } = parseWith(redactSchema, body, 'the body');

    const { tenant, record, fields, erased, event } = await host.transact(
      grant.tenant,
      { chain },
      async (transaction) => {
        const { row, chainId } = await transaction.openChain(chain);
        if (!row) throw noSuchChain();
        if (position < 1 || position > row.length)
          throw notFound(`the chain has ${counted(row.length, 'record')}, counted from 1`);
        requireKept(row, position);
        const record = await getRecord(transaction.tenant, transaction.reads, { chainId, position });
        requireTime(grant, record.time);
        const fields = field === undefined && record.fields.length > 0 ? record.fields : [chooseField(record, field)];
        const redaction = {
          actor: actorOf(grant),
          resource: chain,
          purpose: statedPurpose(request),
          details: { reason },
        };
        return {
          tenant: transaction.tenant,
          record,
          fields,
          ...(await redact(transaction, record, fields, redaction)),
        };
      },
    );

    // A purge is slow on a large database, and waits for any running backup. Answer 202 if it takes long, and at once
    // if the purge before it already has.
    const purge = async (): Promise<boolean> => {
      if (await isPurged(host.store, tenant, record, fields)) return true;
      const waitMs = Math.max(0, PURGE_WAIT_MS - housekeeping.purgingForMs);
      await Promise.race([housekeeping.purge([tenant.name]), sleep(waitMs, undefined, { ref: false })]);
      return isPurged(host.store, tenant, record, fields);
    };
    // Until the event is witnessed, a restore could bring the content back and nothing would show it. A repeated request
    // does not know the index of the first one's event, so it waits for the whole tree.
    const index = event?.index ?? host.log.tree.size - 1;
    const [purged] = await Promise.all([purge().catch(() => false), auth.awaitQuorum(response, grant.tenant, index)]);
    const witnessed = (host.log.publication.current?.size ?? 0) > index;
    response
      .status(purged && witnessed ? 200 : 202)
      .json({ erased, purged, event: event?.id.position ?? null, ...(!witnessed && { witnessed }) });
  });

  return router;
}
