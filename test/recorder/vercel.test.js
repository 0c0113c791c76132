import { generateText, jsonSchema, simulateReadableStream, stepCountIs, streamText, tool } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import t from 'tap';
import { z } from 'zod';
import { fullOnly } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { blocks } from '../support/docs.js';
import { digestOf, recorderWorld } from '../support/recorders.js';
import { collect } from './providers.js';

const world = await recorderWorld(t);
const DAY = '2026-03-01T00:00:00.000Z';

/** A model that makes these calls, as `{name: input}`, and then says "done". */
function scripted(calls) {
  const turn = ({ prompt }) => {
    const isFirst = prompt.at(-1).role === 'user';
    const content = Object.entries(isFirst ? calls : {}).map(([toolName, input]) => {
      return { type: 'tool-call', toolCallId: `id-${toolName}`, toolName, input: JSON.stringify(input) };
    });
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    return { content, finishReason: { unified: isFirst ? 'tool-calls' : 'stop' }, usage, warnings: [] };
  };
  const doStream = async (request) => {
    const { content, finishReason, usage } = turn(request);
    return { stream: simulateReadableStream({ chunks: [...content, { type: 'finish', finishReason, usage }] }) };
  };
  const model = new MockLanguageModelV3({ doGenerate: async (request) => turn(request), doStream });
  return { model, prompt: 'Go.', stopWhen: stepCountIs(2) };
}

function agentTools(ran) {
  async function* report() {
    ran.push('report');
    yield 'half';
    yield 'whole';
  }
  return {
    book: tool({
      inputSchema: z.object({
        on: z.iso.datetime().transform((text) => new Date(text)),
        seat: z.string().transform(BigInt).optional(),
      }),
      needsApproval: () => false,
      toModelOutput: () => ({ type: 'text', value: 'booked' }),
      execute: ({ on }, sdk) => (ran.push({ on, sdk }), { on }),
    }),
    report: tool({ inputSchema: jsonSchema({}, { validate: (value) => ({ success: true, value }) }), execute: report }),
    wrapped: tool({ inputSchema: z.object({}), execute: () => report() }),
  };
}
const CALLS = { book: { on: DAY }, report: {}, wrapped: {} };
const outputsOf = (results) => Object.fromEntries(results.map(({ toolName, output }) => [toolName, output]));

t.test('generateText: each call is recorded, and the tool gets what the SDK gave', async (t) => {
  const [made, ran, { signal }] = [await world.newChain(t), [], new AbortController()];
  const recorder = await made.open();
  const rules = { book: { consequence: 'commitment', resource: ({ on }) => `day/${on}` } };
  const tools = recorder.guardVercelTools(agentTools(ran), rules, (call) => ({ task: call.experimental_context }));
  recorder.assertGuarded(tools);
  const calls = { ...CALLS, book: { on: DAY, seat: '12345678901234567891' } };
  const { steps } = await generateText({ ...scripted(calls), tools, abortSignal: signal, experimental_context: 't1' });
  await recorder.close();

  t.strictSame(outputsOf(steps[0].toolResults), { book: { on: new Date(DAY) }, report: 'whole', wrapped: 'whole' });
  const { on, sdk } = ran.find((call) => call.sdk);
  t.strictSame(on, new Date(DAY));
  t.match(sdk, { toolCallId: 'id-book', messages: [{ role: 'user' }], abortSignal: AbortSignal });
  t.strictSame(made.story().sort(), [...Array(3).fill('action.completed'), ...Array(3).fill('action.requested')]);
  const [request, outcome] = made.records().filter(({ action }) => action.tool === 'book');
  const saltsOf = ({ hash }) => made.notes().find(({ head }) => head === hash).salts;
  t.has(request, {
    task_id: 't1',
    action: { tool_call_id: 'id-book', consequence: 'commitment', resource: `day/${DAY}` },
  });
  const input = `{"on":"${DAY}","seat":12345678901234567891}`;
  t.equal(request.action.parameters_digest, digestOf(saltsOf(request).parameters, input));
  t.equal(outcome.outcome.result_digest, digestOf(saltsOf(outcome).result, `{"on":"${DAY}"}`));
  t.match(await made.verify(), { verdict: 'verified', records: 6 });
});

