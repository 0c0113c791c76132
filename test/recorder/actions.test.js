import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import t from 'tap';
import { ActionRefused, parsePolicy, Recorder } from '../../dist/src/index.js';
import { sized } from '../runner/modes.js';
import { member } from '../support/hosted.js';
import { AGENT, PRINCIPAL, recorderWorld, spy } from '../support/recorders.js';

const world = await recorderWorld(t);
const REFUND = { name: 'refund', consequence: 'transfer', resource: ({ order }) => `order/${order}` };
const decision = (decision, more) => ({ decision, policyId: 'refunds', policyVersion: '17', ...more });
const refused = (t, call, code) => t.rejects(call, { name: 'ActionRefused', code }, code);

for (const profile of ['aat-ref-1', 'nhe-1']) {
  for (const hosted of [false, true]) {
    t.test(`${profile}, ${hosted ? 'hosted' : 'anchored'}: a call is witnessed before it runs`, async (t) => {
      const made = await world.newChain(t, { profile, hosted });
      const recorder = await made.open({
        release: { software: 'shop 4.2', model: 'm-1', policyBundle: 'b-9' },
        authorize: ({ parameters }) => decision('allow', { attributes: { small: parameters.amount < 100 } }),
      });
      const options = { ...REFUND, verb: 'pay', release: { adapter: 'bank 2' }, evidence: ({ id }) => [`bank:${id}`] };
      const refund = recorder.guard(options, async () => {
        t.match(await made.verify(), { verdict: 'verified', covered: 1 }, 'the witness has the request already');
        return { id: 'r1' };
      });
      t.same(await refund({ order: 7, amount: 31.5, note: 'secret' }, { task: 't1', evidence: ['ticket:3'] }), {
        id: 'r1',
      });
      t.same(await recorder.close(), { records: 2, witnessed: 2, failure: null, queue: [], obligations: [] });
      t.match(await made.verify(), { verdict: 'verified', records: 2, findings: { length: 0 } });

      const [request, outcome] = made.events();
      const salted = Buffer.from(
        made.notes(hosted && profile === 'nhe-1' ? 'salts' : 'actions')[0].salts.parameters,
        'hex',
      );
      const digest = createHash('sha256').update(salted).update('{"amount":31.5,"note":"secret","order":7}');
      const action = { verb: 'pay', resource: 'order/7', consequence: 'transfer', argument_count: 3 };
      const shared = {
        ...{ action_id: request.action_id, task_id: 't1', actor: AGENT, on_behalf_of: PRINCIPAL },
        action: { ...action, parameters_digest: `salted-sha256:${digest.digest('hex')}` },
        authority: { decision: 'allow', policy_id: 'refunds', policy_version: '17', attributes: { small: true } },
        release: { software: 'shop 4.2', model: 'm-1', policy_bundle: 'b-9', adapter: 'bank 2' },
      };
      t.has(request, { ...shared, event_type: 'action.requested', evidence_refs: ['ticket:3'] });
      t.has(outcome, { ...shared, event_type: 'action.completed', evidence_refs: ['ticket:3', 'bank:r1'] });
      t.match(outcome.outcome, { state: 'completed', result_digest: /^salted-sha256:/ });
      t.notMatch(readFileSync(made.file, 'utf8') + JSON.stringify(made.notes()), 'secret');
      t.equal(statSync(`${made.file}.recorder/actions.jsonl`).mode & 0o077, 0);
      if (hosted) t.same(await (await member(world.log)).records(made.chain), made.records());
    });
  }
}

t.test('many calls at once make one chain', async (t) => {
  const length = sized(t, '600 calls at once', { short: 50, full: 600 });
  for (const hosted of [false, true]) {
    const made = await world.newChain(t, { hosted });
    const recorder = await made.open();
    const refund = recorder.guard(REFUND, async ({ order }) => order);
    const orders = Array.from({ length }, (_, order) => order);
    t.same(await Promise.all(orders.map((order) => refund({ order }))), orders);
    await recorder.close();
    t.match(await made.verify(), { verdict: 'verified', records: 2 * length, findings: { length: 0 } });
  }
});

t.test('failures and retries', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const error = Object.assign(new RangeError('card 4111 is blocked'), { code: 'E_CARD' });
  const seen = [];
  const flaky = recorder.guard({ ...REFUND, retries: 2, failed: (result) => result === 'no' }, (parameters, call) => {
    seen.push([parameters.order++, call.actionId]);
    if (seen.length === 1) throw error;
    return seen.length === 2 ? 'no' : 'yes';
  });
  t.equal(await flaky({ order: 1 }), 'yes');
  t.same(seen, Array(3).fill([1, made.events()[0].action_id]), 'each attempt gets what was recorded');
  await t.rejects(
    recorder.guard({ ...REFUND, name: 'broken', retries: 1 }, () => Promise.reject(error))({ order: 2 }),
    error,
  );
  await recorder.close();

  const twice = ['action.requested', 'action.failed threw', 'action.retried'];
  t.same(made.story(), [...twice, 'action.failed', 'action.retried', 'action.completed', ...twice, twice[1]]);
  t.same(
    made.events().map(({ outcome }) => outcome.attempt),
    [1, 1, 2, 2, 3, 3, 1, 1, 2, 2],
  );
  t.same(made.events()[1].outcome.error, { name: 'RangeError', code: 'E_CARD' });
  t.notMatch(readFileSync(made.file, 'utf8'), 'is blocked');
  t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
});

