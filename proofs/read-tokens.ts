import { AnchorlogError } from './errors.js';
import { prefixUrl } from './url.js';

/** The token for each server that is not public, by the server's URL as a policy gives it. */
export type ReadTokens = Readonly<Record<string, string>>;

/** Where a witness serves one of its logs. */
const LOG_AT_WITNESS = /(?<=\/)[0-9a-f]{64}\/$/;

/** A header that fetch refuses would be quoted in its error. @throws `bad-argument` */
export function requireToken(token: unknown): string {
  if (typeof token === 'string' && /^[\x21-\x7e]+$/.test(token)) return token;
  throw new AnchorlogError('bad-argument', 'a token is one word of printable ASCII');
}

/** @throws `bad-argument`, which quotes nothing: a token may stand where a URL should. */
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

/** A token does not go to other paths below its URL: one host may have several parties behind it. */
export function readTokenFor(tokens: ReadTokens | undefined, { href }: URL): string | undefined {
  const byPrefix = tokensByPrefix(tokens);
  return byPrefix.get(href) ?? byPrefix.get(href.replace(LOG_AT_WITNESS, ''));
}
