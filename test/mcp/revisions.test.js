// Tasks, rounds of input, long numbers and batches over stdio. The test decides each thing that the server says.
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { rawProxy } from '../support/mcp.js';
import { startStack, whenReady } from '../support/servers.js';

const stack = await startStack(t);
const PUPPET = `listen(({ method, params }) => method === 'say' && console.log(params.line))`;
const named = (name) => ({ _meta: { 'io.modelcontextprotocol/clientInfo': { name, version: '3' } } });
const toText = (message) => (typeof message === 'string' ? message : JSON.stringify({ jsonrpc: '2.0', ...message }));
const PAYEE = { who: { action: 'accept', content: { to: 'account-2' } } };
const ASKS = { resultType: 'input_required', requestState: 's', inputRequests: { who: {} } };
const DONE = { resultType: 'complete', content: [] };
let ids = 0;

function puppet(t, options) {
  const proxy = rawProxy(t, stack, PUPPET, options);
  const count = (text, line) => text.split(`${line}\n`).length;
  /** Sends a message, and waits until the server has it. */
  const pass = async (message) => {
    const [line, before] = [toText(message), count(proxy.seen(), toText(message))];
    proxy.send(`${line}\n`);
    await until(() => count(proxy.seen(), line) > before, `the server to get ${line}`);
  };
  /** Has the server send a message, and waits until the client has it. */
  const say = async (message) => {
    const [line, before] = [toText(message), count(proxy.stdout, toText(message))];
    proxy.send(`${toText({ method: 'say', params: { line } })}\n`);
    await until(() => count(proxy.stdout, line) > before, `the client to get ${line}`);
  };
  const start = async (method, params) => {
    const id = ++ids;
    await pass({ id, method, params });
    return id;
  };
  const ask = async (method, params, result) => say({ id: await start(method, params), result });
  const call = (name, params, result) => ask('tools/call', { name, ...params }, result);
  const refusal = async (method, params) => {
    const id = ++ids;
    proxy.send(`${toText({ id, method, params })}\n`);
    return (await proxy.answer(id)).error;
  };
  return Object.assign(proxy, { pass, say, start, ask, call, refusal });
}

const p = puppet(t, { config: { tools: { wire: { resource_argument: 'to' } } } });

t.test('both sides may name themselves in _meta', async (t) => {
  const _meta = { 'io.modelcontextprotocol/serverInfo': { name: 'bank', version: '9' } };
  await p.ask('server/discover', named('desk'), { _meta });
  for (const params of [named('shop'), {}]) await p.call('who', params, DONE);
  t.strictSame(
    p.of('who').map(({ actor, release }) => `${actor.id} ${release.software} ${release.adapter}`),
    ['shop shop/3 bank/9', 'shop shop/3 bank/9', 'desk desk/3 bank/9', 'desk desk/3 bank/9'],
  );
});

t.test('a task of 2026-07-28 has the outcome that its last status holds', async (t) => {
  for (const [taskId, status, wanted] of [
    ['fails', { status: 'failed', error: { code: -32603 } }, 'requested failed'],
    ['errs', { status: 'completed', result: { isError: true } }, 'requested failed'],
    ['cancelled', { status: 'cancelled' }, 'requested failed'],
    ['odd', { status: 'completed', result: { resultType: 'later' } }, 'requested failed:unknown-result'],
    ['works', { status: 'completed', result: { content: [] } }, 'requested completed'],
    ['bare', { status: 'completed' }, 'requested'],
    ['strange', { status: 'done', result: {} }, 'requested'],
  ]) {
    await p.call(taskId, {}, { resultType: 'task', taskId, status: 'working' });
    await p.ask('tasks/get', { taskId }, { resultType: 'complete', taskId, ...status });
    t.strictSame(p.actions(taskId), [wanted], taskId);
  }
  t.ok(p.isDigestOf(p.of('works')[1], 'result', '{"failed":false,"result":{"content":[]}}'));

  await p.call('job', {}, { resultType: 'task', taskId: 'j', status: 'input_required' });
  await p.say({ id: await p.start('tasks/result', { taskId: 'j' }), error: { code: -32601 } });
  await p.ask('tasks/update', { taskId: 'j', inputResponses: PAYEE }, DONE);
  await p.ask('tasks/cancel', { taskId: 'j' }, { resultType: 'complete' });
  t.strictSame(p.actions('job'), ['requested continued'], 'neither an acknowledgement nor a missing method ends it');
  t.ok(p.isDigestOf(p.of('job')[1], 'input', JSON.stringify({ inputResponses: PAYEE, taskId: 'j' })));
  await p.say({ method: 'notifications/tasks', params: { taskId: 'j', status: 'completed', result: DONE } });
  t.strictSame(p.actions('job'), ['requested continued completed']);

  await p.call('listed', { task: {} }, { task: { taskId: 'l', status: 'working' } });
  await p.ask('tasks/list', {}, { tasks: [null, 7, { taskId: 'l', status: 'failed' }] });
  t.strictSame(p.actions('listed'), ['requested failed'], 'a list of 2025-11-25 may be all that a client reads');

  await p.ask('tasks/update', { taskId: 'of an earlier proxy', inputResponses: PAYEE }, DONE);
  t.strictSame(p.actions('tasks/update'), ['requested completed'], 'input to an unknown task is an action');

  for (const tool of ['old', 'new']) await p.call(tool, {}, { resultType: 'task', taskId: 'twice', status: 'working' });
  await p.say({ method: 'notifications/tasks', params: { taskId: 'twice', status: 'completed', result: DONE } });
  t.strictSame([p.actions('old'), p.actions('new')], [['requested failed:task-id-reused'], ['requested completed']]);
});

