import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { Registry } from 'prom-client';
import { pino } from 'pino';
import { chainTag, parsePolicy } from '../../dist/proofs/index.js';
import { decodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { openLogStore } from '../../dist/src/log/folder.js';
import { WriteAuth } from '../../dist/src/log/auth/write-auth.js';
import { Log } from '../../dist/src/log/log.js';
import { tenantKeyRoute } from '../../dist/src/log/http/tenant-key-route.js';
import { tokenRoutes } from '../../dist/src/log/http/token-routes.js';
import { Tokens } from '../../dist/src/log/auth/tokens.js';
import { storedAnchorRoutes, writeRoutes } from '../../dist/src/log/http/write-routes.js';
import { hostRecords } from '../../dist/src/records/hosting.js';
import { anchorRoutes } from '../../dist/src/service/http/anchor-routes.js';
import { createApp } from '../../dist/src/service/http/app.js';
import { systemClock } from '../../dist/src/time/clock.js';
import { treeRoutes } from '../../dist/src/service/http/tree-routes.js';
import { call, makeToken, policyText } from './servers.js';

export const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index));
export const headOf = (length) => hash('sha256', `head ${length}`);
export const anchor = (chain, length, more) => ({ chain, profile: 'lines', length, head: headOf(length), ...more });
export const tagOf = (chain, tenant = 'acme') => Buffer.from(chainTag(tenant, chain)).toString('hex');
export const leavesOf = ({ bytes }) => Array.from(decodeBundle(bytes), (leaf) => Buffer.from(leaf));

/** The routes of a running log, called with one token. */
export function api(server, token) {
  const get = (path, options) => call(server.url + path, options);
  const post = (path, json) => get(path, { token, json });
  const base64 = (entry) => Buffer.from(entry).toString('base64');
  return {
    get,
    anchors: (json, query = '') => post(`/v1/anchors${query}`, json),
    entries: (entries, query = '') => post(`/v1/entries${query}`, entries.map(base64)),
    add: (body) => get('/add', { token, body }),
    size: async () => Number((await get('/checkpoint')).text.split('\n')[1]),
    async metric(series) {
      const line = (await get('/metrics')).text.split('\n').find((text) => text.startsWith(`${series} `));
      return Number(line?.slice(series.length));
    },
  };
}

export function isProblem(t, { status, headers, json }, wantedStatus, code, name = code) {
  t.strictSame(
    [status, json?.status, json?.code, headers.get('Content-Type'), headers.get('Cache-Control')],
    [wantedStatus, wantedStatus, code, 'application/problem+json', 'no-store'],
    name,
  );
}

/** A POST whose headers the server has handled. Gives a function that sends the body and gives the status. */
export async function heldPost(url, token) {
  const headers = { Authorization: `Bearer ${token}`, Expect: '100-continue' };
  const post = request(url, { method: 'POST', headers, agent: false });
  const answered = once(post, 'response');
  await once(post, 'continue');
  return async (body) => {
    post.end(body);
    return (await answered)[0].resume().statusCode;
  };
}

/** Serves a folder from `makeLog` in this process, so that a test can reach its store, clock and transport. */
export async function openLog(
  t,
  made,
  { witnesses = [], quorum, policy: text, clock = systemClock, now, connect, disk } = {},
) {
  const { signer, config, store } = await openLogStore(made.folder, { shared: true });
  const policy = parsePolicy(text ?? policyText(made, witnesses, quorum));
  const logger = pino({ level: 'silent' });
  const log = await Log.open({ store, signer, policy, config, logger, clock, connect, disk });
  const tokens = await Tokens.open(store, config.operator_token_sha256, clock);
  const view = () => log.view();
  const gate = new WriteAuth(log, tokens, config);
  const hosting = await hostRecords({ folder: made.folder, log, writeAuth: gate, config, logger }, now);
  tokens.observer = hosting.tokenObserver;
  const { onProblem, housekeeping, walk } = hosting;
  const routes = [
    gate.scheduler.tenantReads,
    storedAnchorRoutes(log, gate),
    tenantKeyRoute(signer, gate),
    ...hosting.routes,
    tokenRoutes(tokens, logger),
    treeRoutes(view),
    anchorRoutes(view),
  ];
  const requireReady = () => log.requireReady();
  const writes = writeRoutes(log, gate, hosting);
  const server = createServer(
    createApp({ store, logger, metrics: new Registry(), routes, writes, requireReady, onProblem }),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');

  let closing;
  const close = () => {
    server.close().closeAllConnections();
    return (closing ??= log.stop().then(() => store.close()));
  };
  t.teardown(close);
  const running = { url: `http://127.0.0.1:${server.address().port}`, operatorToken: made.operatorToken };
  const token = await makeToken(running, 'acme');
  log.start();
  return { ...running, ...api(running, token), token, log, store, signer, policy, housekeeping, walk, close };
}

/** Keeps the store's commits waiting until the function that this gives is called. */
export function holdCommits(store) {
  const commit = store.commit.bind(store);
  let release;
  const released = new Promise((resolve) => (release = resolve));
  store.commit = (...args) => released.then(() => commit(...args));
  return release;
}
