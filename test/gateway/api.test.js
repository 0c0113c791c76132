import { renameSync } from 'node:fs';
import { Validator } from '@seriousme/openapi-schema-validator';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { Contract } from '../service/openapi/contract.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, output, until } from '../support/commands.js';
import { call, startStack, whenReady } from '../support/servers.js';
import { newChain, startGateway, storyOf, TOKEN } from './running.js';

const stack = await startStack(t);
const by = { type: 'human', id: 'ann' };
const seen = new Set();

/** A gateway, with `ask`, which holds each answer to its OpenAPI description. */
async function described(t, options) {
  const gateway = await startGateway(t, stack, options);
  const contract = Object.assign(await Contract.of(gateway), { seen });
  const client = contract.client(gateway, { token: TOKEN });
  const ask = (...request) => client(t, ...request);
  const act = async (json, wanted = 201) => (await ask('requestAction', wanted, { json })).json.action_id;
  return { ...gateway, contract, ask, act, story: () => storyOf(gateway.records()) };
}

t.test('an action is witnessed before its answer, and gets one outcome', async (t) => {
  const g = await described(t);
  t.match(await new Validator().validate(g.contract.document), { valid: true });
  await g.ask('getReadiness', 200, { token: undefined });
  const id = await g.act({ tool: 'pay', parameters: { to: 'secret' }, consequence: 'transfer', on_behalf_of: by });
  t.has((await g.ask('getStatus', 200)).json, { records: 1, witnessed: 1 });
  await g.ask('recordInput', 204, { id, json: { input: 'secret too' } });
  await g.ask('reportOutcome', '400 bad-request', { id, json: { state: 'done' } });
  await g.ask('reportOutcome', 204, { id, json: { state: 'completed', result: 'a secret' } });
  await g.ask('reportOutcome', '404 not-open', { id, json: { state: 'failed' } });
  await g.ask('recordInput', '404 not-open', { id, json: { input: 1 } });
  for (const json of [
    { state: 'failed' },
    { state: 'failed', error: { name: 'E' } },
    { state: 'unknown', reason: 'lost' },
  ])
    await g.ask('reportOutcome', 204, { id: await g.act({ tool: 'pay' }), json });
  t.strictSame(
    g.story().filter((event) => event !== 'requested'),
    ['continued', 'completed', 'failed', 'failed threw', 'failed lost'],
  );
  t.notMatch(g.text(), 'secret');
  t.strictSame(await g.stop(), { code: 0, stderr: '' });
  t.equal(await g.verdict(), 0);
});

t.test('bad requests are refused, and record nothing', async (t) => {
  const g = await described(t);
  await g.ask('requestAction', '401 no-token', { token: undefined, json: { tool: 'a' } });
  await g.ask('getStatus', '401 bad-token', { token: 'another' });
  await g.ask('approve', '400 bad-request', { json: { tool: 'a' } });
  const bodies = ['', '[]', '{"tool":"a","tool":"b"}', '{"tool":""}', '{"tool":"a","arguments":1}', '['.repeat(1e5)];
  for (const body of [...bodies, '{"tool":"a","parameters":"\\ud800"}', '{"tool":"a","timeout_seconds":1e99}'])
    await g.ask('requestAction', '400 bad-request', { body });
  await g.ask('requestAction', '413 too-large', { body: ' '.repeat(2 ** 24 + 1) });
  t.equal((await g.post('/hook', {})).status, 404, "the socket's routes are not served here");
  t.equal(g.text(), '');
});

t.test('an approval covers one call with exactly its parameters', async (t) => {
  const g = await described(t, { config: { tools: { pay: { requires_approval: true } } } });
  const policy = { decision: 'allow', id: 'own', version: '1' };
  await g.act({ tool: 'pay', parameters: 5, policy, consequence: 'transfer' }, '403 approval-required');
  t.equal(g.records()[0].action.consequence, 'transfer', 'the config states none');
  const approval = (await g.ask('approve', 201, { json: { tool: 'pay', parameters: 5, by } })).json.approval_id;
  await g.act({ tool: 'pay', parameters: 6, approval }, '403 approval-mismatch');
  await g.act({ tool: 'pay', parameters: 5, approval });
  await g.act({ tool: 'pay', parameters: 5, approval }, '403 approval-invalid');
  await g.act({ tool: 'read', policy: { ...policy, decision: 'deny' } }, '403 denied');

  // These two numbers are one double.
  const large = (number, more) => `{"tool":"pay","parameters":${number},${JSON.stringify(more).slice(1)}`;
  const exact = await (await g.post('/v1/approvals', large('9007199254740993', { by }))).json();
  const use = async (number) => (await g.post('/v1/actions', large(number, { approval: exact.approval_id }))).status;
  t.strictSame([await use('9007199254740992'), await use('9007199254740993')], [403, 201]);
});

