import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { z } from 'zod';
import { textLines } from '../../dist/proofs/text-lines.js';
import { PendingActions } from '../../dist/src/recorder/pending-actions.js';
import { guardUnlisted } from '../../dist/src/recorder/recorder.js';
import { until } from '../support/commands.js';
import { PRINCIPAL, recorderWorld, spy } from '../support/recorders.js';

const world = await recorderWorld(t);
const HOUR = 3600_000;
const PAY = { name: 'pay', consequence: 'transfer' };
const SAVE = { name: 'save', consequence: 'write', onFailure: { mode: 'queue', leaseMs: HOUR } };
const LOOK = { name: 'look', consequence: 'read', onFailure: { mode: 'degraded', owner: 'ops', deadlineMs: HOUR } };
const decision = (decision) => ({ decision, policyId: 'p', policyVersion: '1' });
const never = () => new Promise(() => {});
const refused = (t, call, code) => t.rejects(call, { name: 'ActionRefused', code }, code);
const whenQueued = (recorder) => until(() => recorder.status().queue.length === 1, 'the queue');
const queueFiles = ({ file }) => readdirSync(`${file}.recorder/queue`);
const realNow = Date.now;
const skipAnHour = () => (Date.now = () => realNow() + HOUR + 1);
t.afterEach(() => (Date.now = realNow));

t.test('a line ends at LF alone', async (t) => {
  const lines = [];
  for await (const line of textLines(['a\u2028', 'b\u2029\rc\n\nd', '\ne'])) lines.push(line);
  t.same(lines, ['a\u2028b\u2029\rc', '', 'd', 'e']);
  const made = await world.newChain(t, { profile: 'nhe-1' });
  const recorder = await made.open();
  await recorder.guard({ ...PAY, resource: 'a\u2028b\u2029c' }, spy())();
  await recorder.close();
  t.equal((await made.open()).status().records, 2);
});

t.test('a call whose tool ran is never said to be refused', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const error = new Error('a timeout after sending');
  let runs = 0;
  const cutOff = (end) => () => ((made.link.state = 'down'), runs++, end());
  const fail = cutOff(() => Promise.reject(error));
  const backUp = () => ((made.link.state = 'up'), recorder.reconcile());

  const pay = recorder.guard(PAY, spy());
  const outer = recorder.guard({ ...PAY, name: 'outer' }, () => pay(NaN));
  await t.rejects(outer(), { code: 'inner-call-refused', cause: { code: 'bad-parameters' } });

  await t.rejects(recorder.guard({ ...PAY, name: 'throws', retries: 1 }, fail)(), error);
  t.equal(made.story().at(-1), 'action.denied not-recorded');
  await backUp();
  const reports = { ...PAY, name: 'reports', retries: 1, failed: () => true };
  t.equal(await recorder.guard(reports, cutOff(spy('no')))(), 'no');
  await backUp();

  const call = t.rejects(recorder.guard({ ...SAVE, retries: 1 }, fail)(), error);
  await whenQueued(recorder);
  t.same(queueFiles(made), [], 'no restart can run a queued retry');
  await Promise.all([recorder.close(), call]);
  t.same([runs, made.story().at(-1)], [3, 'action.denied cancelled']);
});

t.test('a retry does not start after the lease', async (t) => {
  const made = await world.newChain(t);
  made.link.state = 'down';
  const recorder = await made.open();
  let runs = 0;
  const call = recorder.guard({ ...SAVE, retries: 1, failed: () => true }, () => (skipAnHour(), ++runs))();
  await whenQueued(recorder);
  made.link.state = 'up';
  t.equal(await call, 1);
  t.ok(made.story().includes('action.expired lease-expired'));
});

