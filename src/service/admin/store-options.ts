import { Option, type Command } from 'commander';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { print } from '../../terminal/output.js';
import { withExample } from '../../terminal/program.js';
import type { Owner } from '../folder.js';
import type { AttachingCommand } from './migration.js';

/** Returns the role and key that the store of a server's folder must belong to. */
type OwnerFinder = (folder: string) => Promise<Owner>;

/**
 * Adds `--store` to a command whose first argument is a server's folder. If the option is given, the folder is pointed
 * at that database before the command runs.
 */
export function withStoreOption(command: Command, findOwner: OwnerFinder): Command {
  return command.addOption(storeOption(command)).hook('preAction', () => attachChosenDatabase(command, findOwner));
}

/** Gives `init` its `--store` and its action. `make` returns the vkey, which is printed once the store is in place. */
export function asInit<Options>(
  command: Command,
  findOwner: OwnerFinder,
  make: (folder: string, options: Options) => Promise<string>,
): Command {
  return command.addOption(storeOption(command)).action(async (folder: string, options: Options) => {
    const vkey = await make(folder, options);
    await attachChosenDatabase(command, findOwner);
    print(vkey);
  });
}

function storeVariable(command: Command): string {
  return command.parent?.name() === 'anchorlog-witness' ? 'ANCHORLOG_WITNESS_STORE' : 'ANCHORLOG_LOG_STORE';
}

function storeOption(command: Command): Option {
  const help = 'a postgres:// URL, which the folder then remembers (default: the last one, or else DIR/store)';
  return new Option('--store <url>', help).env(storeVariable(command));
}

async function attachChosenDatabase(command: Command, findOwner: OwnerFinder): Promise<void> {
  const url = command.getOptionValue('store') as string | undefined;
  const folder = command.args[0]!;
  if (url === undefined) return;
  const { attachDatabase } = await import('./migration.js');
  const owner = await findOwner(folder);
  await attachDatabase(folder, owner, url, command.name() as AttachingCommand).catch((cause: unknown) => {
    if (command.getOptionValueSource('store') !== 'env') throw cause;
    throw new AnchorlogError('bad-config', `${storeVariable(command)}: ${messageOf(cause)}`, { cause });
  });
}

export function addMigrateCommand(program: Command, findOwner: OwnerFinder): void {
  withExample(
    program.command('migrate'),
    `${program.name()} migrate DIR --to postgres://anchorlog@db.example.com/audit`,
  )
    .summary('move a store between Level and PostgreSQL')
    .description(
      "Move a stopped server's store between Level and PostgreSQL. It empties the old one. Run it again if it is interrupted.",
    )
    .argument('<dir>', "the server's folder")
    .requiredOption('--to <store>', 'a postgres:// URL, or "level" for DIR/store')
    .action(async (folder: string, { to }: { to: string }) => {
      const { migrateStore } = await import('./migration.js');
      const { written, entries } = await migrateStore(folder, await findOwner(folder), to === 'level' ? undefined : to);
      if (entries === undefined) return print('The store had been moved already. The folder now points to it.');
      print(`Moved. Both stores have the same ${entries} entries, of which this run wrote ${written}.`);
    });
}
