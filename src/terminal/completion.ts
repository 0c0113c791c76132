import { Argument, type Command } from 'commander';
import { print } from './output.js';
import { withExample } from './program.js';

/** Each shell passes the words up to the cursor to `__complete`, and offers file names if that prints nothing. */
const SCRIPTS: Record<string, (name: string) => string[]> = {
  bash: (name) => [
    `_${name}() { COMPREPLY=($(${name} __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}")); }`,
    `complete -o default -F _${name} ${name}`,
  ],
  zsh: (name) => [
    `_${name}() { compadd -- $(${name} __complete -- "\${(@)words[2,CURRENT]}") || _files; }`,
    `compdef _${name} ${name}`,
  ],
  fish: (name) => [
    `complete -c ${name} -a '(${name} __complete -- (commandline -opc)[2..] (commandline -ct | string collect -a))'`,
  ],
};

export function addCompletionCommand(program: Command): void {
  const name = program.name();
  withExample(program.command('completion'), `eval "$(${name} completion bash)"`, `${name} completion fish | source`)
    .summary('print a script for tab completion in a shell')
    .description("Print a script that completes commands and options. Load it in your shell's start-up file.")
    .addArgument(new Argument('<shell>', 'which shell').choices(Object.keys(SCRIPTS)))
    .action((shell: string) => print(...SCRIPTS[shell]!(name)));

  program
    .command('__complete', { hidden: true })
    .argument('[words...]')
    .action((words: string[]) => {
      const typed = words.at(-1) ?? '';
      print(...findCompletions(program, words.slice(0, -1), typed).filter((word) => word.startsWith(typed)));
    });
}

/** Returns the words that may come next. @param before the complete words before the one that is being `typed`. */
function findCompletions(program: Command, before: readonly string[], typed: string): string[] {
  if (before.includes('--')) return [];
  const command = before.reduce(
    (parent, word) => parent.commands.find((one) => one.name() === word) ?? parent,
    program,
  );
  const help = command.createHelp();
  const options = help.visibleOptions(command);
  const needsValue = options.find(({ long, required }) => required && long === before.at(-1));
  if (needsValue) return needsValue.argChoices ?? [];
  if (typed.startsWith('-')) return options.flatMap(({ long }) => long ?? []);
  return command.registeredArguments[0]?.argChoices ?? help.visibleCommands(command).map((one) => one.name());
}