t.test('only a clear "allow" runs the tool', async (t) => {
  const made = await world.newChain(t);
  let answer;
  const recorder = await made.open({ authorize: () => answer() });
  const tool = spy();
  const refund = recorder.guard(REFUND, tool);
  const cases = [
    [() => decision('deny'), 'denied'],
    [() => Promise.reject(new Error('down')), 'denied'],
    [() => true, 'denied'],
    [() => decision('Allow'), 'denied'],
    [() => decision('allow', { expiresAt: new Date(NaN) }), 'denied'],
    [() => decision('allow', { attributes: { big: 'x'.repeat(70_000) } }), 'denied'],
    [() => decision('require-approval'), 'approval-required'],
    [() => decision('allow', { expiresAt: new Date(Date.now() - 1) }), 'authority-expired'],
  ];
  for (const [given, code] of cases) {
    answer = given;
    await refused(t, refund({ order: 1 }), code);
    t.match(made.events().at(-1).outcome, { state: 'denied', reason: code });
  }
  answer = () => decision('allow');
  await refused(t, refund({ order: 1 }, { signal: AbortSignal.abort() }), 'cancelled');
  t.same(tool.calls, []);
});

t.test('parameters that a digest could not bind are refused, on the record', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const tool = spy(new Map());
  const guarded = recorder.guard({ name: 'send', consequence: 'transfer' }, tool);
  const cycle = {};
  cycle.self = cycle;
  for (const to of [new Map(), new Date(), NaN, 1n, () => {}, [undefined], '\ud800', cycle]) {
    await refused(t, guarded({ to }), 'bad-parameters');
  }
  t.equal(made.story().filter((line) => line === 'action.denied bad-parameters').length, 8);
  await refused(t, recorder.guard(REFUND, tool)(null), 'bad-parameters');
  t.same(tool.calls, []);

  const odd = JSON.parse('{"__proto__": {"a": 1}, "toJSON": 1, "😀": "\\u0000"}');
  const changing = { to: 'ann' };
  const calls = [guarded(), guarded(odd), guarded(changing)];
  changing.to = 'eve';
  await Promise.all(calls);
  t.strictSame(tool.calls, [undefined, odd, { to: 'ann' }]);
  t.equal(made.story().at(-1), 'action.completed', 'a result that is not JSON is recorded without a digest');
});

for (const profile of ['aat-ref-1', 'nhe-1']) {
  t.test(`${profile}: an approval is for one call with exactly its parameters`, async (t) => {
    const made = await world.newChain(t, {
      profile,
      hosted: true,
      authorize: async () => decision('require-approval'),
    });
    let recorder = await made.open();
    const tool = spy();
    let refund = recorder.guard(REFUND, tool);
    const [parameters, by] = [
      { order: 7, amount: 5 },
      { type: 'human', id: 'boss' },
    ];
    const approval = await refund.approve(parameters, { by, task: 't' });
    const spare = await refund.approve(parameters, { by });
    const old = await refund.approve(parameters, { by, expiresAt: new Date(Date.now() - 1) });

    const how = { approval, task: 't' };
    await refused(t, refund({ order: 7, amount: 500 }, how), 'approval-mismatch');
    await refused(t, refund({ order: 7, amount: '5' }, how), 'approval-mismatch');
    await refused(t, refund(parameters, { ...how, task: 'other' }), 'approval-mismatch');
    await refused(t, refund(parameters, { ...how, onBehalfOf: by }), 'approval-mismatch');
    await refused(t, recorder.guard({ ...REFUND, name: 'charge' }, tool)(parameters, how), 'approval-mismatch');
    await refused(t, refund(parameters, { approval: 'made-up' }), 'approval-invalid');
    await refused(t, refund(parameters, { approval: old }), 'authority-expired');
    t.same(tool.calls, []);

    const race = await Promise.allSettled([1, 2, 3].map(() => refund({ amount: 5, order: 7 }, how)));
    t.same(race.map(({ reason }) => reason?.code).sort(), ['approval-invalid', 'approval-invalid', undefined]);
    t.ok(race.some(({ reason }) => reason instanceof ActionRefused));

    await recorder.close();
    recorder = await made.open();
    refund = recorder.guard({ ...REFUND, retries: 3, failed: () => true }, tool);
    await refused(t, refund(parameters, how), 'approval-invalid');
    await refund(parameters, { approval: spare });
    t.same(tool.calls, [parameters, parameters], 'an unused one outlives a restart, and allows no retry');
    t.has(made.events().at(-1).approval, { approval_id: spare, approver: by });
    await recorder.close();
    t.match(await made.verify(), { verdict: 'verified', findings: { length: 0 } });
  });
}

