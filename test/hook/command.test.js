import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { socketOf } from '../../dist/src/gateway/socket.js';
import { startGateway } from '../gateway/running.js';
import { fullOnly } from '../runner/modes.js';
import { fileOf, refuses } from '../support/cli.js';
import { ANCHORLOG, anchorlog, launch, output, run, scratch, until } from '../support/commands.js';
import { startStack, whenReady } from '../support/servers.js';
import { after, before, END, hookedChain, killWriter, writerOf } from './events.js';

const stack = await startStack(t);
const SILENT = { code: 0, stdout: '', stderr: '' };

t.test('a session is recorded, and its end leaves no call open and no process', async (t) => {
  const tools = { Bash: { consequence: 'execute', resource_argument: 'file' } };
  const c = hookedChain(t, stack, { config: { tools }, flags: ['--on-behalf-of', 'human:u 1&2'] });
  t.strictSame(await c.hook({ ...END, hook_event_name: 'SessionStart' }), SILENT);
  t.ok(writerOf(c.file), 'the start of a session starts the gateway');
  const input = { command: 'cat secret-input', file: 'a.txt' };
  t.strictSame(await c.hook(before('a', input, { model: 'm1', agent_id: 'sub' })), SILENT);
  t.equal(await c.verdict(), 0, 'the request is witnessed before the tool runs');
  t.strictSame(await c.hook(after('a', { stdout: 'secret-output' }, { tool_input: input })), SILENT);
  t.strictSame(await c.hook(before('refused by the user')), SILENT);
  t.strictSame(await c.hook(END), SILENT);
  t.strictSame(c.story(), ['requested', 'completed', 'requested', 'failed interrupted']);
  t.match(c.text().split('\n')[0], /"a\.txt"/);
  for (const part of ['"execute"', '"u 1&2"', '"session/s1"', '"m1"', '"subagent/sub"', '"tool_call_id":"a"'])
    t.ok(c.text().includes(part), part);
  t.notMatch(c.text(), 'secret');
  t.equal(writerOf(c.file), undefined);
  t.equal(await c.verdict(), 0);
});

t.test('parallel calls share one new gateway, and each gets its own outcome', fullOnly, async (t) => {
  const c = hookedChain(t, stack);
  const numbers = [0, 1, 2, 3, 4, 5, 6, 7];
  // Half are Gemini CLI's, which have no ID.
  const common = (n) => ({ tool_name: `t${n}`, tool_input: { n }, tool_use_id: n < 4 ? `id${n}` : undefined });
  const requests = numbers.map((n) =>
    before('', {}, { ...common(n), ...(n >= 4 && { hook_event_name: 'BeforeTool' }) }),
  );
  const outcomes = numbers.map((n) => after('', { error: n % 2 === 1 }, common(n))).reverse();
  for (const events of [requests, outcomes])
    t.strictSame(await Promise.all(events.map((event) => c.hook(event))), Array(8).fill(SILENT));
  for (const n of numbers) {
    const [request, ...rest] = c.records().filter(({ action }) => action.tool === `t${n}`);
    t.strictSame(
      rest.map(({ action_id, event_type }) => [action_id, event_type]),
      [[request.action_id, n % 2 ? 'action.failed' : 'action.completed']],
    );
  }
  t.equal(await c.verdict(), 0);
});

t.test('what ran without its own receipt is recorded as observed', fullOnly, async (t) => {
  const c = hookedChain(t, stack);
  await c.hook(before('a'));
  await c.hook(after('a', {}, { session_id: 'another' }));
  await c.hook({ ...END, session_id: 'another' });
  t.strictSame(c.story(), ['requested', 'observed'], "another session's events leave the call open");
  await c.hook(after('a', {}, { tool_input: { command: 'rm' } }));
  t.strictSame(c.story().slice(2), ['failed input-changed', 'observed']);

  await c.hook(before('b'));
  killWriter(c.file);
  t.strictSame(await c.hook(after('b')), SILENT);
  t.strictSame(c.story().slice(4), ['requested', 'failed interrupted', 'observed'], 'after the gateway was killed');
  t.equal(await c.verdict(), 0);
});

t.test('whatever goes wrong before a tool blocks it, with a reason', fullOnly, async (t) => {
  const c = hookedChain(t, stack);
  const blocks = async (cause, ...call) => {
    const result = await c.hook(...call);
    refuses(t, result, cause);
    t.notMatch(result.stderr + result.stdout, 'secret');
  };
  await blocks(/not JSON/, '');
  await blocks(/not JSON/, '{"secret');
  await blocks(/hook_event_name/, 'null');
  await blocks(/hook_event_name/, before('a', {}, { hook_event_name: 'preToolUse' }));
  await blocks(/over 48 MiB/, before('a', 'x'.repeat(48 << 20)));
  await blocks(/token/, before('a'), { env: { ANCHORLOG_TOKEN: '' } });
  await blocks(/policy/, before('a'), { env: { ANCHORLOG_POLICY: '/nowhere/policy' } });
  await blocks(/unknown option/, before('a'), { flags: ['--chian'] });
  await blocks(/not-a-folder/, before('a'), { flags: ['--file', join(fileOf(''), 'not-a-folder')] });
  await blocks(/tool_name/, before('a', {}, { tool_name: 7 }));
  await blocks(/nests deeper/, before('a', JSON.parse('['.repeat(2000) + ']'.repeat(2000))));
  await blocks(/twice|repeat|duplicate/, JSON.stringify(before('a')).replace('{', '{"tool_name":"Read",'));
  await blocks(/UTF-8/, Buffer.from(JSON.stringify(before('a', 'secret\xff')), 'latin1'));
  await blocks(/version/, before('a'), { flags: ['--config', fileOf('{}')] });
  await blocks(/as the chain/, before('a'), { flags: ['--chain', 'another'] });
  t.strictSame(c.story(), []);
  t.strictSame(await c.hook(`\ufeff${JSON.stringify(before('a'), null, 2).replaceAll('\n', '\r\n')}\r\n`), SILENT);
  refuses(t, await c.hook(after('a', {}, { tool_name: 7 })), /may not be recorded/, 1);
  t.strictSame(await c.hook({ session_id: 's1', hook_event_name: 'Stop' }), SILENT, 'other events change nothing');
  t.strictSame(c.story(), ['requested']);

  process.kill(writerOf(c.file), 'SIGSTOP');
  await blocks(/no answer came within 1 s/, before('b'), { flags: ['--timeout', '1'] });
  const child = launch(ANCHORLOG, ['hook', ...c.flags, '--timeout', '1'], { env: stack.env });
  t.strictSame(await once(child, 'exit'), [2, null], 'with an event that never ends');
});

