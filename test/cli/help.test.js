import t from 'tap';
import { refuses } from '../support/cli.js';
import { ANCHORLOG, output, run, WITNESS } from '../support/commands.js';

/** Checks the help of a command and of all that it lists. @returns their names. */
async function checkHelp(t, name, program, path = []) {
  const help = await output(run(program, [...path, '--help']));
  const call = [name, ...path].join(' ');
  t.match(help, new RegExp(`\nExample:\n  (eval "\\$\\()?${call}`), call);
  const listing = help.replace(/^(Arguments|Options|Example):(\n .*)+/gm, '');
  const found = [path.join(' ')];
  for (const command of listing.match(/(?<=^ {2})(?!help)[a-z-]+/gm) ?? []) {
    found.push(...(await checkHelp(t, name, program, [...path, command])));
  }
  return found;
}

for (const [name, program, sample] of [
  ['anchorlog', ANCHORLOG, 'proof verify'],
  ['anchorlog-witness', WITNESS, 'add-log'],
]) {
  t.test(`every command of ${name} has help with an example`, async (t) => {
    t.ok((await checkHelp(t, name, program)).includes(sample), 'the walk reached the subcommands');
    refuses(t, await run(program, ['nonsense']), /unknown command/);
    refuses(t, await run(program, []), /Usage:/);
  });
}

t.test('the commands are listed under eight headings', async (t) => {
  const help = await output(run(ANCHORLOG, ['--help']));
  const headings = help.match(/^\S.*:$/gm).filter((heading) => !/^(Options|Example):/.test(heading));
  t.equal(headings.length, 8);
  t.notOk(headings.includes('Commands:'), 'none is left over');
  t.match(help, /^Check a trail:\n {2}verify /m);
});
