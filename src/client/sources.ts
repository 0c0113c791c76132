import { toHex } from '../../proofs/encoding.js';
import { tokensByPrefix } from '../../proofs/read-tokens.js';
import { tilesOfAnySize } from '../../proofs/tlog/any-size-tiles.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import { originOf, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import { formatTilePath, type TileId } from '../../proofs/tlog/tiles.js';
import { prefixUrl } from '../../proofs/url.js';
import { Endpoint, HttpError, isOutage, type HttpOptions, type RequestOptions } from './http.js';
import { isMissingStaticFile } from './static-log.js';

/** After this many, a server is no longer asked on that route, so that an audit does not wait for it at every chain. */
const MAX_FAILURES_IN_A_ROW = 16;
/** How long a scan waits for a copy of the log to reach a witness's checkpoint. */
const SCAN_CATCH_UP_MS = 15_000;

/** The read routes of the log or of a witness. Statuses, timelines and rosters come as parsed JSON. */
export interface Source {
  status(tag: Uint8Array, query: { nonce?: string; asOf?: number }): Promise<unknown>;
  history(tag: Uint8Array, after: number): Promise<Uint8Array>;
  timeline(tag: Uint8Array, after: number, nonce: string): Promise<unknown>;
  roster(tenant: Uint8Array, query: { nonce?: string }): Promise<unknown>;
  tags(tenant: Uint8Array, after: number): Promise<Uint8Array>;
  checkpoint(): Promise<string>;
  tile(tile: TileId): Promise<Uint8Array>;
  /** Ends the requests that are open. */
  close?(): void;
}

/** Returns the source for a witness, or for the log if `witness` is absent. Undefined if no URL is known. */
export type SourceFinder = (origin: string, witness?: PolicyWitness) => Source | undefined;

/** The URL under which a mirror serves one log's read routes. */
export function mirrorUrl(witnessUrl: string, origin: string): string {
  return new URL(`${originHash(origin)}/`, prefixUrl(witnessUrl)).href;
}

export function logUrlIn(policy: Policy, origin: string): string | undefined {
  return policy.logs.find((log) => originOf(log) === origin && log.url)?.url;
}

function httpSource(url: () => string, options: HttpOptions): Source {
  const outages = new Map<keyof Source, { count: number; error: unknown }>();
  const openRequests = new Set<AbortController>();
  let wasReached = false;
  let firstFailure: Error | undefined;

  /**
   * Makes one request. It fails at once if the server was down and has never been reached, or keeps failing on this
   * route. The URL is parsed only here, so that a bad one just makes its server silent.
   */
  async function ask<T>(route: keyof Source, request: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    if (firstFailure && !wasReached) throw firstFailure;
    const outage = outages.get(route);
    if (outage && outage.count >= MAX_FAILURES_IN_A_ROW) throw outage.error;
    const abort = new AbortController();
    openRequests.add(abort);
    try {
      const answer = await request(new Endpoint(url(), { ...options, signal: abort.signal }));
      wasReached = true;
      outages.delete(route);
      return answer;
    } catch (error) {
      if (isOutage(error)) outages.set(route, { count: (outages.get(route)?.count ?? 0) + 1, error });
      if (error instanceof HttpError) wasReached = true;
      else if (isOutage(error)) firstFailure ??= error;
      throw error;
    } finally {
      openRequests.delete(abort);
    }
  }
  const signed = (route: keyof Source, subject: Uint8Array, query: RequestOptions['query']): Promise<unknown> =>
    ask(route, (endpoint) => endpoint.json(`v1/${route}/${toHex(subject)}`, { query }));
  const bytes = async (route: keyof Source, path: string, after?: number): Promise<Uint8Array> =>
    (await ask(route, (endpoint) => endpoint.call(path, { query: { after } }))).body;

  return {
    status: (tag, { nonce, asOf }) => signed('status', tag, { nonce, as_of: asOf }),
    history: (tag, after) => bytes('history', `v1/history/${toHex(tag)}`, after),
    timeline: (tag, after, nonce) => signed('timeline', tag, { after, nonce }),
    roster: (tenant, query) => signed('roster', tenant, query),
    tags: (tenant, after) => bytes('tags', `v1/roster/${toHex(tenant)}/tags`, after),
    checkpoint: () => ask('checkpoint', (endpoint) => endpoint.text('checkpoint')),
    tile: (tile) => bytes('tile', formatTilePath(tile)),
    close: () => openRequests.forEach((abort) => abort.abort()),
  };
}

/** Makes sources for the witnesses at their URLs in the policy, and for the log at `options.log` or its policy URL. */
export function httpSources(
  policy: Policy | undefined,
  options: HttpOptions & { log?: string; scan?: boolean },
): SourceFinder {
  // Validate the caller's own options now, so that a typing mistake is not reported as a server that is down.
  if (options.log !== undefined) prefixUrl(options.log);
  tokensByPrefix(options.readTokens);
  // A server that is down is reported as silent, so it is not worth a long wait.
  const http = {
    timeoutMs: options.timeoutMs ?? 10_000,
    retries: options.retries ?? 1,
    isTimeoutTotal: true,
    readTokens: options.readTokens,
  };
  return (origin, witness) => {
    const url = witness ? witness.url : (options.log ?? (policy && logUrlIn(policy, origin)));
    if (url === undefined) return undefined;
    const source = httpSource(() => (witness ? mirrorUrl(url, origin) : url), http);
    return options.scan && !witness
      ? { ...source, ...tilesOfAnySize(source, SCAN_CATCH_UP_MS, isMissingStaticFile) }
      : source;
  };
}
