import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import { Endpoint, HttpError, type HttpOptions } from '../../client/http.js';
import { mirrorUrl } from '../../client/sources.js';
import type { Trusted } from '../policy-panel.js';

export interface Visit extends Trusted {
  /** Of a log or a witness. */
  server: string;
}

/** A checkpoint, and where its log is served. */
export interface Held {
  url: string;
  checkpoint: CheckpointNote;
}

export function httpOptions({ readTokens }: Visit): HttpOptions {
  return { readTokens, timeoutMs: 10_000, retries: 1 };
}

export async function checkpointAt(url: string, visit: Visit): Promise<CheckpointNote> {
  const checkpoint = parseCheckpoint(await new Endpoint(url, httpOptions(visit)).text('checkpoint'));
  return requireOrigin(checkpoint, visit);
}

export function requireOrigin(checkpoint: CheckpointNote, { origin }: Visit): CheckpointNote {
  if (origin === undefined || checkpoint.origin === origin) return checkpoint;
  throw new AnchorlogError('bad-answer', `the server has the log ${quote(checkpoint.origin)}, not ${quote(origin)}`);
}

/** Where the server has the log. A witness does not list its logs, which would tell anyone who its customers are. */
export async function findLog(visit: Visit): Promise<Held> {
  const { server, origin } = visit;
  try {
    return { url: server, checkpoint: await checkpointAt(server, visit) };
  } catch (error) {
    if (!(error instanceof HttpError)) throw error;
    if (error.status === 401) throw new Error(`${error.message}. Give its token under “Read tokens”`, { cause: error });
    if (error.code !== 'not-found') throw error;
  }
  if (origin === undefined) {
    throw new Error('This is no log. If it is a witness, say which of its logs you mean: give a policy, or the origin');
  }
  const url = mirrorUrl(server, origin);
  return { url, checkpoint: await checkpointAt(url, visit) };
}
