import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Request, Router } from 'express';
import { counted } from '../../../proofs/counted.js';
import { HASH_BYTES, parseDecimal, toBase64 } from '../../../proofs/encoding.js';
import { proveConsistency, proveInclusion } from '../../../proofs/merkle/prove.js';
import { encodeBundle } from '../../../proofs/tlog/entry-bundle.js';
import { isTileInTree, parseTilePath, TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { buildInclusionProof } from '../../tree/checkpoints.js';
import type { Tree } from '../../tree/tree.js';
import { BYTES, JSON_TYPE, reply, strictRouter, TEXT } from './app.js';
import { negotiateReceipt, replyWithReceipt } from './cose-receipts.js';
import { badRequest, notFound } from './problem.js';
import { parseHex, queryNumber, queryText } from './request.js';
import { publishedCheckpoint, publishedTree, rejectPercentEncoding, type ViewFinder } from './view.js';

const IMMUTABLE = 'max-age=31536000, immutable';
/** A longer bundle is sent as it is. Anyone may ask for it, and compressing it takes half a second and two more copies. */
const MAX_GZIP_BYTES = 4 * 1024 * 1024;

/**
 * The routes that serve the published checkpoint, tiles and proofs.
 * @param checkpointFinder used for `/checkpoint` only, which a witness serves even if it has no tree.
 */
export function treeRoutes(finder: ViewFinder, checkpointFinder = finder): Router {
  const findView = rejectPercentEncoding(finder);
  const findCheckpoint = rejectPercentEncoding(checkpointFinder);
  const router = strictRouter();

  router.get('/checkpoint', async (request, response) => {
    reply(response, TEXT, publishedCheckpoint(await findCheckpoint(request)).note);
  });

  router.get('/tile/*path', async (request, response) => {
    const { checkpoint, tree } = publishedTree(await findView(request));
    const tile = parseTilePath(request.path.slice(1));
    if (!tile || !isTileInTree(tile, checkpoint.size)) throw notFound('the published tree has no such tile');
    let body: Uint8Array;
    if (tile.level === 'entries') {
      body =
        tile.width === TILE_WIDTH
          ? await tree.fullBundle(tile.index)
          : encodeBundle((await tree.bundle(tile.index)).slice(0, tile.width));
      response.vary('Accept-Encoding');
      if (body.length <= MAX_GZIP_BYTES && request.acceptsEncodings('gzip')) {
        body = await promisify(gzip)(body, { level: 1 });
        response.setHeader('Content-Encoding', 'gzip');
      }
    } else {
      body = (await tree.tile(tile.level, tile.index)).hashes(tile.width);
    }
    const audience = response.locals.isPrivate ? 'private' : 'public';
    reply(response.setHeader('Cache-Control', `${audience}, ${IMMUTABLE}`), BYTES, body);
  });

  router.get('/v1/proof/:index', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree } = publishedTree(view);
    const signer = negotiateReceipt(request, response, view, TEXT);
    const { size } = checkpoint;
    const index = requireLeafIn(parseDecimal(request.params.index, 'the index'), size);
    if (!signer) return reply(response, TEXT, await buildInclusionProof(tree, index, checkpoint));
    const path = await proveInclusion(tree.readNode, index, size);
    await replyWithReceipt(response, tree, { kind: 'inclusion', size, index, path }, signer);
  });

  router.get('/v1/inclusion', async (request, response) => {
    const { checkpoint, tree } = publishedTree(await findView(request));
    const size = requirePublishedSize(queryNumber(request, 'size'), checkpoint.size);
    const index = await requestedLeafIndex(request, tree, size);
    response.json({
      index,
      size,
      leaf_hash: toBase64(await tree.readNode(0, index)),
      path: (await proveInclusion(tree.readNode, index, size)).map(toBase64),
      root: toBase64(await tree.rootAt(size)),
    });
  });

  router.get('/v1/consistency', async (request, response) => {
    const view = await findView(request);
    const { checkpoint, tree } = publishedTree(view);
    const signer = negotiateReceipt(request, response, view, JSON_TYPE);
    const requestedFrom = queryNumber(request, 'from');
    if (requestedFrom === undefined) throw badRequest('"from" is missing');
    const from = requirePublishedSize(requestedFrom, checkpoint.size);
    const to = requirePublishedSize(queryNumber(request, 'to'), checkpoint.size);
    if (from > to) throw badRequest('"from" is greater than "to"');
    if (signer && from === 0) throw badRequest('there is no receipt from size 0, which would prove nothing');
    const path = await proveConsistency(tree.readNode, from, to);
    if (signer) await replyWithReceipt(response, tree, { kind: 'consistency', from, size: to, path }, signer);
    else response.json({ from, to, path: path.map(toBase64) });
  });

  return router;
}

function requirePublishedSize(size: number | undefined, published: number): number {
  if (size !== undefined && size > published)
    throw notFound(`the published tree has only ${counted(published, 'leaf', 'leaves')}`);
  return size ?? published;
}

function requireLeafIn(index: number, size: number): number {
  if (index >= size) throw notFound(`a tree of ${counted(size, 'leaf', 'leaves')} has no leaf ${index}`);
  return index;
}

async function requestedLeafIndex(request: Request, tree: Tree, size: number): Promise<number> {
  const index = queryNumber(request, 'index');
  const hash = queryText(request, 'hash');
  if (index !== undefined && hash === undefined) return requireLeafIn(index, size);
  if (index !== undefined || hash === undefined) throw badRequest('give one of "index" and "hash"');
  const found = await tree.indexOf(parseHex(hash, HASH_BYTES, '"hash"'), size);
  if (found === undefined) throw notFound(`no leaf among the first ${size} has that hash`);
  return found;
}
