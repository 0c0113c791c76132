import { readFile } from 'node:fs/promises';
import type { RequestHandler } from 'express';

const PAGE_FILE = new URL('../../../page.html', import.meta.url);
const OWN_POLICY = /<meta http-equiv="Content-Security-Policy" content="([^"]+)"/;
const HEAD_BYTES = 1024;

let page: Buffer | undefined;

/** Reads the web page. Every server serves these same bytes, and they are also the offline file. */
export function readPage(): Promise<Buffer> {
  return readFile(PAGE_FILE);
}

/**
 * Serves the web page to anyone, even on a private server. The page holds none of the server's data, and a browser
 * could not send a token when it navigates to it.
 */
export const servePage: RequestHandler = async (_request, response) => {
  page ??= await readPage();
  const [, policy] = OWN_POLICY.exec(page.toString('utf8', 0, HEAD_BYTES))!;
  response.writeHead(200, {
    'Content-Type': 'text/html; charset=utf-8',
    'Content-Length': page.length,
    'Content-Security-Policy': `${policy}; frame-ancestors 'none'`,
    'X-Frame-Options': 'DENY',
    'Cache-Control': 'no-store, no-transform',
  });
  response.end(page);
};
