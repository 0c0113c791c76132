import t from 'tap';
import { blocks, readersShell } from '../support/docs.js';

t.test("the README's commands do what it says", async (t) => {
  const shell = await readersShell(t);
  const lines = blocks('README.md', 'sh').flatMap((block) => block.trim().split('\n'));
  const commands = lines.filter((line) => !line.startsWith('npm '));
  t.ok(commands.length >= 10);
  for (const line of commands) {
    const { code, stdout } = await shell(line);
    const verdict = /# (.*)$/.exec(line)?.[1];
    t.equal(code, verdict?.startsWith('failed') ? 1 : 0, line);
    if (verdict) t.equal(stdout.split('\n')[0], verdict);
  }
});

t.test("the library page's example runs", async (t) => {
  const shell = await readersShell(t);
  const example = blocks('docs/library.md', 'js')[0];
  t.same(await shell('cp vectors/sample.jsonl audit.jsonl; "$NODE" --input-type=module', example), {
    code: 0,
    stdout: 'true\nverified\n',
    stderr: '',
  });
});

t.test('the commands of the pages on hosted chains and authorship succeed', async (t) => {
  const shell = await readersShell(t);
  for (const path of ['docs/hosted.md', 'docs/authorship.md']) {
    const script = `set -e; anchorlog() { npx anchorlog "$@"; }\n${blocks(path, 'sh').join('')}`;
    t.match(await shell(script), { code: 0, stdout: /verified/ }, path);
  }
});
