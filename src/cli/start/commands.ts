// This folder has the commands that a new user tries first. Start with this file, which declares them.
// `demo` and `dev` set up a log and a witness of their own, and touch no files outside their own folder.

import type { Command } from 'commander';
import { addCompletionCommand } from '../../terminal/completion.js';
import { lazily, withExample } from '../../terminal/program.js';
import { helpText } from '../options.js';
import { wholeNumber } from '../parsers.js';

export function addStartCommands(program: Command): void {
  program.commandsGroup('Get started:');
  addDemoCommand(program);
  addDevCommand(program);
  addCompletionCommand(program);
  program.helpCommand(true);
}

function addDemoCommand(program: Command): void {
  const description = helpText(`
    Start a log and a witness in a temporary folder, anchor a sample chain, and show the verdicts on an edited, a cut
    and a rebuilt copy.`);
  withExample(program.command('demo'), 'anchorlog demo')
    .summary('show how an edited, cut or rebuilt chain is caught')
    .description(description)
    .action(lazily(() => import('./demo.js'), 'runDemo'));
}

function addDevCommand(program: Command): void {
  const description = helpText(`
    Run a log and a mirror on this machine as two processes, and set them up on first use. If one is killed, the other
    goes on. The tenant is "dev".`);
  withExample(program.command('dev'), 'anchorlog dev --dir .anchorlog --port 7300')
    .summary('run a log and a witness on this machine')
    .description(description)
    .option(
      '--dir <dir>',
      'where to keep both, and to write "policy", "env", "log.pid" and "witness.pid"',
      '.anchorlog',
    )
    .option(
      '--port <port>',
      "the log's port; the witness takes the next; 0 for any free ones",
      wholeNumber(0, 65_534),
      7300,
    )
    .action(lazily(() => import('./dev.js'), 'runDev'));
}