t.test('a result that the proxy does not understand is never completed', async (t) => {
  const results = [{ resultType: 'deferred' }, { resultType: null }, { resultType: 'task' }, { task: {} }, null, 'ok'];
  for (const result of results) await p.call('vague', {}, result);
  t.strictSame(p.actions('vague'), Array(results.length).fill('requested failed:unknown-result'));
});

t.test('rounds of input are one action, and only for the same call', async (t) => {
  const first = { arguments: { amount: 5, unit: 'EUR' } };
  const retry = { arguments: { unit: 'EUR', amount: 5 }, requestState: 's', inputResponses: PAYEE };
  await p.call('pay', first, ASKS);
  for (const other of [{ arguments: { amount: 500 } }, { requestState: 'other' }, named('another client')]) {
    await p.call('pay', { ...retry, ...other }, DONE);
  }
  await p.call('wipe', retry, DONE);
  const others = Array(3).fill('requested continued completed');
  t.strictSame([p.actions('pay'), p.actions('wipe')], [['requested', ...others], [others[0]]]);
  t.strictSame(p.of('wipe')[0].evidence_refs, ['mcp-input/unlinked']);

  const id = await p.start('tools/call', { name: 'pay', ...retry });
  t.ok(p.isDigestOf(p.of('pay').at(-1), 'input', JSON.stringify({ inputResponses: PAYEE, requestState: 's' })));
  await p.say({ id, result: { resultType: 'input_required', inputRequests: { pin: {} } } });
  await p.call('pay', { ...first, inputResponses: { pin: {} } }, DONE);
  t.equal(p.actions('pay')[0], 'requested continued continued completed');
  await p.call('left', {}, ASKS);
});

t.test("an older elicitation is its call's input, or an action of its own if that call is not known", async (t) => {
  const elicit = async (id, params, method = 'elicitation/create') => {
    await p.say({ id, method, params });
    await p.pass({ id, result: PAYEE.who });
  };
  const one = await p.start('tools/call', { name: 'one' });
  await elicit(0);
  t.ok(p.isDigestOf(p.of('one')[1], 'input', JSON.stringify({ result: PAYEE.who })));
  await elicit('model', {}, 'sampling/createMessage');
  await elicit('alive', {}, 'ping');
  const two = await p.start('tools/call', { name: 'two' });
  await elicit('either');
  const candidates = ['one', 'two'].map((tool) => `action/${p.of(tool)[0].action_id}`);
  t.strictSame(p.of('elicitation/create')[0].evidence_refs, ['mcp-input/unlinked', ...candidates]);
  await p.call('three', { task: {} }, { task: { taskId: 'old', status: 'input_required' } });
  await elicit('of a task', { _meta: { 'io.modelcontextprotocol/related-task': { taskId: 'old' } } });

  await p.say({ id: 'cut', method: 'elicitation/create' });
  p.send('{"id":"00","result":{"to":"hidden"}}\n{"id":"cut","result":{"to":"hidden","to":"shown"}}\n');
  await until(() => p.seen().includes('"id":"cut","error"'), 'the server to be told');
  t.notMatch(p.seen(), 'hidden');
  for (const id of [one, two]) await p.say({ id, result: DONE });
  t.strictSame(['one', 'two', 'three', 'elicitation/create'].flatMap(p.actions, p), [
    'requested continued continued completed',
    'requested completed',
    'requested continued',
    'requested completed',
  ]);
});

