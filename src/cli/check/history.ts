import { chainTag, tenantTag } from '../../../proofs/anchor/names.js';
import { hexToBytes, toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import { beginCheck, checkOptions } from '../../../proofs/options.js';
import { explainHistory, type HistorySummary } from '../../../proofs/report/history.js';
import { formatTime } from '../../../proofs/time.js';
import type { ListedAnchor } from '../../../proofs/verdict/anchor-list.js';
import { queryChain } from '../../../proofs/verdict/query.js';
import { httpCollector } from '../../client/verify.js';
import { printStderr } from '../../terminal/output.js';
import { printStream } from '../../terminal/streams.js';
import type { VerdictFlags } from '../options.js';
import { httpSettings, requiredPolicy, requiredTenant, verdictSettings } from '../settings.js';
import { describeWitnessing, factLines, VERDICT_EXIT } from './report-text.js';

interface HistoryFlags extends VerdictFlags {
  chain?: string;
  tag?: string;
  record?: number;
}

type Summary = HistorySummary & { tenant: string | null; chain: string | null };

/** Returns the chain's tag, from its name or from `--tag`, which may be the whole tag or only its second half. */
function resolveTag(chain: string | undefined, options: HistoryFlags): Uint8Array {
  const { tag, tenant } = options;
  if ((chain === undefined) === (tag === undefined))
    throw wrongCall('one chain is needed: give its name, --chain or --tag');
  if (tag === undefined) return chainTag(requiredTenant(options), chain!);
  if (tag.length === 64 && !tenant) return hexToBytes(tag);
  const tenantPrefix = toHex(tenantTag(requiredTenant(options)));
  if (tag.length === 64 && !tag.startsWith(tenantPrefix)) throw wrongCall(`the tag is not of the tenant "${tenant}"`);
  return hexToBytes(tenantPrefix + tag.slice(-32));
}

export async function history(argument: string | undefined, options: HistoryFlags): Promise<void> {
  const chain = argument ?? options.chain;
  if (chain !== (options.chain ?? chain)) throw wrongCall('two chains were named: give one');
  const tag = resolveTag(chain, options);
  const policy = await requiredPolicy(options);
  const settings = { policy, tenant: options.tenant || undefined, ...(await verdictSettings(options)) };
  checkOptions(settings);
  const { context, close } = beginCheck(settings, httpCollector({ policy, ...httpSettings(options) }));
  const state = await queryChain(context, tag).finally(close);

  const { verdict, summary, anchors, warnings } = explainHistory({ question: context.question, state }, options.record);
  for (const line of warnings) printStderr(line);
  process.exitCode = VERDICT_EXIT[verdict];
  const named = { ...summary, tenant: settings.tenant ?? null, chain: chain ?? null };
  await printStream(options.json ? jsonLines(named, anchors) : textLines(named, anchors));
}

/** Yields the JSON report line by line, so that a long history is never one string in memory. */
function* jsonLines(summary: Summary, anchors: Iterable<ListedAnchor>): Generator<string> {
  yield '{';
  for (const [name, value] of Object.entries(summary)) yield `  "${name}": ${JSON.stringify(value)},`;
  yield '  "anchors": [';
  // Each line waits for the next one, because the last must have no comma.
  let previousLine: string | undefined;
  for (const anchor of anchors) {
    if (previousLine) yield `${previousLine},`;
    previousLine = `    ${JSON.stringify(anchor)}`;
  }
  if (previousLine) yield previousLine;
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

  // No anchor's number or length exceeds the latest anchor's length, so the width is known before the rows are read.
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
