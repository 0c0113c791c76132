import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { join } from 'node:path';
import { initLog, logOwnerIn } from '../../dist/src/log/folder.js';
import { createMasterKey } from '../../dist/src/records/admin/master-key-check.js';
import { attachDatabase } from '../../dist/src/service/admin/migration.js';
import { addLog, initWitness, witnessOwnerIn } from '../../dist/witness/folder.js';
import { ANCHORLOG, scratch, serve, until, WITNESS } from './commands.js';
import { inNewSchema, SUITE_DATABASE } from './postgres.js';

export const ORIGIN = 'example.com/log';

export function editJson(path, changes) {
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), ...changes }));
}

/** A real process with a folder. `start` brings it back on the same port after `stop`. */
function restartable(t, program, folder, fields) {
  const server = {
    ...fields,
    folder,
    async start() {
      return Object.assign(server, await serve(t, program, folder, { port: server.port, clock: server.clock }));
    },
  };
  return server;
}

/** A running witness that follows the logs with these vkeys. */
export async function startWitness(
  t,
  { name = 'w', mode = 'mirror', logs = [], opaque, config = {}, database = SUITE_DATABASE, clock } = {},
) {
  const folder = join(scratch(), name);
  const vkey = await initWitness(folder, `${name}.example.org`, mode);
  editJson(join(folder, 'config.json'), config);
  for (const logVkey of logs) await addLog(folder, logVkey, { opaque });
  if (database) await attachDatabase(folder, await witnessOwnerIn(folder), inNewSchema(database));
  return restartable(t, WITNESS, folder, { name, vkey, clock }).start();
}

/** A log's folder, not yet served. */
export async function makeLog(t, { origin = ORIGIN, config = {}, database = SUITE_DATABASE, clock } = {}) {
  const folder = join(scratch(), 'log');
  const vkey = await initLog(folder, origin);
  editJson(join(folder, 'config.json'), config);
  const store = database && inNewSchema(database);
  if (store) {
    await createMasterKey(folder);
    await attachDatabase(folder, await logOwnerIn(folder), store);
  }
  const operatorToken = readFileSync(join(folder, 'operator.token'), 'utf8').trim();
  return restartable(t, ANCHORLOG, folder, { origin, vkey, operatorToken, clock, store });
}

/** A further process of a server on PostgreSQL, with a copy of its folder, not yet served. */
export function twinOf(t, server, program = ANCHORLOG) {
  const folder = join(scratch(), 'twin');
  cpSync(server.folder, folder, { recursive: true });
  const { name, origin, vkey, operatorToken } = server;
  return restartable(t, program, folder, { name, origin, vkey, operatorToken });
}

/** `quorum` is `none`, a witness's name, or a threshold over all of them. */
export function policyText(log, witnesses, quorum = witnesses.length > 0 ? 'all' : 'none') {
  const names = witnesses.map(({ name }) => name);
  const isThreshold = quorum !== 'none' && !names.includes(quorum);
  return [
    `log ${log.vkey} ${log.url ?? ''}`,
    ...witnesses.map(({ name, vkey, url }) => `witness ${name} ${vkey} ${url ?? ''}`),
    ...(isThreshold ? [`group g ${quorum} ${names.join(' ')}`, 'quorum g'] : [`quorum ${quorum}`]),
    '',
  ].join('\n');
}

export function whenReady({ url }) {
  return until(async () => (await call(`${url}/readyz`)).status === 200, 'readiness');
}

/** One HTTP call. Gives `{status, headers, bytes, text, json}`. */
export async function call(url, { token, json, headers, ...init } = {}) {
  const body = json === undefined ? init.body : JSON.stringify(json);
  const response = await fetch(url, {
    method: body === undefined ? 'GET' : 'POST',
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...headers },
    ...init,
    body,
  });
  const bytes = Buffer.from(await response.arrayBuffer());
  const text = bytes.toString();
  const isJson = /json(;|$)/.test(response.headers.get('Content-Type')) && text !== '';
  return {
    status: response.status,
    headers: response.headers,
    bytes,
    text,
    json: isJson ? JSON.parse(text) : undefined,
  };
}

export async function makeToken(log, tenant, scopes = ['anchor', 'publish']) {
  return (await call(`${log.url}/v1/tokens`, { token: log.operatorToken, json: { tenant, scopes } })).json.token;
}

/** Makes every token of a running log work again, as its operator does after a restore. Gives the log. */
export async function confirmTokens(log) {
  const token = log.operatorToken;
  for (const { id } of (await call(`${log.url}/v1/tokens`, { token })).json)
    await call(`${log.url}/v1/tokens/${id}/confirm`, { token, body: '' });
  return log;
}

/** A running log with its witnesses, a token for the tenant `acme`, and the `env` that the commands take. */
export async function startStack(t, { witnesses: wanted = [{}], quorum, origin, config, database, clock } = {}) {
  const log = await makeLog(t, { origin, config, database, clock });
  const witnesses = await Promise.all(
    wanted.map((options) => startWitness(t, { clock, ...options, logs: [log.vkey] })),
  );
  writeFileSync(join(log.folder, 'policy'), policyText(log, witnesses, quorum));
  await whenReady(await log.start());

  const token = await makeToken(log, 'acme');
  const tenantKey = (await call(`${log.url}/v1/tenant-key`, { token })).json.key;
  const folder = scratch();
  const policy = policyText(log, witnesses, quorum);
  const policyFile = join(folder, 'policy');
  writeFileSync(policyFile, policy);
  const env = {
    ANCHORLOG_URL: log.url,
    ANCHORLOG_TOKEN: token,
    ANCHORLOG_TENANT: 'acme',
    ANCHORLOG_POLICY: policyFile,
    ANCHORLOG_TENANT_KEY: tenantKey,
  };
  return { log, witnesses, witness: witnesses[0], token, tenantKey, policy, policyFile, folder, env };
}

/** A stand-in server on loopback. `handler(request, response, body)` answers. */
export async function mockServer(t, handler) {
  const server = createServer(async (request, response) => {
    const body = await request.toArray().catch(() => undefined);
    try {
      if (body) await handler(request, response, Buffer.concat(body));
    } catch (error) {
      // A proxy whose target is gone drops the connection.
      if (!['fetch failed', 'terminated'].includes(error.message)) throw error;
      response.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
