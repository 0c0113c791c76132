import type { Command } from 'commander';
import { withExample } from '../../service/command.js';
import { wholeNumber } from '../options.js';

export function addTrialCommands(program: Command): void {
  withExample(program.command('demo'), 'anchorlog demo')
    .description('anchor a sample chain, then edit, cut and rebuild it, and show each verdict')
    .action(async () => (await import('../demo.js')).runDemo());

  withExample(program.command('dev'), 'anchorlog dev --dir .anchorlog --port 7300')
    .description('run a log and a witness on this machine, set up on first use')
    .option('--dir <dir>', 'where to keep both, and to write "policy" and "env"', '.anchorlog')
    .option(
      '--port <port>',
      "the log's port; the witness takes the next; 0 for any free ones",
      wholeNumber(0, 65_534),
      7300,
    )
    .action(async (options: { dir: string; port: number }) => (await import('../dev.js')).runDev(options));
}