t.test('coverage', async (t) => {
  const made = await world.newChain(t);
  const queue = { mode: 'queue', leaseMs: 1000 };
  const recorder = await made.open({ onFailure: { write: queue } });
  const refund = recorder.guard(REFUND, spy());
  const save = recorder.guard({ name: 'save', consequence: 'write', retries: 1 }, spy());
  recorder.guard({ name: 'odd', consequence: 'constructor' }, spy());
  t.same(recorder.coverage().tools, [
    { name: 'refund', verb: 'refund', consequence: 'transfer', onFailure: { mode: 'fail-closed' }, retries: 0 },
    { name: 'save', verb: 'save', consequence: 'write', onFailure: queue, retries: 1 },
    { name: 'odd', verb: 'odd', consequence: 'constructor', onFailure: { mode: 'fail-closed' }, retries: 0 },
  ]);

  for (const tools of [{ refund, save }, [refund], new Map([['a', { schema: {}, execute: save }]]), new Set([save])]) {
    t.doesNotThrow(() => recorder.assertGuarded(tools));
  }
  class Shell {
    name = 'shell';
    execute = save;
    run() {}
  }
  const another = (await (await world.newChain(t)).open()).guard(REFUND, spy());
  const gaps = [
    [{ refund, mail: spy(), wrapped: (given) => refund(given) }, /unrecorded: "mail", "wrapped"$/],
    [[refund, new Shell(), { name: 'remote' }, null], /unrecorded: "shell", "remote", "3"$/],
    [{ another }, /"another"/],
    [[], /no tool was given/],
  ];
  for (const [tools, message] of gaps) t.throws(() => recorder.assertGuarded(tools), { code: 'unguarded', message });
});

t.test('a wrong set-up is refused by name', async (t) => {
  const { options, open } = await world.newChain(t);
  const unwitnessed = parsePolicy(`log ${world.log.vkey}\nquorum none\n`);
  const cases = [
    [{ onfailure: {} }, /onfailure/],
    [{ onFailure: { read: { mode: 'degraded', deadlineMs: 5 } } }, /onFailure.read.owner/],
    [{ onFailure: { read: { mode: 'queue' } } }, /leaseMs/],
    [{ chain: '_events' }, /chain/],
    [{ log: { ...options.log, policy: undefined } }, /log.policy/],
    [{ log: { ...options.log, policy: unwitnessed } }, /asks for no witness/],
    [{ log: { ...options.log, url: world.log.url, token: 'wrong' } }, /answered 401/],
    [{ log: { ...options.log, tenant: 'other' } }, /tenant "acme"/],
    [{ file: `${options.file}/below` }, /cannot use the recorder's files/],
  ];
  for (const [wrong, message] of cases) await t.rejects(Recorder.open({ ...options, ...wrong }), { message });
  const recorder = await open({ log: { ...options.log, policy: unwitnessed, trustLog: true } });
  await t.rejects(recorder.reasoning({}), /nhe-1/);
  const tool = recorder.guard(REFUND, spy());
  await recorder.close();
  await t.rejects(tool({ order: 1 }), { code: 'closed' });
});

t.test('a result that `failed` cannot judge has an unknown effect, and is not retried', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  const result = { error: 'declined' };
  const check = ({ data }) => data.status !== 'ok';
  let runs = 0;
  const guard = (failed, tool) => recorder.guard({ name: 'pay', consequence: 'transfer', retries: 2, failed }, tool);
  for (const failed of [check, async (result) => check(result), async () => false]) {
    t.equal(await guard(failed, () => (runs++, result))(), result);
  }
  const stream = await guard(check, () => (runs++, ReadableStream.from([result])))();
  for await (const item of stream) t.equal(item, result);
  await recorder.close();

  t.equal(runs, 4);
  t.strictSame(made.story(), Array(4).fill(['action.requested', 'action.failed result-unjudged']).flat());
  for (const { outcome } of made.events().filter(({ event_type }) => event_type === 'action.failed')) {
    t.match(outcome, { state: 'failed', effect: 'unknown', result_digest: /^\w+/ });
  }
  t.match(await made.verify(), { verdict: 'verified' });
});

t.test('an approval that names a function fits no other, even after a restart', async (t) => {
  const made = await world.newChain(t);
  const [options, tool] = [{ name: 'delete', consequence: 'write' }, spy()];
  const first = await made.open();
  const evidence = ['ticket:7', 'function:crm.delete'];
  const approval = await first.guard(options, tool).approve(7, { by: PRINCIPAL, evidence });
  await first.close();
  const remove = (await made.open()).guard(options, tool);
  await refused(t, remove(7, { approval, evidence: ['function:bank.delete'] }), 'approval-mismatch');
  await refused(t, remove(7, { approval }), 'approval-mismatch');
  await remove(7, { approval, evidence: ['function:crm.delete'] });
  t.strictSame(tool.calls, [7]);
});
