import type { Command } from 'commander';
import { counted } from '../../../proofs/counted.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { NOTE_KEY, parseVkey } from '../../../proofs/tlog/keys.js';
import { EXIT, withExample } from '../../service/command.js';
import { replaceFile } from '../../service/files.js';
import { print, printJson, remark } from '../../service/terminal.js';
import { anchorFile, describeUnfinished, type Anchored, type AnchorOptions } from '../anchoring.js';
import { ChainFile } from '../chain-file.js';
import { Follower } from '../follow.js';
import { connectionOptions, flags, optionalPolicy, wholeNumber, wrongCall, type ClientFlags } from '../options.js';
import { Refusal } from '../refusal.js';
import { describeDivergence } from '../../../proofs/report/words.js';
import { parseDuration } from '../time.js';

const DEFAULT_INTERVAL = 2;

interface AnchorFlags extends ClientFlags {
  chain?: string;
  profile?: string;
  every?: number;
  follow?: boolean;
  interval?: number;
  vocabulary?: string;
  openedBy?: string;
  wait: boolean;
  receipt?: string;
  json?: boolean;
}

export function addAnchorCommand(program: Command): void {
  withExample(
    program.command('anchor'),
    'anchorlog anchor audit.jsonl --every 100 --receipt audit.tlog-proof',
    'anchorlog anchor app.log --profile lines --follow',
  )
    .summary("anchor a chain's head in the log")
    .description(
      "Check a file against its chain's anchors, then anchor its new head. Exits 0 with a checked receipt, 1 if the " +
        'file is broken or contradicts its anchors, 3 if the anchor is stored but not yet witnessed, and 2 otherwise. ' +
        'With --follow it runs until SIGINT or SIGTERM (exit 0 or 3), or until the file is rotated or rewritten (exit 1).',
    )
    .argument('<file>', "the chain's records; .gz is unpacked")
    .option('--chain <chain>', "the chain's name (default: the one in its first record; for lines, the file's name)")
    .option('--profile <profile>', 'aat-ref-1, nhe-1 or lines (default: that of the anchors, or of the first record)')
    .option('--every <records>', 'also anchor at every multiple of this, to narrow down a later change', wholeNumber(1))
    .option('--follow', 'keep anchoring as the file grows')
    .option('--interval <duration>', 'with --follow, how often to anchor what is pending (default: 2s)', parseDuration)
    .option('--vocabulary <file>', 'the only event types that aat-ref-1 records may have')
    .option('--opened-by <vkey>', "the key that must have signed an aat-ref-1 chain's opening")
    .option('--receipt <file>', 'save the proof of the last anchor')
    .option('--no-wait', 'do not wait for the witnesses; exits 3')
    .addOption(flags.log())
    .addOption(flags.tokenFile())
    .addOption(flags.purpose())
    .addOption(flags.tenant("refuse a token that is not this tenant's"))
    .addOption(flags.policy())
    .addOption(flags.origin())
    .addOption(flags.json())
    .action(anchor);
}

async function anchor(path: string, options: AnchorFlags): Promise<void> {
  if (options.interval !== undefined && !options.follow) throw wrongCall('--interval goes only with --follow');
  const settings = await settingsOf(options);
  try {
    await ChainFile.use(path, async (file) => {
      if (options.receipt && (await file.isAt(options.receipt))) throw wrongCall(`--receipt would overwrite ${path}`);
      await (options.follow ? follow : anchorOnce)(file, settings, options);
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (options.json) printValue({ reason: error.code, detail: error.message, divergence: error.divergence }, options);
    remark(`${options.follow ? 'Stopped' : 'Not anchored'}: ${error.code}. ${error.message}`);
    if (error.divergence) remark(`Divergence: ${describeDivergence(error.divergence)}.`);
    process.exitCode = EXIT.failed;
  }
}

async function settingsOf(options: AnchorFlags): Promise<AnchorOptions> {
  const { chain, profile, every } = options;
  const policy = await optionalPolicy(options);
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy.trim(), NOTE_KEY);
  // Its schema library is slow to load, and most calls do without.
  const vocabulary =
    options.vocabulary === undefined
      ? undefined
      : await (await import('../vocabulary-file.js')).readVocabulary(options.vocabulary);
  const wait = options.wait ? 'published' : 'stored';
  return { ...(await connectionOptions(options, policy)), policy, chain, profile, every, wait, openedBy, vocabulary };
}

async function anchorOnce(file: ChainFile, settings: AnchorOptions, options: AnchorFlags): Promise<void> {
  const { unfinishedLine, ...anchored } = await anchorFile(file, settings);
  for (const line of unchecked(anchored, settings)) remark(line);
  if (unfinishedLine !== undefined) remarkOnUnfinished(anchored.profile, unfinishedLine);
  await report(anchored, options);
  if (!anchored.receipt.published) process.exitCode = EXIT.unconfirmed;
}

async function follow(file: ChainFile, settings: AnchorOptions, options: AnchorFlags): Promise<void> {
  const stopping = new AbortController();
  // Not `once`: under a wrapper that passes signals on, one Ctrl-C comes twice.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());

  const said = new Set<string>();
  let isWitnessed = true;
  await new Follower(file, {
    ...settings,
    interval: options.interval ?? DEFAULT_INTERVAL,
    stop: stopping.signal,
    onUnfinished: remarkOnUnfinished,
    async onReceipt(anchored) {
      isWitnessed = anchored.receipt.published;
      for (const line of unchecked(anchored, settings)) {
        if (!said.has(line)) remark(line);
        said.add(line);
      }
      await report(anchored, options);
    },
  }).run();
  if (isWitnessed) return;
  remark('The last anchor is stored, but was not seen witnessed. Run this again to get the receipt.');
  process.exitCode = EXIT.unconfirmed;
}

function* unchecked({ profile, receipt }: Anchored, { policy, vocabulary }: AnchorOptions): Generator<string> {
  if (!policy && receipt.published) yield "With no policy, the receipt's signatures were not checked.";
  if (vocabulary && profile !== AAT) yield `The vocabulary was not used: only ${AAT} records have event types.`;
}

function remarkOnUnfinished(profile: string | undefined, line: number): void {
  remark(`Left out, as it may be half written: ${describeUnfinished(profile, line)}.`);
}

function printValue(value: object, options: AnchorFlags): void {
  if (options.follow) print(JSON.stringify(value));
  else printJson(value);
}

async function report({ receipt, ...anchored }: Anchored, options: AnchorFlags): Promise<void> {
  const { tenant, chain, records, added } = anchored;
  const index = receipt.indexes.at(-1)!;
  // Whoever acts on the line that follows finds the proof there.
  if (receipt.published && options.receipt) await replaceFile(options.receipt, receipt.proof);

  const subject = `${counted(records, 'record')} of ${chain} (tenant ${tenant}), at leaf ${index}`;
  const advice = options.follow ? '' : ' Run this again to get the receipt.';
  if (options.json) printValue({ ...anchored, index, published: receipt.published, proof: receipt.proof }, options);
  else if (!receipt.published) print(`Stored, but not yet witnessed: ${subject}.${advice}`);
  else print(added > 0 ? `Anchored ${subject}.` : `Already anchored: ${subject}.`);
}
