import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ANCHORLOG, launch, ROOT, run, scratch, until } from '../support/commands.js';
import { startStack } from '../support/servers.js';

const page = (path) => readFileSync(join(ROOT, path), 'utf8');
const blocks = (path, language) =>
  Array.from(page(path).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms')), ([, code]) => code);

t.test("the README's commands do what it says", async (t) => {
  const cwd = scratch();
  symlinkSync(join(ROOT, 'vectors'), join(cwd, 'vectors'));
  const dev = launch(ANCHORLOG, ['dev', '--port', 0], { cwd });
  const ended = once(dev, 'close');
  t.teardown(() => dev.kill() && ended);
  await until(() => existsSync(join(cwd, '.anchorlog/env')), 'dev to start');

  const lines = blocks('README.md', 'sh').flatMap((block) => block.trim().split('\n'));
  const commands = lines.filter((line) => !line.startsWith('npm '));
  t.ok(commands.length >= 10);
  for (const line of commands) {
    const script = `. .anchorlog/env; ${line.replace('npx anchorlog', '"$NODE" "$MAIN"')}`;
    const env = { NODE: process.execPath, MAIN: ANCHORLOG };
    const { code, stdout } = await run('bash', ['-c', script], { cwd, env });
    const verdict = /# (.*)$/.exec(line)?.[1];
    t.equal(code, verdict?.startsWith('failed') ? 1 : 0, line);
    if (verdict) t.equal(stdout.split('\n')[0], verdict);
  }
});

t.test("the library page's example runs", async (t) => {
  const { env, folder } = await startStack(t);
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/anchorlog'));
  copyFileSync(join(ROOT, 'vectors/sample.jsonl'), join(folder, 'audit.jsonl'));
  writeFileSync(join(folder, 'example.mjs'), blocks('docs/library.md', 'js')[0]);
  t.same(await run(process.execPath, ['example.mjs'], { cwd: folder, env }), {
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
