import { join } from 'node:path';
import t from 'tap';
import { killWriter } from '../hook/events.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { until } from '../support/commands.js';
import { follow, lacking, readersShell } from '../support/docs.js';

await skipFile(t, fullOnly);

const shell = await readersShell(t);

t.test('record a coding agent', (t) => {
  t.teardown(() => killWriter(join(shell.cwd, 'coding.jsonl')));
  return follow(t, shell, 'record-a-coding-agent');
});

t.test('record over HTTP', { skip: lacking('curl', 'jq') }, async (t) => {
  t.teardown(() => killWriter(join(shell.cwd, 'jobs.jsonl')));
  await follow(t, shell, 'record-over-http', {
    async 'anchorlog gateway'(runBlock, script) {
      await runBlock(`${script.trim()} --listen 127.0.0.1:0 > printed 2>&1 &`);
      await until(async () => (await shell('grep -q TOKEN printed && . ./printed')).code === 0, 'the gateway');
    },
  });
  await until(async () => (await shell('anchorlog verify jobs.jsonl --chain jobs')).code === 0, 'the chain to verify');
  t.match(await shell('jq -r .event_type jobs.jsonl'), { stdout: /^action.requested\naction.completed\n$/ });
});