t.test('a withdrawal is a refusal only if the disk has it', async (t) => {
  for (const isQueueAway of [true, false]) {
    const made = await world.newChain(t);
    made.link.state = 'down';
    const [recorder, tool, withdrawal] = [await made.open(), spy(), new AbortController()];
    const call = recorder.guard(SAVE, tool)(1, { signal: withdrawal.signal });
    await whenQueued(recorder);
    const moved = isQueueAway ? [made.file, `${made.file}.recorder/queue`] : [made.file];
    for (const path of moved) renameSync(path, `${path}.away`);
    withdrawal.abort();
    await t.rejects(call, { code: isQueueAway ? 'still-queued' : 'cancelled' });
    await t.rejects(recorder.close(), { code: 'file-changed' });
    for (const path of moved) renameSync(`${path}.away`, path);
    made.link.state = 'up';
    (await made.open()).guard(SAVE, tool);
    const ending = isQueueAway ? 'action.completed' : 'action.denied not-recorded';
    await until(() => made.story().includes(ending), ending);
    t.same(tool.calls, isQueueAway ? [1] : []);
  }
});

t.test('a name stands for one kind of tool', async (t) => {
  const made = await world.newChain(t, { authorize: () => decision('require-approval') });
  const recorder = await made.open();
  const approval = await recorder.guard(LOOK, spy()).approve(1, { by: PRINCIPAL });
  for (const other of [{ verb: 'pay' }, { consequence: 'transfer' }, { onFailure: undefined }, { retries: 1 }]) {
    t.throws(() => recorder.guard({ ...LOOK, ...other }, spy()), { code: 'bad-argument', message: /guarded already/ });
  }
  recorder.guard({ ...LOOK, verb: 'look', retries: 0 }, spy());
  recorder[guardUnlisted](PAY, spy(), {});
  t.match(recorder.coverage().tools, { length: 1, 0: LOOK });
  await recorder.close();
  const transfer = (await made.open()).guard({ ...LOOK, consequence: 'transfer' }, spy());
  await refused(t, transfer(1, { approval }), 'approval-mismatch');
});

t.test('a policy that hangs holds up neither a withdrawal nor closing', async (t) => {
  const made = await world.newChain(t);
  let [allowed, hanging] = [0, 0];
  const recorder = await made.open({ authorize: () => (allowed-- > 0 ? decision('allow') : (hanging++, never())) });
  const [tool, withdrawal] = [spy(), new AbortController()];
  const pay = recorder.guard(PAY, tool);
  const first = pay(1, { signal: withdrawal.signal });
  withdrawal.abort();
  await refused(t, first, 'cancelled');
  t.same(made.story(), ['action.requested', 'action.denied cancelled']);

  allowed = 1;
  const retried = recorder.guard({ ...PAY, name: 'retried', retries: 1, failed: () => true }, spy('no'));
  const calls = [retried()];
  await until(() => hanging === 2, 'the retry');
  [allowed, made.link.state] = [1, 'down'];
  calls.push(recorder.guard(SAVE, tool)(2), pay(3));
  const ends = Promise.allSettled(calls);
  await whenQueued(recorder);
  made.link.state = 'up';
  await until(() => hanging === 4, 'the queued call');
  await recorder.close();
  t.match(await ends, [{ value: 'no' }, { reason: { code: 'still-queued' } }, { reason: { code: 'cancelled' } }]);
  t.same(tool.calls, []);
});

t.test('without its key, a queue is left as it is', async (t) => {
  const made = await world.newChain(t, { contentKey: Buffer.alloc(32, 1) });
  made.link.state = 'down';
  const [recorder, tool] = [await made.open(), spy()];
  const call = t.rejects(recorder.guard(SAVE, tool)(1), { code: 'still-queued' });
  await whenQueued(recorder);
  await Promise.all([recorder.close(), call]);
  made.link.state = 'up';
  const files = () => [readFileSync(made.file), readFileSync(`${made.file}.recorder/owner.json`), queueFiles(made)];
  const before = files();
  for (const contentKey of [undefined, Buffer.alloc(32, 2)]) {
    await t.rejects(made.open({ contentKey }), { code: 'wrong-key' });
  }
  t.same(files(), before);
  (await made.open()).guard(SAVE, tool);
  await until(() => tool.calls.length === 1, 'the queued call');
});

