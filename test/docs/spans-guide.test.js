import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { launch, ROOT, until } from '../support/commands.js';
import { follow, readersShell } from '../support/docs.js';

await skipFile(t, fullOnly);

t.test('record the spans of a program that uses the Vercel AI SDK', async (t) => {
  const shell = await readersShell(t);
  symlinkSync(join(ROOT, 'test/otlp/agent.js'), join(shell.cwd, 'agent.js'));
  let gateway;
  await follow(t, shell, 'record-spans', {
    async 'anchorlog gateway'(_, command) {
      gateway = launch('bash', ['-c', `. ./.variables; exec ${command.trim()} --listen 127.0.0.1:0`], shell);
      t.teardown(() => gateway.kill('SIGKILL'));
      let printed = '';
      gateway.stdout.on('data', (chunk) => (printed += chunk));
      await until(() => printed.includes('TOKEN'), 'the gateway');
      await shell(printed);
    },
    async 'anchorlog verify'(runBlock) {
      gateway.kill();
      await once(gateway, 'close');
      await runBlock();
    },
  });

  const text = readFileSync(join(shell.cwd, 'agent.jsonl'), 'utf8');
  t.notMatch(text, 'SECRET');
  const records = text.trim().split('\n').map(JSON.parse);
  t.same(records.map(({ action, outcome }) => `${action.verb} ${outcome.state}`).sort(), [
    'ai.generateText completed',
    'ai.generateText.doGenerate completed',
    'ai.generateText.doGenerate completed',
    'ai.streamText failed',
    'ai.streamText.doStream failed',
    'mail failed',
    'refund completed',
  ]);
  const recordOf = (verb) => records.find(({ action }) => action.verb === verb);
  t.match(recordOf('refund'), {
    actor: { id: 'support' },
    action: { tool_call_id: 'call-refund', parameters_digest: /^salted/ },
    outcome: { result_digest: /^salted/ },
  });
  t.has(recordOf('mail').outcome.claimed, { error_type: 'RangeError' });
  t.has(recordOf('ai.generateText.doGenerate').outcome.claimed, { model: 'scripted', input_tokens: 12 });
});
