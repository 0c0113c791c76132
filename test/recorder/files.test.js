import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, cpSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { refuses } from '../support/cli.js';
import { anchorlog, launch, until } from '../support/commands.js';
import { recorderWorld, spy } from '../support/recorders.js';

const world = await recorderWorld(t);
const PAY = { name: 'pay', consequence: 'transfer' };
const LOOK = { name: 'look', consequence: 'read', onFailure: { mode: 'degraded', owner: 'ops', deadlineMs: 60_000 } };
const WRITER = join(import.meta.dirname, 'writer.js');

async function withCalls(t, count, options) {
  const made = await world.newChain(t, options);
  await callIn(made, count);
  return made;
}

async function callIn(made, count = 1) {
  const recorder = await made.open();
  const pay = recorder.guard(PAY, spy());
  for (let call = 0; call < count; call++) await pay(call);
  await recorder.close();
}

function startWriter(t, { options }, count, limits = []) {
  const args = [WRITER, JSON.stringify({ ...options, log: { ...options.log, policy: world.policy } }), count ?? 1e9];
  const child = launch('prlimit', [...limits, '--', process.execPath, ...args]);
  const writer = { child, lines: [], ended: once(child, 'close') };
  child.stdout.on('data', (chunk) => writer.lines.push(...chunk.toString().trim().split('\n')));
  child.stderr.pipe(process.stderr);
  t.teardown(() => child.kill('SIGKILL'));
  return writer;
}
const ranIn = ({ lines }) => lines.filter((line) => line.startsWith('ran ')).map((line) => line.slice(4));

t.test('one writer, in this process or another, under any name of the file', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  symlinkSync(made.file, `${made.file}.link`);
  await t.rejects(made.open(), { code: 'locked' });
  await t.rejects(made.open({ file: `${made.file}.link` }), { code: 'locked' });
  refuses(t, await anchorlog(['reconcile', made.file], { env: world.env }), /another recorder is writing/);
  await recorder.close();

  const writer = startWriter(t, made, 1);
  await until(() => writer.lines.includes('waiting'), 'the writer');
  writer.child.kill('SIGSTOP');
  await t.rejects(made.open({ lockWaitMs: 100 }), { code: 'locked' }, 'a paused writer keeps its lock');
  const next = made.open({ lockWaitMs: 60_000 });
  writer.child.kill('SIGKILL');
  await (await next).close();
  t.same(made.story(), [
    'action.requested',
    'action.completed',
    'recording.failed interrupted',
    'recording.reconciled',
  ]);
});

t.test("a backup by the writer's own process, which ends the kernel's lock, lets no second writer in", async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  cpSync(`${made.file}.recorder`, `${made.file}.backup`, { recursive: true });
  refuses(t, await anchorlog(['reconcile', made.file], { env: world.env }), /another recorder is writing/);
  t.equal(await recorder.guard(PAY, spy())(), 'done');
});

t.test('a writer whose place was taken writes no more, and a reused PID locks nobody out', async (t) => {
  const made = await world.newChain(t);
  const [recorder, tool, path] = [await made.open(), spy(), `${made.file}.recorder/owner.json`];
  const successor = JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), id: 'other', pid: world.log.pid });
  writeFileSync(path, successor);
  await t.rejects(recorder.guard(LOOK, tool)(), { code: 'not-recorded', message: /taken by another recorder/ });
  await t.rejects(recorder.close(), { code: 'file-changed' });
  t.same([tool.calls, readFileSync(made.file, 'utf8'), readFileSync(path, 'utf8')], [[], '', successor]);
  await (await made.open()).close();
  t.equal(made.story()[0], 'recording.failed interrupted');
});

