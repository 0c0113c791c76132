#!/usr/bin/env node
import { Option } from 'commander';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { formatVkey } from '../proofs/tlog/keys.js';
import { createProgram, runProgram, withExample } from '../src/service/command.js';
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

await runProgram(withExample(program, 'anchorlog-witness init ./witness --name witness.example.org'));
