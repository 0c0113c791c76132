// What the `commands.ts` files share: the options that several commands take, and a helper for long help texts.
// Every start loads this file, so it imports nothing that is slow to load.

import { Option, type Command } from 'commander';
import type { QuestionOptions } from '../../proofs/options.js';
import type { ReadTokens } from '../../proofs/read-tokens.js';
import { lazily, withReadTokens } from '../terminal/program.js';
import { parseDuration, parseNonce, parseTime, parseTimeOrAge, wholeNumber } from './parsers.js';

/** The parsed options that say which log to call, and as whom. */
export interface ClientFlags {
  log?: string;
  tokenFile?: string;
  tenant?: string;
  policy?: string;
  origin?: string;
  readTokens?: ReadTokens;
  purpose?: string;
}

/** The parsed options of `addQueryOptions`. */
export interface QueryFlags extends ClientFlags {
  /** In seconds. */
  timeout: number;
}

/** The parsed options of `addReadingOptions`. */
export interface ReadingFlags {
  format?: string[];
  tenantKeyFile?: string;
  encoding?: string;
}

/** The parsed options of `addQueryOptions` and `addVerdictOptions` together. */
export interface VerdictFlags extends QueryFlags, Omit<QuestionOptions, 'bundle'> {
  bundle?: string;
  vocabulary?: string;
  json?: boolean;
  report?: string;
}

/** Each function makes a new option for one command. */
export const commonOptions = {
  log: () => new Option('--log <url>', "the log's URL (default: the one in the policy)").env('ANCHORLOG_URL'),
  tokenFile: () => new Option('--token-file <file>', 'a file that holds the token (default: env ANCHORLOG_TOKEN)'),
  tenant: (help = "refuse a token that is not this tenant's") =>
    new Option('--tenant <tenant>', help).env('ANCHORLOG_TENANT'),
  policy: () => new Option('--policy <file>', 'the log and the witnesses to trust').env('ANCHORLOG_POLICY'),
  origin: () =>
    new Option('--origin <origin>', "the log's origin, if the policy lists several logs or names its key otherwise"),
  purpose: () =>
    new Option('--purpose <purpose>', 'why you ask, for a token that is limited to a purpose').env('ANCHORLOG_PURPOSE'),
  bundle: () => new Option('--bundle <file>', 'take the answers from what "anchorlog bundle" made, and use no network'),
  vocabulary: () => new Option('--vocabulary <file>', 'the only event types that aat-ref-1 records may have'),
  encoding: () =>
    new Option(
      '--encoding <name>',
      'read the text as utf-16le, windows-1252 or the like; "raw" takes any bytes as they are',
    ),
  trustLog: () => new Option('--trust-log', 'under "quorum none", accept the word of the log alone'),
  json: () => new Option('--json', 'print JSON'),
};

export function asOfOption(help: string): Option {
  return new Option('--as-of <time>', `${help}; a date means 00:00 UTC`).argParser(parseTime);
}

export function sinceOption(help: string): Option {
  return new Option('--since <time>', `${help}; a time, or an age such as 180d`).argParser(parseTimeOrAge);
}

export function firstRecordOption(): Option {
  const help = "the first record's position, if it carries none and earlier ones are absent";
  return new Option('--first-record <n>', help).argParser(wholeNumber(1));
}

export function nonceOption(help = 'refuse a bundle that was not made with this nonce'): Option {
  return new Option('--nonce <hex>', help).argParser(parseNonce);
}

export function maxAgeOption(): Option {
  const help =
    "how old a bundle or a cosignature may be; with it, the log's copy of a silent witness's counts " +
    '(default: 1h, or any age with --as-of or --nonce)';
  return new Option('--max-age <duration>', help).argParser(parseDuration);
}

/** Adds the options of a command that reads a chain's files. */
export function addReadingOptions(command: Command): Command {
  const collect = (path: string, earlier: string[] = []): string[] => [...earlier, path];
  return command
    .option('--format <file>', "a description of the records' format", collect)
    .option(
      '--tenant-key-file <file>',
      'a file that holds the key of private chains (default: env ANCHORLOG_TENANT_KEY, or with a token ask the log)',
    );
}

/** Adds the options of a command that calls the log with a tenant's token. */
export function addTokenOptions(command: Command): Command {
  return command
    .addOption(commonOptions.log())
    .addOption(commonOptions.tokenFile())
    .addOption(commonOptions.purpose())
    .addOption(commonOptions.tenant())
    .addOption(commonOptions.policy())
    .addOption(commonOptions.origin());
}

/** Adds the options of a command that asks the log and its witnesses for their signed statuses or rosters. */
export function addQueryOptions(command: Command, tenantHelp: string): Command {
  return withReadTokens(command)
    .addOption(commonOptions.policy())
    .addOption(commonOptions.tenant(tenantHelp))
    .addOption(commonOptions.origin())
    .addOption(commonOptions.log())
    .option('--timeout <seconds>', 'how long to wait for each answer', wholeNumber(1, 3600), 10);
}

/** Adds the options that say how `verify` and `audit` reach and print a verdict. */
export function addVerdictOptions(command: Command): Command {
  return command
    .option(
      '--allow-tail <records>',
      'accept up to this many records, or halves of one, that no anchor covers',
      wholeNumber(0),
    )
    .addOption(sinceOption('what was witnessed before then may be absent'))
    .addOption(asOfOption('ask only for what was anchored by then'))
    .addOption(commonOptions.bundle())
    .addOption(nonceOption())
    .addOption(maxAgeOption())
    .addOption(commonOptions.vocabulary())
    .addOption(commonOptions.encoding())
    .option(
      '--late-after <duration>',
      'how long after its own time a record may be witnessed (default: 48h)',
      parseDuration,
    )
    .addOption(commonOptions.trustLog())
    .option('--report <file>', 'also save the report as a working paper: one HTML file, which prints whole')
    .addOption(commonOptions.json());
}

/** Tells `--store` and `migrate` which log a folder belongs to. The log's code is loaded only if they ask. */
export const findLogOwner = lazily(() => import('../log/folder.js'), 'logOwnerIn');

/** Joins the lines of each paragraph of a template literal, so that the help wraps at the terminal's width. */
export function helpText(text: string): string {
  const paragraphs = text.trim().split('\n\n');
  return paragraphs.map((paragraph) => paragraph.trim().replace(/\s+/g, ' ')).join('\n\n');
}
