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

/** For the end of an error's message. No redirect is followed, since it could take a token to another server. */
export function describeRedirect(status: number, location: string | null | undefined): string {
  const isRedirect = status >= 300 && status < 400 && location;
  return isRedirect
    ? ` (a redirect to ${quote(location)}, which is not followed; correct the URL if you trust it)`
    : '';
}
