import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { extractReasoning } from '../../dist/src/recorder/reasoning/extract.js';
import { fullOnly } from '../runner/modes.js';
import { ROOT, run } from '../support/commands.js';
import { API_KEY, ASK, collect, PARAMETERS, startProviders, THOUGHT, TURNS } from './providers.js';

const clients = await startProviders(t);

for (const { ways, ...expected } of TURNS) {
  for (const [way, ask] of Object.entries(ways)) {
    t.test(`${expected.format}, ${way}`, async (t) => {
      const toolCalls = [{ id: 'c1', name: 'pay', parameters: PARAMETERS }];
      const found = extractReasoning(await ask(clients));
      t.strictSame(found, { ...expected, model: 'm1', responseId: 'r1', tokenCount: 42, toolCalls });
    });
  }
}

t.test(
  "OpenAI's assembler keeps only the last reasoning delta, which is why the docs ask for the chunks",
  async (t) => {
    const completion = await clients.openai.chat.completions.stream(ASK).finalChatCompletion();
    t.strictSame(extractReasoning(completion).blocks, [{ type: 'text', text: THOUGHT.at(-1) }]);
  },
);

t.test('what is not yet a response is unknown, and is left for its owner to use', async (t) => {
  const unknown = (value) => ({ format: 'unknown', blocks: [{ type: 'unknown', value }] });
  const promise = clients.anthropic.messages.create(ASK);
  t.match(extractReasoning(promise), unknown(/promise/));
  t.equal((await promise).id, 'r1');
  const stream = await clients.openai.chat.completions.create({ ...ASK, stream: true });
  t.match(extractReasoning(stream), unknown(/stream/));
  t.equal(extractReasoning(await collect(stream)).tokenCount, 42);
  const events = await collect(clients.anthropic.messages.create({ ...ASK, stream: true }));
  t.strictSame(extractReasoning(events).blocks, unknown(events).blocks);
});

t.test('a client that is passed by mistake does not give away its key', async (t) => {
  for (const client of Object.values(clients)) t.notMatch(JSON.stringify(extractReasoning(client)), API_KEY);
});

t.test("the shapes fit the SDKs' types", fullOnly, async (t) => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node';
  const tsc = join(ROOT, 'node_modules/typescript/lib/tsc.js');
  const { code, stdout } = await run(tsc, [...flags.split(' '), 'test/recorder/sdk-types.ts'], { cwd: ROOT });
  t.strictSame({ code, stdout }, { code: 0, stdout: '' });
});

t.test('nothing that is shipped imports an SDK', async (t) => {
  const files = readdirSync(join(ROOT, 'dist'), { recursive: true }).filter((name) => /\.[jt]s$/.test(name));
  const importsSdk = (name) =>
    /['"](@anthropic-ai\/|@ai-sdk\/|@google\/genai|openai\/)|(from |import\()['"](openai|ai)['"]/.test(
      readFileSync(join(ROOT, 'dist', name), 'utf8'),
    );
  t.ok(files.includes('src/recorder/reasoning/extract.d.ts'));
  t.strictSame(files.filter(importsSdk), []);
});
