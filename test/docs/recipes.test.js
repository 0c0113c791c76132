import { spawnSync } from 'node:child_process';
import t from 'tap';
import { blocks, readersShell } from '../support/docs.js';

const PAGE = 'docs/recipes.md';
const shell = await readersShell(t);
const lacking = (...programs) => programs.find((program) => spawnSync(program, ['--version']).error);
const noPython = lacking('python3');

/** Each line that prints says in a comment what. */
async function printsWhatItSays(t, command, code, comment) {
  const said = Array.from(code.matchAll(comment), ([, line]) => `${line}\n`);
  t.ok(said.length > 0);
  t.same(await shell(command, code), { code: 0, stdout: said.join(''), stderr: '' });
}

t.test('JavaScript', (t) =>
  printsWhatItSays(t, '"$NODE" --input-type=module', blocks(PAGE, 'js').join('\n'), /console\.log.*; \/\/ (.*)$/gm),
);

t.test('Python', { skip: noPython && 'needs python3' }, (t) =>
  printsWhatItSays(t, 'python3 -', blocks(PAGE, 'python')[0], /^print.* # (.*)$/gm),
);

for (const script of blocks(PAGE, 'sh')) {
  const missing = script.includes('jobs.log') ? noPython : script.includes('curl') && lacking('curl', 'jq');
  t.test(script.trim().split('\n').at(-1), { skip: missing && `needs ${missing}` }, async (t) => {
    t.match(await shell(script), { code: 0, stdout: /^verified\n/ });
  });
}
