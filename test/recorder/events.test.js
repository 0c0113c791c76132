import { cpSync, createReadStream } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ExactNumber } from '../../dist/proofs/json/exact-number.js';
import { parsePolicy, verifyChain } from '../../dist/src/index.js';
import { OutcomeUnknown } from '../../dist/src/recorder/errors.js';
import { observe } from '../../dist/src/recorder/recorder.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { anchorlog, scratch, until } from '../support/commands.js';
import { auditsCleanly, digestOf, recorderWorld, spy } from '../support/recorders.js';
import { makeToken } from '../support/servers.js';

await skipFile(t, fullOnly);
const world = await recorderWorld(t);
const ASK = { name: 'ask', consequence: 'write' };
const observed = (state) => ({ tool: { name: 'seen' }, call: {}, parameters: { n: 1 }, result: 'r', state });

for (const profile of ['aat-ref-1', 'nhe-1']) {
  for (const hosted of [false, true]) {
    t.test(`${profile}, ${hosted ? 'hosted' : 'anchored'}: every reader takes input and observed calls`, async (t) => {
      const env = { ...world.env, ANCHORLOG_TENANT: `${profile}-${hosted}` };
      env.ANCHORLOG_TOKEN = await makeToken(world.log, env.ANCHORLOG_TENANT, [hosted ? 'append' : 'anchor']);
      const made = await world.newChain(t, { profile, hosted });
      const options = {
        log: { ...made.options.log, url: world.log.url, token: env.ANCHORLOG_TOKEN },
        roll: { bytes: 1 },
      };
      const recorder = await made.open(options);
      const crashed = join(scratch(), 'audit.jsonl');
      await recorder.guard(ASK, async (_, { recordInput }) => {
        await recordInput({ payee: 'ann' });
        t.match(recorder.status(), { records: 2, witnessed: 2 }, 'the input is witnessed before it is used');
      })({});
      await recorder[observe](['completed', 'failed', 'unknown'].map(observed));
      t.match(await recorder.close(), { records: 6, witnessed: 6, failure: null });
      t.match(await (await made.open(options)).close(), { records: 6 }, 'a restart finds nothing open');
      cpSync(dirname(made.file), dirname(crashed), { recursive: true });
      t.match(await (await made.open({ ...options, file: crashed })).close(), { records: 6 }, 'nor does a copy');

      t.match(await anchorlog(['reconcile', made.file], { env }), { code: 0, stdout: /all 6 records/ });
      await auditsCleanly(t, made, env);
      if (profile !== 'nhe-1' || hosted) return;
      const { stdout } = await anchorlog(['analyze', made.file, '--json']);
      t.hasStrict(JSON.parse(stdout), { entries: 6, actions: 1 });
    });
  }
}

t.test("input has its own digest, under the call's ID, and ends with its call", async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  let late;
  const ask = recorder.guard(ASK, async (_, { recordInput }) => {
    await t.rejects(recordInput(new Map()), { code: 'bad-argument' });
    await recordInput({ payee: 'ann' });
    // This comes while the outcome is being written.
    late = new Promise(setImmediate).then(() => recordInput('late')).catch((error) => error.code);
  });
  await ask({}, { toolCallId: 'call_1' });
  t.equal(await late, 'closed');
  await recorder.close();
  t.strictSame(made.story(), ['action.requested', 'action.continued', 'action.completed']);
  const [request, input] = made.events();
  t.equal(input.outcome.input_digest, digestOf(made.notes()[1].salts.input, '{"payee":"ann"}'));
  for (const event of made.events()) t.has(event, { action_id: request.action_id, action: { tool_call_id: 'call_1' } });
});

t.test("without a receipt, input follows the call's failure policy", async (t) => {
  const answer = async (onFailure, whileWaiting) => {
    const made = await world.newChain(t);
    const recorder = await made.open();
    const code = await recorder.guard({ ...ASK, onFailure }, (_, { recordInput }) => {
      made.link.state = 'down';
      void whileWaiting?.(made, recorder);
      return recordInput('yes').catch((error) => error.code);
    })();
    made.link.state = 'up';
    t.match(await recorder.close(), { obligations: { length: 0 }, failure: null });
    return [code, made.story().some((line) => line.startsWith('recording.degraded'))];
  };
  const comeBack = (made, recorder) => until(() => recorder.status().failure).then(() => (made.link.state = 'up'));
  t.strictSame(await answer({ mode: 'fail-closed' }), ['not-recorded', false]);
  t.strictSame(await answer({ mode: 'queue', leaseMs: 200 }), ['not-recorded', false]);
  t.strictSame(await answer({ mode: 'queue', leaseMs: 60_000 }, comeBack), [undefined, false]);
  t.strictSame(await answer({ mode: 'degraded', owner: 'ops', deadlineMs: 60_000 }), [undefined, true]);
});

