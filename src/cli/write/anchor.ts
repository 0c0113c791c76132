import { existsSync } from 'node:fs';
import { wrongCall } from '../../../proofs/errors.js';
import { NOTE_KEY, parseVkey } from '../../../proofs/tlog/keys.js';
import { anchorChain } from '../../client/anchoring/anchor-chain.js';
import { describeUnfinished, type AnchorOptions } from '../../client/anchoring/pass.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';
import { openChainFiles, STANDARD_INPUT } from '../../files/records-input.js';
import { printStderr } from '../../terminal/output.js';
import { ChainFile } from '../../writer/chain-file.js';
import { anchorFiles } from '../../writer/follow/follow.js';
import { isFolder, isGlob, isPacked } from '../../writer/follow/scanner.js';
import type { ClientFlags, ReadingFlags } from '../options.js';
import { givenReadingSettings } from '../reading-settings.js';
import { connectionOptions, optionalPolicy } from '../settings.js';
import { AnchorOutput } from './anchor-output.js';

const DEFAULT_INTERVAL = 2;

interface AnchorFlags extends ClientFlags, ReadingFlags {
  chain?: string;
  profile?: string;
  private?: boolean;
  every?: number;
  follow?: boolean;
  interval?: number;
  newGeneration?: boolean;
  rotatedTo?: string;
  vocabulary?: string;
  openedBy?: string;
  wait: boolean;
  receipt?: string;
  json?: boolean;
}

export async function anchor(paths: string[], options: AnchorFlags): Promise<void> {
  const [path] = paths as [string];
  const isOneFile = paths.length === 1 && !isFolder(path) && !isGlob(path);
  if (options.interval !== undefined && !options.follow) throw wrongCall('--interval goes only with --follow');
  if (paths.includes(STANDARD_INPUT) && (options.follow || !isOneFile))
    throw wrongCall(options.follow ? 'standard input cannot be followed' : 'standard input must be the only file');
  if (isOneFile && options.follow && isPacked(path))
    throw wrongCall(`${path} is compressed, so it cannot be followed; anchor it without --follow`);
  if (options.receipt && !isOneFile)
    throw wrongCall('--receipt goes with one file; for several, read the output of --json');
  if (options.receipt && existsSync(path) && (await ChainFile.use(path, (file) => file.isAt(options.receipt!))))
    throw wrongCall(`--receipt would overwrite ${path}`);
  const settings = await readAnchorOptions(options);
  const output = new AnchorOutput(settings, { ...options, isOneValue: isOneFile && !options.follow });
  try {
    if (path === STANDARD_INPUT) {
      const [input] = await openChainFiles([path], { encoding: options.encoding, isForWriter: true });
      const { unfinishedLine, ...anchored } = await anchorChain(input!.bytes, settings);
      if (unfinishedLine !== undefined)
        printStderr(`Left out, as it may be half written: ${describeUnfinished(anchored.profile, unfinishedLine)}.`);
      if (anchored.isLinkUnchecked) printStderr('Only the position of the first record was checked, and not its link.');
      await output.onReceipt(anchored, { path, isGiven: true });
    } else {
      const {
        encoding,
        rotatedTo,
        interval = DEFAULT_INTERVAL,
        format = [],
        tokenFile,
        tenantKeyFile,
        policy,
      } = options;
      await anchorFiles(paths, {
        ...settings,
        ...{ encoding, rotatedTo, interval, stop: options.follow ? stopSignal() : undefined },
        ignored: [...format, tokenFile, tenantKeyFile, policy].filter((one) => one !== undefined),
        onReceipt: (anchored, file) => output.onReceipt(anchored, file),
        onNotice: printStderr,
        onLoss: (chain, detail) => output.onLoss(chain, detail),
        onRefusal: (file, error) => output.onRefusal(error, file),
      });
    }
  } catch (error) {
    if (!(error instanceof FileRefusal)) throw error;
    output.onRefusal(error);
  }
  process.exitCode = output.end();
}

function stopSignal(): AbortSignal {
  const stopping = new AbortController();
  // Use `on` and not `once`, because under a wrapper that forwards signals, one Ctrl-C arrives twice.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());
  return stopping.signal;
}

async function readAnchorOptions(options: AnchorFlags): Promise<AnchorOptions> {
  const { chain, profile, every, newGeneration } = options;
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
  return { ...(await connectionOptions(options, policy)), ...subject, policy, every, newGeneration, wait };
}
