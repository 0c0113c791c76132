import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { SCOPES } from '../../../dist/src/log/auth/grant.js';
import { anchor, api, heldPost, isProblem, openLog } from '../../support/log-harness.js';
import { makeLog, makeToken, startStack } from '../../support/servers.js';
import { levelOnly } from '../../support/postgres.js';

const stack = await startStack(t, { witnesses: [], config: { log_level: 'debug' } });
const { log: server } = stack;
const operator = server.operatorToken;
const { get, metric } = api(server);
const create = (token, json) => get('/v1/tokens', { token, json });
const revoke = (token, id) => get(`/v1/tokens/${id}`, { token, method: 'DELETE' });
const grant = async (tenant, scopes) => (await create(operator, { tenant, scopes })).json;

const WRITES = [
  ['anchor', '/v1/anchors', anchor('private-chain', 1)],
  ['publish', '/v1/entries', ['b2s=']],
  ['publish', '/add', 'private-entry'],
  ['admin', '/v1/tokens', { tenant: 'acme', scopes: ['read'] }],
];

t.test('each route needs its own scope, and no other will do', async (t) => {
  for (const [scope, path, json] of [...WRITES, ['anchor', '/v1/anchors/private-chain'], ['admin', '/v1/tokens']]) {
    const allowed = path.startsWith('/v1/anchors/') ? [scope, 'append'] : [scope];
    const others = SCOPES.filter((other) => !allowed.includes(other));
    isProblem(t, await get(path, { json }), 401, 'no-token', path);
    isProblem(t, await get(path, { json, token: `${stack.token}x` }), 401, 'bad-token');
    isProblem(t, await get(path, { json, token: await makeToken(server, 'acme', others) }), 403, 'missing-scope');
    t.equal((await get(path, { json, token: operator })).status, scope === 'admin' ? 200 : 403, 'the operator');
    for (const one of allowed)
      t.equal((await get(path, { json, token: await makeToken(server, 'acme', [one]) })).status, 200);
  }
  t.equal((await get('/v1/token')).headers.get('WWW-Authenticate'), 'Bearer');
});

t.test("an admin manages only its own tenant's tokens", async (t) => {
  const [admin, foreign] = [await grant('one', ['admin']), await grant('two', ['anchor'])];
  const own = (await create(admin.token, { tenant: 'one', scopes: ['anchor'] })).json;
  t.match((await get('/v1/token', { token: own.token })).json, { id: own.id, tenant: 'one', scopes: ['anchor'] });
  isProblem(t, await create(admin.token, { tenant: 'two', scopes: ['anchor'] }), 403, 'other-tenant');
  isProblem(t, await revoke(admin.token, foreign.id), 404, 'not-found');
  t.equal((await get('/v1/token', { token: foreign.token })).status, 200);
  const listed = await get('/v1/tokens', { token: admin.token });
  t.strictSame(listed.json.map(({ id }) => id).sort(), [admin.id, own.id].sort());
  t.notMatch(listed.text, 'alog1_');
  t.equal((await revoke(admin.token, own.id)).status, 204);
  isProblem(t, await get('/v1/token', { token: own.token }), 401, 'bad-token');
});

t.test('a bad request for a token makes none', async (t) => {
  for (const wrong of [{ tenant: 'Acme' }, { scopes: [] }, { scopes: ['operator'] }, { expires_at: 'tomorrow' }]) {
    isProblem(t, await create(operator, { tenant: 'none', scopes: ['read'], ...wrong }), 400, 'bad-request');
  }
  t.notMatch((await get('/v1/tokens', { token: operator })).text, '"none"');
});

t.test('a revocation stops a request whose body is still on its way', async (t) => {
  const size = await metric('anchorlog_tree_size');
  for (const [scope, path, json] of WRITES) {
    const { id, token } = await grant('acme', [scope]);
    const finish = await heldPost(server.url + path, token);
    await revoke(operator, id);
    t.equal(await finish(JSON.stringify(json)), 401, path);
  }
  t.equal(await metric('anchorlog_tree_size'), size);
});

t.test('a token stops working at the second of its expiry', async (t) => {
  let now = Date.UTC(2030, 0, 1) / 1000;
  const log = await openLog(t, await makeLog(t), { clock: () => now });
  const json = { tenant: 'acme', scopes: ['publish'], expires_at: '2030-01-01T02:00:01+02:00' };
  const ask = () => log.get('/v1/tokens', { token: log.operatorToken, json });
  const { token } = (await ask()).json;
  const fractional = { ...json, expires_at: '2030-01-01T00:00:01.250Z' };
  const brief = (await log.get('/v1/tokens', { token: log.operatorToken, json: fractional })).json.token;
  t.equal((await log.get('/add', { token, body: 'x' })).status, 200);
  t.equal((await log.get('/add', { token: brief, body: 'x' })).status, 200);
  now++;
  isProblem(t, await log.get('/add', { token: brief, body: 'x' }), 401, 'bad-token');
  isProblem(t, await log.get('/add', { token, body: 'x' }), 401, 'bad-token');
  isProblem(t, await ask(), 422, 'expired');
});

t.test('tokens survive kill -9 as hashes, and no secret reaches a log line or a metric', levelOnly, async (t) => {
  const revoked = await grant('acme', ['anchor']);
  await revoke(operator, revoked.id);
  const metrics = (await get('/metrics')).text;
  await server.stop('SIGKILL');

  const store = join(server.folder, 'store');
  const onDisk = readdirSync(store)
    .map((name) => readFileSync(join(store, name), 'latin1'))
    .join('');
  t.ok(onDisk.includes(hash('sha256', stack.token)));
  t.notOk(onDisk.includes('alog1_'));
  const { seed } = JSON.parse(readFileSync(join(server.folder, 'log.key')));
  t.ok(server.logs.some(({ level }) => level === 'debug'));
  for (const secret of ['alog1_', seed, 'private-']) t.notOk((JSON.stringify(server.logs) + metrics).includes(secret));

  await server.start();
  t.equal((await get('/v1/token', { token: stack.token })).status, 200);
  t.match((await get('/v1/token', { token: revoked.token })).json, { status: 401, detail: /revoked/ });
});
