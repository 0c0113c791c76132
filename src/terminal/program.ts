// This folder has the terminal code that `anchorlog` and `anchorlog-witness` share: exit codes, errors, tables,
// progress bars and completion. Start at `runProgram`. Text from users and servers must be printed through `output.ts`,
// which escapes control codes.

import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { messageOf } from '../../proofs/errors.js';
import { print, printStderr, withoutTokens } from './output.js';

export const EXIT = { ok: 0, failed: 1, wrongCall: 2, unconfirmed: 3 } as const;

export const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

export function createProgram(name: string, description: string): Command {
  const program = new Command(name).description(description).version(version).exitOverride();
  program.configureOutput({ outputError: (text) => usageErrorLines(text).forEach(printStderr) });
  return program.configureHelp({ subcommandTerm: (command) => command.name() });
}

/** Commander repeats an unknown option as typed, and may add a suggestion. The option's value may be a secret. */
function usageErrorLines(text: string): string[] {
  const [, error, suggestion] = /^(.*?)(?:\n(\(Did you mean [\w ,-]*\?\)))?\n?$/s.exec(text)!;
  const masked = error!.replace(/^(error: unknown option '(?:--[^=]*=|-[^-])).+'$/s, "$1…'");
  return suggestion ? [masked, suggestion] : [masked];
}

/**
 * Returns a function that imports a module when it is called, and then calls the export `name`. This keeps one
 * command's imports from slowing down the start of the others.
 */
export function lazily<Name extends string, Module extends Record<Name, (...args: never[]) => Promise<unknown>>>(
  load: () => Promise<Module>,
  name: Name,
): Module[Name] {
  return (async (...args: never[]) => (await load())[name](...args)) as Module[Name];
}

export function withExample(command: Command, ...lines: readonly string[]): Command {
  return command.addHelpText('after', `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`);
}

/** Adds `--read-tokens` to a command. Before the action runs, the option's path is replaced by the file's tokens. */
export function withReadTokens(command: Command): Command {
  const help = 'a file with the token for each log or witness that is not public';
  return command
    .addOption(new Option('--read-tokens <file>', help).env('ANCHORLOG_READ_TOKENS'))
    .hook('preAction', async () => {
      const path = command.getOptionValue('readTokens') as string | undefined;
      // Import this only when needed, because zod is slow to load and most calls have no such file.
      const tokens = path ? await (await import('../files/read-tokens-file.js')).readReadTokens(path) : undefined;
      command.setOptionValue('readTokens', tokens);
    });
}

/**
 * Runs a program. Every error ends as one line on standard error and exit code 2, and with `--json` also as `{error}`
 * on standard output. An action that needs exit code 1 or 3 sets `process.exitCode` itself.
 */
export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  // A usage error can stop the parser before it gets to --json, so look at the raw arguments until they are parsed.
  let wantsJson = args.find((argument) => argument === '--json' || argument === '--') === '--json';
  program.hook('preAction', (_, command) => void (wantsJson = command.getOptionValue('json') === true));
  // EPIPE is not a failure: a reader such as `head` closes the pipe when it has seen enough.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    printStderr(`${program.name()}: cannot write the output: ${error.message}`);
    process.exit(EXIT.wrongCall);
  });
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) printStderr(`${program.name()}: ${messageOf(error)}`);
    process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.ok : EXIT.wrongCall;
    // Print the error on one line, so that it also fits the commands that print one JSON object per line.
    if (wantsJson && process.exitCode === EXIT.wrongCall)
      print(JSON.stringify({ error: withoutTokens(errorText(error)) }));
    // An open IPC channel to a parent, such as `anchorlog dev`, would keep this process alive.
    if (process.connected) process.disconnect();
  }
}

function errorText(error: unknown): string {
  if (!(error instanceof CommanderError)) return messageOf(error);
  // Commander has shown the help in place of a message.
  return error.code === 'commander.help'
    ? 'a known command is needed'
    : usageErrorLines(error.message)
        .join('\n')
        .replace(/^error: /, '');
}