for (const options of [{ profile: 'aat-ref-1' }, { profile: 'nhe-1', hosted: true }]) {
  t.test(`${options.profile}: killed again and again, it restarts with a chain that verifies`, fullOnly, async (t) => {
    const made = await world.newChain(t, options);
    const ran = [];
    for (const calls of [1, 5, 12]) {
      const writer = startWriter(t, made);
      await until(() => ranIn(writer).length >= calls, 'calls');
      writer.child.kill('SIGKILL');
      await writer.ended;
      ran.push(...ranIn(writer));
    }
    await callIn(made);
    t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
    const requested = made.events().filter(({ event_type }) => event_type === 'action.requested');
    t.same(
      ran.filter((id) => !requested.some(({ action_id }) => action_id === id)),
      [],
      'all that ran is in the chain',
    );
    t.ok(made.story().includes('action.failed interrupted'));
    t.ok(made.story().includes('recording.failed interrupted'));
  });

  t.test(`${options.profile}: a write that was cut off at any stage is set aside`, async (t) => {
    const cuts = {
      'one byte': 1,
      half: 300,
      'an inner brace': (line) => Math.min(line.indexOf('}') + 1, line.indexOf('\n') - 1),
      zeros: 0,
    };
    const tryCut = async ([name, cut]) => {
      const made = await withCalls(t, 1, options);
      const before = readFileSync(made.file);
      made.link.state = 'down';
      const offline = await made.open();
      await offline.guard(LOOK, spy())(1);
      await offline.close();
      const next = readFileSync(made.file).subarray(before.length);
      const torn = cut === 0 ? Buffer.alloc(100) : next.subarray(0, typeof cut === 'number' ? cut : cut(next));
      writeFileSync(made.file, Buffer.concat([before, torn]));
      appendFileSync(`${made.file}.recorder/actions.jsonl`, '{"position":7,"he');

      made.link.state = 'up';
      await callIn(made);
      const { outcome } = made.events()[2];
      t.match(outcome, { reason: 'torn-record', bytes: torn.length }, name);
      t.same(readFileSync(`${made.file}.recorder/${outcome.kept_as}`).subarray(-torn.length), torn);
      await callIn(made);
      t.equal((await made.verify()).verdict, 'verified');
    };
    await Promise.all(Object.entries(cuts).map(tryCut));
  });
}

t.test('killed while it rolls at every write, it loses no record and no note', fullOnly, async (t) => {
  const made = await world.newChain(t, { profile: 'nhe-1', roll: { bytes: 1 } });
  for (const calls of [1, 2, 3, 4, 5, 6]) {
    const writer = startWriter(t, made);
    await until(() => ranIn(writer).length >= calls, 'calls');
    writer.child.kill('SIGKILL');
    await writer.ended;
  }
  await callIn(made);
  rmSync(`${made.file}.recorder/state.json`);
  const { records, divergence } = await (await made.open()).reconcile();
  t.equal(divergence, null);
  t.match(JSON.parse((await anchorlog(['analyze', made.file, '--json'])).stdout), {
    entries: records,
    without_content: 0,
  });
});

t.test('a file as an editor saves it goes on as it is', async (t) => {
  const made = await withCalls(t, 1, { profile: 'nhe-1' });
  for (const path of [made.file, `${made.file}.recorder/actions.jsonl`, `${made.file}.recorder/recorder.json`]) {
    writeFileSync(path, `\ufeff${readFileSync(path, 'utf8').trim().replaceAll('\n', '\r\n\r\n')}`);
  }
  await callIn(made);
  await callIn(made);
  t.match(await made.verify(), { verdict: 'verified', records: 6 });
});

t.test('a file that is not its chain is refused, and left as it is', async (t) => {
  const made = await withCalls(t, 2);
  const text = readFileSync(made.file, 'utf8');
  const lines = text.trim().split('\n');
  const cases = [
    [text.replace('"transfer"', '"read"'), { code: 'broken-chain', message: /at line 1, .*"hash"/ }],
    [`${lines[0].slice(0, 50)}\n${lines[1]}\n`, { code: 'broken-chain' }],
    [`[${lines}]`, { message: /JSON array/ }],
    ['my notes', { code: 'broken-chain' }],
    [`${lines[0]}\n`, { code: 'diverged', divergence: { reason: 'truncated', anchored: 4 } }],
    [text.slice(0, -20), { code: 'diverged', divergence: { reason: 'truncated', record: 4 } }],
    ['', { code: 'diverged' }],
  ];
  for (const [content, error] of cases) {
    writeFileSync(made.file, content);
    await t.rejects(made.open(), error);
    t.equal(readFileSync(made.file, 'utf8'), content);
  }
  writeFileSync(made.file, text);
  await t.rejects(made.open({ chain: 'another' }), /belongs to the chain/);
  await t.rejects(made.open({ profile: 'nhe-1' }), { code: 'broken-chain' });
  writeFileSync(`${made.file}.recorder/recorder.json`, '{"format":"anchorlog/recorder/v2"}');
  await t.rejects(made.open(), /cannot be read as anchorlog\/recorder\/v1/);

  const nhe = await withCalls(t, 1, { profile: 'nhe-1' });
  const notes = `${nhe.file}.recorder/actions.jsonl`;
  writeFileSync(notes, readFileSync(notes, 'utf8').replace('transfer', 'read'));
  await t.rejects(nhe.open(), /content of entry 1 does not match/);
  rmSync(notes);
  await t.rejects(nhe.open(), /lacks the content of entry 1/);
});

