import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { counted } from '../../../proofs/counted.js';
import { messageOf } from '../../../proofs/errors.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import type { RestoreOptions } from '../../log/restore.js';
import { EXIT, withExample, withReadTokens } from '../../service/command.js';
import { withStoreOption } from '../../service/store-options.js';
import { print, remark } from '../../service/terminal.js';
import { flags, optionalPolicy, wrongCall, type ClientFlags } from '../options.js';
import { logOwnerIn } from './server.js';

// The server's modules are loaded only by the commands that need them, to keep the others quick to start.

interface FsckFlags extends ClientFlags {
  repair?: boolean;
  from?: string;
  json?: boolean;
}

export function addMaintenanceCommands(program: Command): void {
  withExample(
    withStoreOption(withReadTokens(program.command('fsck')), logOwnerIn),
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
    .action(fsck);

  withExample(program.command('backup'), 'anchorlog backup ./log --out log-2026-09-30.backup')
    .description("save a log's store, config and policy in one file; works while the log runs")
    .argument('<dir>', "the log's folder")
    .requiredOption('--out <file>', 'where to save it')
    .option('--with-key', "also put the log's private key in it")
    .action(async (folder: string, options: { out: string; withKey?: boolean }) => {
      await (await import('../../log/backup.js')).backUpLog(folder, options.out, options);
      print(
        `Saved ${options.out}, ${options.withKey ? "with the log's private key" : "without the log's key: keep that apart"}.`,
      );
    });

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
    .action(restore);

  withExample(
    withStoreOption(withReadTokens(program.command('recover')), logOwnerIn),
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
    .action(recover);

  withExample(program.command('rotate-master-key'), 'anchorlog rotate-master-key ./log')
    .description("put the keys of a stopped log's hosted records, and its chains' names, under a new master key")
    .argument('<dir>', "the log's folder")
    .action(async (folder: string) => {
      const { tenants, retired } = await (await hosted()).rotateMasterKey(folder);
      print(`The keys of ${tenants} tenants are under a new master key. Copy it to where you keep the log's key.`);
      print(`Earlier backups need the old one, now in ${retired}. Move it away, and destroy it with the last of them.`);
    });
}

const hosted = (): Promise<typeof import('../../records/maintenance.js')> => import('../../records/maintenance.js');

async function fsck(target: string, options: FsckFlags): Promise<void> {
  const { reportHealth } = await import('../../service/fsck.js');
  const isUrl = /^https?:/i.test(target);
  if (!isUrl && !existsSync(join(target, 'checkpoint'))) {
    const tree = await (await import('../../log/fsck.js')).checkLog(target, options);
    const health =
      tree.state === 'damaged' ? tree : await (await hosted()).checkHosted(target, tree, options.repair ?? false);
    return reportHealth([health], options.json);
  }
  if (options.repair || options.from) throw wrongCall("--repair and --from go only with a log's own folder");
  const { checkPublished } = await import('../fsck-tiles.js');
  reportHealth([await checkPublished(target, isUrl, await optionalPolicy(options), options.readTokens)], options.json);
}

async function restore(file: string, folder: string, options: RestoreOptions): Promise<void> {
  const tree = await (await import('../../log/restore.js')).restoreLog(file, folder, options);
  print(`Restored ${counted(tree.size, 'leaf', 'leaves')} of ${tree.origin}.`);
  if (!options.nothingSignedSince)
    remark('The log may have signed more since: run "anchorlog recover" before you serve it.');
  remark('Tokens and hosted content are as they were in the backup: revoke and redact again all that you did since.');
  const { damage } = await (await hosted()).checkHosted(folder, tree, false).catch((error: unknown) => {
    remark(`The hosted records were not checked: ${messageOf(error)}. Put that right, and run "anchorlog fsck".`);
    return tree;
  });
  if (!damage) return;
  remark(`A hosted record was damaged when it was backed up: ${damage}.`);
  process.exitCode = EXIT.failed;
}

async function recover(
  folder: string,
  options: { from: string; policy?: string; readTokens?: ReadTokens },
): Promise<void> {
  const { Divergent, recoverLog } = await import('../../log/recover.js');
  try {
    const { from, to, ahead, unheard } = await recoverLog(folder, options);
    print(
      to > from
        ? `Recovered ${counted(to - from, 'leaf', 'leaves')}; the store has ${to}.`
        : `The store has all that the mirror serves: ${counted(to, 'leaf', 'leaves')}.`,
    );
    if (to > from)
      remark(
        'A mirror holds no hosted record, content or token: those of the recovered leaves are lost, with any hosted chain that began among them.',
      );
    const losses = await (
      await hosted()
    )
      .findLosses(folder)
      .catch((error: unknown) => [`Hosted chains were not looked at: ${messageOf(error)}.`]);
    for (const loss of losses) remark(loss);
    for (const witness of unheard) remark(`The log takes no write until this witness answers: ${witness}.`);
    if (ahead.length === 0) return;
    for (const finding of ahead) remark(`The log cannot go on: ${finding}.`);
    remark(
      'Recover from a mirror that has more. If none has, those leaves are lost: a mirror that has the checkpoint only as ' +
        'pending can drop it with "anchorlog-witness drop-pending". Otherwise the log needs a new origin.',
    );
  } catch (error) {
    if (!(error instanceof Divergent)) throw error;
    remark(`Not recovered: ${error.message}.`);
  }
  process.exitCode = EXIT.failed;
}
