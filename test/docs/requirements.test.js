import t from 'tap';
import { page } from '../support/docs.js';

const rows = page('docs/requirements.md')
  .split('\n')
  .filter((line) => /^\| [AN][: ]/.test(line))
  .map((line) => line.slice(2, -2).split(' | '));

const titlesIn = (file) =>
  Array.from(page(`test/${file}`).matchAll(/\bt\.test\(\s*(['"`])((?:(?!\1).)*)\1/g), ([, , title]) => title);

t.test('each test that the table of requirements names exists', async (t) => {
  t.ok(rows.length > 50, 'the table was found');
  for (const [, requirement, status, , tests] of rows) {
    t.match(status, tests === 'None' ? /^(Deployer|Not met)$/ : /^(Met|Partly|Deployer)$/, requirement);
    if (tests === 'None') continue;
    for (const named of tests.split('<br>')) {
      const [, file, title] = /^`(.+)` “(.+)”$/.exec(named);
      t.ok(
        titlesIn(file).some((one) => one.includes(title)),
        named,
      );
    }
  }
});
