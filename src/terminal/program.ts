import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { messageOf } from '../../proofs/errors.js';
import { print, remark } from './output.js';

// This folder has what both commands need of a terminal: exit codes, errors, tables, progress and completion. Text
// from users and servers goes out through `output.ts`, so that it cannot act as control codes.

export const EXIT = { ok: 0, failed: 1, wrongCall: 2, unconfirmed: 3 } as const;

export const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

export function createProgram(name: string, description: string): Command {
  const program = new Command(name).description(description).version(version).exitOverride();
  return program.configureHelp({ subcommandTerm: (command) => command.name() });
}

/** Stands in for a function of a module, and loads the module at the first call. Other commands never load it. */
export function lazily<Name extends string, Module extends Record<Name, (...args: never[]) => Promise<unknown>>>(
  load: () => Promise<Module>,
  name: Name,
): Module[Name] {
  return (async (...args: never[]) => (await load())[name](...args)) as Module[Name];
}

export function withExample(command: Command, ...lines: readonly string[]): Command {
  return command.addHelpText('after', `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`);
}

/** The action finds the file's content, not its name, in `readTokens`. */
export function withReadTokens(command: Command): Command {
  const help = 'a file with the token for each log or witness that is not public';
  return command
    .addOption(new Option('--read-tokens <file>', help).env('ANCHORLOG_READ_TOKENS'))
    .hook('preAction', async () => {
      const path = command.getOptionValue('readTokens') as string | undefined;
      // Its schema library is slow to load, and most calls do without.
      const tokens = path ? await (await import('../files/read-tokens-file.js')).readReadTokens(path) : undefined;
      command.setOptionValue('readTokens', tokens);
    });
}

/**
 * Every error ends as one line on standard error and exit code 2, and with `--json` also as `{error}` on standard
 * output. An action that means 1 or 3 sets `process.exitCode` itself.
 */
export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  // A usage error can stop the parser before it gets to --json, so the arguments decide until they are parsed.
  let wantsJson = args.find((argument) => argument === '--json' || argument === '--') === '--json';
  program.hook('preAction', (_, command) => void (wantsJson = command.getOptionValue('json') === true));
  // A reader that has seen enough, such as `head`, closes the pipe.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    remark(`${program.name()}: cannot write the output: ${error.message}`);
    process.exit(EXIT.wrongCall);
  });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) remark(`${program.name()}: ${messageOf(error)}`);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.wrongCall;
    // On one line, which also suits the commands that print an object on each.
    if (wantsJson && process.exitCode === EXIT.wrongCall) print(JSON.stringify({ error: errorText(error) }));
    if (process.connected) process.disconnect();
  }
}

function errorText(error: unknown): string {
  if (!(error instanceof CommanderError)) return messageOf(error);
  // Commander has shown the help in place of a message.
  return error.code === 'commander.help' ? 'a known command is needed' : error.message.replace(/^error: /, '');
}
