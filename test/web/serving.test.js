import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { refuses } from '../support/cli.js';
import { anchorlog, output, ROOT, scratch } from '../support/commands.js';
import { call, startStack } from '../support/servers.js';

const config = { read_token_sha256: hash('sha256', 'secret') };
const { log, witness } = await startStack(t, { config, witnesses: [{ config }] });
const file = join(scratch(), 'anchorlog.html');
const printed = await output(anchorlog(['page', '--out', file]));
const page = readFileSync(file, 'utf8');

t.test('the log, the witness and the command give the same bytes, with no token', async (t) => {
  t.match(printed, hash('sha256', page));
  for (const { url } of [log, witness]) {
    const { status, headers, text } = await call(`${url}/`);
    t.same([status, headers.get('Content-Type'), text === page], [200, 'text/html; charset=utf-8', true]);
    t.equal((await call(`${url}/checkpoint`)).status, 401, 'and nothing else');
  }
  t.notOk(page.includes(ROOT), 'they do not depend on where they were built');
  refuses(t, await anchorlog(['page', '--out', join(file, 'below')]), /cannot write/);
});

t.test('the content security policy lets only its own script and style run', async (t) => {
  const [, own] = /http-equiv="Content-Security-Policy" content="([^"]+)"/.exec(page);
  const sourceOf = (tag) =>
    `'sha256-${hash('sha256', new RegExp(`<${tag}>([^]*?)</${tag}>`).exec(page)[1], 'base64')}'`;
  const directives = own.split('; ');
  for (const wanted of [
    "default-src 'none'",
    `script-src ${sourceOf('script')}`,
    `style-src ${sourceOf('style')}`,
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ]) {
    t.ok(directives.includes(wanted), wanted);
  }
  const { headers } = await call(`${witness.url}/`);
  t.equal(headers.get('Content-Security-Policy'), `${own}; frame-ancestors 'none'`);
});
