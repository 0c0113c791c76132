#!/usr/bin/env node
import { existsSync } from 'node:fs';
import { Option } from 'commander';
import { AnchorlogError } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { formatVkey } from '../proofs/tlog/keys.js';
import { createProgram, EXIT, runProgram, withExample, withReadTokens } from '../src/service/command.js';
import { replaceFile } from '../src/service/files.js';
import type { Owner } from '../src/service/folder.js';
import { addMigrateCommand, withStoreOption } from '../src/service/store-options.js';
import { print, remark } from '../src/service/terminal.js';
import { addLog, initWitness, MODES, readWitnessFolder, removeLogKey, rotateWitnessKey, type Mode } from './folder.js';

const ownerIn = async (folder: string): Promise<Owner> => (await import('./folder.js')).witnessOwnerIn(folder);

const program = createProgram('anchorlog-witness', "Cosign other people's transparency logs, and keep a copy of them.");

withExample(program.command('init'), 'anchorlog-witness init ./witness --name witness.example.org')
  .description("make a witness's key and folder, and print its vkey")
  .argument('<dir>', 'the folder to set up')
  .requiredOption('--name <name>', 'the name on its cosignatures, such as witness.example.org')
  .addOption(
    new Option('--mode <mode>', 'keep every leaf, or only checkpoints; fixed for good')
      .choices(MODES)
      .default('mirror'),
  )
  .action(async (folder: string, { name, mode }: { name: string; mode: Mode }) => {
    print(await initWitness(folder, name, mode));
  });

withExample(program.command('vkey'), 'anchorlog-witness vkey ./witness')
  .description("print the witness's vkey again")
  .argument('<dir>', "the witness's folder")
  .action(async (folder: string) => {
    print(formatVkey((await readWitnessFolder(folder)).signer.key));
  });

withExample(program.command('add-log'), 'anchorlog-witness add-log ./witness "$(cat log.vkey)"')
  .description('follow a log, or accept a further key for one; works while the witness serves')
  .argument('<dir>', "the witness's folder")
  .argument('<vkey>', "the log's verifier key")
  .option('--origin <origin>', "the first line of the log's checkpoints (default: the key's name)")
  .option('--opaque', 'check no anchor rules and sign no statuses, as for a log of another kind')
  .action(async (folder: string, vkey: string, options: { origin?: string; opaque?: boolean }) => {
    const { origin } = await addLog(folder, vkey.trim(), options);
    print(`Following ${origin}, under /${originHash(origin)}/`);
  });

withExample(program.command('remove-key'), 'anchorlog-witness remove-key ./witness "$(cat old-log.vkey)"')
  .description('accept one key of a log no longer; works while the witness serves')
  .argument('<dir>', "the witness's folder")
  .argument('<vkey>', 'the key that the log has retired')
  .option('--origin <origin>', "which log (default: the key's name)")
  .action(async (folder: string, vkey: string, options: { origin?: string }) => {
    const { origin, vkeys } = await removeLogKey(folder, vkey.trim(), options);
    print(`Accepting for ${origin} only:`, ...vkeys);
  });

withExample(program.command('rotate-key'), 'anchorlog-witness rotate-key ./witness > new.vkey')
  .description('give a stopped witness a second key, and print its vkey; it signs with both until --finish')
  .argument('<dir>', "the witness's folder")
  .option('--finish', 'end the overlap, once every policy has the new key')
  .action(async (folder: string, options: { finish?: boolean }) => {
    print((await rotateWitnessKey(folder, options)).vkey);
    remark(
      options.finish
        ? 'The witness signs with this key alone.'
        : 'The witness signs with both keys. Give this one to its logs, and their writers and auditors, before you --finish.',
    );
  });

addMigrateCommand(program, ownerIn);

withExample(
  withStoreOption(program.command('serve'), ownerIn),
  'anchorlog-witness serve ./witness --listen 127.0.0.1:7301',
)
  .description('run the witness until SIGTERM')
  .argument('<dir>', "the witness's folder")
  .option('--listen <host:port>', 'where to listen (default: "listen" in DIR/config.json)')
  .action(async (folder: string, options: { listen?: string }) => {
    await (await import('./serve.js')).serveWitness(folder, options);
  });

withExample(program.command('evidence'), 'anchorlog-witness evidence ./witness')
  .description('list what logs signed and the witness had to refuse; works while the witness serves')
  .argument('<dir>', "the witness's folder")
  .option('--json', 'print JSON')
  .action(async (folder: string, options: { json?: boolean }) => {
    await (await import('./evidence-list.js')).printEvidence(folder, options);
  });

withExample(program.command('import'), 'anchorlog-witness import ./witness log.export --out log.answer')
  .summary('take an export from a log that cannot reach this witness; works while it serves')
  .description(
    'Check and cosign what "anchorlog witness-export" saved, and write the answer to carry back. Exits 1 if the witness refuses it, and 3 if it needs another export.',
  )
  .argument('<dir>', "the witness's folder")
  .argument('<file>', 'the export')
  .requiredOption('--out <file>', 'where to save the answer')
  .action(async (folder: string, file: string, { out }: { out: string }) => {
    if (existsSync(out)) throw new AnchorlogError('exists', `${out} exists already, and an answer never overwrites`);
    const { answer, outcome, size, refusal } = await (await import('./import.js')).importFile(folder, file);
    await replaceFile(out, answer);
    const [what, code] = (
      {
        cosigned: [`Cosigned size ${size}`, EXIT.ok],
        ahead: [`This witness is past size ${size} already`, EXIT.ok],
        gap: ['The export does not begin where this witness stands, so it needs another', EXIT.unconfirmed],
        refused: [`Refused: ${refusal}`, EXIT.failed],
      } as const
    )[outcome];
    print(`${what}. Carry ${out} back to the log.`);
    process.exitCode = code;
  });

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
  .action(async (folder: string, options: { origin?: string; repair?: boolean; from?: string; json?: boolean }) => {
    const trees = await (await import('./maintenance.js')).checkWitness(folder, options);
    (await import('../src/service/fsck.js')).reportHealth(trees, options.json);
    if (trees.length === 0 && !options.json) print('sound: this witness follows no log');
  });

withExample(program.command('drop-pending'), 'anchorlog-witness drop-pending ./witness --origin audit.example.com/log')
  .description('make a stopped mirror forget a checkpoint whose leaves the log has lost, and keep it as evidence')
  .argument('<dir>', "the witness's folder")
  .option('--origin <origin>', 'which log, if it follows several')
  .action(async (folder: string, { origin }: { origin?: string }) => {
    const dropped = await (await import('./maintenance.js')).dropPending(folder, origin);
    if (!dropped) return print('Nothing is pending: this mirror has cosigned the latest checkpoint that it accepted.');
    print(
      `Dropped the checkpoint of size ${dropped.from}, and went back to ${dropped.to}. It is kept in ${dropped.file}`,
    );
  });

await runProgram(withExample(program, 'anchorlog-witness init ./witness --name witness.example.org'));
