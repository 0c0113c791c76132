import type { Question } from '../../proofs/anchor/status.js';
import { toHex } from '../../proofs/encoding.js';
import { tokensByPrefix } from '../../proofs/read-tokens.js';
import { tilesOfAnySize } from '../../proofs/tlog/any-size.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { formatTilePath } from '../../proofs/tlog/tiles.js';
import { prefixUrl } from '../../proofs/url.js';
import type { Source, SourceFinder } from '../../proofs/verdict/parties.js';
import { Endpoint, HttpError, isOutage, type HttpOptions } from './http.js';
import { lacksFile } from './static-log.js';

/** After so many on a route, a party is no longer asked there: an audit must not wait for it at each chain. */
const FAILURES_IN_A_ROW = 16;
/** How long a scan waits for a copy of the log to reach a witness's checkpoint. */
const SCAN_PATIENCE_MS = 15_000;

/** Where a mirror serves one log's read routes. */
export function mirrorUrl(witnessUrl: string, origin: string): string {
  return new URL(`${originHash(origin)}/`, prefixUrl(witnessUrl)).href;
}

export function logUrlIn(policy: Policy, origin: string): string | undefined {
  return policy.logs.find(({ key, url }) => key.name === origin && url)?.url;
}

function httpSource(url: () => string, options: HttpOptions): Source {
  const outages = new Map<keyof Source, { count: number; error: unknown }>();
  let wasReached = false;
  let firstFailure: Error | undefined;

  /** The URL is worked out here, so that a bad one makes its party silent and nothing worse. */
  async function ask<T>(route: keyof Source, request: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    if (firstFailure && !wasReached) throw firstFailure;
    const outage = outages.get(route);
    if (outage && outage.count >= FAILURES_IN_A_ROW) throw outage.error;
    try {
      const answer = await request(new Endpoint(url(), options));
      wasReached = true;
      outages.delete(route);
      return answer;
    } catch (error) {
      if (isOutage(error)) outages.set(route, { count: (outages.get(route)?.count ?? 0) + 1, error });
      if (error instanceof HttpError) wasReached = true;
      else if (isOutage(error)) firstFailure ??= error;
      throw error;
    }
  }
  const signed = (route: 'status' | 'roster', subject: Uint8Array, { nonce, asOf }: Question): Promise<unknown> =>
    ask(route, (endpoint) => endpoint.json(`v1/${route}/${toHex(subject)}`, { query: { nonce, as_of: asOf } }));
  const bytes = async (route: keyof Source, path: string, after?: number): Promise<Uint8Array> =>
    (await ask(route, (endpoint) => endpoint.call(path, { query: { after } }))).body;

  return {
    status: (tag, question) => signed('status', tag, question),
    history: (tag, after) => bytes('history', `v1/history/${toHex(tag)}`, after),
    roster: (tenant, question) => signed('roster', tenant, question),
    tags: (tenant, after) => bytes('tags', `v1/roster/${toHex(tenant)}/tags`, after),
    checkpoint: () => ask('checkpoint', (endpoint) => endpoint.text('checkpoint')),
    tile: (tile) => bytes('tile', formatTilePath(tile)),
  };
}

/** Reaches the witnesses at their URLs in the policy, and the log at `log`, or else at its own. */
export function httpSources(
  policy: Policy | undefined,
  options: HttpOptions & { log?: string; scan?: boolean },
): SourceFinder {
  // The caller's own typing mistake must not pass for a log that is down.
  if (options.log !== undefined) prefixUrl(options.log);
  tokensByPrefix(options.readTokens);
  // A party that is down is reported as silent, so it is not worth a long wait.
  const http = {
    timeoutMs: options.timeoutMs ?? 10_000,
    retries: options.retries ?? 1,
    readTokens: options.readTokens,
  };
  return (origin, witness) => {
    const url = witness ? witness.url : (options.log ?? (policy && logUrlIn(policy, origin)));
    if (url === undefined) return undefined;
    const source = httpSource(() => (witness ? mirrorUrl(url, origin) : url), http);
    return options.scan && !witness ? { ...source, ...tilesOfAnySize(source, SCAN_PATIENCE_MS, lacksFile) } : source;
  };
}
