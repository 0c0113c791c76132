import t from 'tap';
import { page } from '../support/docs.js';

const TABLE = page('docs/reference/requirements.csv');
// Every cell is quoted. One may hold line ends, and a quote in it is doubled.
const CELL = /"((?:[^"]|"")*)"/g;
const ROW = new RegExp(`(?:${CELL.source},){4}${CELL.source}\n`, 'gy');

const lines = TABLE.match(ROW);
const [heading, ...rows] = lines.map((line) =>
  Array.from(line.matchAll(CELL), ([, cell]) => cell.replaceAll('""', '"')),
);

const titlesIn = (file) =>
  Array.from(page(file).matchAll(/\bt\.test\(\s*(['"`])((?:(?!\1).)*)\1/g), ([, , title]) => title);

t.test('the table of requirements is CSV in which a spreadsheet finds no formula', async (t) => {
  t.equal(lines.join(''), TABLE, 'each row has five quoted cells');
  t.strictSame(heading, ['Section', 'Requirement', 'Status', 'Feature', 'Tests']);
  t.strictSame(
    rows.flat().filter((cell) => /^\s*[=+@-]/.test(cell)),
    [],
  );
});

t.test('each test that the table of requirements names exists', async (t) => {
  t.ok(rows.length > 50, 'the table was found');
  for (const [, requirement, status, , tests] of rows) {
    t.match(status, tests === '' ? /^(Deployer|Not met)$/ : /^(Met|Partly|Deployer)$/, requirement);
    if (tests === '') continue;
    for (const named of tests.split('\n')) {
      const [, file, title] = /^(test\/\S+): (.+)$/.exec(named);
      t.ok(
        titlesIn(file).some((one) => one.includes(title)),
        named,
      );
    }
  }
});

t.test("the page's counts are those of the table", async (t) => {
  const text = page('docs/reference/requirements.md');
  const counted = {};
  for (const [, , status] of rows) counted[status] = (counted[status] ?? 0) + 1;
  const stated = Array.from(text.matchAll(/^\| ([\w ]+) \| (\d+) \|/gm), ([, status, count]) => [
    status,
    Number(count),
  ]);
  t.strictSame(Object.fromEntries(stated), counted);
  t.match(text, `lists ${rows.length} requirements`);
});
