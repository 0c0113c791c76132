import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy } from '../../dist/proofs/index.js';
import { readConfig } from '../../dist/src/gateway/config.js';
import { Recorder } from '../../dist/src/recorder/recorder.js';
import { fullOnly } from '../runner/modes.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, output, ROOT, scratch, until } from '../support/commands.js';
import { callLine, gatewayOf, rawProxy } from '../support/mcp.js';
import { startStack } from '../support/servers.js';

const stack = await startStack(t);
const { env } = stack;
const ANSWERS = `listen(({ id, method, params }) => {
  if (params?.name === 'bad') say({ id, error: { code: -32602, message: 'no' } });
  else if (params?.task) say({ id, result: { task: { taskId: 't' + id, status: params.name } } });
  else if (id !== undefined && method !== 'slow' && params?.name !== 'hang') say({ id, result: {} });
});`;
const STUBBORN = `${ANSWERS} process.on('SIGTERM', () => {}); setTimeout(() => {}, 60_000);`;
const ping = (id) => `{"id":${JSON.stringify(id)},"method":"ping"}\n`;
const outcomes = (proxy) =>
  proxy
    .records()
    .flatMap(({ event_type: type, action }) =>
      /^action.(completed|failed)/.test(type) ? `${action.tool} ${type}` : [],
    );

t.test('--roll-bytes rolls the chain file', async (t) => {
  const proxy = rawProxy(t, stack, ANSWERS, { flags: ['--roll-bytes', '1', '--roll-daily'] });
  t.equal(await proxy.end(callLine(1)), 0);
  t.match(proxy.records(), { length: 1, 0: { sequence: 2 } });
});

t.test('bytes pass unchanged both ways, and a script may close its output at once', async (t) => {
  const said = 'a banner\r\n{ "id" : 1.0, "result" : {"content":[],"n":1e2,"s":"\\ud800"} }\r\n\nno end';
  const script = `listen(({ id }) => id === 1 && process.stdout.write(${JSON.stringify(said)}))`;
  const proxy = rawProxy(t, stack, script);
  const sent = [
    '[{"method":"a"}, {"id":9,"result":{"n":9007199254740993}}]\n\r\n',
    ' { "params":{"name":"p\\u0061y","arguments":{"n":1.50,"é":1}}, "method":"tools\\/call","id":1 }\r\n',
    '{"method":"last"}',
  ].join('');
  t.equal(await proxy.end(sent), 0);
  t.equal(proxy.seen(), sent);
  t.equal(proxy.stdout, said);
  t.same(outcomes(proxy), ['pay action.completed']);
  t.ok(proxy.records()[1].outcome.result_digest, 'a lone surrogate does not cost the result its digest');
  t.equal(await proxy.verdict(), 0);
});

t.test('a refused line never reaches the server, and the session goes on', async (t) => {
  const proxy = rawProxy(t, stack, ANSWERS);
  const passed = ['{"id":"7","method":"slow"}\n', callLine(8, 'hang')].join('');
  proxy.send(passed);
  await until(() => proxy.seen() === passed);
  proxy.send(`[${callLine(1).trim()},${ping(2).trim()},7]\n${callLine(undefined)}${ping(3).trim()}${callLine(3)}`);
  proxy.send(`{"id":4,"Method":"tools/call"}\n${callLine(7)}${callLine('8')}${ping(8)}${callLine(5, 'bad')}`);
  await proxy.answer(5);
  t.equal(await proxy.end(callLine(6).trim()), 0);
  t.equal(proxy.seen(), passed + callLine(5, 'bad'));
  const brief = (answer) => (Array.isArray(answer) ? answer.map(brief) : `${answer.id} ${answer.error.data?.reason}`);
  t.same(proxy.answers().map(brief), [
    ['1 bad-message', '2 bad-message'],
    'undefined bad-message',
    '4 bad-message',
    ...Array(3).fill('undefined reused-id'),
    '5 undefined',
    '6 bad-message',
    '8 server-ended',
  ]);
  t.same(outcomes(proxy), ['bad action.failed', 'hang action.failed']);
  const denied = proxy.records().filter(({ event_type }) => event_type === 'action.denied');
  t.equal(denied.length, 8);
  t.has(denied[4], { action: { tool: 'pay' }, evidence_refs: ['mcp-refusal/reused-id'] });
});

