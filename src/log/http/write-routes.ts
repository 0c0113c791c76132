// This folder has the routes that only a log serves, with their OpenAPI descriptions: writes (start here) and tokens
// (token-routes.ts). The read routes, which mirrors serve too, are in src/service/http. A route must authorise the
// caller before it reads the body, and must acknowledge a write only once it is on disk.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Router } from 'express';
import { CHAIN_RULE, chainTag, isChainName } from '../../../proofs/anchor/names.js';
import { MAX_LEAF_BYTES } from '../../../proofs/tlog/entry-bundle.js';
import { historyPage } from '../../service/http/anchor-routes.js';
import { BYTES, JSON_TYPE, reply, strictRouter, TEXT } from '../../service/http/app.js';
import type { Reply, WriteRoutes } from '../../service/http/fast-path.js';
import { badRequest } from '../../service/http/problem.js';
import { readBody } from '../../service/http/request.js';
import { requireSeries } from '../auth/access.js';
import { waitsForQuorum, type WriteAuth } from '../auth/write-auth.js';
import type { AnchorHooks } from '../extension.js';
import type { Log } from '../log.js';
import { anchorJob } from '../sequence/anchor-job.js';
import { entryJob } from '../sequence/entry-job.js';
import type { Job } from '../sequence/sequencer.js';
import { parseAnchors, parseEntries } from './bodies.js';

export function writeRoutes(log: Log, writeAuth: WriteAuth, hooks: AnchorHooks): WriteRoutes {
  /** Not `async`, whose arguments would keep the job's items in memory until the quorum has answered. */
  function submitAndReply(request: IncomingMessage, response: ServerResponse, job: Job<number[]>): Promise<Reply> {
    const waits = waitsForQuorum(request);
    const size = { tenant: job.tenant, items: job.items, bytes: job.bytes };
    return log.submit(job).then(async (indexes) => {
      const { status, receipt } = await writeAuth.receipt(response, size, indexes, waits);
      return { status, type: JSON_TYPE, body: JSON.stringify(receipt) };
    });
  }

  return {
    async '/v1/anchors'(request, response) {
      const { body, grant } = await writeAuth.receiveItems(request, response, 'anchor');
      const anchors = parseAnchors(body);
      for (const { chain } of anchors) requireSeries(grant, chain);
      return submitAndReply(request, response, anchorJob(grant.tenant, anchors, hooks));
    },

    async '/v1/entries'(request, response) {
      const { body, grant } = await writeAuth.receiveItems(request, response, 'publish');
      return submitAndReply(request, response, entryJob(parseEntries(body), grant.tenant));
    },

    async '/add'(request, response) {
      const { body, grant } = await writeAuth.receive(request, 'publish', readBody, MAX_LEAF_BYTES);
      await writeAuth.scheduler.smallWrite(grant.tenant, response, 1);
      const [index] = await log.submit(entryJob([body], grant.tenant));
      return { type: TEXT, body: String(index) };
    },
  };
}

/**
 * The route that lists a chain's stored anchors to its writer. It includes those that are not published yet, which a
 * writer must know of and which no read route shows.
 */
export function storedAnchorRoutes(log: Log, writeAuth: WriteAuth): Router {
  return strictRouter().get('/v1/anchors/:chain', async (request, response) => {
    const grant = writeAuth.authorise(request, 'anchor', 'append');
    const { chain } = request.params;
    if (!isChainName(chain)) throw badRequest(CHAIN_RULE);
    requireSeries(grant, chain);
    reply(response, BYTES, await historyPage(request, log.tree, chainTag(grant.tenant, chain), log.tree.size));
  });
}
