import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { messageOf } from '../../../proofs/errors.js';
import { EXIT, withExample } from '../../service/command.js';
import { print, remark } from '../../service/terminal.js';
import { wrongCall } from '../options.js';

const POLICY_HELP = "a stopped log's policy (default: DIR/policy)";

export function addExchangeCommands(program: Command): void {
  withExample(program.command('witness-export'), 'anchorlog witness-export ./log --out /media/usb/log.export')
    .description('save what a disconnected witness lacks, for "anchorlog-witness import"; works while the log runs')
    .argument('<dir>', "the log's folder")
    .requiredOption('--out <file>', 'where to save it')
    .option('--witness <names...>', 'for whom (default: every witness of the policy that has no URL)')
    .option('--policy <file>', POLICY_HELP)
    .action(async (folder: string, options: { out: string; witness?: string[]; policy?: string }) => {
      if (existsSync(options.out)) throw wrongCall(`${options.out} exists already, and an export never overwrites`);
      const state = await (await import('../../log/exchange.js')).exportToFile(folder, options.out, options);
      print(`Saved ${options.out}.`);
      if (state === 'stopped')
        remark('The log is stopped, so the answer to this will not count for its check at start.');
    });

  withExample(program.command('witness-answer'), 'anchorlog witness-answer ./log /media/usb/log.answer')
    .summary("take in a disconnected witness's answer; works while the log runs")
    .description(
      'Count the cosignature in the answer towards the quorum. Exits 0 if that checkpoint has its quorum, 3 if not yet, ' +
        'and 1 if the witness knows of a tree that the store lacks, which halts the log.',
    )
    .argument('<dir>', "the log's folder")
    .argument('<file>', 'what "anchorlog-witness import" wrote')
    .option('--policy <file>', POLICY_HELP)
    .action(takeAnswer);
}

async function takeAnswer(folder: string, file: string, options: { policy?: string }): Promise<void> {
  const { answerFromFile } = await import('../../log/exchange.js');
  try {
    const { witnesses, cosigned, quorate, published, cleared } = await answerFromFile(folder, file, options);
    const what =
      cosigned === null ? 'nothing' : `size ${cosigned}, which ${quorate ? 'has its' : 'still lacks a'} quorum`;
    print(
      `${witnesses.join(', ')} cosigned ${what}. Published: ${published === null ? 'nothing' : `size ${published}`}.`,
    );
    if (cleared === false)
      remark('The log still takes no writes: it needs answers to an export made since it started.');
    if (!quorate) process.exitCode = EXIT.unconfirmed;
  } catch (error) {
    if ((error as { code?: string }).code !== 'stale') throw error;
    remark(`The log must sign nothing more: ${messageOf(error)}.`);
    process.exitCode = EXIT.failed;
  }
}
