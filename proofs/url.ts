import { AnchorlogError, quote } from './errors.js';

/** A server's URL, ending in a slash so that routes resolve under it. @throws `bad-argument` */
export function prefixUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.username || url?.password)
    throw new AnchorlogError('bad-argument', 'a URL must not hold a user or password');
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash) {
    throw new AnchorlogError('bad-argument', `${quote(text)} is not an http:// or https:// URL without a query`);
  }
  if (!url.pathname.endsWith('/')) url.pathname += '/';
  return url;
}
