import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy } from '../../dist/proofs/tlog/policy-text.js';
import { Recorder } from '../../dist/src/recorder/recorder.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, scratch } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { PARAMETERS, startProviders, TURNS } from './providers.js';

const [stack, clients] = await Promise.all([startStack(t), startProviders(t)]);
const linesOf = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

async function open(chain) {
  const file = join(scratch(), 'agent.jsonl');
  const log = { url: stack.log.url, token: stack.token, policy: parsePolicy(stack.policy) };
  const parties = { actor: { type: 'agent', id: 'agt_1' }, onBehalfOf: { type: 'organization', id: 'org_1' } };
  return { file, recorder: await Recorder.open({ file, chain, profile: 'nhe-1', log, ...parties }) };
}

t.test('from each SDK, through a guarded tool, to a chain that verifies and is joined by request_id', async (t) => {
  const { file, recorder } = await open('sdks');
  const paid = [];
  const pay = recorder.guard(
    { name: 'pay', consequence: 'transfer' },
    async (parameters) => void paid.push(parameters),
  );
  const turns = [];
  for (const turn of TURNS) {
    for (const ask of Object.values(turn.ways)) {
      const { requestId, toolCalls } = await recorder.reasoning(await ask(clients), { task: 'invoices' });
      await pay(toolCalls[0].parameters, { task: 'invoices', requestId });
      turns.push({ ...turn, requestId });
    }
  }
  await recorder.close();
  t.strictSame(
    paid,
    turns.map(() => PARAMETERS),
  );
  const verdict = await anchorlog(['verify', file, '--chain', 'sdks'], { env: stack.env });
  t.match(verdict, { code: 0, stdout: /^verified/ });

  const notes = ['actions', 'reasoning'].flatMap((name) => linesOf(`${file}.recorder/${name}.jsonl`));
  const contentOf = (entry) => JSON.parse(notes.find(({ head }) => head === entry.entry_hash).text);
  for (const { requestId, format, provider, blocks } of turns) {
    const [reasoning, ...actions] = linesOf(file).filter((entry) => entry.request_id === requestId);
    t.has(reasoning, { capture_mode: 'reasoning', provider, model: 'm1', token_count: 42 });
    t.strictSame(contentOf(reasoning), { format, response_id: 'r1', blocks });
    t.strictSame(
      actions.map((entry) => contentOf(entry).event_type),
      ['action.proposed', 'action.requested', 'action.completed'],
    );
  }
});

t.test("analyze reads the recorder's chain, with its content and without", async (t) => {
  const { file, recorder } = await open('analysed');
  const [look, pay] = Object.entries({ look: 'read', pay: 'transfer' }).map(([name, consequence]) =>
    recorder.guard({ name, consequence }, async () => 'done'),
  );
  for (let step = 0; step < 24; step++) {
    const usage = { output_tokens_details: { thinking_tokens: 300 + step } };
    const { requestId } = await recorder.reasoning({ type: 'message', content: [], usage });
    await look({ step }, { requestId });
  }
  await pay(PARAMETERS);
  await recorder.close();
  const report = async (...args) => JSON.parse((await anchorlog(['analyze', ...args, '--json'])).stdout);

  const flag = { tool: 'pay', consequence: 'transfer', reasoning: null, measured_by: 'content', complexity: 13.28 };
  t.has(await report(file), { actions: 25, without_content: 0, flagged: 1, flags: [flag] });
  t.has(await report(file, '--sensitivity', 'read=2', 'transfer=8'), { flags: [{ complexity: 26.56 }] });
  t.has(await report(fileOf(readFileSync(file))), { actions: 50, without_content: 50, flagged: 2 });

  const actions = `${file}.recorder/actions.jsonl`;
  writeFileSync(actions, readFileSync(actions, 'utf8').replace('transfer', 'read'));
  refuses(t, await anchorlog(['analyze', file]), /does not match its "content_hash"/, 1);
});
