#!/usr/bin/env node
import { Option } from 'commander';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { formatVkey } from '../proofs/tlog/keys.js';
import { createProgram, runProgram, withExample, withReadTokens } from '../src/service/command.js';
import { print } from '../src/service/terminal.js';
import { addLog, initWitness, MODES, readWitnessFolder, type Mode } from './folder.js';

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

withExample(program.command('serve'), 'anchorlog-witness serve ./witness --listen 127.0.0.1:7301')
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

withExample(withReadTokens(program.command('fsck')), 'anchorlog-witness fsck ./witness --repair')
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