t.test("the guide's lines record the tools", fullOnly, async (t) => {
  const made = await world.newChain(t);
  const names = { recorder: await made.open(), generateText, ...agentTools([]), ...scripted({ report: {} }) };
  const [lines] = blocks('docs/guides/record-an-agent.md', 'ts');
  await new Function(...Object.keys(names), `return (async () => {${lines}})()`)(...Object.values(names));
  t.strictSame(made.story(), ['action.requested', 'action.completed']);
});

t.test('a tool that runs elsewhere, or was replaced, does not pass for guarded', async (t) => {
  const recorder = await (await world.newChain(t)).open();
  const client = tool({ inputSchema: z.object({}), onInputAvailable() {} });
  const search = { type: 'provider', id: 'maker.search', args: {}, inputSchema: z.object({}) };
  const { book, ...tools } = recorder.guardVercelTools({ ...agentTools([]), client, search });
  const changed = {
    renamed: { ...book, title: 'Book' },
    swapped: { ...book, execute() {} },
    more: { ...book, run() {} },
  };
  t.throws(
    () => recorder.assertGuarded({ ...tools, ...changed }),
    /unrecorded: "client", "search", "swapped", "more"$/,
  );
  t.strictSame(
    recorder.coverage().tools.map(({ name, consequence }) => `${name} ${consequence}`),
    ['book unclassified', 'report unclassified', 'wrapped unclassified'],
  );
  t.throws(() => recorder.guardVercelTools({ client }, { client: {} }), { code: 'bad-argument', message: /"client"/ });
});

t.test('streamText: a streaming tool still streams, and one that throws has failed', fullOnly, async (t) => {
  const made = await world.newChain(t);
  const recorder = await made.open();
  async function* execute() {
    yield 'half';
    throw new RangeError('broken');
  }
  const tools = recorder.guardVercelTools({ ...agentTools([]), broken: tool({ inputSchema: z.object({}), execute }) });
  const parts = await collect(streamText({ ...scripted({ ...CALLS, broken: {} }), tools }).fullStream);
  await recorder.close();
  const seen = (name) =>
    parts
      .filter(({ type, toolName }) => toolName === name && type !== 'tool-call')
      .map(({ output, error, preliminary }) => (preliminary ? `${output}…` : (output ?? error.name)));
  t.strictSame(['book', 'report', 'wrapped', 'broken'].map(seen), [
    [{ on: new Date(DAY) }],
    ['half…', 'whole…', 'whole'],
    ['whole'],
    ['half…', 'RangeError'],
  ]);
  const outcomes = made.events().filter(({ event_type }) => event_type !== 'action.requested');
  t.strictSame(Object.fromEntries(outcomes.map(({ action, outcome }) => [action.tool, outcome.state])), {
    ...{ book: 'completed', report: 'completed', wrapped: 'completed', broken: 'failed' },
  });
  t.match(await made.verify(), { verdict: 'verified', records: 8 });
});

t.test('a call that waits is withdrawn by the signal, and does not run on changed input', fullOnly, async (t) => {
  const [made, ran, abort] = [await world.newChain(t), [], new AbortController()];
  const recorder = await made.open();
  const tools = recorder.guardVercelTools(agentTools(ran), {
    report: { onFailure: { mode: 'queue', leaseMs: 600_000 } },
  });
  const input = { on: new Date(DAY) };
  const changed = tools.book.execute(input, { toolCallId: '' });
  input.on.setUTCFullYear(2027);
  await t.rejects(changed, { code: 'content-mismatch' });

  made.link.state = 'down';
  const running = generateText({ ...scripted({ report: {} }), tools, abortSignal: abort.signal }).catch(() => {});
  await until(() => recorder.status().queue.length === 1);
  abort.abort();
  await running;
  t.equal(made.story().at(-1), 'action.denied cancelled');
  t.strictSame(ran, []);
  made.link.state = 'up';
});

t.test('with the log killed, no tool runs', async (t) => {
  const [made, ran] = [await world.newChain(t), []];
  const recorder = await made.open({ log: { ...made.options.log, url: world.log.url } });
  const tools = recorder.guardVercelTools(agentTools(ran));
  await world.log.stop('SIGKILL');
  const { steps } = await generateText({ ...scripted(CALLS), tools });
  const parts = [...steps[0].content, ...(await collect(streamText({ ...scripted(CALLS), tools }).fullStream))];
  t.strictSame(
    parts.filter(({ type }) => type === 'tool-error').map(({ error }) => error.code),
    Array(6).fill('not-recorded'),
  );
  t.strictSame(ran, []);
});
