import { openLeafCache } from '#leaf-cache';
import { parseDecimal, parseUtf8, toHex } from '../../proofs/encoding.js';
import { tokensByPrefix } from '../../proofs/read-tokens.js';
import { tilesOfAnySize } from '../../proofs/tlog/any-size-tiles.js';
import { originHash, parseCheckpoint } from '../../proofs/tlog/checkpoint.js';
import { formatVkey } from '../../proofs/tlog/keys.js';
import { originOf, type Policy, type PolicyWitness } from '../../proofs/tlog/policy.js';
import type { LeafCache, TileSource } from '../../proofs/tlog/tile-reader.js';
import { formatTilePath, type TileId } from '../../proofs/tlog/tiles.js';
import { formatAddCheckpoint } from '../../proofs/tlog/witness-protocol.js';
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
  /** A status list of these tags, which are in hex. */
  statuses(tags: readonly string[], nonce: string): Promise<Uint8Array>;
  history(tag: Uint8Array, after: number): Promise<Uint8Array>;
  timeline(tag: Uint8Array, after: number, nonce: string): Promise<unknown>;
  roster(tenant: Uint8Array, query: { nonce?: string }): Promise<unknown>;
  tags(tenant: Uint8Array, after: number): Promise<Uint8Array>;
  checkpoint(): Promise<string>;
  tile(tile: TileId): Promise<Uint8Array>;
  /** Only the log: a page of the cosigned checkpoints that it has kept. */
  cosigned(after: number | undefined): Promise<unknown>;
  /** Only a witness: the size of the largest tree that it has cosigned. It needs any checkpoint of the log. */
  size(checkpoint: string): Promise<number>;
  /** Only the log: its tiles for a scan, and where to keep them. */
  forScan?(): { tiles: TileSource; cache: LeafCache | undefined };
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
  const bytes = async (route: keyof Source, path: string, query?: RequestOptions['query']): Promise<Uint8Array> =>
    (await ask(route, (endpoint) => endpoint.call(path, { query }))).body;

  return {
    status: (tag, { nonce, asOf }) => signed('status', tag, { nonce, as_of: asOf }),
    statuses: (tags, nonce) => bytes('statuses', 'v1/statuses', { tags: tags.join(), nonce }),
    history: (tag, after) => bytes('history', `v1/history/${toHex(tag)}`, { after }),
    timeline: (tag, after, nonce) => signed('timeline', tag, { after, nonce }),
    roster: (tenant, query) => signed('roster', tenant, query),
    tags: (tenant, after) => bytes('tags', `v1/roster/${toHex(tenant)}/tags`, { after }),
    checkpoint: () => ask('checkpoint', (endpoint) => endpoint.text('checkpoint')),
    tile: (tile) => bytes('tile', formatTilePath(tile)),
    cosigned: (after) => ask('cosigned', (endpoint) => endpoint.json('v1/cosigned', { query: { after } })),
    async size(checkpoint) {
      // A witness that has any leaf refuses the old size 0, and names its own.
      const request = { method: 'POST', text: formatAddCheckpoint(0, [], checkpoint), expected: 409 } as const;
      const { status, body } = await ask('size', (endpoint) => endpoint.call('../add-checkpoint', request));
      if (status !== 409) return parseCheckpoint(checkpoint).size;
      return parseDecimal(parseUtf8(body, 'its size').trim(), 'its size');
    },
    close: () => openRequests.forEach((abort) => abort.abort()),
  };
}

/** Makes sources for the witnesses at their URLs in the policy, and for the log at `options.log` or its policy URL. */
export function httpSources(policy: Policy | undefined, options: HttpOptions & { log?: string }): SourceFinder {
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
    if (witness) return source;
    const key = policy?.logs.find((log) => originOf(log) === origin)?.key;
    const forScan: Source['forScan'] = () => ({
      tiles: tilesOfAnySize(source, SCAN_CATCH_UP_MS, isMissingStaticFile),
      cache: openLeafCache(`${origin}\n${key ? formatVkey(key) : ''}`),
    });
    return { ...source, forScan };
  };
}