t.test('64-bit integers run, as arguments and as IDs, and are digested exactly', async (t) => {
  const call = (id, name, args) => `{"id":${id},"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`;
  await p.pass(call('9007199254740992', 'even', '{}'));
  await p.pass(call('9007199254740993', 'wire', '{"to":18446744073709551615,"fee":1.50}'));
  await p.pass(call('9007199254740995', 'dropped', '{}'));
  await p.pass('{"method":"notifications/cancelled","params":{"requestId":9007199254740995}}');
  await p.say('{"id":9007199254740993,"result":{"content":[],"n":-9223372036854775807}}');
  const [request, outcome] = p.of('wire');
  t.equal(request.action.resource, '18446744073709551615');
  t.ok(p.isDigestOf(request, 'parameters', '{"fee":1.5,"to":18446744073709551615}'));
  t.ok(p.isDigestOf(outcome, 'result', '{"failed":false,"result":{"content":[],"n":-9223372036854775807}}'));
  t.strictSame(
    [p.actions('even'), p.actions('dropped')],
    [['requested'], ['requested failed:cancelled-while-running']],
  );
  await p.say('{"id":9007199254740992,"result":{}}');
  p.send(`${call('9007199254740997', '', '{}')}\n`);
  await until(() => p.stdout.includes('"id":9007199254740997,"error"'), 'a refusal with the exact ID');
});

t.test('a batch runs whole or not at all', async (t) => {
  const call = (id, name, args) => ({ id, method: 'tools/call', params: { name, arguments: args } });
  await p.pass(
    JSON.stringify([call('a', 'first', { n: 1 }), { id: 'b', method: 'ping' }, call('c', 'second', { n: 2 })]),
  );
  await p.say('[{"id":"c","result":{"isError":true}},{"id":"b","result":{}},{"id":"a","result":{}}]');
  t.strictSame([p.actions('first'), p.actions('second')], [['requested completed'], ['requested failed']]);
  t.ok(p.isDigestOf(p.of('second')[0], 'parameters', '{"n":2}'));

  const refusal = async (batch) => {
    const before = p.answers().length;
    p.send(`${JSON.stringify(batch)}\n`);
    return (await until(() => p.answers()[before])).map(({ id, error }) => `${id} ${error.data.reason}`);
  };
  t.strictSame(await refusal([call('d', 'spoilt'), call('e', 'wire', { TO: 'spoilt' })]), [
    'd bad-parameters',
    'e bad-parameters',
  ]);
  t.strictSame(await refusal([call('f', 'spoilt'), { id: 'f', method: 'ping' }]), ['f reused-id', 'f reused-id']);
  t.notMatch(p.seen(), 'spoilt');
});

t.test('calls reach the server in the order in which they were sent', async (t) => {
  const sizes = [2 ** 21, 0, 2 ** 19, 0];
  const params = (size) => ({ name: 'step', arguments: { text: 'x'.repeat(size) } });
  p.send(sizes.map((size, at) => `${toText({ id: `o${at}`, method: 'tools/call', params: params(size) })}\n`).join(''));
  await until(() => p.seen().match(/"o\d"/g)?.length === 4);
  t.equal(p.seen().match(/"o\d"/g).join(''), '"o0""o1""o2""o3"');
});

t.test('what is open at the end has an unknown outcome, and the chain verifies', async (t) => {
  t.equal(await p.end(), 0);
  t.strictSame(['bare', 'strange', 'left'].flatMap(p.actions, p), [
    'requested failed:server-ended',
    'requested failed:server-ended',
    'requested failed:input-not-given',
  ]);
  t.equal(await p.verdict(), 0);
});

t.test("an error in fetching a task's result is not the task's outcome", fullOnly, async (t) => {
  const p = puppet(t);
  const names = ['expired', 'busy', 'broken', 'unheard'];
  for (const taskId of names) await p.call(taskId, { task: {} }, { task: { taskId, status: 'working' } });
  await p.ask('tasks/get', { taskId: 'expired' }, { taskId: 'expired', status: 'completed' });
  for (const taskId of names) await p.say({ id: await p.start('tasks/result', { taskId }), error: { code: -32602 } });
  t.strictSame(names.flatMap(p.actions, p), Array(4).fill('requested'));
  await p.ask('tasks/result', { taskId: 'busy' }, { content: [] });
  await p.ask('tasks/get', { taskId: 'broken' }, { taskId: 'broken', status: 'failed' });
  await p.end();
  t.strictSame(names.flatMap(p.actions, p), [
    'requested completed',
    'requested completed',
    'requested failed',
    'requested failed:server-ended',
  ]);
});

