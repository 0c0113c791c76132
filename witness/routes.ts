import type { RequestHandler, Router } from 'express';
import { parseUtf8, toBase64, utf8ToBytes } from '../proofs/encoding.js';
import { messageOf } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { MAX_NOTE_LENGTH } from '../proofs/tlog/note.js';
import {
  formatMirrorInfo,
  LATEST_HEADER,
  MIRROR_INFO_TYPE,
  parseAddCheckpoint,
  SIZE_TYPE,
  TICKET_HEADER,
} from '../proofs/tlog/witness-protocol.js';
import type { DiskReserve } from '../src/service/disk-reserve.js';
import { anchorRoutes } from '../src/service/http/anchor-routes.js';
import { strictRouter, TEXT } from '../src/service/http/app.js';
import type { WriteRoutes } from '../src/service/http/fast-path.js';
import { badRequest, notFound, Problem } from '../src/service/http/problem.js';
import { readBody } from '../src/service/http/request.js';
import { treeRoutes } from '../src/service/http/tree-routes.js';
import { checkpointsOnly, type ViewFinder } from '../src/service/http/view.js';
import { StoreUnavailable } from '../src/store/store.js';
import type { WitnessConfig } from './config.js';
import type { FollowedLog } from './followed-log.js';
import { addEntries } from './mirror.js';
import type { LogRegistry } from './registry.js';
import { withUpload, type UploadBounds } from './upload-body.js';
import { UploadBudget } from './upload-budget.js';

export interface SubmissionRouteOptions {
  registry: LogRegistry;
  config: WitnessConfig;
  requireReady: () => void;
  disk: DiskReserve | undefined;
  refused: (reason: string) => void;
}

/** The routes to which logs submit: `add-checkpoint` of tlog-witness, and `add-entries` of tlog-mirror. */
export function submissionRoutes({
  registry,
  config,
  requireReady,
  disk,
  refused,
}: SubmissionRouteOptions): WriteRoutes {
  const { mode } = config;
  const budget = new UploadBudget(config.body_bytes, () => refused('body-memory'));
  const bounds: UploadBounds = { budget, gzipRatio: config.gzip_ratio, refused };

  return {
    async '/add-checkpoint'(request, response) {
      requireReady();
      const body = await budget.admit(request, (count) =>
        readBody(request.on('data', count), { limit: MAX_NOTE_LENGTH }),
      );
      const added = parseAddCheckpoint(parseUtf8(body, 'the request'));
      const log = await requireLog(registry.reload(originHash(added.checkpoint.origin)));
      const showLatest = (): unknown =>
        log.latest && response.setHeader(LATEST_HEADER, toBase64(utf8ToBytes(log.latest.note)));
      const outcome = await log.addCheckpoint(added).catch((error: unknown) => {
        if (error instanceof Problem && error.code === 'inconsistent') showLatest();
        throw error;
      });
      if ('cosignature' in outcome) return { type: TEXT, body: outcome.cosignature };
      showLatest();
      return { status: 409, type: SIZE_TYPE, body: `${outcome.size}\n` };
    },

    async '/add-entries'(request, response) {
      if (mode !== 'mirror') throw checkpointsOnly();
      response.setHeader('Accept-Encoding', 'gzip').setHeader(TICKET_HEADER, 'checkpoint');
      requireReady();
      const outcome = await withUpload(request, bounds, async (reader) => {
        const header = await reader.header();
        if (!header) throw badRequest('the body ends before its header does');
        // An upload with no leaves only renews a cosignature, which takes no more room.
        if (header.end > header.start) disk?.requireRoom();
        return addEntries(await requireLog(registry.reload(originHash(header.origin))), header, reader);
      });
      if (outcome.status === 200) return { type: TEXT, body: outcome.cosignature };
      return { status: outcome.status, type: MIRROR_INFO_TYPE, body: formatMirrorInfo(outcome.info) };
    },
  };
}

/**
 * The read routes, which serve each log under the hash of its origin.
 * @param guards middleware that every read must pass first.
 */
export function readRoutes(registry: LogRegistry, { mode }: WitnessConfig, guards: RequestHandler[]): Router {
  const findView: ViewFinder = async ({ params }) => {
    const hash = String(params.origin);
    if (!/^[0-9a-f]{64}$/.test(hash))
      throw notFound('a log is served under the SHA-256 of its origin, in lowercase hex');
    return (await requireLog(registry.find(hash))).view();
  };
  // Check the mode before the log, so that a client learns the mode whichever log it asks about.
  const findTree: ViewFinder = (request) => {
    if (mode !== 'mirror') throw checkpointsOnly();
    return findView(request);
  };
  return strictRouter().use('/:origin', ...guards, treeRoutes(findTree, findView), anchorRoutes(findTree));
}

/**
 * Resolves to the followed log, up to date with the store.
 * @throws a 404 problem if there is none.
 */
async function requireLog(lookup: Promise<FollowedLog | undefined>): Promise<FollowedLog> {
  const log = await lookup.catch((cause: unknown) => {
    if (cause instanceof StoreUnavailable) throw cause;
    // Rethrow as a plain error, which becomes a 500. A bad file in the witness's folder is not the caller's fault, and
    // its path is only for the operator.
    throw new Error(messageOf(cause), { cause });
  });
  if (!log) throw new Problem(404, 'unknown-log', 'this witness does not follow that log');
  await log.refresh();
  return log;
}
