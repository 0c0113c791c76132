import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ROOT } from '../support/commands.js';
import { blocks, page, readersShell } from '../support/docs.js';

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

t.test('every link in the manual leads to a page and a heading', async (t) => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  for (const path of ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)]) {
    for (const [, file, heading] of page(path).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)) {
      const target = file ? join(dirname(path), file) : path;
      const headings = Array.from(page(target).matchAll(/^#+ (.*)$/gm), ([, title]) => slug(title));
      t.ok(!heading || headings.includes(heading), `${path}: ${file}#${heading ?? ''}`);
    }
  }
});
