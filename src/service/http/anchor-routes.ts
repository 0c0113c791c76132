import type { Request, Router } from 'express';
import { TENANT_TAG_BYTES } from '../../../proofs/anchor/names.js';
import { NONCE_PATTERN } from '../../../proofs/anchor/nonce.js';
import { EMPTY_ROSTER_DIGEST } from '../../../proofs/anchor/roster.js';
import { MAX_LISTED_CHAINS } from '../../../proofs/anchor/status-list.js';
import type { Query } from '../../../proofs/anchor/status.js';
import { MAX_TIMELINE_PAGE } from '../../../proofs/anchor/timeline.js';
import { HASH_BYTES } from '../../../proofs/encoding.js';
import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { signNote, type Signer } from '../../../proofs/write/note.js';
import {
  encodeListAnswer,
  formatRoster,
  formatStatus,
  formatStatusList,
  formatTimeline,
} from '../../../proofs/write/statements.js';
import { buildInclusionProof, type SignedCheckpoint } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';
import { BYTES, reply, strictRouter } from './app.js';
import { listChains } from './list-chains.js';
import { badRequest, Problem } from './problem.js';
import { parseHex, queryNumber, queryText } from './request.js';
import { publishedTree, rejectPercentEncoding, unlessHalted, type LogView, type ViewFinder } from './view.js';

/** Equal to a timeline's page size, so that one page of a timeline has the times for one page of a history. */
const HISTORY_PAGE = MAX_TIMELINE_PAGE;
const TAGS_PAGE = 4096;

/** The routes that report on anchors: a chain's status, history and timeline, status lists, and a tenant's roster. */
export function anchorRoutes(finder: ViewFinder): Router {
  const findView = rejectPercentEncoding(finder);
  const router = strictRouter();

  router.get('/v1/status/:tag', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree, signer } = requireAnchorView(view);
    const tag = parseHex(request.params.tag, HASH_BYTES, 'the tag');
    const query = parseStatusQuery(request);

    const latest = await tree.anchors.latest(tag, checkpoint.size, query.asOf);
    if (latest) await tree.requireLeaf(latest.index, latest.hash);
    const proof = latest ? await buildInclusionProof(tree, latest.index, checkpoint, latest.leaf) : null;
    const times = { first: latest?.firstTime ?? 0, last: latest?.time ?? 0, time: view.clock() };
    const status = formatStatus({ ...checkpoint, ...query, ...times, tag, latest: latest?.hash });
    response.json({
      status: await unlessHalted(tree, () => signNote(status, signer)),
      checkpoint: checkpoint.note,
      proof,
    });
  });

  router.get('/v1/statuses', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree, signer } = requireAnchorView(view);
    const [tags, nonce] = [parseTags(request), parseNonce(request)];

    const { chains, proof } = await listChains(tree, tags, checkpoint.size, view.joined);
    const list = formatStatusList({ ...checkpoint, chains, nonce, time: view.clock() });
    const note = await unlessHalted(tree, () => signNote(list, signer));
    reply(response, BYTES, encodeListAnswer(note, checkpoint.note, proof));
  });

  router.get('/v1/history/:tag', async (request, response) => {
    const { checkpoint, tree } = requireAnchorView(await findView(request));
    const tag = parseHex(request.params.tag, HASH_BYTES, 'the tag');
    reply(response, BYTES, await historyPage(request, tree, tag, checkpoint.size));
  });

  router.get('/v1/timeline/:tag', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree, signer } = requireAnchorView(view);
    const tag = parseHex(request.params.tag, HASH_BYTES, 'the tag');
    const after = queryNumber(request, 'after') ?? 0;
    const nonce = parseNonce(request);
    const limit = queryNumber(request, 'limit') ?? MAX_TIMELINE_PAGE;
    if (limit < 1 || limit > MAX_TIMELINE_PAGE) throw badRequest(`"limit" is not from 1 to ${MAX_TIMELINE_PAGE}`);

    const rows = await tree.anchors.history(tag, after, checkpoint.size, limit);
    // Each row links to the one before it by hash, so if the last is in the tree, they all are.
    const last = rows.at(-1);
    if (last) await tree.requireLeaf(last.index, last.hash);
    const took = rows.map(({ anchor, time }) => ({ length: anchor.length, time }));
    // The backlog is the chain's anchored length when this witness joined. Its times up to there show only when it
    // caught up.
    const latestAtJoin = view.joined
      ? await tree.anchors.latest(tag, Math.min(view.joined, checkpoint.size))
      : undefined;
    const backlog = latestAtJoin?.anchor.length ?? 0;
    const ordered = (await tree.anchors.latest(tag, checkpoint.size))?.monotonicSince ?? 0;
    const page = { tag, backlog, ordered, after, took, last: last?.hash };
    const timeline = formatTimeline({ ...checkpoint, ...page, nonce, time: view.clock() });
    response.json({
      timeline: await unlessHalted(tree, () => signNote(timeline, signer)),
      checkpoint: checkpoint.note,
    });
  });

  router.get('/v1/roster/:tenant', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree, signer } = requireAnchorView(view);
    const tenant = parseHex(request.params.tenant, TENANT_TAG_BYTES, 'the tenant');
    const query = parseStatusQuery(request);

    const latest = await tree.rosters.latest(tenant, checkpoint.size, query.asOf);
    const { chains = 0, digest = EMPTY_ROSTER_DIGEST } = latest ?? {};
    const roster = formatRoster({ ...checkpoint, ...query, tenant, chains, digest, time: view.clock() });
    response.json({ roster: await unlessHalted(tree, () => signNote(roster, signer)), checkpoint: checkpoint.note });
  });

  router.get('/v1/roster/:tenant/tags', async (request, response) => {
    const { checkpoint, tree } = requireAnchorView(await findView(request));
    const tenant = parseHex(request.params.tenant, TENANT_TAG_BYTES, 'the tenant');
    const tags = await tree.rosters.tags(tenant, queryNumber(request, 'after') ?? 0, checkpoint.size, TAGS_PAGE);
    reply(response, BYTES, Buffer.concat(tags));
  });

  return router;
}

export async function historyPage(request: Request, tree: Tree, tag: Uint8Array, size: number): Promise<Uint8Array> {
  const rows = await tree.anchors.history(tag, queryNumber(request, 'after') ?? 0, size, HISTORY_PAGE);
  return encodeBundle(rows.map(({ leaf }) => leaf));
}

function requireAnchorView(view: LogView): { checkpoint: SignedCheckpoint; tree: Tree; signer: Signer } {
  if (!view.statusSigner) throw new Problem(404, 'opaque-log', 'this mirror does not follow the anchors of this log');
  return { ...publishedTree(view), signer: view.statusSigner };
}

function parseStatusQuery(request: Request): Query {
  return { nonce: parseNonce(request), asOf: queryNumber(request, 'as_of') };
}

function parseTags(request: Request): Uint8Array[] {
  const tags = (queryText(request, 'tags') ?? '').split(',');
  if (tags.length > MAX_LISTED_CHAINS) throw badRequest(`"tags" has more than ${MAX_LISTED_CHAINS} tags`);
  const parsed = tags.map((tag) => parseHex(tag, HASH_BYTES, 'a tag in "tags"'));
  if (new Set(tags).size < tags.length) throw badRequest('"tags" has a tag twice');
  return parsed;
}

function parseNonce(request: Request): string | undefined {
  const nonce = queryText(request, 'nonce');
  if (nonce !== undefined && !NONCE_PATTERN.test(nonce))
    throw badRequest('"nonce" is not 16 to 64 lowercase hex digits');
  return nonce;
}
