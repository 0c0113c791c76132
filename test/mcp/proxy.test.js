import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { ListRootsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import t from 'tap';
import { ANCHORLOG, ROOT, until } from '../support/commands.js';
import { proxySetup } from '../support/mcp.js';
import { call, makeToken, startStack, whenReady } from '../support/servers.js';

const stack = await startStack(t);

/** The official client, before the proxy, before the official server. */
async function connect(t, { env, ...options } = {}) {
  const setup = proxySetup(t, stack, [process.execPath, join(ROOT, 'test/support/mcp-server.js')], options);
  const transport = new StdioClientTransport({
    command: 'env',
    args: ['-u', 'NODE_OPTIONS', process.execPath, ANCHORLOG, ...setup.args],
    env: { ...stack.env, ...env },
    stderr: 'pipe',
  });
  const client = new Client({ name: 'desk', version: '2.7' }, { capabilities: { roots: {} } });
  const session = {
    ...setup,
    client,
    stderr: '',
    errors: [],
    call: async (name, args = {}, more) =>
      (await client.callTool({ name, arguments: args }, undefined, more)).content[0].text,
    events: (tool) => session.of(tool).map(({ event_type }) => event_type),
  };
  transport.stderr.on('data', (chunk) => (session.stderr += chunk));
  client.onerror = (error) => session.errors.push(error);
  client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: 'file:///home' }] }));
  t.teardown(() => client.close());
  await client.connect(transport);
  return session;
}

t.test('with no config, calls are recorded and the chain verifies', async (t) => {
  const s = await connect(t, { env: { OTHER: 'kept' } });
  t.equal(await s.call('pay', { to: 'secret-payee' }), 'pay secret-payee');
  t.equal(await s.call('broken'), 'out of order');
  const progress = [];
  t.equal(await s.call('ask', {}, { onprogress: (step) => progress.push(step) }), 'file:///home');
  t.same(progress, [{ progress: 1 }]);
  const env = await s.call('env');
  t.equal(JSON.parse(env).OTHER, 'kept');
  t.notOk(env.includes(stack.token), 'the server has no token');
  const payees = Array.from({ length: 20 }, (_, index) => `p${index}`);
  t.same(
    await Promise.all(payees.map((to) => s.call('post', { to }))),
    payees.map((to) => `post ${to}`),
  );
  await s.client.close();

  t.same(s.events('pay'), ['action.requested', 'action.completed']);
  t.same(s.events('broken'), ['action.requested', 'action.failed']);
  t.equal(s.events('post').length, 40);
  t.has(s.of('pay')[0], {
    actor: { type: 'agent', id: 'desk' },
    action: { verb: 'pay', resource: 'tool/pay', consequence: 'unclassified' },
    release: { software: 'desk/2.7', adapter: 'bank/3.1.4' },
  });
  t.notMatch(readFileSync(s.file, 'utf8'), 'secret-payee');
  t.equal(s.stderr, 'bank is open\n');
  t.same(s.errors, []);
  t.equal(await s.verdict(), 0);
});

t.test('the config and the flags reach the records', async (t) => {
  const actor = { type: 'service', id: 'billing' };
  const tools = { pay: { consequence: 'transfer', verb: 'send', resource_argument: 'to' }, pey: {} };
  const config = { actor, release: { adapter: 'ours', policy_bundle: 'b7' }, tools };
  const s = await connect(t, { config, flags: ['--on-behalf-of', 'human:u:1'] });
  await s.client.listTools();
  await s.call('pay', { to: 'acct/9' });
  await t.rejects(s.call('pay', { to: 'acct/9', TO: 'acct/6' }), {
    code: -32602,
    data: { reason: 'bad-parameters' },
    message: /another key could be taken for "to"/,
  });
  await s.client.close();
  t.has(s.of('pay')[0], {
    actor,
    on_behalf_of: { type: 'human', id: 'u:1' },
    action: { verb: 'send', resource: 'acct/9', consequence: 'transfer' },
    release: { software: 'desk/2.7', adapter: 'ours', policy_bundle: 'b7' },
  });
  t.notMatch(s.seen(), 'acct/6');
  t.same(s.stderr.match(/the config lists .*/g), ['the config lists the tool "pey", which the server does not offer']);
});

