import { AnchorlogError, quote } from '../../../proofs/errors.js';
import { parseCheckpoint, type CheckpointNote } from '../../../proofs/tlog/checkpoint.js';
import { prefixUrl } from '../../../proofs/url.js';
import { Endpoint, HttpError, type HttpOptions } from '../../client/http.js';
import { logUrlIn, mirrorUrl } from '../../client/sources.js';
import type { TrustSettings } from '../policy-panel.js';

/** The input that every Explore job takes: the server to ask, and what the user trusts. */
export interface ServerQuery extends TrustSettings {
  /** The URL of a log or a witness. */
  server: string;
}

/** A checkpoint, and the URL under which its log is served. */
export interface FetchedCheckpoint {
  url: string;
  checkpoint: CheckpointNote;
}

export function httpOptions({ readTokens }: ServerQuery): HttpOptions {
  return { readTokens, timeoutMs: 10_000, retries: 1 };
}

/** The address of the log itself: the policy's, or else the server's if `findLog` found the log right there. */
export function ownUrlOfLog({ policy, origin, server }: ServerQuery, found: string | undefined): string | undefined {
  const listed = policy && logUrlIn(policy, origin!);
  return listed ? prefixUrl(listed).href : found === server ? server : undefined;
}

export async function fetchCheckpoint(url: string, query: ServerQuery): Promise<CheckpointNote> {
  const checkpoint = parseCheckpoint(await new Endpoint(url, httpOptions(query)).text('checkpoint'));
  return requireOrigin(checkpoint, query);
}

export function requireOrigin(checkpoint: CheckpointNote, { origin }: ServerQuery): CheckpointNote {
  if (origin === undefined || checkpoint.origin === origin) return checkpoint;
  throw new AnchorlogError('bad-answer', `the server has the log ${quote(checkpoint.origin)}, not ${quote(origin)}`);
}

/**
 * Finds the URL under which the server serves the log, and fetches its checkpoint. At a witness this needs the origin,
 * because a witness does not list its logs: that would tell anyone who its customers are.
 */
export async function findLog(query: ServerQuery): Promise<FetchedCheckpoint> {
  const { server, origin } = query;
  try {
    return { url: server, checkpoint: await fetchCheckpoint(server, query) };
  } catch (error) {
    if (!(error instanceof HttpError)) throw error;
    if (error.status === 401) throw new Error(`${error.message}. Give its token under “Read tokens”`, { cause: error });
    if (error.code !== 'not-found') throw error;
  }
  if (origin === undefined) {
    throw new Error('This is no log. If it is a witness, say which of its logs you mean: give a policy, or the origin');
  }
  const url = mirrorUrl(server, origin);
  return { url, checkpoint: await fetchCheckpoint(url, query) };
}
