// This folder has the commands that check, copy and repair a log's store, and change its keys. Start with this file,
// which declares them. `src/log/admin/` and `src/records/admin/` do the work.

import type { Command } from 'commander';
import { ROTATION_HELP, withSshKeyOption } from '../../service/admin/key-options.js';
import { addMigrateCommand, withStoreOption } from '../../service/admin/store-options.js';
import { lazily, withExample, withReadTokens } from '../../terminal/program.js';
import { commonOptions, findLogOwner, helpText } from '../options.js';

export function addMaintainCommands(program: Command): void {
  program.commandsGroup('Back up, repair and change keys:');
  addMigrateCommand(program, findLogOwner);
  addFsckCommand(program);
  addBackupCommand(program);
  addRestoreCommand(program);
  addRecoverCommand(program);
  addRestoreEventsCommand(program);
  addUnlockContentCommand(program);
  addConfirmCopyCommand(program);
  addRotateMasterKeyCommand(program);
  addRotateKeyCommand(program);
}

function addFsckCommand(program: Command): void {
  const description = helpText(`
    Rebuild a log from its leaves, and name the first damage. Exits 0 if it is sound or was repaired, and 1 if not.
    With --json it prints a list of {origin, size, state, damage, advice}.`);
  withExample(
    withStoreOption(withReadTokens(program.command('fsck')), findLogOwner),
    'anchorlog fsck ./log --repair',
    'anchorlog fsck https://audit.example.com --policy policy',
  )
    .summary('check a log for damage, and repair it')
    .description(description)
    .argument('<log>', "a stopped log's folder, the URL of any tlog-tiles log, or a folder of static tiles")
    .option('--repair', "rebuild a folder's tiles and indexes, if its leaves are sound")
    .option('--from <url>', 'a mirror from which to replace damaged leaves')
    .addOption(commonOptions.policy())
    .addOption(commonOptions.json())
    .action(lazily(() => import('./fsck.js'), 'fsck'));
}

function addBackupCommand(program: Command): void {
  withExample(program.command('backup'), 'anchorlog backup ./log --out log-2026-09-30.backup')
    .summary("save a log's store, config and policy in one file")
    .description(
      "Save a log's store, config and policy in one file, without the master key. It works while the log runs.",
    )
    .argument('<dir>', "the log's folder")
    .requiredOption('--out <file>', 'where to save it')
    .option('--with-key', "also put the log's private key in it")
    .action(lazily(() => import('./backup.js'), 'backup'));
}

function addRestoreCommand(program: Command): void {
  withExample(
    program.command('restore'),
    'anchorlog restore log-2026-09-30.backup ./log --key /secure/log.key --policy policy',
  )
    .summary('check a backup and restore it')
    .description('Check a backup, and put it into a folder that has no store.')
    .argument('<file>', 'the backup')
    .argument('<dir>', "the log's folder; files that it has are kept")
    .option('--key <file>', "the log's key, if neither the folder nor the backup has it")
    .option('--policy <file>', "the log's latest policy, if the folder has none")
    .option('--policy-unchanged', "use the backup's policy: you vouch that no witness was added since")
    .option('--nothing-signed-since', 'for a log with no witness: you vouch that the backup is its latest state')
    .action(lazily(() => import('./backup.js'), 'restore'));
}

function addRecoverCommand(program: Command): void {
  const description = helpText(`
    Take the leaves that a stopped log lacks from a mirror, checked against the log's own key. Exits 0 if nothing is
    lost, 3 if hosted records may be lost or you must confirm the copy, and 1 if the mirror contradicts the store or a
    witness is still ahead.`);
  withExample(
    withStoreOption(withReadTokens(program.command('recover')), findLogOwner),
    'anchorlog recover ./log --from https://witness.example.org',
  )
    .summary("bring an old or lost store up to a mirror's tree")
    .description(description)
    .argument('<dir>', "the log's folder")
    .requiredOption('--from <url>', "the mirror's URL, as in the policy")
    .option('--policy <file>', 'the other witnesses to ask (default: DIR/policy)')
    .option('--retired-key <id>', 'accept a checkpoint that only this earlier key signed; never a stolen one')
    .action(lazily(() => import('./recover.js'), 'recover'));
}

function addRestoreEventsCommand(program: Command): void {
  const description = helpText(`
    Put lost events back into a stopped log, checked against their anchors, and repeat their erasures, revocations and
    changes of settings. Exits 3 while any tenant's content stays locked.`);
  withExample(program.command('restore-events'), 'anchorlog restore-events ./log events.jsonl')
    .summary('put back the events that a recovery lost')
    .description(description)
    .argument('<dir>', "the log's folder")
    .argument('<file...>', "exports of tenants' _events")
    .action(lazily(() => import('./lost-events.js'), 'restoreEvents'));
}

function addUnlockContentCommand(program: Command): void {
  withExample(program.command('unlock-content'), 'anchorlog unlock-content ./log --tenant acme')
    .summary("accept the loss of a tenant's events")
    .description("Let a stopped log serve a tenant's content again, although lost events may have erased some of it.")
    .argument('<dir>', "the log's folder")
    .requiredOption('--tenant <name>', 'whose content')
    .action(lazily(() => import('./lost-events.js'), 'unlock'));
}

function addConfirmCopyCommand(program: Command): void {
  const description = helpText(`
    Let a log start from a copy or a backup that no witness can vouch for. You vouch that its key has signed nothing
    else, and that no other copy will be served. If you are not sure, start a new origin.`);
  withExample(program.command('confirm-copy'), 'anchorlog confirm-copy ./log')
    .summary('vouch that a copied store is the latest')
    .description(description)
    .argument('<dir>', "the log's folder")
    .option('--policy <file>', "the log's policy (default: DIR/policy)")
    .action(lazily(() => import('./recover.js'), 'confirmLatest'));
}

function addRotateMasterKeyCommand(program: Command): void {
  withExample(program.command('rotate-master-key'), 'anchorlog rotate-master-key ./log')
    .summary('give a stopped log a new master key')
    .description("Put the keys of a stopped log's hosted records, and its chains' names, under a new master key.")
    .argument('<dir>', "the log's folder")
    .action(lazily(() => import('./rotate-key.js'), 'rotateMaster'));
}

function addRotateKeyCommand(program: Command): void {
  const description = helpText(`
    Give a stopped log a second key, print its vkey and add it to DIR/policy. The log signs with both until --finish.`);
  withExample(
    withSshKeyOption(program.command('rotate-key'), ROTATION_HELP),
    'anchorlog rotate-key ./log > new.vkey',
    'anchorlog rotate-key ./log --finish',
  )
    .summary('give a stopped log a new signing key, with an overlap')
    .description(description)
    .argument('<dir>', "the log's folder")
    .option('--finish', 'end the overlap, once every witness, writer and auditor has the new key; a quorum is asked')
    .option('--policy <file>', "the log's policy (default: DIR/policy)")
    .action(lazily(() => import('./rotate-key.js'), 'rotate'));
}
