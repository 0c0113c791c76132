import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ROOT } from '../support/commands.js';
import { page } from '../support/docs.js';

const INDEX = 'docs/README.md';

const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(folder, name));
const PAGES = filesIn('docs', /\.md$/);

/** A comment in a block of code is no heading, and brackets in one are no link. */
const withoutCodeBlocks = (text) => text.replace(/^ *```.*?^ *```/gms, '');

/** The relative links in the text of the page at `path`, each as a path from the root with any `#heading`. */
function linksIn(text, path) {
  const prose = withoutCodeBlocks(text).replace(/`[^`]*`/g, '');
  return Array.from(prose.matchAll(/\]\(([^)]*)\)/g), ([, link]) => link)
    .filter((link) => !/^https?:/.test(link))
    .map((link) => (link.startsWith('#') ? path + link : join(dirname(path), link)));
}

/** The name by which GitHub links to each heading. */
const headingsIn = (text) =>
  Array.from(withoutCodeBlocks(text).matchAll(/^#+ (.*)$/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBroken(link) {
  const [file, heading] = link.split('#');
  return !existsSync(join(ROOT, file)) || (heading !== undefined && !headingsIn(page(file)).includes(heading));
}

t.test('every relative link leads to a file and a heading', async (t) => {
  for (const path of ['README.md', 'CHANGELOG.md', ...PAGES]) {
    t.strictSame(linksIn(page(path), path).filter(isBroken), [], path);
  }
});

t.test('a broken link would be found', async (t) => {
  const text =
    '[a](#exit-codes) [b](#nothing) [`c`](../../README.md) [d](nothing.md) `[e](code)` [f](https://a.example)';
  const folder = 'docs/reference';
  t.strictSame(linksIn(text, `${folder}/commands.md`).filter(isBroken), [
    `${folder}/commands.md#nothing`,
    `${folder}/nothing.md`,
  ]);
});

t.test('the index links to every page', async (t) => {
  const linked = linksIn(page(INDEX), INDEX).map((link) => link.split('#')[0]);
  t.strictSame(
    PAGES.filter((path) => path !== INDEX && !linked.includes(path)),
    [],
  );
});

t.test('every page that the code names exists', async (t) => {
  const files = ['proofs', 'src', 'witness', 'test'].flatMap((folder) => filesIn(folder, /\.(ts|js|html|css)$/));
  const mentions = ['eslint.config.js', ...files].flatMap((file) =>
    Array.from(page(file).matchAll(/(?<![\w/])docs\/[\w/-]+\.md(#[\w-]+)?/g), ([link]) => ({ file, link })),
  );
  t.ok(mentions.length > 0);
  t.strictSame(
    mentions.filter(({ link }) => isBroken(link)),
    [],
  );
});