t.test('an open call outlasts other settings, a broken config and the loss of the socket', fullOnly, async (t) => {
  const c = hookedChain(t, stack);
  await c.hook(before('a'));
  const pid = writerOf(c.file);
  refuses(t, await c.hook(before('b'), { flags: ['--profile', 'nhe-1'] }), /other such setting/);
  refuses(t, await c.hook(before('b'), { flags: ['--tenant', 'another'] }), /other such setting/);
  t.strictSame(await c.hook(before('b'), { env: { ANCHORLOG_TENANT: '' } }), SILENT);
  rmSync(socketOf(c.file));
  t.strictSame(await c.hook(after('a'), { flags: ['--config', fileOf('{')] }), SILENT);
  t.strictSame([c.story(), writerOf(c.file)], [['requested', 'requested', 'completed'], pid]);
});

t.test('hooks use a gateway that already runs, and then need no token', fullOnly, async (t) => {
  const c = hookedChain(t, stack);
  const gateway = await startGateway(t, stack, { on: c });
  for (const event of [before('a'), after('a'), END])
    t.strictSame(await c.hook(event, { env: { ANCHORLOG_TOKEN: '', ANCHORLOG_POLICY: '' } }), SILENT);
  const keep = ['--keep-content', '1d', '--content-key-file', fileOf('ab'.repeat(32))];
  refuses(t, await c.hook(before('b'), { flags: keep }), /other such setting/);
  t.equal(writerOf(c.file), gateway.pid);
  t.strictSame(c.story(), ['requested', 'completed']);
});

t.test('the printed settings work from any folder, with no environment', fullOnly, async (t) => {
  const cwd = scratch();
  const [file, { env }] = [join(cwd, "it's.jsonl"), stack];
  t.teardown(() => killWriter(file));
  writeFileSync(join(cwd, 'token'), stack.token);
  const args = ['hook', '--chain', 'a $b', '--file', "it's.jsonl", '--on-behalf-of', 'human:a:b', '--roll-daily'];
  writeFileSync(join(cwd, 'key'), 'ab'.repeat(32));
  args.push('--keep-content', '1d', '--content-key-file', 'key');
  refuses(t, await anchorlog([...args, '--settings', 'codex'], { env, cwd }), /--token-file/);
  const settings = async (host) =>
    JSON.parse(await output(anchorlog([...args, '--token-file', 'token', '--settings', host], { env, cwd }))).hooks;
  const [{ PreToolUse, SessionEnd }, { BeforeTool }] = [await settings('claude'), await settings('gemini')];
  t.strictSame([PreToolUse[0].hooks[0].timeout, BeforeTool[0].hooks[0].timeout], [60, 60_000]);
  const [{ command }] = PreToolUse[0].hooks;
  t.notOk(command.includes(stack.token));
  const shell = (line, event) => run('sh', ['-c', line], { cwd: '/', input: JSON.stringify(event) });
  t.strictSame(await shell(command, before('a')), SILENT);
  t.strictSame(await shell(SessionEnd[0].hooks[0].command, END), SILENT);
  t.equal((await anchorlog(['verify', file, '--chain', 'a $b'], { env })).code, 0);
  t.match(await output(anchorlog(['content', file, '--record', 1, '--content-key-file', 'key'], { cwd })), '"ls"');
  refuses(t, await shell(`/nowhere${command}`, before('a')), /no receipt/);
});

t.test('with the log killed, a tool runs only if its rule says so', fullOnly, async (t) => {
  const degraded = { mode: 'degraded', owner: 'ops', deadline_seconds: 60 };
  const options = { config: { receipt_timeout_seconds: 1, tools: { Read: { on_failure: degraded } } } };
  const [warm, cold] = [hookedChain(t, stack, options), hookedChain(t, stack, options)];
  await warm.hook(before('a'));
  await stack.log.stop('SIGKILL');
  for (const c of [warm, cold]) refuses(t, await c.hook(before('b')), /blocked: .*could not be recorded/);
  t.strictSame(await warm.hook(before('c', {}, { tool_name: 'Read' })), SILENT);
  t.strictSame(await warm.hook(after('a')), SILENT);
  await whenReady(await stack.log.start());
  await until(async () => (await warm.hook(before('d'))).code === 0, 'the log to be used again');
  await warm.hook(END);
  t.equal(await warm.verdict(), 0);
});
