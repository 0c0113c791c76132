import t from 'tap';
import { blocks, printsAsShown, readersShell } from '../support/docs.js';

t.test("the README's commands do what it says", async (t) => {
  const shell = await readersShell(t);
  const lines = blocks('README.md', 'sh').flatMap((block) => block.trim().split('\n'));
  const commands = lines.filter((line) => !line.startsWith('npm '));
  t.ok(commands.length >= 10);
  const reports = new Map();
  for (const line of commands) {
    const { code, stdout } = await shell(line);
    const verdict = /# (.*)$/.exec(line)?.[1];
    t.equal(code, verdict?.startsWith('failed') ? 1 : 0, line);
    if (verdict) t.equal(stdout.split('\n')[0], verdict);
    reports.set(verdict, stdout);
  }
  printsAsShown(t, reports.get('failed: truncated'), blocks('README.md', 'text')[0], 'the report that it shows');
});
