import type { Request, Router } from 'express';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { toHex } from '../../../proofs/encoding.js';
import { formatTime, parseInstant } from '../../../proofs/time.js';
import { requireChain } from '../../log/auth/access.js';
import { statedPurpose, type WriteAuth } from '../../log/auth/write-auth.js';
import { strictRouter } from '../../service/http/app.js';
import { badRequest } from '../../service/http/problem.js';
import { parseHex, queryNumber, queryText } from '../../service/http/request.js';
import { actorOf, eventsChainName } from '../events.js';
import type { Host } from '../host.js';
import { findRecords, type Query } from '../query.js';
import { getPublishedChain, listChains, proveRecord, recordLines } from '../reading.js';
import { expiredCount, requireKept } from '../storage/rows.js';
import { FACETS } from '../storage/terms.js';
import { authorisedChain, parsePosition } from './append-routes.js';
import { sendLines } from './export-stream.js';

export const DEFAULT_PAGE = 100;
export const MAX_PAGE = 1000;

/** A part of an export is made in one turn, and stays in memory until its reader takes it. */
const EXPORT_PART = { characters: 256 * 1024, records: 32 };

/** Reads a range of records in parts, and chooses the length of each by the size of the records in the last. */
async function* inSmallParts(
  from: number,
  to: number,
  read: (first: number, last: number) => AsyncIterable<string>,
): AsyncGenerator<string> {
  for (let [first, count] = [from, 1]; first <= to;) {
    let part = '';
    try {
      for await (const lines of read(first, Math.min(to, first + count - 1))) part += lines;
    } catch (error) {
      if (count === 1) throw error;
      // Go on one at a time, so that the records before a damaged one are still sent.
      count = 1;
      continue;
    }
    first += count;
    const fitting = Math.ceil((count * EXPORT_PART.characters) / (part.length + 1));
    count = Math.min(fitting, 2 * count, EXPORT_PART.records);
    yield part;
  }
}

function queryTime(request: Request, name: string): number | undefined {
  const text = queryText(request, name);
  if (text === undefined) return undefined;
  // A "+" that was not percent-encoded arrives as a space.
  const time = parseInstant(text.replace(/ (\d\d:\d\d)$/, '+$1'));
  if (!time) throw badRequest(`"${name}" is not an RFC 3339 time`);
  return Math.max(0, time.seconds * 1000 + Math.round(time.fraction * 1000));
}

function parseQuery(request: Request): Query {
  const known = [...FACETS, 'chain', 'since', 'until', 'limit', 'cursor', 'purpose'];
  // Refuse unknown parameters. Ignoring a misspelt filter would return records that were not asked for.
  if (Object.keys(request.query).some((name) => !known.includes(name)))
    throw badRequest(`a query takes only ${known.join(', ')}`);
  const [task, actor, event_type, chain, cursor] = [...FACETS, 'chain', 'cursor'].map((name) =>
    queryText(request, name),
  );
  const limit = queryNumber(request, 'limit') ?? DEFAULT_PAGE;
  if (limit < 1 || limit > MAX_PAGE) throw badRequest(`"limit" is not from 1 to ${MAX_PAGE}`);
  if (chain !== undefined && !isChainName(chain)) throw badRequest(CHAIN_RULE);
  return {
    task,
    actor,
    event_type,
    chain,
    cursor,
    limit,
    since: queryTime(request, 'since'),
    until: queryTime(request, 'until'),
  };
}

/**
 * The routes that list chains, and export, prove and search records. No record is sent before its read event is on
 * disk.
 */
export function readRoutes(host: Host, auth: WriteAuth): Router {
  const router = strictRouter();

  router.get('/v1/chains', async (request, response) => {
    const grant = auth.authorise(request, 'read', 'proof');
    const cursor = queryText(request, 'cursor');
    const { chains, next } = await listChains(
      host,
      grant,
      cursor === undefined ? undefined : parseHex(cursor, 16, '"cursor"'),
    );
    response.json({
      chains: chains.map(({ name, profile, length, anchored, expired }) => ({
        chain: name,
        profile,
        length,
        lost: anchored - length,
        ...(expired && { first_record: expired.records + 1, expired_before: formatTime(expired.before) }),
      })),
      next: next ? toHex(next) : null,
    });
  });

  router.get('/v1/chains/:chain/records', async (request, response) => {
    const grant = auth.authorise(request, 'read');
    const name = authorisedChain(request, grant);
    const [start, to = Infinity] = [queryNumber(request, 'from'), queryNumber(request, 'to')];
    if (start === 0 || to < (start ?? 1)) throw badRequest('"from" counts from 1, and "to" is not before it');
    const onError = queryText(request, 'on_error');
    if (onError !== undefined && onError !== 'inline') throw badRequest('"on_error" can only be "inline"');
    let chain = await getPublishedChain(host, grant.tenant, name);
    requireKept(chain, start ?? to);
    const from = start ?? expiredCount(chain) + 1;
    const isEventsChain = name === eventsChainName(chain.tenant.state.eventsChain);

    const details = { from, to: isEventsChain && to === Infinity ? null : Math.min(to, chain.length) };
    const event = await host.recordEvent(grant.tenant, {
      type: 'records.exported',
      actor: actorOf(grant),
      resource: name,
      purpose: statedPurpose(request),
      details,
    });
    if (isEventsChain) {
      // An export of the events chain must include the event of that export, or it would verify as truncated at once.
      await auth.awaitQuorum(response, grant.tenant, event.index);
      chain = await getPublishedChain(host, grant.tenant, name);
    }
    const lines = inSmallParts(from, Math.min(to, chain.length), (first, last) =>
      recordLines(host, chain, first, last, grant),
    );
    await sendLines(response, auth.scheduler.inTurns(grant.tenant, response, lines), onError === 'inline');
  });

  router.get('/v1/chains/:chain/records/:position/proof', async (request, response) => {
    const grant = auth.authorise(request, 'proof');
    const chain = await getPublishedChain(host, grant.tenant, authorisedChain(request, grant));
    const position = parsePosition(request);
    const withNext = queryText(request, 'with_next') ?? 'false';
    if (withNext !== 'true' && withNext !== 'false') throw badRequest('"with_next" is neither "true" nor "false"');
    const proof = await proveRecord(host, chain, position, grant, withNext === 'true');
    await host.recordEvent(grant.tenant, {
      type: 'proof.read',
      actor: actorOf(grant),
      resource: chain.name,
      purpose: statedPurpose(request),
      details: { position, ...(proof.next && { with_next: true }) },
    });
    response.json(proof);
  });

  router.get('/v1/records', async (request, response) => {
    const grant = auth.authorise(request, 'read');
    const query = parseQuery(request);
    if (query.chain !== undefined) requireChain(grant, query.chain);
    const tenant = await host.tenant(grant.tenant);
    if (!tenant?.isHosting) return void response.json({ records: [], next: null });

    const { records, next } = await findRecords(host, tenant, grant, query);
    // The event names the filters but not their values, which are data from records.
    const details = {
      by: [...FACETS, 'since', 'until'].filter((name) => name in request.query),
      found: records.length,
    };
    const resource = query.chain ?? 'all chains';
    await host.recordEvent(grant.tenant, {
      type: 'records.queried',
      actor: actorOf(grant),
      resource,
      purpose: statedPurpose(request),
      details,
    });
    const items = records.map(({ text, ...location }) => `${JSON.stringify(location).slice(0, -1)},"record":${text}}`);
    response.type('json').send(`{"records":[${items.join(',')}],"next":${JSON.stringify(next)}}`);
  });

  return router;
}
