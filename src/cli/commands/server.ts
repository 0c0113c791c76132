import type { Command } from 'commander';
import { withExample } from '../../service/command.js';
import type { Owner } from '../../service/folder.js';
import { addMigrateCommand, withStoreOption } from '../../service/store-options.js';
import { print } from '../../service/terminal.js';

// The server's modules are loaded only by the commands that need them, to keep the others quick to start.

export const logOwnerIn = async (folder: string): Promise<Owner> =>
  (await import('../../log/folder.js')).logOwnerIn(folder);

export function addServerCommands(program: Command): void {
  withExample(program.command('init'), 'anchorlog init ./log --origin audit.example.com/log')
    .summary("make a log's key and folder")
    .description(
      'Make a log: its keys, store, config.json, policy ("quorum none") and operator.token. Prints its vkey.',
    )
    .argument('<dir>', 'the folder to set up')
    .requiredOption('--origin <origin>', "the log's name, for good, such as audit.example.com/log")
    .action(async (folder: string, { origin }: { origin: string }) => {
      const vkey = await (await import('../../log/folder.js')).initLog(folder, origin);
      await (await import('../../records/maintenance.js')).createMasterKey(folder);
      print(vkey);
    });

  withExample(withStoreOption(program.command('serve'), logOwnerIn), 'anchorlog serve ./log --listen 127.0.0.1:7300')
    .description('run a log until SIGTERM')
    .argument('<dir>', "the log's folder")
    .option('--listen <host:port>', 'where to listen (default: "listen" in DIR/config.json)')
    .option('--policy <file>', 'the witnesses to publish to, and their quorum (default: DIR/policy)')
    .action(async (folder: string, options: { listen?: string; policy?: string }) => {
      const [{ serveLog }, { hostRecords }] = await Promise.all([
        import('../../log/serve.js'),
        import('../../records/hosting.js'),
      ]);
      await serveLog(folder, options, hostRecords);
    });

  addMigrateCommand(program, logOwnerIn);
}
