import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { messageOf } from '../../proofs/errors.js';
import { print, remark } from './terminal.js';

export const EXIT = { ok: 0, failed: 1, wrongCall: 2, unconfirmed: 3 } as const;

export const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

export function createProgram(name: string, description: string): Command {
  return new Command(name).description(description).version(version).exitOverride();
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
      const tokens = path ? await (await import('./read-tokens-file.js')).readReadTokens(path) : undefined;
      command.setOptionValue('readTokens', tokens);
    });
}

/**
 * Every error ends as one line on standard error and exit code 2, and with `--json` also as `{error}` on standard
 * output. An action that means 1 or 3 sets `process.exitCode` itself.
 */
export async function runProgram(program: Command): Promise<void> {
  // A usage error can stop the parser before it gets to --json, so the arguments decide until they are parsed.
  let wantsJson = process.argv.find((argument) => argument === '--json' || argument === '--') === '--json';
  program.hook('preAction', (_, command) => void (wantsJson = command.getOptionValue('json') === true));
  // A reader that has seen enough, such as `head`, closes the pipe.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') return;
    remark(`${program.name()}: cannot write the output: ${error.message}`);
    process.exit(EXIT.wrongCall);
  });
  try {
    await program.parseAsync();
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
