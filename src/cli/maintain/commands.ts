import type { Command } from 'commander';
import { addMigrateCommand, withStoreOption } from '../../service/admin/store-options.js';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { flags, logOwner } from '../options.js';

// This folder has the commands that check, copy and repair a log's store, and change its keys. `src/log/admin/`
// and `src/records/admin/` do their work.

export function addMaintainCommands(program: Command): void {
  program.commandsGroup('Back up, repair and change keys:');
  addMigrateCommand(program, logOwner);
  addMaintenanceCommands(program);
  addRotateKeyCommand(program);
}

function addMaintenanceCommands(program: Command): void {
  withExample(
    withStoreOption(withReadTokens(program.command('fsck')), logOwner),
    'anchorlog fsck ./log --repair',
    'anchorlog fsck https://audit.example.com --policy policy',
  )
    .summary('rebuild a log from its leaves, and name the first damage')
    .description(
      'Check the folder of a stopped log, or any tlog-tiles log. Exits 0 if it is sound or was repaired, and 1 if not.',
    )
    .argument('<log>', "a log's folder, a tlog-tiles URL, or a folder of static tiles")
    .option('--repair', "rebuild a folder's tiles and indexes, if its leaves are sound")
    .option('--from <url>', 'a mirror from which to take damaged leaves')
    .addOption(flags.policy())
    .addOption(flags.json())
    .action(lazily(() => import('./fsck.js'), 'fsck'));

  withExample(program.command('backup'), 'anchorlog backup ./log --out log-2026-09-30.backup')
    .description("save a log's store, config and policy in one file; works while the log runs")
    .argument('<dir>', "the log's folder")
    .requiredOption('--out <file>', 'where to save it')
    .option('--with-key', "also put the log's private key in it")
    .action(lazily(() => import('./backup.js'), 'backup'));

  withExample(
    program.command('restore'),
    'anchorlog restore log-2026-09-30.backup ./log --key /secure/log.key --policy policy',
  )
    .description('check a backup and put it into a folder that has no store')
    .argument('<file>', 'the backup')
    .argument('<dir>', "the log's folder; files that it has are kept")
    .option('--key <file>', "the log's key, if neither the folder nor the backup has it")
    .option('--policy <file>', "the log's latest policy, if the folder has none")
    .option('--policy-unchanged', "use the backup's policy: you vouch that no witness was added since")
    .option('--nothing-signed-since', 'for a log with no witness: you vouch that the backup is its latest state')
    .action(lazily(() => import('./backup.js'), 'restore'));

  withExample(
    withStoreOption(withReadTokens(program.command('recover')), logOwner),
    'anchorlog recover ./log --from https://witness.example.org',
  )
    .summary("bring an old or lost store up to a mirror's tree")
    .description(
      "Take the leaves that a stopped log lacks from a mirror, checked against the log's own key. Exits 0 if the log " +
        'can go on, and 1 if a witness knows of a tree that cannot be had.',
    )
    .argument('<dir>', "the log's folder")
    .requiredOption('--from <url>', "the mirror's URL, as in the policy")
    .option('--policy <file>', 'the other witnesses to ask (default: DIR/policy)')
    .action(lazily(() => import('./recover.js'), 'recover'));

  withExample(program.command('rotate-master-key'), 'anchorlog rotate-master-key ./log')
    .description("put the keys of a stopped log's hosted records, and its chains' names, under a new master key")
    .argument('<dir>', "the log's folder")
    .action(lazily(() => import('./rotate-key.js'), 'rotateMaster'));
}

function addRotateKeyCommand(program: Command): void {
  withExample(
    program.command('rotate-key'),
    'anchorlog rotate-key ./log > new.vkey',
    'anchorlog rotate-key ./log --finish',
  )
    .summary('give a stopped log a new key, with an overlap')
    .description('Make a second key, print its vkey and add it to DIR/policy. The log signs with both until --finish.')
    .argument('<dir>', "the log's folder")
    .option('--finish', 'end the overlap, once every witness, writer and auditor has the new key')
    .action(lazily(() => import('./rotate-key.js'), 'rotate'));
}