for (const hosted of [false, true]) {
  t.test(`${hosted ? 'hosted' : 'anchored'}: a second copy diverges, and then no call runs`, async (t) => {
    const made = await withCalls(t, 1, { hosted });
    const copy = `${made.file}.copy`;
    cpSync(made.file, copy);
    const second = await made.open({ file: copy });
    await second.reconcile();
    await callIn(made);

    const tool = spy();
    await t.rejects(second.guard(PAY, tool)(), { code: 'not-recorded', message: /contradicts the log/ });
    await t.rejects(second.guard(LOOK, tool)(), { code: 'not-recorded' });
    t.same(tool.calls, []);
    t.match(await second.reconcile(), { sent: 0, divergence: { reason: 'replaced', record: 3, after: 2 } });
    t.match(readFileSync(copy, 'utf8'), /"recording.failed".*"reason":"diverged"/);
    await second.close();
    t.equal((await made.verify()).verdict, 'verified', 'the first is unharmed');

    const { code, stdout } = await anchorlog(['reconcile', copy], {
      env: { ...world.env, ANCHORLOG_TOKEN: made.options.log.token },
    });
    t.match([code, stdout], [1, /^Diverged: replaced.*\nDivergence: record 3/]);
  });
}

t.test('nothing runs while the file is moved away, and that is an event once it is back', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  t.equal(await recorder.guard(PAY, () => (renameSync(made.file, `${made.file}.1`), 'paid'))(), 'paid');
  const tool = spy();
  for (const options of [PAY, LOOK]) await t.rejects(recorder.guard(options, tool)(), { code: 'not-recorded' });
  t.match([tool.calls.length, recorder.status().failure], [0, { reason: 'file-changed' }]);
  renameSync(`${made.file}.1`, made.file);
  await recorder.close();
  t.same(made.story(), [
    'action.requested',
    'recording.failed file-changed',
    'action.completed',
    'recording.reconciled',
  ]);
  t.equal(made.events()[1].outcome.refused, 2);
  t.equal((await made.verify()).verdict, 'verified');
});

t.test('a full disk stops the calls, and loses no outcome', async (t) => {
  const made = await world.newChain(t);
  const writer = startWriter(t, made, 30, ['--fsize=10000:unlimited']);
  await until(() => writer.lines.includes('waiting'), 'the writer');
  t.ok(writer.lines.includes('refused not-recorded'));
  execFileSync('prlimit', ['--pid', String(writer.child.pid), '--fsize=unlimited']);
  writer.child.stdin.end();
  t.same(await writer.ended, [0, null]);
  const completed = made.events().filter(({ event_type }) => event_type === 'action.completed');
  t.same(completed.map(({ action_id }) => action_id).sort(), ranIn(writer).sort());
  t.ok(made.story().includes('recording.failed file-error'));
  t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
});

t.test('a disk that is full until the process ends is an event at the next start, once', async (t) => {
  const made = await world.newChain(t);
  const writer = startWriter(t, made, 3, ['--fsize=600:unlimited']);
  await until(() => writer.lines.includes('waiting'), 'the writer');
  writer.child.kill('SIGKILL');
  await writer.ended;
  await t.rejects(made.open({ log: { ...made.options.log, tenant: 'other' } }), /tenant/, 'a failed start');
  await callIn(made);
  await callIn(made);
  const failures = made.story().filter((line) => line.startsWith('recording.failed'));
  t.same(failures, ['recording.failed file-error', 'recording.failed interrupted']);
});

t.test('anchorlog reconcile', async (t) => {
  const made = await world.newChain(t, { hosted: true, profile: 'nhe-1' });
  made.link.state = 'down';
  const recorder = await made.open();
  await recorder.guard(LOOK, spy())();
  await recorder.close();
  const env = { ...world.env, ANCHORLOG_URL: made.options.log.url, ANCHORLOG_TOKEN: world.tokens.hosted };
  const reconcile = (file = made.file, ...args) => anchorlog(['reconcile', file, ...args], { env });

  t.match(await reconcile(), { code: 3, stdout: /^Not reconciled: cannot reach.*\nOpen until .*, for ops: look/ });
  made.link.state = 'up';
  t.match(await reconcile(), { code: 0, stdout: 'Reconciled: all 7 records are witnessed; 7 were sent now.\n' });
  t.match(JSON.parse((await reconcile(made.file, '--json')).stdout), { records: 7, sent: 0, divergence: null });
  t.equal((await made.verify()).verdict, 'verified');
  refuses(t, await reconcile(world.policyFile), /no recorder wrote/);
  appendFileSync(made.file, '{}\n');
  refuses(t, await reconcile(), /at line 8/, 1);
  t.match(JSON.parse((await reconcile(made.file, '--json')).stdout), { reason: 'broken-chain', detail: /at line 8/ });
});
