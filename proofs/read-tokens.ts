import { AnchorlogError } from './errors.js';
import { prefixUrl } from './url.js';

/** The token for each server that is not public, by the server's URL as a policy gives it. */
export type ReadTokens = Readonly<Record<string, string>>;

/** The last segment of the URL under which a witness serves one log: the hash of the log's origin. */
const LOG_AT_WITNESS = /(?<=\/)[0-9a-f]{64}\/$/;

/**
 * Returns the token if it can be sent in a header. Otherwise `fetch` would refuse it, and quote the secret in its
 * error.
 * @throws `bad-argument`
 */
export function requireToken(token: unknown): string {
  if (typeof token === 'string' && /^[\x21-\x7e]+$/.test(token)) return token;
  throw new AnchorlogError('bad-argument', 'a token is one word of printable ASCII');
}

/**
 * Validates the tokens, and indexes them by normalised URL.
 * @throws `bad-argument`, which does not quote a bad URL, since it may be a token in the wrong place.
 */
export function tokensByPrefix(tokens: ReadTokens = {}): Map<string, string> {
  const byPrefix = new Map<string, string>();
  for (const [url, token] of Object.entries(tokens)) {
    const entry = `read token ${byPrefix.size + 1}`;
    let href: string;
    try {
      href = prefixUrl(url).href;
    } catch {
      throw new AnchorlogError('bad-argument', `${entry} is not under an http:// or https:// URL without a query`);
    }
    if (byPrefix.has(href)) throw new AnchorlogError('bad-argument', `${entry} is the second one for ${href}`);
    byPrefix.set(href, requireToken(token));
  }
  return byPrefix;
}

/**
 * The token for exactly this server, or for the witness that serves a log at this URL. A token is not sent to other
 * paths below its URL, because one host may serve several parties.
 */
export function readTokenFor(tokens: ReadTokens | undefined, { href }: URL): string | undefined {
  const byPrefix = tokensByPrefix(tokens);
  return byPrefix.get(href) ?? byPrefix.get(href.replace(LOG_AT_WITNESS, ''));
}
