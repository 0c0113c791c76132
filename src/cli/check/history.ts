import { chainTag, tenantTag } from '../../../proofs/anchor/names.js';
import { hexToBytes, toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import { beginCheck, checkOptions } from '../../../proofs/options.js';
import { explainHistory, type HistorySummary } from '../../../proofs/report/history.js';
import { formatTime } from '../../../proofs/time.js';
import type { ListedAnchor } from '../../../proofs/verdict/anchor-list.js';
import { queryChain } from '../../../proofs/verdict/query.js';
import { httpCollector } from '../../client/verify.js';
import { printStream, remark } from '../../terminal/output.js';
import type { VerdictFlags } from '../options.js';
import { askingSettings, requiredPolicy, requiredTenant, verdictSettings } from '../settings.js';
import { describeWitnessing, factLines, VERDICT_EXIT } from './report-text.js';

interface HistoryFlags extends VerdictFlags {
  chain?: string;
  tag?: string;
  record?: number;
}

type Summary = HistorySummary & { tenant: string | null; chain: string | null };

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

export async function history(argument: string | undefined, options: HistoryFlags): Promise<void> {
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
