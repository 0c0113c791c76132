import { counted } from '../../../proofs/counted.js';
import { wrongCall } from '../../../proofs/errors.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { describeDivergence } from '../../../proofs/report/words.js';
import { NOTE_KEY, parseVkey } from '../../../proofs/tlog/keys.js';
import { anchorChain } from '../../client/anchoring/anchor-chain.js';
import { describeUnfinished, type AnchorOptions, type AnchorResult } from '../../client/anchoring/pass.js';
import { replaceFile } from '../../files/files.js';
import { openChainFiles, STANDARD_INPUT } from '../../files/records-input.js';
import { print, printJson, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { anchorFile } from '../../writer/anchoring.js';
import { ChainFile } from '../../writer/chain-file.js';
import { Follower } from '../../writer/follow.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import type { ClientFlags, ReadingFlags } from '../options.js';
import { givenReadingSettings } from '../reading-settings.js';
import { connectionOptions, optionalPolicy } from '../settings.js';

const DEFAULT_INTERVAL = 2;

interface AnchorFlags extends ClientFlags, ReadingFlags {
  chain?: string;
  profile?: string;
  private?: boolean;
  every?: number;
  follow?: boolean;
  interval?: number;
  vocabulary?: string;
  openedBy?: string;
  wait: boolean;
  receipt?: string;
  json?: boolean;
}

export async function anchor(path: string, options: AnchorFlags): Promise<void> {
  if (options.interval !== undefined && !options.follow) throw wrongCall('--interval goes only with --follow');
  if (path === STANDARD_INPUT && options.follow) throw wrongCall('standard input cannot be followed');
  const settings = await readAnchorOptions(options);
  try {
    if (path === STANDARD_INPUT)
      return await reportOnce(
        await anchorChain((await openChainFiles([path], { ...options, isForWriter: true }))[0]!.bytes, settings),
        settings,
        options,
      );
    await ChainFile.use(
      path,
      async (file) => {
        if (options.receipt && (await file.isAt(options.receipt))) throw wrongCall(`--receipt would overwrite ${path}`);
        if (options.follow) await follow(file, settings, options);
        else await reportOnce(await anchorFile(file, settings), settings, options);
      },
      options.encoding,
    );
  } catch (error) {
    if (!(error instanceof FileRefusal)) throw error;
    if (options.json) printValue({ reason: error.code, detail: error.message, divergence: error.divergence }, options);
    printStderr(`${options.follow ? 'Stopped' : 'Not anchored'}: ${error.code}. ${error.message}`);
    if (error.divergence) printStderr(`Divergence: ${describeDivergence(error.divergence)}.`);
    process.exitCode = EXIT.failed;
  }
}

async function readAnchorOptions(options: AnchorFlags): Promise<AnchorOptions> {
  const { chain, profile, every } = options;
  const policy = await optionalPolicy(options);
  const openedBy = options.openedBy === undefined ? undefined : parseVkey(options.openedBy.trim(), NOTE_KEY);
  // Import this only when needed, because zod is slow to load and most calls have no vocabulary.
  const vocabulary =
    options.vocabulary === undefined
      ? undefined
      : await (await import('../../files/vocabulary-file.js')).readVocabulary(options.vocabulary);
  const wait = options.wait ? 'published' : 'stored';
  const subject = {
    chain,
    profile,
    private: options.private,
    openedBy,
    vocabulary,
    ...(await givenReadingSettings(options)),
  };
  return { ...(await connectionOptions(options, policy)), ...subject, policy, every, wait };
}

async function reportOnce(
  { unfinishedLine, ...anchored }: AnchorResult,
  settings: AnchorOptions,
  options: AnchorFlags,
): Promise<void> {
  for (const line of skippedCheckWarnings(anchored, settings)) printStderr(line);
  if (unfinishedLine !== undefined) warnOfUnfinished(anchored.profile, unfinishedLine);
  await reportAnchored(anchored, options);
  if (!anchored.receipt.published) process.exitCode = EXIT.unconfirmed;
}

async function follow(file: ChainFile, settings: AnchorOptions, options: AnchorFlags): Promise<void> {
  const stopping = new AbortController();
  // Use `on` and not `once`, because under a wrapper that forwards signals, one Ctrl-C arrives twice.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());

  const printedWarnings = new Set<string>();
  let isWitnessed = true;
  await new Follower(file, {
    ...settings,
    interval: options.interval ?? DEFAULT_INTERVAL,
    stop: stopping.signal,
    onUnfinished: warnOfUnfinished,
    async onReceipt(anchored) {
      isWitnessed = anchored.receipt.published;
      for (const line of skippedCheckWarnings(anchored, settings)) {
        if (!printedWarnings.has(line)) printStderr(line);
        printedWarnings.add(line);
      }
      await reportAnchored(anchored, options);
    },
  }).run();
  if (isWitnessed) return;
  printStderr('The last anchor is stored, but was not seen witnessed. Run this again to get the receipt.');
  process.exitCode = EXIT.unconfirmed;
}

/** Yields a warning for each check that the user may expect, but that was not made. */
function* skippedCheckWarnings(
  { profile, receipt }: AnchorResult,
  { policy, vocabulary }: AnchorOptions,
): Generator<string> {
  if (!policy && receipt.published) yield "With no policy, the receipt's signatures were not checked.";
  if (vocabulary && profile !== AAT) yield `The vocabulary was not used: only ${AAT} records have event types.`;
}

function warnOfUnfinished(profile: string, line: number): void {
  printStderr(`Left out, as it may be half written: ${describeUnfinished(profile, line)}.`);
}

/** Prints JSON. With `--follow` there are many values, so each takes one line. */
function printValue(value: object, options: AnchorFlags): void {
  if (options.follow) print(JSON.stringify(value));
  else printJson(value);
}

async function reportAnchored({ receipt, ...anchored }: AnchorResult, options: AnchorFlags): Promise<void> {
  const { tenant, chain, records, added } = anchored;
  const index = receipt.indexes.at(-1)!;
  // Save the receipt before printing, so that a script that reacts to the output finds the file.
  if (receipt.published && options.receipt) await replaceFile(options.receipt, receipt.proof);

  const subject = `${counted(records, 'record')} of ${chain} (tenant ${tenant}), at leaf ${index}`;
  const advice = options.follow ? '' : ' Run this again to get the receipt.';
  if (options.json) printValue({ ...anchored, index, published: receipt.published, proof: receipt.proof }, options);
  else if (!receipt.published) print(`Stored, but not yet witnessed: ${subject}.${advice}`);
  else print(added > 0 ? `Anchored ${subject}.` : `Already anchored: ${subject}.`);
}
