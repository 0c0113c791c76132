import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { output, run } from '../support/commands.js';
import { call, mockServer, startStack } from '../support/servers.js';
import { numberIn, published } from './size.js';
import { formatRow } from './table.js';

t.test('a tiny run beside a peer prints every row with its ratio, and checks what it filled', fullOnly, async (t) => {
  const { log, token } = await startStack(t, { witnesses: [] });
  const peer = await mockServer(t, async (request, response, body) =>
    response.end((await call(log.url + request.url, { token, body: body.length > 0 ? body : undefined })).bytes),
  );
  const args = ['--peer', peer, '--peer-folder', log.folder, '--peer-library', 'echo 1000', '--rounds', 1];
  const printed = await output(run(join(import.meta.dirname, 'main.js'), [...args, '--scale', 0.001]));
  t.equal(printed.match(/^\|.*\| [\d.,]+× \| [≥≤] [\d.]+× \| (yes|no) \|$/gm).length, 62);
  t.equal(printed.match(/^fsck: /gm).length, 29);
});

t.test('writes that a log does not publish, and a figure that is not one, fail the run', async (t) => {
  let size = 5;
  const log = { url: await mockServer(t, (_, response) => response.end(`origin\n${size}\n`)) };
  const keeping = (count) => published(log, () => ((size += count), { steps: 3 }), 0);
  t.same(await keeping(3), { steps: 3 });
  await t.rejects(keeping(2), /took 3 writes, and grew by 2/);
  t.equal(numberIn('1000.5\n', 'it'), 1000.5);
  for (const text of ['', '\n', 'ok', undefined]) t.throws(() => numberIn(text, 'it'), /it is not a number/);
});

t.test('a row says whether its target is met', async (t) => {
  const row = { work: 'w', ours: 1500, baseline: 1000, unit: '/s' };
  t.equal(formatRow({ ...row, atLeast: 1.3 }), '| w | 1,500/s | 1,000/s | 1.5× | ≥ 1.3× | yes |');
  t.equal(formatRow({ ...row, atMost: 1.3 }), '| w | 1,500/s | 1,000/s | 1.5× | ≤ 1.3× | no |');
  t.match(formatRow({ ...row, ours: [2000, 900, 1500] }), '| 1,500/s (900 to 2,000) | 1,000/s | 1.5× |');
  t.equal(formatRow({ ...row, baseline: undefined, atMost: 1.3 }), '| w | 1,500/s | - | - | ≤ 1.3× | - |');
});
