import { toHex } from '../../proofs/encoding.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import { prefixUrl } from '../../proofs/url.js';
import type { Source, SourceFinder } from '../../proofs/verdict/answers.js';
import { Endpoint, type HttpOptions } from './http.js';

/** Where a mirror serves one log's read routes. */
export function mirrorUrl(witnessUrl: string, origin: string): string {
  return new URL(`${originHash(origin)}/`, prefixUrl(witnessUrl)).href;
}

export function logUrlIn(policy: Policy, origin: string): string | undefined {
  return policy.logs.find(({ key, url }) => key.name === origin && url)?.url;
}

/** The URL is worked out when it is first used, so that a bad one makes its party silent and nothing worse. */
function httpSource(url: () => string, options: HttpOptions): Source {
  const endpoint = (): Endpoint => new Endpoint(url(), options);
  return {
    status: async (tag, { nonce, asOf }) =>
      endpoint().json(`v1/status/${toHex(tag)}`, { query: { nonce, as_of: asOf } }),
    history: async (tag, after) => (await endpoint().call(`v1/history/${toHex(tag)}`, { query: { after } })).body,
  };
}

/** Reaches the witnesses at their URLs in the policy, and the log at `log`, or else at its own. */
export function httpSources(policy: Policy | undefined, options: HttpOptions & { log?: string }): SourceFinder {
  // A party that is down is reported as silent, so it is not worth a long wait.
  const http = { timeoutMs: options.timeoutMs ?? 10_000, retries: options.retries ?? 1 };
  return (origin, witness) => {
    const url = witness ? witness.url : (options.log ?? (policy && logUrlIn(policy, origin)));
    if (url === undefined) return undefined;
    return httpSource(() => (witness ? mirrorUrl(url, origin) : url), http);
  };
}