t.test('a tool that closing waits for can still record input', async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  let closing;
  await recorder.guard(ASK, (_, { recordInput }) => ((closing = recorder.close()), recordInput('yes')))();
  t.match(await closing, { records: 3, witnessed: 3 });
});

t.test('a crash after input leaves one interrupted call', async (t) => {
  const made = await world.newChain(t);
  const crashed = await world.newChain(t, { chain: made.chain });
  const recorder = await made.open();
  await recorder.guard(ASK, async (_, { recordInput }) => {
    await recordInput('yes');
    made.link.state = 'down';
    cpSync(dirname(made.file), dirname(crashed.file), { recursive: true });
  })();
  await (await crashed.open()).close();
  t.strictSame(crashed.story().slice(1, 3), ['action.continued', 'action.failed interrupted']);
  t.equal(crashed.events()[2].outcome.input_digest, undefined);
});

t.test('an outcome that the tool does not know is a failure whose effect is unknown', async (t) => {
  const made = await world.newChain(t);
  const ask = (await made.open()).guard(ASK, () => Promise.reject(new OutcomeUnknown('no-answer')));
  await t.rejects(ask(), { code: 'no-answer' });
  t.strictSame(made.events()[1].outcome, { attempt: 1, state: 'failed', reason: 'no-answer', effect: 'unknown' });
});

t.test('a number that a double cannot hold stays exact for the digest, the policy and the tool', async (t) => {
  const [made, tool] = [await world.newChain(t), spy()];
  const id = new ExactNumber('12345678901234567891');
  const authorize = ({ parameters }) => ({
    decision: 'allow',
    policyId: 'p',
    policyVersion: '1',
    attributes: parameters,
  });
  const recorder = await made.open({ authorize });
  await recorder.guard({ ...ASK, resource: ({ id }) => `order/${id}` }, tool)({ id });
  await recorder.close();
  t.hasStrict(made.events()[0], {
    action: { resource: `order/${id}`, parameters_digest: digestOf(made.notes()[0].salts.parameters, `{"id":${id}}`) },
    authority: { attributes: { id: '12345678901234567891' } },
  });
  t.equal(tool.calls[0].id, id);
  t.match(await made.verify(), { verdict: 'verified' });
});

t.test('a recorder that was opened in an outage names the tenant once the log answers', async (t) => {
  const made = await world.newChain(t, {
    onFailure: { write: { mode: 'degraded', owner: 'ops', deadlineMs: 60_000 } },
  });
  made.link.state = 'down';
  const recorder = await made.open();
  await recorder.guard(ASK, spy())();
  const unnamed = made.records().length;
  made.link.state = 'up';
  await recorder.close();
  const later = made.records().slice(unnamed);
  t.match(later[0], { event_type: 'recording.reconciled' });
  t.strictSame(new Set(later.map(({ tenant }) => tenant)), new Set(['acme']));
  const asOther = { policy: parsePolicy(world.policy), tenant: 'other', chain: made.chain };
  t.match(await verifyChain(createReadStream(made.file), asOther), { verdict: 'failed', reason: 'chain-mismatch' });
});

t.test("records name the token's tenant as soon as it is known", async (t) => {
  const made = await world.newChain(t, {
    onFailure: { write: { mode: 'degraded', owner: 'ops', deadlineMs: 60_000 } },
  });
  const tenants = () => [...new Set(made.records().map(({ tenant }) => tenant))];
  const session = async (state, more) => {
    made.link.state = state;
    const recorder = await made.open(more);
    await recorder.guard(ASK, spy())();
    return recorder;
  };
  await (await session('down')).close();
  t.strictSame(tenants(), [undefined], 'a new chain cannot know it while the log is away');
  await (await session('up')).close();
  const known = made.records().length;
  await (await session('down')).close();
  t.ok(made.records().length > known);
  t.strictSame(
    new Set(
      made
        .records()
        .slice(known - 1)
        .map(({ tenant }) => tenant),
    ),
    new Set(['acme']),
  );
  await (await session('up')).close();
  t.match(await made.verify(), { verdict: 'verified' });

  const asOther = { policy: parsePolicy(world.policy), tenant: 'other', chain: made.chain };
  t.match(await verifyChain(createReadStream(made.file), asOther), { verdict: 'failed', reason: 'chain-mismatch' });
  const log = { ...made.options.log, url: world.log.url, token: await makeToken(world.log, 'other') };
  await t.rejects(made.open({ log }), { code: 'diverged', message: /tenant "acme", not "other"/ });
});
