// Declares the commands of `anchorlog-witness`. Every start loads this file, so it must import nothing slow to load.

import { Option, type Command } from 'commander';
import { ROTATION_HELP, withSshKeyOption } from '../src/service/admin/key-options.js';
import { addMigrateCommand, asInit, withStoreOption } from '../src/service/admin/store-options.js';
import { addCompletionCommand } from '../src/terminal/completion.js';
import { createProgram, lazily, withExample, withReadTokens } from '../src/terminal/program.js';
import { MODES } from './modes.js';

const FOLDER_HELP = "the witness's folder";
const MODE_VARIABLE = 'ANCHORLOG_WITNESS_MODE';
const INIT_EXAMPLE = 'anchorlog-witness init ./witness --name witness.example.org';

/** Tells `--store` and `migrate` which witness a folder belongs to. */
const findOwner = lazily(() => import('./folder.js'), 'witnessOwnerIn');

export function witnessProgram(): Command {
  const program = createProgram(
    'anchorlog-witness',
    "Cosign other people's transparency logs, and keep a copy of them.",
  );
  addJoinCommand(program);
  addInitCommand(program);
  addVkeyCommand(program);
  addAddLogCommand(program);
  addAddListCommand(program);
  addRemoveKeyCommand(program);
  addRotateKeyCommand(program);
  addMigrateCommand(program, findOwner);
  addServeCommand(program);
  addEvidenceCommand(program);
  addImportCommand(program);
  addFsckCommand(program);
  addConfirmCopyCommand(program);
  addDropPendingCommand(program);
  addCompletionCommand(program);
  return withExample(program, INIT_EXAMPLE);
}

function addJoinCommand(program: Command): void {
  const example = 'anchorlog-witness join ./witness "$(cat log.vkey)" --url https://witness.example.org';
  withExample(withSshKeyOption(program.command('join')), example)
    .summary('set up a witness for a log, in one step')
    .description('Make the witness if the folder has none, follow the log, and print what "anchorlog join" takes.')
    .argument('<dir>', FOLDER_HELP)
    .argument('<vkey>', "the log's verifier key")
    .requiredOption('--url <url>', 'where the log and its auditors reach this witness')
    .option('--name <name>', "the name on a new witness's cosignatures (default: the URL's host)")
    .addOption(new Option('--mode <mode>', "a new witness's mode (default: mirror)").choices(MODES).env(MODE_VARIABLE))
    .action(lazily(() => import('./actions.js'), 'join'));
}

function addInitCommand(program: Command): void {
  const init = lazily(() => import('./actions.js'), 'init');
  withExample(asInit(withSshKeyOption(program.command('init')), findOwner, init), INIT_EXAMPLE)
    .summary("make a witness's key and folder")
    .description("Make a witness's key and folder, and print its vkey. When it is repeated, it only prints.")
    .argument('<dir>', 'the folder to set up')
    .requiredOption('--name <name>', 'the name on its cosignatures, such as witness.example.org')
    .addOption(
      new Option('--mode <mode>', 'keep every leaf, or only checkpoints; fixed for good')
        .choices(MODES)
        .env(MODE_VARIABLE)
        .default('mirror'),
    );
}

function addVkeyCommand(program: Command): void {
  withExample(program.command('vkey'), 'anchorlog-witness vkey ./witness')
    .summary("print the witness's vkey")
    .description("Print the witness's vkey again.")
    .argument('<dir>', FOLDER_HELP)
    .action(lazily(() => import('./actions.js'), 'printVkey'));
}

function addAddLogCommand(program: Command): void {
  withExample(program.command('add-log'), 'anchorlog-witness add-log ./witness "$(cat log.vkey)"')
    .summary('follow a log, or accept a further key for one')
    .description('Follow a log, or accept a further key for one. It works while the witness serves.')
    .argument('<dir>', FOLDER_HELP)
    .argument('<vkey>', "the log's verifier key")
    .option('--origin <origin>', "the first line of the log's checkpoints (default: the key's name)")
    .option('--opaque', 'check no anchor rules and sign no statuses, as for a log of another kind; fixed for good')
    .action(lazily(() => import('./actions.js'), 'followLog'));
}

function addAddListCommand(program: Command): void {
  withExample(program.command('add-list'), 'anchorlog-witness add-list ./witness https://lists.example.org/log-list.1')
    .summary("follow the logs of a witness network's list")
    .description("Follow the logs of a witness network's list, and those that it gains. A known log never changes.")
    .argument('<dir>', 'the folder of a witness in checkpoint mode')
    .argument('<list>', 'a file or an https URL')
    .action(lazily(() => import('./actions.js'), 'followList'));
}

