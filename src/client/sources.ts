import type { Question } from '../../proofs/anchor/status.js';
import { toHex } from '../../proofs/encoding.js';
import type { AnchorlogError } from '../../proofs/errors.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { formatTilePath } from '../../proofs/tlog/tiles.js';
import { prefixUrl } from '../../proofs/url.js';
import type { Source, SourceFinder } from '../../proofs/verdict/parties.js';
import { Endpoint, type HttpOptions } from './http.js';

/** After so many, or at once if it never answered, a party is left alone: an audit must not wait for it at each chain. */
const FAILURES_IN_A_ROW = 32;

/** Where a mirror serves one log's read routes. */
export function mirrorUrl(witnessUrl: string, origin: string): string {
  return new URL(`${originHash(origin)}/`, prefixUrl(witnessUrl)).href;
}

export function logUrlIn(policy: Policy, origin: string): string | undefined {
  return policy.logs.find(({ key, url }) => key.name === origin && url)?.url;
}

function httpSource(url: () => string, options: HttpOptions): Source {
  let failuresLeft = 1;
  let lastFailure: unknown;

  /** The URL is worked out here, so that a bad one makes its party silent and nothing worse. */
  async function ask<T>(request: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    if (failuresLeft <= 0) throw lastFailure;
    try {
      const answer = await request(new Endpoint(url(), options));
      failuresLeft = FAILURES_IN_A_ROW;
      return answer;
    } catch (error) {
      if ((error as AnchorlogError).code === 'unreachable') [failuresLeft, lastFailure] = [failuresLeft - 1, error];
      throw error;
    }
  }
  const signed = (route: string, { nonce, asOf }: Question): Promise<unknown> =>
    ask((endpoint) => endpoint.json(route, { query: { nonce, as_of: asOf } }));
  const bytes = async (route: string, after?: number): Promise<Uint8Array> =>
    (await ask((endpoint) => endpoint.call(route, { query: { after } }))).body;

  return {
    status: (tag, question) => signed(`v1/status/${toHex(tag)}`, question),
    history: (tag, after) => bytes(`v1/history/${toHex(tag)}`, after),
    roster: (tenant, question) => signed(`v1/roster/${toHex(tenant)}`, question),
    tags: (tenant, after) => bytes(`v1/roster/${toHex(tenant)}/tags`, after),
    checkpoint: () => ask((endpoint) => endpoint.text('checkpoint')),
    tile: (tile) => bytes(formatTilePath(tile)),
  };
}

/** Reaches the witnesses at their URLs in the policy, and the log at `log`, or else at its own. */
export function httpSources(policy: Policy | undefined, options: HttpOptions & { log?: string }): SourceFinder {
  // The caller's own typing mistake must not pass for a log that is down.
  if (options.log !== undefined) prefixUrl(options.log);
  // A party that is down is reported as silent, so it is not worth a long wait.
  const http = { timeoutMs: options.timeoutMs ?? 10_000, retries: options.retries ?? 1 };
  return (origin, witness) => {
    const url = witness ? witness.url : (options.log ?? (policy && logUrlIn(policy, origin)));
    if (url === undefined) return undefined;
    return httpSource(() => (witness ? mirrorUrl(url, origin) : url), http);
  };
}
