import t from 'tap';
import { z } from 'zod';
import { anchorlogProgram } from '../../dist/src/cli/program.js';
import { witnessProgram } from '../../dist/witness/program.js';
import { page } from '../support/docs.js';
import { settingRows } from './generate/config.js';
import { generatePages } from './generate/pages.js';

const pages = generatePages();

/** The commands that `--help` lists below this one, each with its whole name. */
function commandsUnder(parent, parentName = parent.name()) {
  const listed = parent.createHelp().visibleCommands(parent);
  return listed
    .filter((command) => command.name() !== 'help')
    .flatMap((command) => {
      const name = `${parentName} ${command.name()}`;
      return [{ name, command }, ...commandsUnder(command, name)];
    });
}
const commands = [anchorlogProgram(), witnessProgram()].flatMap((program) => commandsUnder(program));

t.test('the generated pages are up to date; if not, run `npm run docs`', async (t) => {
  for (const [path, text] of pages) t.equal(page(path), text, path);
});

t.test('each command has a section that names all of its options', async (t) => {
  const text = pages.get('docs/reference/commands.md');
  const sections = text.split(/^#+ /m);
  const optionsOfSet = (name) => text.split(/^- |\n\n/m).find((item) => item.startsWith(`\`${name}\`:`));
  const incomplete = commands.filter(({ name, command }) => {
    const section = sections.find((one) => one.startsWith(`${name}\n`));
    const usage = section?.split('\n\n')[1].replace(/[A-Z]+-OPTIONS/g, optionsOfSet);
    return !section || command.options.some(({ long }) => !usage.match(/--[a-z-]+/g)?.includes(long));
  });
  t.ok(commands.some(({ name }) => name === 'anchorlog proof verify'));
  t.strictSame(
    incomplete.map(({ name }) => name),
    [],
  );
});

t.test('each command has a summary that fits on one line of --help', async (t) => {
  const unfit = commands.filter(({ command }) => !command.summary() || command.summary().length > 58);
  t.strictSame(
    unfit.map(({ name }) => name),
    [],
  );
});

t.test('a setting with no description stops the generator', async (t) => {
  const limits = z.strictObject({ depth: z.int() }).nullable().describe('Limits.');
  t.throws(() => settingRows(z.strictObject({ limits })), /limits\.depth needs a \.describe\(\)/);
});
