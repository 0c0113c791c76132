import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Lease } from '../../dist/src/recorder/lease.js';
import { fullOnly } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { member } from '../support/hosted.js';
import { recorderWorld, spy } from '../support/recorders.js';
import { whenReady } from '../support/servers.js';

const world = await recorderWorld(t);
const PAY = { name: 'pay', consequence: 'transfer' };
const queued = (leaseMs, more) => ({
  name: 'save',
  consequence: 'write',
  onFailure: { mode: 'queue', leaseMs },
  ...more,
});
const LOOK = { name: 'look', consequence: 'read', onFailure: { mode: 'degraded', owner: 'ops', deadlineMs: 3600_000 } };
const HOUR = 3600_000;
const refused = (t, call, code) => t.rejects(call, { name: 'ActionRefused', code }, code);
const whenQueued = (recorder, count = 1) => until(() => recorder.status().queue.length === count, 'the queue');
const queueFiles = ({ file }) =>
  readdirSync(`${file}.recorder/queue`).map((name) => join(`${file}.recorder/queue`, name));

for (const hosted of [false, true]) {
  t.test(`${hosted ? 'hosted' : 'anchored'}: the log is killed, and returns`, async (t) => {
    const made = await world.newChain(t, { hosted, profile: hosted ? 'nhe-1' : 'aat-ref-1' });
    const alerts = [];
    const onSecurityEvent = ({ type }) => {
      alerts.push(type);
      throw new Error('an observer that fails');
    };
    const recorder = await made.open({ log: { ...made.options.log, url: world.log.url }, onSecurityEvent });
    const [pay, expiring, waiting, look] = [spy(), spy(), spy(), spy()];
    await world.log.stop('SIGKILL');

    await refused(t, recorder.guard(PAY, pay)(1), 'not-recorded');
    await refused(t, recorder.guard(queued(50, { name: 'brief' }), expiring)(2), 'lease-expired');
    t.equal(await recorder.guard(LOOK, look)(3), 'done');
    const later = recorder.guard(queued(HOUR), waiting)(4);
    await whenQueued(recorder);
    t.match(recorder.status(), {
      witnessed: 0,
      failure: { reason: 'unreachable' },
      queue: [{ tool: 'save' }],
      obligations: [{ tool: 'look', owner: 'ops', overdue: false }],
    });
    await t.rejects(recorder.reconcile(), { code: 'unreachable' });
    t.same(made.story(), [
      ...['action.requested', 'recording.failed unreachable', 'action.denied not-recorded'],
      ...['action.requested', 'action.queued', 'action.expired lease-expired'],
      ...['action.requested', 'recording.degraded unreachable', 'action.completed'],
      ...['action.requested', 'action.queued'],
    ]);
    t.same(waiting.calls, []);

    await whenReady(await world.log.start());
    t.equal(await later, 'done');
    await until(() => recorder.status().obligations.length === 0, 'the obligation to close');
    t.match(await recorder.close(), { records: 15, witnessed: 15, failure: null });
    t.same([pay.calls, expiring.calls, look.calls, waiting.calls], [[], [], [3], [4]]);
    const reader = await member(world.log);
    const hostedEvent = async (_, slot) => JSON.parse((await reader.content(made.chain, slot + 1)).text);
    const events = hosted ? await Promise.all(made.records().map(hostedEvent)) : made.events();
    const closed = events.find((event) => event.event_type === 'recording.reconciled' && event.action_id);
    t.match(closed, { action_id: events[6].action_id, obligation: { owner: 'ops' }, outcome: { late: false } });
    t.same(alerts, ['recording.failed', 'recording.degraded', 'recording.reconciled', 'recording.reconciled']);
    t.same(queueFiles(made), []);
    t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
  });
}

t.test('fail closed takes nothing but a witnessed receipt of its own record', async (t) => {
  const change = (edit) => (real, request) =>
    request.method === 'POST' ? { status: 200, bytes: JSON.stringify(edit(real.json)) } : real;
  const uncosigned = (json) => ({ ...json, proof: json.proof.replace(/^— w\.example\.org .*\n/m, '') });
  let first;
  const links = {
    'not-witnessed': (real, { method }) => (method === 'POST' ? { ...real, status: 202 } : real),
    'no-quorum': change(uncosigned),
    'bad-answer': change((json) => (first ??= json)),
    'no-receipt': 'hung',
    unreachable: 'deaf',
  };
  for (const hosted of [false, true]) {
    const tryLink = async ([reason, state]) => {
      const made = await world.newChain(t, { hosted });
      const recorder = await made.open(state === 'hung' ? { receiptTimeoutMs: 1000 } : {});
      const tool = spy();
      made.link.state = state;
      // The relay needs one true receipt to send again.
      if (reason === 'bad-answer' && !first) await recorder.guard(PAY, spy())();
      await refused(t, recorder.guard(PAY, tool)(), 'not-recorded');
      t.same(tool.calls, []);
      t.ok(made.story().includes(`recording.failed ${reason}`), reason);
      made.link.state = 'up';
      await recorder.close();
      if (state !== 'hung') t.equal((await made.verify()).verdict, 'verified', 'a lost answer spoils nothing');
    };
    await Promise.all(Object.entries(links).map(tryLink));
  }
});

