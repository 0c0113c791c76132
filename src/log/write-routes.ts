import type { Request, Response, Router } from 'express';
import { CHAIN_RULE, chainTag, isChainName } from '../../proofs/anchor/names.js';
import { MAX_LEAF_BYTES } from '../../proofs/tlog/tiles.js';
import { historyPage } from '../service/anchor-routes.js';
import { BYTES, reply, strictRouter, TEXT } from '../service/app.js';
import { badRequest } from '../service/problem.js';
import { readBody, readJsonBody } from '../service/request.js';
import { requireChain } from './access.js';
import { anchorJob } from './anchor-job.js';
import { parseAnchors, parseEntries } from './bodies.js';
import { entryJob } from './entry-job.js';
import type { Extension } from './extension.js';
import { waitsForQuorum, type Gate } from './gate.js';
import type { Log } from './log.js';
import type { Job } from './sequencer.js';

export function writeRoutes(log: Log, gate: Gate, requireAnchorable: Extension['requireAnchorable']): Router {
  const router = strictRouter();

  async function answerWithReceipt(request: Request, response: Response, job: Job<number[]>): Promise<void> {
    const waits = waitsForQuorum(request);
    const { status, receipt } = await gate.receipt(response, job, await log.submit(job), waits);
    response.status(status).json(receipt);
  }

  router.post('/v1/anchors', async (request, response) => {
    const { body, grant } = await gate.receive(request, 'anchor', readJsonBody);
    const anchors = parseAnchors(body);
    const chains = [...new Set(anchors.map(({ chain }) => chain))];
    for (const chain of chains) requireChain(grant, chain);
    const job = anchorJob(grant.tenant, anchors);
    const turn: typeof job.turn = (tree, reads) =>
      requireAnchorable(grant.tenant, chains, reads).then(() => job.turn(tree, reads));
    await answerWithReceipt(request, response, { ...job, turn });
  });

  router.post('/v1/entries', async (request, response) => {
    const { body, grant } = await gate.receive(request, 'publish', readJsonBody);
    await answerWithReceipt(request, response, entryJob(parseEntries(body), grant.tenant));
  });

  router.post('/add', async (request, response) => {
    const { body, grant } = await gate.receive(request, 'publish', readBody, MAX_LEAF_BYTES);
    const [index] = await log.submit(entryJob([body], grant.tenant));
    reply(response, TEXT, String(index));
  });

  // A writer must know of its anchors that are stored and not yet published, which no read route shows.
  router.get('/v1/anchors/:chain', async (request, response) => {
    const grant = gate.authorise(request, 'anchor', 'append');
    const { chain } = request.params;
    if (!isChainName(chain)) throw badRequest(CHAIN_RULE);
    requireChain(grant, chain);
    reply(response, BYTES, await historyPage(request, log.tree, chainTag(grant.tenant, chain), log.tree.size));
  });

  return router;
}
