import type { Command } from 'commander';
import { addCompletionCommand } from '../../terminal/completion.js';
import { lazily, withExample } from '../../terminal/program.js';
import { wholeNumber } from '../parsers.js';

// This folder has the commands with which a new user begins. They touch nothing but their own folder.

export function addStartCommands(program: Command): void {
  program.commandsGroup('Get started:');
  addTrialCommands(program);
  addCompletionCommand(program);
  program.helpCommand(true);
}

function addTrialCommands(program: Command): void {
  withExample(program.command('demo'), 'anchorlog demo')
    .description('anchor a sample chain, then edit, cut and rebuild it, and show each verdict')
    .action(lazily(() => import('./demo.js'), 'runDemo'));

  withExample(program.command('dev'), 'anchorlog dev --dir .anchorlog --port 7300')
    .description('run a log and a witness on this machine, set up on first use')
    .option('--dir <dir>', 'where to keep both, and to write "policy" and "env"', '.anchorlog')
    .option(
      '--port <port>',
      "the log's port; the witness takes the next; 0 for any free ones",
      wholeNumber(0, 65_534),
      7300,
    )
    .action(lazily(() => import('./dev.js'), 'runDev'));
}
