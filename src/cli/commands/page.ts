import { hash } from 'node:crypto';
import type { Command } from 'commander';
import { withExample } from '../../service/command.js';
import { replaceFile } from '../../service/files.js';
import { readPage } from '../../service/page.js';
import { print } from '../../service/terminal.js';

export function addPageCommand(program: Command): void {
  withExample(program.command('page'), 'anchorlog page --out anchorlog.html')
    .summary('save the web page, to verify in a browser with no server')
    .description('Write the page that the log and the witness serve at "/" as one file, and print its SHA-256.')
    .requiredOption('--out <file>', 'where to save it')
    .action(async ({ out }: { out: string }) => {
      const page = await readPage();
      await replaceFile(out, page);
      print(`Saved ${out}, with the SHA-256 ${hash('sha256', page)}.`);
    });
}