t.test('calls in flight are bounded, and a completed task gives up its place', async (t) => {
  const proxy = rawProxy(t, stack, ANSWERS, { config: { receipt_timeout_seconds: 60 } });
  for (const name of ['completed', 'working']) {
    proxy.send(`${JSON.stringify({ id: name, method: 'tools/call', params: { name, task: {} } })}\n`);
    await proxy.answer(name);
  }
  t.same(outcomes(proxy), [], 'a handle is no outcome');
  for (let id = 1; id <= 256; id++) proxy.send(callLine(id, 'hang'));
  t.equal((await proxy.answer(256)).error.data.reason, 'too-many-calls');
  t.same(outcomes(proxy), ['completed action.completed']);
  await until(() => proxy.seen().match(/hang/g)?.length === 255);
  t.equal(await proxy.end(), 0);
  t.equal(outcomes(proxy).length, 257);
  t.ok(outcomes(proxy).includes('working action.failed'));
});

t.test('a client that does not read holds the server back, and loses nothing', fullOnly, async (t) => {
  const flood = `(async () => {
    for (let n = 0; n < 64; n++) await new Promise((done) => process.stdout.write('x'.repeat(2 ** 18) + '\\n', done));
    console.error('flooded');
  })(); listen(() => {});`;
  const proxy = rawProxy(t, stack, flood);
  proxy.child.stdout.pause();
  proxy.send(callLine(1));
  await until(() => proxy.seen(), 'the other direction');
  t.equal(proxy.stderr, '');
  proxy.child.stdout.resume();
  t.equal(await proxy.end(), 0);
  t.equal(proxy.stdout.lastIndexOf('x\n') + 2, 64 * (2 ** 18 + 1));

  const unread = rawProxy(t, stack, flood);
  unread.child.stdout.pause();
  unread.send(callLine(1));
  await until(() => unread.seen());
  unread.child.kill('SIGTERM');
  await until(() => unread.child.exitCode !== null, 'a signal to end it');
  t.same(outcomes(unread), ['pay action.failed']);
  unread.child.stdout.destroy();
});

t.test('a signal, or a client that goes away, ends even a stubborn server', fullOnly, async (t) => {
  const leave = ({ child, send }) => child.stdout.destroy() && send(ping(2));
  for (const end of [({ child }) => child.kill('SIGTERM'), leave]) {
    const proxy = rawProxy(t, stack, `${STUBBORN} console.error(process.pid);`);
    proxy.send(callLine(1, 'hang'));
    await until(() => proxy.seen());
    end(proxy);
    t.equal(await proxy.ended, 0);
    t.throws(() => process.kill(parseInt(proxy.stderr), 0), { code: 'ESRCH' });
    t.same(outcomes(proxy), ['hang action.failed']);
    t.equal(await proxy.verdict(), 0);
  }
});