function addRemoveKeyCommand(program: Command): void {
  withExample(program.command('remove-key'), 'anchorlog-witness remove-key ./witness "$(cat old-log.vkey)"')
    .summary("stop accepting one of a log's keys")
    .description("Stop accepting one of a log's keys. It works while the witness serves.")
    .argument('<dir>', FOLDER_HELP)
    .argument('<vkey>', 'the key that the log has retired')
    .option('--origin <origin>', "which log (default: the key's name)")
    .action(lazily(() => import('./actions.js'), 'removeKey'));
}

function addRotateKeyCommand(program: Command): void {
  withExample(
    withSshKeyOption(program.command('rotate-key'), ROTATION_HELP),
    'anchorlog-witness rotate-key ./witness > new.vkey',
  )
    .summary('give a stopped witness a new key, with an overlap')
    .description('Give a stopped witness a second key, and print its vkey. It signs with both until --finish.')
    .argument('<dir>', FOLDER_HELP)
    .option('--finish', 'end the overlap, once every policy has the new key')
    .action(lazily(() => import('./actions.js'), 'rotateKey'));
}

function addServeCommand(program: Command): void {
  withExample(
    withStoreOption(program.command('serve'), findOwner),
    'anchorlog-witness serve ./witness --listen 127.0.0.1:7301',
  )
    .summary('run the witness')
    .description('Run the witness until SIGTERM.')
    .argument('<dir>', FOLDER_HELP)
    .option('--listen <host:port>', 'where to listen (default: "listen" in DIR/config.json)')
    .action(lazily(() => import('./serve.js'), 'serveWitness'));
}

function addEvidenceCommand(program: Command): void {
  withExample(program.command('evidence'), 'anchorlog-witness evidence ./witness')
    .summary('list what logs signed and the witness had to refuse')
    .description(
      'List what logs signed and the witness had to refuse, oldest first. It works while the witness serves. ' +
        'With --json it prints a list of {time, origin, kind, size, detail, file}.',
    )
    .argument('<dir>', FOLDER_HELP)
    .option('--json', 'print JSON')
    .action(lazily(() => import('./evidence-list.js'), 'printEvidence'));
}

function addImportCommand(program: Command): void {
  withExample(program.command('import'), 'anchorlog-witness import ./witness log.export --out log.answer')
    .summary('cosign an export from a log that cannot reach this witness')
    .description(
      'Check and cosign what "anchorlog witness-export" saved, and write the answer to carry back. It works while ' +
        'the witness serves. Exits 1 if the witness refuses it, and 3 if it needs another export.',
    )
    .argument('<dir>', FOLDER_HELP)
    .argument('<file>', 'the export')
    .requiredOption('--out <file>', 'where to save the answer')
    .action(lazily(() => import('./actions.js'), 'importExport'));
}

function addFsckCommand(program: Command): void {
  withExample(
    withStoreOption(withReadTokens(program.command('fsck')), findOwner),
    'anchorlog-witness fsck ./witness --repair',
  )
    .summary('check a stopped witness for damage, and repair it')
    .description(
      "Rebuild a stopped witness's trees from their leaves, and name the first damage. Exits 1 if there is any.",
    )
    .argument('<dir>', FOLDER_HELP)
    .option('--origin <origin>', 'only this log')
    .option('--repair', 'rebuild the tiles and indexes, if the leaves are sound')
    .option('--from <url>', 'the log or another mirror, from which to replace damaged leaves')
    .option('--json', 'print JSON')
    .action(lazily(() => import('./actions.js'), 'fsck'));
}

function addConfirmCopyCommand(program: Command): void {
  withExample(program.command('confirm-copy'), 'anchorlog-witness confirm-copy ./witness')
    .summary('vouch that a copied store is the latest')
    .description(
      'Let a witness start from a copy of its folder. You vouch that it has not run since the copy was made, and ' +
        'that no other copy will be served. If you are not sure, make a new witness.',
    )
    .argument('<dir>', FOLDER_HELP)
    .action(lazily(() => import('./actions.js'), 'confirmLatest'));
}

function addDropPendingCommand(program: Command): void {
  withExample(
    program.command('drop-pending'),
    'anchorlog-witness drop-pending ./witness --origin audit.example.com/log',
  )
    .summary('forget a checkpoint whose leaves the log has lost')
    .description('Make a stopped mirror forget a checkpoint whose leaves the log has lost, and keep it as evidence.')
    .argument('<dir>', FOLDER_HELP)
    .option('--origin <origin>', 'which log, if it follows several')
    .action(lazily(() => import('./actions.js'), 'forgetPending'));
}
