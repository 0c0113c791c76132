import type { Command } from 'commander';
import { EXIT, withExample } from '../../service/command.js';
import { replaceFile } from '../../service/files.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { anchorFile, Refusal, type Anchored } from '../anchoring.js';
import { ChainFile } from '../chain-file.js';
import { connectionOptions, flags, optionalPolicy, wholeNumber, wrongCall, type ClientFlags } from '../options.js';
import { describeDivergence } from '../report-text.js';

interface AnchorFlags extends ClientFlags {
  chain?: string;
  profile?: string;
  every?: number;
  wait: boolean;
  receipt?: string;
  json?: boolean;
}

export function addAnchorCommand(program: Command): void {
  withExample(program.command('anchor'), 'anchorlog anchor audit.jsonl --every 100 --receipt audit.tlog-proof')
    .summary("anchor a chain's head in the log")
    .description(
      "Check a file against its chain's anchors, then anchor its new head. Exits 0 with a checked receipt, 1 if the " +
        'file is broken or contradicts its anchors, 3 if the anchor is stored but not yet witnessed, and 2 otherwise.',
    )
    .argument('<file>', "the chain's records")
    .option('--chain <chain>', "the chain's name (default: the one in its first record)")
    .option('--profile <profile>', "the records' format (default: that of the anchors, or of the first record)")
    .option('--every <records>', 'also anchor at every multiple of this, to narrow down a later change', wholeNumber(1))
    .option('--receipt <file>', 'save the proof of the last anchor')
    .option('--no-wait', 'do not wait for the witnesses; exits 3')
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.tenant("refuse a token that is not this tenant's"))
    .addOption(flags.policy())
    .addOption(flags.origin())
    .addOption(flags.json())
    .action(anchor);
}

async function anchor(path: string, options: AnchorFlags): Promise<void> {
  const policy = await optionalPolicy(options);
  const { chain, profile, every } = options;
  const wait = options.wait ? 'published' : 'stored';
  const settings = { ...(await connectionOptions(options, policy)), policy, chain, profile, every, wait } as const;
  try {
    const anchored = await ChainFile.use(path, async (file) => {
      if (options.receipt && (await file.isAt(options.receipt))) throw wrongCall(`--receipt would overwrite ${path}`);
      return anchorFile(file, settings);
    });
    if (anchored.receipt.published && !policy) remark("With no policy, the receipt's signatures were not checked.");
    await report(anchored, options);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (options.json) printJson({ reason: error.code, detail: error.message, divergence: error.divergence });
    remark(`Not anchored: ${error.code}. ${error.message}`);
    if (error.divergence) remark(`Divergence: ${describeDivergence(error.divergence)}.`);
    process.exitCode = EXIT.failed;
  }
}

async function report({ receipt, unfinishedLine, ...anchored }: Anchored, options: AnchorFlags): Promise<void> {
  const { tenant, chain, records, added } = anchored;
  const index = receipt.indexes.at(-1)!;
  if (unfinishedLine !== undefined) remark(`The record at line ${unfinishedLine} is unfinished, and was left out.`);

  const subject = `${records} records of ${chain} (tenant ${tenant}), at leaf ${index}`;
  if (options.json) printJson({ ...anchored, index, published: receipt.published, proof: receipt.proof });
  else if (!receipt.published) print(`Stored, but not yet witnessed: ${subject}. Run this again to get the receipt.`);
  else print(added > 0 ? `Anchored ${subject}.` : `Already anchored: ${subject}.`);

  if (!receipt.published) process.exitCode = EXIT.unconfirmed;
  else if (options.receipt) await replaceFile(options.receipt, receipt.proof);
}
