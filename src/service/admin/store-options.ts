import { Option, type Command } from 'commander';
import { print, remark } from '../../terminal/output.js';
import { withExample } from '../../terminal/program.js';
import type { Owner } from '../folder.js';
import type { Purpose } from './migration.js';

/** Gives whose store a folder's is. */
type OwnerFinder = (folder: string) => Promise<Owner>;

/** For a command whose first argument is a server's folder. The folder is pointed at the database before it runs. */
export function withStoreOption(command: Command, ownerIn: OwnerFinder): Command {
  const help = 'a postgres:// URL, which the folder then remembers (default: the last one, or else DIR/store)';
  return command.addOption(new Option('--store <url>', help)).hook('preAction', async () => {
    const [url, folder] = [command.getOptionValue('store') as string | undefined, command.args[0]!];
    if (url === undefined) return;
    await (
      await import('./migration.js')
    ).attachDatabase(folder, await ownerIn(folder), url, command.name() as Purpose);
  });
}

export function addMigrateCommand(program: Command, ownerIn: OwnerFinder): void {
  withExample(
    program.command('migrate'),
    `${program.name()} migrate DIR --to postgres://anchorlog@db.example.com/audit`,
  )
    .description("move a stopped server's store between Level and PostgreSQL; run it again if it is interrupted")
    .argument('<dir>', "the server's folder")
    .requiredOption('--to <store>', 'a postgres:// URL, or "level" for DIR/store')
    .action(async (folder: string, { to }: { to: string }) => {
      const { migrateStore } = await import('./migration.js');
      const { written, entries } = await migrateStore(folder, await ownerIn(folder), to === 'level' ? undefined : to);
      if (entries === undefined) return print('The store had been moved already. The folder now points to it.');
      print(`Moved. Both stores have the same ${entries} entries, of which this run wrote ${written}.`);
      remark('The old store can no longer be served. Delete it: content that you erase from now on stays in it.');
    });
}
