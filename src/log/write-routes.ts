import type { Request, Response, Router } from 'express';
import { CHAIN_RULE, chainTag, isChainName } from '../../proofs/anchor/names.js';
import { MAX_LEAF_BYTES } from '../../proofs/tlog/tiles.js';
import { historyPage } from '../service/anchor-routes.js';
import { BYTES, reply, strictRouter, TEXT } from '../service/app.js';
import { badRequest } from '../service/problem.js';
import { hangUpOf, queryText, readBody, readJsonBody } from '../service/request.js';
import { proofOf } from '../tree/checkpoints.js';
import { anchorJob } from './anchor-job.js';
import { parseAnchors, parseEntries } from './bodies.js';
import { bodiesInFlight } from './bodies-in-flight.js';
import { MAX_BODY_BYTES, type LogConfig } from './config.js';
import { entryJob } from './entry-job.js';
import type { Log } from './log.js';
import type { Job } from './sequencer.js';
import { requireScope, type Grant, type Scope, type Tokens } from './tokens.js';

export function writeRoutes(log: Log, tokens: Tokens, config: LogConfig): Router {
  const router = strictRouter();
  const withinShare = bodiesInFlight(config);
  const authorise = (request: Request, scope: Scope): Grant =>
    requireScope(tokens.authenticate(request.headers.authorization), scope);

  /** Checks the token before the body is read, and again after: it may have been revoked while the body came. */
  async function receive<Body>(
    request: Request,
    scope: Scope,
    read: (request: Request, limit: number) => Promise<Body>,
    limit = MAX_BODY_BYTES,
  ): Promise<{ body: Body; tenant: string }> {
    const body = await withinShare(authorise(request, scope).tenant, request, limit, () => read(request, limit));
    return { body, tenant: authorise(request, scope).tenant };
  }

  async function answerWithReceipt(request: Request, response: Response, job: Job<number[]>): Promise<void> {
    const wait = queryText(request, 'wait') ?? 'published';
    if (wait !== 'published' && wait !== 'stored') throw badRequest('"wait" is neither "published" nor "stored"');
    const indexes = await log.submit(job);
    const checkpoint =
      wait === 'published' && (await log.whenPublished(job, Math.max(...indexes) + 1, hangUpOf(response)));
    if (!checkpoint) response.status(202).json({ indexes, checkpoint: null, proof: null });
    else
      response.json({
        indexes,
        checkpoint: checkpoint.note,
        proof: await proofOf(log.tree, indexes.at(-1)!, checkpoint),
      });
  }

  router.post('/v1/anchors', async (request, response) => {
    const { body, tenant } = await receive(request, 'anchor', readJsonBody);
    await answerWithReceipt(request, response, anchorJob(tenant, parseAnchors(body)));
  });

  router.post('/v1/entries', async (request, response) => {
    const { body, tenant } = await receive(request, 'publish', readJsonBody);
    await answerWithReceipt(request, response, entryJob(parseEntries(body), tenant));
  });

  router.post('/add', async (request, response) => {
    const { body, tenant } = await receive(request, 'publish', readBody, MAX_LEAF_BYTES);
    const [index] = await log.submit(entryJob([body], tenant));
    reply(response, TEXT, String(index));
  });

  // A writer must know of its anchors that are stored and not yet published, which no read route shows.
  router.get('/v1/anchors/:chain', async (request, response) => {
    const { tenant } = authorise(request, 'anchor');
    if (!isChainName(request.params.chain)) throw badRequest(CHAIN_RULE);
    reply(response, BYTES, await historyPage(request, log.tree, chainTag(tenant, request.params.chain), log.tree.size));
  });

  return router;
}
