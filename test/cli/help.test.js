import t from 'tap';
import { refuses } from '../support/cli.js';
import { ANCHORLOG, output, run, WITNESS } from '../support/commands.js';

/** Checks the help of a command and of all that it lists. @returns their names. */
async function checkHelp(t, name, program, path = []) {
  const help = await output(run(program, [...path, '--help']));
  t.match(help, `\nExample:\n  ${[name, ...path].join(' ')}`, [name, ...path].join(' '));
  const listing = /^Commands:\n((?: .*\n)+)/m.exec(help)?.[1] ?? '';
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