t.test('an approved call degrades only once the file has been compared with the log', async (t) => {
  const made = await world.newChain(t, { authorize: () => decision('require-approval') });
  const [recorder, tool] = [await made.open(), spy()];
  const look = recorder.guard(LOOK, tool);
  const approval = await look.approve(1, { by: PRINCIPAL });
  const older = readFileSync(made.file);
  made.link.state = 'down';
  await look(1, { approval });
  await recorder.close();
  writeFileSync(made.file, older);
  await refused(t, (await made.open()).guard(LOOK, tool)(1, { approval }), 'not-recorded');
  t.same(tool.calls, [1]);
});

t.test('an overdue obligation is one event and one alert, across restarts', async (t) => {
  const alerts = [];
  const made = await world.newChain(t, { hosted: true, onSecurityEvent: ({ message }) => alerts.push(message) });
  const overdue = () => [made.story(), alerts].map((lines) => lines.filter((line) => /overdue/.test(line)).length);
  made.link.state = 'down';
  const recorder = await made.open();
  await recorder.guard(LOOK, spy())();
  t.same(overdue(), [0, 0]);
  skipAnHour();
  await until(() => overdue()[0] > 0, 'the event');
  await recorder.close();
  const next = await made.open();
  Date.now = realNow;
  made.link.state = 'up';
  t.same([(await next.reconcile()).obligations, overdue()], [[], [1, 1]]);
  await next.close();
  t.equal((await made.verify()).verdict, 'verified');
});

t.test('a call with bad options is refused on the record', async (t) => {
  const made = await world.newChain(t);
  const pay = (await made.open()).guard(PAY, spy());
  const cases = [{ task: '' }, null, { signal: 1 }, { evidence: Array(32).fill('\0'.repeat(1000)) }];
  for (const options of cases) await refused(t, pay(1, options), 'bad-options');
  t.same(
    made.story(),
    cases.flatMap(() => ['action.requested', 'action.denied bad-options']),
  );
});

t.test('assertGuarded looks into definitions and classes, and not into schemas', async (t) => {
  const recorder = await (await world.newChain(t)).open();
  const execute = recorder.guard(PAY, spy());
  const raw = spy();
  const schemas = {
    input: z.object({ a: z.string() }),
    shape: { a: z.string() },
    other: { '~standard': { raw }, raw },
  };
  const sound = { pay: { execute, ...schemas }, nested: { function: { execute } } };
  sound.pay.self = sound.pay;
  t.doesNotThrow(() => recorder.assertGuarded(sound));
  class Base {
    inherited() {}
  }
  class Kit extends Base {
    pay = execute;
    wipe() {}
  }
  const gaps = [
    [{ a: { execute, inner: { raw } }, b: { execute, hooks: [{ raw }] } }, /unrecorded: "a", "b"$/],
    [new Kit(), /unrecorded: "wipe", "inherited"$/],
  ];
  for (const [tools, message] of gaps) t.throws(() => recorder.assertGuarded(tools), { code: 'unguarded', message });
});

t.test('expired approvals do not pile up', async (t) => {
  const matters = new PendingActions();
  const grant = (approval_id, expires_at) => {
    const approval = { approval_id, decision: 'approved', expires_at };
    matters.apply({ event: { event_type: 'approval.resolved', authority: {}, approval }, salts: {} });
  };
  grant('lasting');
  grant('fresh', new Date(Date.now() + HOUR).toISOString());
  for (let id = 0; id < 5000; id++) grant(String(id), '2020-01-01T00:00:00Z');
  t.ok(matters.approvals.size <= 1000);
  t.ok(matters.approvals.has('lasting') && matters.approvals.has('fresh'));
});
