import { Option, type Command } from 'commander';
import { addMigrateCommand, withStoreOption } from '../src/service/admin/store-options.js';
import { addCompletionCommand } from '../src/terminal/completion.js';
import { createProgram, lazily, withExample, withReadTokens } from '../src/terminal/program.js';
import { MODES } from './modes.js';

// Declares `anchorlog-witness`. Every start loads this file, so it imports nothing that is slow to load.

const ownerIn = lazily(() => import('./folder.js'), 'witnessOwnerIn');

export function witnessProgram(): Command {
  const program = createProgram(
    'anchorlog-witness',
    "Cosign other people's transparency logs, and keep a copy of them.",
  );

  withExample(program.command('init'), 'anchorlog-witness init ./witness --name witness.example.org')
    .description("make a witness's key and folder, and print its vkey")
    .argument('<dir>', 'the folder to set up')
    .requiredOption('--name <name>', 'the name on its cosignatures, such as witness.example.org')
    .addOption(
      new Option('--mode <mode>', 'keep every leaf, or only checkpoints; fixed for good')
        .choices(MODES)
        .default('mirror'),
    )
    .action(lazily(() => import('./actions.js'), 'init'));

  withExample(program.command('vkey'), 'anchorlog-witness vkey ./witness')
    .description("print the witness's vkey again")
    .argument('<dir>', "the witness's folder")
    .action(lazily(() => import('./actions.js'), 'printVkey'));

  withExample(program.command('add-log'), 'anchorlog-witness add-log ./witness "$(cat log.vkey)"')
    .description('follow a log, or accept a further key for one; works while the witness serves')
    .argument('<dir>', "the witness's folder")
    .argument('<vkey>', "the log's verifier key")
    .option('--origin <origin>', "the first line of the log's checkpoints (default: the key's name)")
    .option('--opaque', 'check no anchor rules and sign no statuses, as for a log of another kind')
    .action(lazily(() => import('./actions.js'), 'followLog'));

  withExample(program.command('remove-key'), 'anchorlog-witness remove-key ./witness "$(cat old-log.vkey)"')
    .description('accept one key of a log no longer; works while the witness serves')
    .argument('<dir>', "the witness's folder")
    .argument('<vkey>', 'the key that the log has retired')
    .option('--origin <origin>', "which log (default: the key's name)")
    .action(lazily(() => import('./actions.js'), 'removeKey'));

  withExample(program.command('rotate-key'), 'anchorlog-witness rotate-key ./witness > new.vkey')
    .description('give a stopped witness a second key, and print its vkey; it signs with both until --finish')
    .argument('<dir>', "the witness's folder")
    .option('--finish', 'end the overlap, once every policy has the new key')
    .action(lazily(() => import('./actions.js'), 'rotateKey'));

  addMigrateCommand(program, ownerIn);

  withExample(
    withStoreOption(program.command('serve'), ownerIn),
    'anchorlog-witness serve ./witness --listen 127.0.0.1:7301',
  )
    .description('run the witness until SIGTERM')
    .argument('<dir>', "the witness's folder")
    .option('--listen <host:port>', 'where to listen (default: "listen" in DIR/config.json)')
    .action(lazily(() => import('./serve.js'), 'serveWitness'));

  withExample(program.command('evidence'), 'anchorlog-witness evidence ./witness')
    .description('list what logs signed and the witness had to refuse; works while the witness serves')
    .argument('<dir>', "the witness's folder")
    .option('--json', 'print JSON')
    .action(lazily(() => import('./evidence-list.js'), 'printEvidence'));

  withExample(program.command('import'), 'anchorlog-witness import ./witness log.export --out log.answer')
    .summary('take an export from a log that cannot reach this witness; works while it serves')
    .description(
      'Check and cosign what "anchorlog witness-export" saved, and write the answer to carry back. Exits 1 if the witness refuses it, and 3 if it needs another export.',
    )
    .argument('<dir>', "the witness's folder")
    .argument('<file>', 'the export')
    .requiredOption('--out <file>', 'where to save the answer')
    .action(lazily(() => import('./actions.js'), 'importExport'));

  withExample(
    withStoreOption(withReadTokens(program.command('fsck')), ownerIn),
    'anchorlog-witness fsck ./witness --repair',
  )
    .description(
      "rebuild a stopped witness's trees from their leaves, and name the first damage; exits 1 if there is any",
    )
    .argument('<dir>', "the witness's folder")
    .option('--origin <origin>', 'only this log')
    .option('--repair', 'rebuild the tiles and indexes, if the leaves are sound')
    .option('--from <url>', 'the log or another mirror, from which to take damaged leaves')
    .option('--json', 'print JSON')
    .action(lazily(() => import('./actions.js'), 'fsck'));

  withExample(
    program.command('drop-pending'),
    'anchorlog-witness drop-pending ./witness --origin audit.example.com/log',
  )
    .description('make a stopped mirror forget a checkpoint whose leaves the log has lost, and keep it as evidence')
    .argument('<dir>', "the witness's folder")
    .option('--origin <origin>', 'which log, if it follows several')
    .action(lazily(() => import('./actions.js'), 'forgetPending'));

  addCompletionCommand(program);
  return withExample(program, 'anchorlog-witness init ./witness --name witness.example.org');
}
