import { hash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, until } from './commands.js';
import { call, mockServer } from './servers.js';

export const KEY_ID = 'TESTKEYID';
export const SECRET = 'test-secret-of-the-bucket';

/** The `bucket` setting for a server on loopback. It leaves the client nothing to look for elsewhere. */
export function bucketSetting(endpoint, name) {
  const file = join(scratch(), 'bucket.json');
  writeFileSync(file, JSON.stringify({ version: 1, access_key_id: KEY_ID, secret_access_key: SECRET }), {
    mode: 0o600,
  });
  return { name, endpoint, region: 'us-east-1', path_style: true, credentials_file: file, min_interval_seconds: 0 };
}

/** Waits until the static log at `url` serves a checkpoint of this size, and gives it. */
export function whenCopied(url, size) {
  return until(async () => {
    const { status, text } = await call(`${url}/checkpoint`);
    return status === 200 && text.split('\n')[1] === String(size) && text;
  }, `a checkpoint of size ${size} in the bucket`);
}

/**
 * As much of an S3 server as a log uses, with a static server over it at `url` that answers `missing` to all else.
 * Set `before({method, key, headers})` to hold a request, or to refuse it by giving `[status, code]`.
 */
export async function standInBucket(t, { missing = 403, heedsConditions = true } = {}) {
  const bucket = { objects: new Map(), requests: [], written: [], before: undefined };
  const endpoint = await mockServer(t, async ({ method, url, headers }, response, body) => {
    const key = url.split('?')[0].slice('/stand-in/'.length);
    const refuse = (status, code) =>
      response.writeHead(status).end(`<Error><Code>${code}</Code><Message>${headers.authorization}</Message></Error>`);
    bucket.requests.push(`${method} ${key}`);
    const refusal = await bucket.before?.({ method, key, headers });
    if (refusal) return refuse(...refusal);

    const held = bucket.objects.get(key);
    const etag = held && `"${hash('sha256', held.body)}"`;
    if (method === 'GET') return held ? response.setHeader('ETag', etag).end(held.body) : refuse(404, 'NoSuchKey');
    const isUnmet = headers['if-none-match'] ? held : (headers['if-match'] ?? etag) !== etag;
    if (heedsConditions && isUnmet) return refuse(412, 'PreconditionFailed');
    bucket.objects.set(key, { body, headers });
    bucket.written.push({ key, body });
    response.end();
  });
  const url = await mockServer(t, (request, response) => {
    const held = bucket.objects.get(request.url.slice(1));
    response.writeHead(held ? 200 : missing).end(held?.body ?? '<Error/>');
  });
  return Object.assign(bucket, { config: bucketSetting(endpoint, 'stand-in'), url });
}
