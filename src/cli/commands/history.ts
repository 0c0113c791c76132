import type { Command } from 'commander';
import { formatTime } from '../../../proofs/time.js';
import { convene } from '../../../proofs/verdict/hearing.js';
import { timeOfVerdict } from '../../../proofs/verdict/outcome.js';
import { bestCheckpoint, doubtfulStatuses, witnessedTimes } from '../../../proofs/verdict/standing.js';
import type { Testimony } from '../../../proofs/verdict/testimony.js';
import { hearChain } from '../../../proofs/verdict/verify.js';
import { httpSources } from '../../client/sources.js';
import { EXIT, withExample } from '../../service/command.js';
import { remark } from '../../service/terminal.js';
import { printable } from '../../../proofs/printable.js';
import { doubtList, listAnchors, type ListedAnchor } from '../anchor-list.js';
import { flags, requiredPolicy, wrongCall } from '../options.js';
import { factLines, VERDICT_EXIT } from '../report-text.js';
import { parseDuration } from '../time.js';
import {
  addAskingOptions,
  askingSettings,
  asOfOption,
  nonceOption,
  requiredTenant,
  verdictSettings,
  type VerdictFlags,
} from '../verdict-options.js';

const CHARACTERS_PER_WRITE = 64 * 1024;

interface Summary extends ReturnType<typeof witnessedTimes> {
  complete: boolean;
  reason: string | null;
  detail: string;
  tenant: string;
  chain: string;
  profile: string | null;
  checkpoint: ReturnType<typeof bestCheckpoint>;
  answered: string[];
  silent: string[];
  as_of: number | null;
}

export function addHistoryCommand(program: Command): void {
  const command = withExample(program.command('history'), 'anchorlog history ach_1 --policy policy --tenant acme')
    .summary("list a chain's anchors")
    .description(
      'Ask the log and its witnesses what was anchored, check their answers, and list the anchors, oldest first. ' +
        'Exits 0 if the list is complete, 3 if it may not be or the chain was never anchored, and 1 for a split view.',
    )
    .argument('[chain]', 'which chain')
    .option('--chain <chain>', 'the same, as an option');
  addAskingOptions(command, 'whose chain it is')
    .addOption(asOfOption('list only what was anchored by then'))
    .option('--bundle <file>', 'take the answers from what "anchorlog bundle" made, and use no network')
    .addOption(nonceOption('refuse a bundle that was not made with this nonce'))
    .option('--max-age <duration>', "how old a bundle's answers may be, such as 24h", parseDuration)
    .option('--trust-log', 'under "quorum none", accept the word of the log alone')
    .addOption(flags.json())
    .action(history);
}

async function history(argument: string | undefined, options: VerdictFlags & { chain?: string }): Promise<void> {
  const chain = argument ?? options.chain;
  if (chain === undefined) throw wrongCall('a chain is needed: give its name, or --chain');
  if (chain !== (options.chain ?? chain)) throw wrongCall('two chains were named: give one');
  const policy = await requiredPolicy(options);
  const tenant = requiredTenant(options);
  const settings = await verdictSettings(options);
  const panel = convene(policy, tenant, settings, httpSources(policy, askingSettings(options)));
  const testimony = await hearChain(panel, tenant, chain);
  const { answers, binding, evidence } = testimony;
  for (const { party, cause } of answers.silent) remark(`${party.name} is silent: ${cause}.`);
  for (const refusal of evidence.refusals) remark(`No history from ${refusal}.`);
  for (const { message } of doubtfulStatuses(answers.all)) remark(message);

  const doubt = doubtList(testimony, settings);
  const summary: Summary = {
    complete: !doubt,
    reason: doubt?.reason ?? null,
    detail: doubt?.detail ?? 'No witnessed anchor is missing from this list.',
    tenant,
    chain,
    profile: testimony.profile ?? null,
    checkpoint: bestCheckpoint(policy, answers.all),
    answered: answers.answered.map(({ name }) => name),
    silent: answers.silent.map(({ party }) => party.name),
    as_of: timeOfVerdict(testimony),
    ...witnessedTimes(policy, binding),
  };
  process.exitCode = doubt ? VERDICT_EXIT[doubt.verdict] : EXIT.ok;
  await printStream(options.json ? jsonLines(summary, listAnchors(testimony)) : textLines(summary, testimony));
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

function* textLines(summary: Summary, testimony: Testimony): Generator<string> {
  const { reason, first_witnessed: first, last_witnessed: last } = summary;
  yield reason ? `${reason === 'split-view' ? 'failed' : 'unconfirmed'}: ${reason}` : 'complete';
  yield summary.detail;
  const witnessed =
    first === null || last === null ? null : `first anchor ${formatTime(first)}, last ${formatTime(last)}`;
  yield* factLines(
    summary,
    [
      ['Tenant', summary.tenant],
      ['Chain', summary.chain],
      ['Profile', summary.profile],
    ],
    [['Witnessed', witnessed]],
  );
  if (testimony.required === 0) return;

  // No number is longer than the last length, so the columns are known before the rows.
  const width = Math.max('Anchor'.length, String(testimony.required).length);
  const row = (number: string, length: string, hash: string, vouched: string): string =>
    `${number.padStart(width)}  ${length.padStart(width)}  ${hash.padEnd(64)}  ${vouched}`;
  yield* ['', row('Anchor', 'Length', 'Leaf hash', 'Vouched')];
  for (const { number, length, leaf_hash, vouched } of listAnchors(testimony)) {
    yield row(String(number ?? '?'), String(length), leaf_hash, vouched ? 'yes' : 'no');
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
