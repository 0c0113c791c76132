import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { anchorlog, output, ROOT, witnessCommand } from '../support/commands.js';
import { page } from '../support/docs.js';

const PAGES = readdirSync(join(ROOT, 'docs'))
  .filter((name) => name.endsWith('.md'))
  .map((name) => `docs/${name}`);

/** A comment in a block of code is no heading. */
const prose = (path) => page(path).replace(/^ *```.*?^ *```/gms, '');
const linksIn = (text) => Array.from(text.matchAll(/\]\(([^)]*)\)/g), ([, link]) => link);
const anchorsOf = (path) =>
  Array.from(prose(path).matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

t.test('every relative link leads to a file and a heading', async (t) => {
  for (const path of ['README.md', ...PAGES]) {
    const broken = linksIn(prose(path)).filter((link) => {
      if (/^https?:/.test(link)) return false;
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(path), file) : path;
      return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    });
    t.same(broken, [], path);
  }
});

t.test('the README lists each page once', async (t) => {
  t.same(linksIn(page('README.md').split('\n## Manual\n')[1]).sort(), PAGES.toSorted());
});

for (const [program, run] of Object.entries({ anchorlog, 'anchorlog-witness': witnessCommand })) {
  t.test(`each command of ${program} has its usage in docs/commands.md`, async (t) => {
    const listed = (await output(run(['--help']))).split('\nCommands:\n')[1].split('\n\n')[0];
    const commands = listed.match(/(?<=^ {2})[a-z-]+/gm).filter((name) => name !== 'help');
    const usage = page('docs/commands.md');
    t.same(new Set(usage.match(new RegExp(`(?<=^${program} )[a-z-]+`, 'gm'))), new Set(commands));
  });
}