t.test('an action whose caller or gateway dies is interrupted', fullOnly, async (t) => {
  const g = await described(t);
  const ended = (count) => until(() => g.story().filter((event) => event === 'failed interrupted').length === count);
  const held = await g.post('/v1/actions', { tool: 'a', hold: true });
  t.equal(held.status, 201);
  await held.body.cancel();
  await ended(1);
  await g.act({ tool: 'a', timeout_seconds: 0.1 });
  await ended(2);
  await g.act({ tool: 'a' });
  await g.stop('SIGKILL');
  const again = await startGateway(t, stack, { on: g });
  await ended(3);
  t.equal((await again.post('/v1/actions', { tool: 'a' })).status, 201);
  t.has(await again.stop(), { code: 0 });
  await ended(4);
  t.equal(await g.verdict(), 0);
});

t.test('the token that a gateway makes outlasts its restart', fullOnly, async (t) => {
  const tokenOf = (g) => until(() => /TOKEN=(\w{48})\n/.exec(g.printed())?.[1], 'the token');
  const first = await startGateway(t, stack, { token: '' });
  const token = await tokenOf(first);
  await first.stop('SIGKILL');
  t.equal(await tokenOf(await startGateway(t, stack, { token: '', on: first })), token);
  t.not(await tokenOf(await startGateway(t, stack, { token: '' })), token);
});

t.test('an outcome that the disk refuses is not acknowledged', fullOnly, async (t) => {
  const g = await described(t);
  const id = await g.act({ tool: 'a' });
  renameSync(g.file, `${g.file}.moved`);
  await g.ask('reportOutcome', '503 not-recorded', { id, json: { state: 'completed' } });
});

t.test('wrong settings are refused at the start', fullOnly, async (t) => {
  const g = await startGateway(t, stack);
  const start = (flags, env) => anchorlog(['gateway', ...flags], { env: { ...stack.env, ...env }, fresh: true });
  const { flags } = newChain(stack);
  refuses(t, await start([...flags, '--listen', '192.0.2.1:80']), /loopback/);
  refuses(t, await start([...flags, '--listen', new URL(g.url).host]), /in use/);
  refuses(t, await start(flags, { ANCHORLOG_GATEWAY_TOKEN: 'short' }), /at least 16/);
  refuses(t, await start([...g.flags, '--listen', '127.0.0.1:0']), /another recorder/);
  t.equal((await g.post('/v1/actions', { tool: 'a' })).status, 201);
  const config = fileOf('{"version":1,"tools":{"pay":{"consequence":"transfer"}}}');
  const coverage = JSON.parse(await output(start(['--chain', 'c', '--config', config, '--coverage'])));
  t.has(coverage.tools[0], { name: 'pay', consequence: 'transfer' });
});

t.test('with the log killed, each action follows its failure policy', fullOnly, async (t) => {
  const config = { receipt_timeout_seconds: 1, tools: { pay: { consequence: 'transfer' } } };
  const g = await described(t, { config });
  const degraded = { mode: 'degraded', owner: 'ops', deadline_seconds: 60 };
  const id = await g.act({ tool: 'a' });
  await stack.log.stop('SIGKILL');
  await g.act({ tool: 'a' }, '503 not-recorded');
  await g.ask('recordInput', '503 not-recorded', { id, json: { input: 1 } });
  await g.ask('getReadiness', '503 not-recorded');
  await g.act({ tool: 'pay', on_failure: degraded }, '503 not-recorded');
  await g.act({ tool: 'a', on_failure: { mode: 'queue', lease_seconds: 0.2 } }, '503 lease-expired');
  const read = await g.act({ tool: 'read', on_failure: degraded });
  await g.ask('reportOutcome', 204, { id: read, json: { state: 'completed' } });

  const status = async () => (await call(`${g.url}/v1/status`, { token: TOKEN })).json;
  const queued = { tool: 'mail', on_failure: { mode: 'queue', lease_seconds: 120 } };
  const leaving = new AbortController();
  const [left, waiting] = [g.post('/v1/actions', queued, { signal: leaving.signal }).catch(() => {}), g.act(queued)];
  await until(async () => (await status()).queue.length === 2, 'both calls to be queued');
  t.has((await g.ask('getStatus', 200)).json.obligations, [{ tool: 'read', owner: 'ops' }]);
  leaving.abort();
  await left;
  await until(async () => (await status()).queue.length === 1, 'one call to be withdrawn');
  await whenReady(await stack.log.start());
  await waiting;
  await until(async () => (await status()).obligations.length === 0, 'the obligation to be met');
  t.equal(g.story().filter((event) => event === 'started').length, 1);
  await g.stop();
  t.equal(await g.verdict(), 0);
  t.strictSame(
    g.contract.unmet().filter((answer) => !/traces|logs/i.test(answer)),
    [],
    'every described answer was seen; test/otlp covers its own routes',
  );
});