t.test('the queue is bounded, and a call can be withdrawn or lose its authority', async (t) => {
  const made = await world.newChain(t);
  const decision = { decision: 'allow', policyId: 'p', policyVersion: '1' };
  const recorder = await made.open({ maxQueued: 2, authorize: () => decision });
  const tool = spy();
  const save = recorder.guard(queued(HOUR), tool);
  made.link.state = 'down';

  await refused(t, save('x'.repeat(1024 * 1024)), 'queue-full');
  decision.expiresAt = new Date(Date.now() + 300);
  await refused(t, save(0), 'lease-expired');
  delete decision.expiresAt;

  const withdrawal = new AbortController();
  const [first, second] = [save(1, { signal: withdrawal.signal }), save(2)];
  await whenQueued(recorder, 2);
  await refused(t, save(3), 'queue-full');
  withdrawal.abort();
  await refused(t, first, 'cancelled');
  decision.decision = 'deny';
  made.link.state = 'up';
  await refused(t, second, 'denied');
  t.same([tool.calls, queueFiles(made), recorder.status().queue], [[], [], []]);
});

for (const profile of ['aat-ref-1', 'nhe-1']) {
  t.test(`${profile}: the queue and the obligations survive a restart`, async (t) => {
    const made = await world.newChain(t, { profile, hosted: true, contentKey: Buffer.alloc(32, 1) });
    made.link.state = 'down';
    let recorder = await made.open();
    await recorder.guard({ ...LOOK, onFailure: { ...LOOK.onFailure, deadlineMs: 1 } }, spy())();
    const tool = spy();
    const calls = [
      recorder.guard(queued(HOUR), tool)({ text: 'private' }),
      recorder.guard(queued(HOUR, { name: 'fleeting', resume: false }), tool)(2),
    ];
    const ends = Promise.allSettled(calls);
    await whenQueued(recorder, 2);
    t.equal(queueFiles(made).length, 1);
    t.notMatch(readFileSync(queueFiles(made)[0], 'utf8'), 'private');
    await recorder.close();
    t.match(await ends, [{ reason: { code: 'still-queued' } }, { reason: { code: 'cancelled' } }]);

    recorder = await made.open();
    t.match(recorder.status(), { queue: [{ tool: 'save' }], obligations: [{ tool: 'look', overdue: true }] });
    made.link.state = 'up';
    t.match(await recorder.reconcile(), { divergence: null, obligations: { length: 0 }, queue: { length: 1 } });
    t.ok(made.events().some(({ outcome }) => outcome.late === true));
    recorder.guard(queued(HOUR), tool);
    await until(() => made.story().at(-1) === 'action.completed', 'the queued call');
    await recorder.close();
    (await made.open()).guard(queued(HOUR), tool);
    t.same(tool.calls, [{ text: 'private' }]);
    t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
    t.same(await (await member(world.log)).records(made.chain), made.records());
  });
}

t.test('after a restart, a queued call does not run if', async (t) => {
  const realNow = Date.now;
  t.afterEach(() => (Date.now = realNow));
  const cases = {
    'its lease ran out': [() => (Date.now = () => realNow() + HOUR), 'action.expired lease-expired'],
    'the clock went back': [() => (Date.now = () => realNow() - HOUR), 'action.expired lease-expired'],
    'its parameters were changed': [
      ([path]) => writeFileSync(path, readFileSync(path, 'utf8').replace('ann', 'eve')),
      'action.denied not-recorded',
    ],
  };
  for (const [name, [meanwhile, ending]] of Object.entries(cases)) {
    t.test(name, async (t) => {
      const made = await world.newChain(t);
      made.link.state = 'down';
      const [recorder, tool] = [await made.open(), spy()];
      const call = t.rejects(recorder.guard(queued(HOUR), tool)('ann'), { code: 'still-queued' });
      await whenQueued(recorder);
      await Promise.all([recorder.close(), call]);
      meanwhile(queueFiles(made));
      made.link.state = 'up';
      (await made.open()).guard(queued(HOUR), tool);
      await until(() => made.story().includes(ending), ending);
      t.same([tool.calls, queueFiles(made)], [[], []]);
    });
  }
});

t.test('a lease is over when either clock says so', async (t) => {
  for (const clock of [Date, performance]) {
    const lease = new Lease(HOUR);
    lease.release();
    t.notOk(lease.isOver);
    const real = clock.now;
    clock.now = () => real.call(clock) + HOUR;
    const { isOver } = lease;
    clock.now = real;
    t.ok(isOver);
  }
});

t.test('a long outage of a hosted chain is sent from the file, in batches', fullOnly, async (t) => {
  const made = await world.newChain(t, { hosted: true, profile: 'nhe-1', contentKey: Buffer.alloc(32, 2) });
  made.link.state = 'down';
  const recorder = await made.open();
  const thinking = 'think '.repeat(500_000);
  await recorder.reasoning({ type: 'message', role: 'assistant', content: [{ type: 'thinking', thinking }] });
  const look = recorder.guard(LOOK, spy());
  await Promise.all(Array.from({ length: 400 }, (_, index) => look(index)));
  t.notMatch(readFileSync(`${made.file}.recorder/reasoning.jsonl`, 'utf8'), 'think think');
  made.link.state = 'up';
  t.match(await recorder.reconcile(), { sent: 1603, witnessed: 1603, obligations: { length: 0 } });
  const content = await (await member(world.log)).content(made.chain, 2);
  t.ok(content.json?.code === undefined && JSON.parse(content.text).blocks[0].text === thinking);
  t.equal((await made.verify()).verdict, 'verified');
});
