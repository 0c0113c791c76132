import { hash } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { readTokenFor } from '../../../dist/proofs/read-tokens.js';
import { Endpoint } from '../../../dist/src/client/http.js';
import { logAtUrl } from '../../../dist/src/service/admin/published-log.js';
import { readReadTokens } from '../../../dist/src/files/read-tokens-file.js';
import { anchorRecords, chainOf, fileOf, verifyJson } from '../../support/cli.js';
import { anchorlog, output, scratch } from '../../support/commands.js';
import { isProblem, tagOf } from '../../support/log-harness.js';
import { call, mockServer, ORIGIN, startStack } from '../../support/servers.js';

const locked = (token) => ({ read_token_sha256: hash('sha256', token) });
const stack = await startStack(t, { config: locked('for-log'), witnesses: [{ config: locked('for-witness') }] });
const { log, witness } = stack;
const mirror = `${witness.url}/${hash('sha256', ORIGIN)}`;
const tokensFile = (tokens) => fileOf(JSON.stringify({ version: 1, tokens }));
const env = { ...stack.env, ANCHORLOG_READ_TOKENS: tokensFile({ [log.url]: 'for-log', [witness.url]: 'for-witness' }) };
const records = chainOf('c', 3);
await anchorRecords(stack, records);

t.test('a paper says that its command needs the tokens, and has none of them', async (t) => {
  const paper = join(scratch(), 'paper.html');
  await output(anchorlog(['verify', fileOf(records), '--chain', 'c', '--report', paper], { env }));
  t.match(readFileSync(paper, 'utf8'), 'It also needs the read tokens');
  t.notMatch(readFileSync(paper, 'utf8'), /for-log|for-witness/);
});

t.test("every read needs that server's token", async (t) => {
  const [tag, tenant] = [tagOf('c'), tagOf('c').slice(0, 32)];
  const routes = [
    ...['checkpoint', 'tile/0/000.p/1', 'tile/entries/000.p/1', 'v1/proof/0', 'v1/inclusion?index=0'],
    ...['v1/consistency?from=1', `v1/status/${tag}`, `v1/history/${tag}`, `v1/roster/${tenant}`],
    ...[`v1/roster/${tenant}/tags`, `v1/timeline/${tag}`, `v1/statuses?tags=${tag}`],
  ];
  for (const [root, prefix, token, other] of [
    [log.url, log.url, 'for-log', 'for-witness'],
    [witness.url, mirror, 'for-witness', stack.token],
  ]) {
    for (const url of [...routes.map((route) => `${prefix}/${route}`), `${root}/metrics`]) {
      isProblem(t, await call(url), 401, 'no-token');
      isProblem(t, await call(url, { token: other }), 401, 'bad-token');
      const { status, headers } = await call(url, { token });
      t.equal(status, 200, url);
      t.match(headers.get('Cache-Control'), url.includes('/tile/') ? /^private, / : /^no-store$/);
    }
    t.equal((await call(`${prefix}/checkpoint`, { method: 'HEAD' })).status, 401);
    for (const route of ['healthz', 'readyz']) t.equal((await call(`${root}/${route}`)).status, 200);
    const asking = { 'Access-Control-Request-Method': 'GET', 'Access-Control-Request-Headers': 'authorization' };
    const { status, headers } = await call(`${prefix}/checkpoint`, { method: 'OPTIONS', headers: asking });
    t.same([status, headers.get('Access-Control-Allow-Headers')], [204, 'authorization']);
  }
  isProblem(t, await call(`${witness.url}/${'0'.repeat(64)}/checkpoint`), 401, 'no-token', 'nor which logs it has');
  t.equal((await call(`${log.url}/checkpoint`, { token: stack.token })).status, 200);
  isProblem(t, await call(`${log.url}/checkpoint`, { token: log.operatorToken }), 403, 'missing-scope');
  isProblem(t, await call(`${log.url}/add`, { token: 'for-log', body: 'x' }), 401, 'bad-token');
});

t.test('a token goes only to its server', async (t) => {
  const tokens = { 'https://a.example/w': 'secret' };
  const sent = (url) => readTokenFor(tokens, new URL(url));
  t.same([sent('https://a.example/w/'), sent(`https://a.example/w/${'0'.repeat(64)}/`)], ['secret', 'secret']);
  for (const url of [
    'http://a.example/w/',
    'https://a.example:444/w/',
    'https://a.example/',
    'https://a.example/w/x/',
  ]) {
    t.equal(sent(url), undefined, url);
  }
  const seen = [];
  const elsewhere = await mockServer(t, (request, response) => response.end(String(seen.push(request.url))));
  const url = await mockServer(t, (_request, response) => response.writeHead(307, { Location: elsewhere }).end());
  const readTokens = { [url]: 'secret' };
  await t.rejects(new Endpoint(url, { readTokens }).call('checkpoint'), { status: 307 });
  await t.rejects(logAtUrl(url, readTokens).checkpoint(), /answered 307 \(a redirect to "http/);
  t.same(seen, []);
  await t.rejects(readReadTokens(tokensFile({ secret: url })), { message: /^(?!.*secret).*read token 1/ });
});

t.test('the commands present it', async (t) => {
  t.equal((await verifyJson(stack, records, 'c')).code, 3);
  t.equal((await verifyJson({ env }, records, 'c')).code, 0);
  const keys = join(scratch(), 'keys.jsonl');
  const run = (...args) => output(anchorlog(args, { env }));
  await t.resolves(run('audit', dirname(fileOf(records))));
  await t.resolves(run('history', '--chain', 'c'));
  await t.resolves(run('bundle', '--out', join(scratch(), 'bundle')));
  await t.resolves(run('proof', 'get', '--chain', 'c', '--witness', 'w'));
  await t.resolves(run('fsck', mirror));

  await run('key', 'add', keys, log.vkey);
  t.match(await anchorlog(['key', 'revoke', keys, log.vkey], { env: stack.env }), { code: 0, stderr: /^$/ });

  await log.stop();
  rmSync(join(log.folder, 'store'), { recursive: true });
  await t.resolves(run('recover', log.folder, '--from', witness.url));
});