t.test(
  "a result without a resultType is completed only if it has the shape of a tool's result",
  fullOnly,
  async (t) => {
    const p = puppet(t);
    const cases = Object.entries({
      'failed:unknown-result': [
        { taskId: 'z', status: 'failed' },
        { inputRequests: { who: {} }, requestState: 's' },
        { content: [], requestState: 's' },
        { error: 'boom' },
        { content: null, structuredContent: null, isError: false, error: 'boom' },
        { content: 'boom' },
        { content: [], isError: 'false' },
      ],
      completed: [{}, { _meta: {}, isError: false }, { toolResult: null }, { structuredContent: {}, taskId: null }],
      failed: [{ isError: true, error: 'boom' }],
    });
    for (const [tool, results] of cases) {
      for (const result of results) await p.call(tool, {}, result);
      t.strictSame(p.actions(tool), Array(results.length).fill(`requested ${tool}`));
    }
    await p.call('job', { task: {} }, { task: { taskId: 'j', status: 'working' } });
    await p.ask('tasks/result', { taskId: 'j' }, { error: 'boom' });
    t.strictSame(p.actions('job'), ['requested failed:unknown-result']);
  },
);

t.test('an elicitation is tied to no call while a cancelled one is unanswered', fullOnly, async (t) => {
  const p = puppet(t);
  const elicit = async (id) => {
    await p.say({ id, method: 'elicitation/create' });
    await p.pass({ id, result: PAYEE.who });
  };
  const cancelled = await p.start('tools/call', { name: 'cancelled' });
  await p.pass({ method: 'notifications/cancelled', params: { requestId: cancelled } });
  await p.start('tools/call', { name: 'next' });
  await elicit('late');
  await p.pass({ id: cancelled, method: 'ping' });
  await p.say({ id: cancelled, result: {} });
  await elicit('after an answer that may be to the ping');
  t.strictSame(p.actions('next'), ['requested']);
  t.strictSame(p.of('elicitation/create')[0].evidence_refs, [
    'mcp-input/unlinked',
    `action/${p.of('next')[0].action_id}`,
  ]);
  await p.say({ id: cancelled, result: DONE });
  await elicit('own');
  t.strictSame(p.actions('next'), ['requested continued']);
});

t.test('calls whose input never came give up their places', fullOnly, async (t) => {
  const script = `listen(({ id }) => say({ id, result: ${JSON.stringify(ASKS)} }))`;
  const proxy = rawProxy(t, stack, script, { config: { receipt_timeout_seconds: 60 } });
  const send = (id) => proxy.send(`${toText({ id, method: 'tools/call', params: { name: 'pay' } })}\n`);
  for (let id = 1; id <= 256; id++) send(id);
  await until(() => proxy.answers().length === 256);
  send(257);
  t.strictSame((await proxy.answer(257)).result, ASKS);
  t.strictSame(
    proxy.actions('pay').filter((action) => action !== 'requested'),
    ['requested failed:input-not-given'],
  );
});

t.test('with the log killed, no call and no input reaches the server', fullOnly, async (t) => {
  const p = puppet(t, { config: { receipt_timeout_seconds: 3 } });
  await p.call('pay', {}, ASKS);
  await p.call('job', {}, { resultType: 'task', taskId: 'j', status: 'input_required' });
  await p.start('tools/call', { name: 'old' });
  await p.say({ id: 'q', method: 'elicitation/create' });
  await stack.log.stop('SIGKILL');
  const retry = { name: 'pay', requestState: 's', inputResponses: PAYEE };
  p.send(`${toText({ id: 'q', result: PAYEE.who })}\n`);
  const errors = await Promise.all([
    p.refusal('tools/call', retry),
    p.refusal('tools/call', { name: 'new', arguments: PAYEE }),
    p.refusal('tasks/update', { taskId: 'j', inputResponses: PAYEE }),
    p.refusal('tasks/update', { taskId: 'unknown', inputResponses: PAYEE }),
    until(() => p.seen().includes('"id":"q","error"')),
  ]);
  for (const error of errors.slice(0, -1)) t.has(error, { code: -32603, data: { reason: 'not-recorded' } });
  t.notMatch(p.seen(), 'account-2');

  await whenReady(await stack.log.start());
  await until(() => p.records().some(({ event_type: type }) => type === 'recording.reconciled'));
  await p.ask('tools/call', retry, DONE);
  t.strictSame(p.actions('pay'), ['requested continued continued completed'], 'the client may try again');
  t.equal(await p.end(), 0);
  t.equal(await p.verdict(), 0);
});
