import { InvalidArgumentError, type Command } from 'commander';
import { chainTag, tenantTag } from '../../../proofs/anchor/names.js';
import { hexToBytes, toHex } from '../../../proofs/encoding.js';
import { beginCheck, checkOptions } from '../../../proofs/options.js';
import { printable } from '../../../proofs/printable.js';
import { explainHistory, type HistorySummary } from '../../../proofs/report/history.js';
import { formatTime } from '../../../proofs/time.js';
import type { ListedAnchor } from '../../../proofs/verdict/anchor-list.js';
import { queryChain } from '../../../proofs/verdict/query.js';
import { httpCollector } from '../../client/verify.js';
import { withExample } from '../../service/command.js';
import { remark } from '../../service/terminal.js';
import { flags, requiredPolicy, wholeNumber, wrongCall } from '../options.js';
import { describeWitnessing, factLines, VERDICT_EXIT } from '../report-text.js';
import {
  addAskingOptions,
  askingSettings,
  asOfOption,
  maxAgeOption,
  nonceOption,
  requiredTenant,
  verdictSettings,
  type VerdictFlags,
} from '../verdict-options.js';

const CHARACTERS_PER_WRITE = 64 * 1024;

interface HistoryFlags extends VerdictFlags {
  chain?: string;
  tag?: string;
  record?: number;
}

type Summary = HistorySummary & { tenant: string | null; chain: string | null };

export function addHistoryCommand(program: Command): void {
  const command = withExample(
    program.command('history'),
    'anchorlog history ach_1 --policy policy --tenant acme',
    'anchorlog history ach_1 --record 5000 --policy policy --tenant acme',
  )
    .summary("list a chain's anchors, and when each was witnessed")
    .description(
      'Ask the log and its witnesses what was anchored, check their answers, and list the anchors, oldest first. ' +
        'Exits 0 if the list is complete, 3 if it may not be or the chain was never anchored, and 1 for a split view.',
    )
    .argument('[chain]', 'which chain')
    .option('--chain <chain>', 'the same, as an option')
    .option('--tag <hex>', 'the chain by its tag, as "audit" reports one that has no name', parseTag)
    .option(
      '--record <n>',
      'show only the first anchor that covers this record, and so when it was witnessed',
      wholeNumber(1),
    );
  addAskingOptions(command, 'whose chain it is')
    .addOption(asOfOption('list only what was anchored by then'))
    .option('--bundle <file>', 'take the answers from what "anchorlog bundle" made, and use no network')
    .addOption(nonceOption('refuse a bundle that was not made with this nonce'))
    .addOption(maxAgeOption())
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .addOption(flags.json())
    .action(history);
}

function parseTag(text: string): string {
  const hex = text.trim().toLowerCase();
  if (/^([0-9a-f]{32}){1,2}$/.test(hex)) return hex;
  throw new InvalidArgumentError('Expected 64 hex digits, or the last 32 of them.');
}

function tagOf(chain: string | undefined, options: HistoryFlags): Uint8Array {
  const { tag, tenant } = options;
  if ((chain === undefined) === (tag === undefined))
    throw wrongCall('one chain is needed: give its name, --chain or --tag');
  if (tag === undefined) return chainTag(requiredTenant(options), chain!);
  if (tag.length === 64 && !tenant) return hexToBytes(tag);
  const ofTenant = toHex(tenantTag(requiredTenant(options)));
  if (tag.length === 64 && !tag.startsWith(ofTenant)) throw wrongCall(`the tag is not of the tenant "${tenant}"`);
  return hexToBytes(ofTenant + tag.slice(-32));
}

async function history(argument: string | undefined, options: HistoryFlags): Promise<void> {
  const chain = argument ?? options.chain;
  if (chain !== (options.chain ?? chain)) throw wrongCall('two chains were named: give one');
  const tag = tagOf(chain, options);
  const policy = await requiredPolicy(options);
  const settings = { policy, tenant: options.tenant || undefined, ...(await verdictSettings(options)) };
  checkOptions(settings);
  const { context, close } = beginCheck(settings, httpCollector({ policy, ...askingSettings(options) }));
  const state = await queryChain(context, tag).finally(close);

  const { verdict, summary, anchors, remarks } = explainHistory({ question: context.question, state }, options.record);
  for (const line of remarks) remark(line);
  process.exitCode = VERDICT_EXIT[verdict];
  const named = { ...summary, tenant: settings.tenant ?? null, chain: chain ?? null };
  await printStream(options.json ? jsonLines(named, anchors) : textLines(named, anchors));
}

function* jsonLines(summary: Summary, anchors: Iterable<ListedAnchor>): Generator<string> {
  yield '{';
  for (const [name, value] of Object.entries(summary)) yield `  "${name}": ${JSON.stringify(value)},`;
  yield '  "anchors": [';
  let held: string | undefined;
  for (const anchor of anchors) {
    if (held) yield `${held},`;
    held = `    ${JSON.stringify(anchor)}`;
  }
  if (held) yield held;
  yield* ['  ]', '}'];
}

function* textLines(summary: Summary, anchors: Iterable<ListedAnchor>): Generator<string> {
  const { reason, tenant, chain, tag, profile } = summary;
  yield reason ? `${reason === 'split-view' ? 'failed' : 'unconfirmed'}: ${reason}` : 'complete';
  yield summary.detail;
  yield* factLines(
    summary,
    [['Tenant', tenant], chain === null ? ['Tag', tag] : ['Chain', chain], ['Profile', profile]],
    [['Witnessed', describeWitnessing(summary)]],
  );

  // No number is longer than the last length, so the columns are known before the rows.
  const width = Math.max('Anchor'.length, String(summary.anchored).length);
  const row = (number: string, length: string, hash: string, vouched: string, time: string): string =>
    `${number.padStart(width)}  ${length.padStart(width)}  ${hash.padEnd(64)}  ${vouched.padEnd(7)}  ${time}`;
  let heading = ['', row('Anchor', 'Length', 'Leaf hash', 'Vouched', 'Witnessed')];
  for (const { number, length, leaf_hash, vouched, witnessed } of anchors) {
    yield* heading;
    heading = [];
    yield row(
      String(number ?? '?'),
      String(length),
      leaf_hash,
      vouched ? 'yes' : 'no',
      witnessed === null ? '-' : formatTime(witnessed),
    );
  }
}

/** No faster than the reader takes them, and no further once it has closed the pipe. */
async function printStream(lines: Iterable<string>): Promise<void> {
  const write = (text: string): Promise<boolean> =>
    new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
  let text = '';
  for (const line of lines) {
    text += `${printable(line)}\n`;
    if (text.length < CHARACTERS_PER_WRITE) continue;
    if (!(await write(text))) return;
    text = '';
  }
  await write(text);
}