t.test('a hosted nhe-1 chain', async (t) => {
  const token = await makeToken(stack.log, 'acme', ['anchor', 'publish', 'append', 'read']);
  const s = await connect(t, { flags: ['--profile', 'nhe-1', '--hosted'], env: { ANCHORLOG_TOKEN: token } });
  await s.call('pay', { to: 'a' });
  await s.client.close();
  t.same(
    s.records().map(({ capture_mode }) => capture_mode),
    ['action', 'action'],
  );
  const kept = await call(`${stack.log.url}/v1/chains/${s.chain}/records`, { token });
  t.match(kept.text, s.records()[1].entry_hash);
  t.equal(await s.verdict(), 0);
});

t.test('a task is recorded when it ends', async (t) => {
  const s = await connect(t);
  for (const [end, last] of [
    ['completed', 'result'],
    ['failed', 'error'],
  ]) {
    const types = [];
    const request = { name: 'job', arguments: { end } };
    for await (const { type } of s.client.experimental.tasks.callToolStream(request, undefined, { task: {} })) {
      types.push(type);
    }
    t.same([types[0], types.at(-1)], ['taskCreated', last]);
  }
  t.same(s.events('job'), ['action.requested', 'action.completed', 'action.requested', 'action.failed']);
});

t.test('a running call is cancelled, and the server dies in another', async (t) => {
  const s = await connect(t);
  const cancel = new AbortController();
  const hanging = t.rejects(s.call('hang', {}, { signal: cancel.signal }), /operation was aborted/);
  await until(() => s.seen().includes('"hang"'));
  cancel.abort();
  await hanging;
  await t.rejects(s.call('die'), { message: /may have taken effect/, data: { reason: 'server-ended' } });
  await s.client.close();
  t.match(s.seen(), 'notifications/cancelled');
  t.has(s.of('hang')[1], {
    event_type: 'action.failed',
    outcome: { reason: 'cancelled-while-running', effect: 'unknown' },
  });
  t.has(s.of('die')[1], { event_type: 'action.failed', outcome: { reason: 'server-ended', effect: 'unknown' } });
  t.equal(await s.verdict(), 0);
});

t.test('with the log down, each tool follows its policy', async (t) => {
  const tools = {
    pay: { consequence: 'transfer' },
    mail: { on_failure: { mode: 'queue', lease_seconds: 0.5 } },
    post: { on_failure: { mode: 'queue', lease_seconds: 600 } },
    read: { on_failure: { mode: 'degraded', owner: 'ops', deadline_seconds: 600 } },
  };
  const s = await connect(t, { config: { tools, receipt_timeout_seconds: 1 } });
  await s.client.listTools();
  await stack.log.stop();

  const cancel = new AbortController();
  const queued = s.call('post', { to: 'later' });
  const withdrawn = t.rejects(s.call('post', { to: 'never' }, { signal: cancel.signal }), /operation was aborted/);
  const refusal = (reason) => ({ code: -32603, message: /anchorlog: the tool .* was not run/, data: { reason } });
  await Promise.all([
    t.rejects(s.call('pay', { to: 'never' }), refusal('not-recorded')),
    t.rejects(s.call('unlisted', { to: 'never' }), refusal('not-recorded'), 'though the server calls it read-only'),
    t.rejects(s.call('mail', { to: 'never' }), refusal('lease-expired')),
    t.resolveMatch(s.call('read', { to: 'now' }), 'read now'),
  ]);
  cancel.abort();
  await withdrawn;
  t.same(await s.client.ping(), {}, 'a waiting call holds nothing up');
  t.notMatch(s.seen(), 'later');
  t.match(
    s.of('read').find(({ obligation }) => obligation),
    { obligation: { owner: 'ops' } },
  );
  const isReconciled = () => s.records().some(({ event_type }) => event_type === 'recording.reconciled');
  t.notOk(isReconciled());

  await whenReady(await stack.log.start());
  t.equal(await queued, 'post later');
  await until(isReconciled, 'reconciliation');
  await s.client.close();
  t.notMatch(s.seen(), 'never');
  t.same(s.errors, []);
  t.equal(await s.verdict(), 0);
});