t.test('exit codes', fullOnly, async (t) => {
  t.equal(await rawProxy(t, stack, 'process.exit(7)').ended, 7);
  const slowly = 'fs.closeSync(1); setTimeout(() => process.exit(6), 100)';
  t.equal(await rawProxy(t, stack, slowly).ended, 6, 'even if its output closes well before it ends');
  t.equal(await rawProxy(t, stack, 'process.kill(process.pid, "SIGKILL")').ended, 137);
  const leavesChild = `const child = child_process.spawn('sleep', ['100'], { stdio: ['ignore', 1, 'ignore'] });
    fs.writeSync(2, String(child.pid)); process.exit(5)`;
  const parent = rawProxy(t, stack, leavesChild);
  t.equal(await parent.ended, 5);
  t.ok(process.kill(Number(parent.stderr)), 'its child still held the pipe');

  const long = rawProxy(t, stack, ANSWERS);
  refuses(
    t,
    { code: await long.end(Buffer.alloc(2 ** 25 + 1, 32)), stderr: long.stderr },
    /client sent a line of over/,
  );
  t.equal(long.seen(), '');
  const loud = rawProxy(t, stack, `process.stdout.write(Buffer.alloc(2 ** 25 + 1, 32)); ${ANSWERS}`);
  refuses(t, { code: await loud.ended, stderr: loud.stderr }, /server sent a line of over/);

  const mcp = (...args) => anchorlog(['mcp', '--chain', 'c', ...args], { env });
  const file = ['--file', join(scratch(), 'c.jsonl')];
  refuses(t, await mcp(...file, '--', join(scratch(), 'missing')), /cannot start the server .* no such program/);
  await until(() => !gatewayOf(file[1]), 'the gateway to stop');
  refuses(t, await mcp(...file), /give its command/);
  refuses(t, await mcp('--', 'true'), /give --file/);
  refuses(t, await mcp(...file, '--on-behalf-of', 'ann', '--', 'true'), /a type and an ID/);
});

t.test("the manual's config has the coverage that the recorder gives it", async (t) => {
  const text = /```json\n(\{\n {2}"version".*?)```/s.exec(
    readFileSync(join(ROOT, 'docs/guides/record-mcp-calls.md'), 'utf8'),
  )[1];
  const path = fileOf(`\ufeff// rules\r\n${text.replaceAll('\n', '\r\n')}`);
  const printed = await output(anchorlog(['mcp', '--chain', 'c', '--config', path, '--coverage']));
  const recorder = await Recorder.open({
    ...{ file: join(scratch(), 'c.jsonl'), chain: 'c', actor: { type: 'agent', id: 'a' } },
    log: { url: stack.log.url, token: stack.token, policy: parsePolicy(stack.policy) },
  });
  for (const tool of [
    { name: 'pay', consequence: 'transfer', verb: 'transfer' },
    { name: 'mail', consequence: 'write', onFailure: { mode: 'queue', leaseMs: 30_000 } },
    { name: 'read', consequence: 'read', onFailure: { mode: 'degraded', owner: 'ops@example.com', deadlineMs: 3.6e6 } },
  ]) {
    recorder.guard(tool, () => {});
  }
  const unlisted = { consequence: 'unclassified', onFailure: { mode: 'fail-closed' }, retries: 0 };
  t.strictSame(JSON.parse(printed), { ...recorder.coverage(), default: unlisted });
  await recorder.close();
});

t.test('a wrong config names its fault', async (t) => {
  const policy = (text) => `{"version":1,"tools":{"a":{"on_failure":${text}}}}`;
  for (const [text, message] of [
    ['{"version":2}', /reads version 1/],
    ['{"version":1,"tools":{"a":{},"a":{}}}', /"a" twice/],
    ['{"version":1,"tools":{"a":{"onFailure":{}}}}', /"tools.a".*onFailure/],
    [policy('"queue"'), /"mode" is "fail-closed", "queue" or "degraded"/],
    [policy('{"mode":"queue"}'), /lease_seconds/],
    [policy('{"mode":"degraded","owner":" ","deadline_seconds":1}'), /owner/],
  ]) {
    await t.rejects(readConfig(fileOf(text)), { code: 'malformed', message });
  }
});

t.test('a queued call ends with its session, and the next does not run it', fullOnly, async (t) => {
  await stack.log.stop();
  const config = { tools: { pay: { on_failure: { mode: 'queue', lease_seconds: 600 } } }, receipt_timeout_seconds: 1 };
  const proxy = rawProxy(t, stack, ANSWERS, { config });
  t.equal(await proxy.end(callLine(1)), 0);
  t.equal((await proxy.answer(1)).error.data.reason, 'cancelled');
  t.match(proxy.stderr, 'not yet witnessed');
  await stack.log.start();
  await output(anchorlog(proxy.args, { env }));
  t.equal(proxy.seen(), '');
  t.equal(await proxy.verdict(), 0);
});
