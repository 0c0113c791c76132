import { tenantTag } from '../../../proofs/anchor/names.js';
import { generationName } from '../../../proofs/anchor/series.js';
import { hexToBytes, toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import { beginCheck, checkOptions } from '../../../proofs/options.js';
import { explainHistory, type ExplainedHistory, type HistorySummary } from '../../../proofs/report/history.js';
import { formatTime } from '../../../proofs/time.js';
import type { ListedAnchor } from '../../../proofs/verdict/anchor-list.js';
import { readChainState } from '../../../proofs/verdict/chain-state.js';
import { queryLatest } from '../../../proofs/verdict/query.js';
import { queryNamed } from '../../../proofs/verdict/series.js';
import { httpCollector } from '../../client/verify.js';
import { checkWithNode } from '../../crypto/ed25519.js';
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

/** In a rotated series, each anchor names its generation. */
type Row = ListedAnchor & { chain?: string };

type Summary = HistorySummary & { tenant: string | null; chain: string | null };

/** Returns the tag that `--tag` gives, which may be the whole tag or only its second half. */
function givenTag(chain: string | undefined, options: HistoryFlags): Uint8Array | undefined {
  const { tag, tenant } = options;
  if ((chain === undefined) === (tag === undefined))
    throw wrongCall('one chain is needed: give its name, --chain or --tag');
  if (tag === undefined) return undefined;
  if (tag.length === 64 && !tenant) return hexToBytes(tag);
  const tenantPrefix = toHex(tenantTag(requiredTenant(options)));
  if (tag.length === 64 && !tag.startsWith(tenantPrefix)) throw wrongCall(`the tag is not of the tenant "${tenant}"`);
  return hexToBytes(tenantPrefix + tag.slice(-32));
}

export async function history(argument: string | undefined, options: HistoryFlags): Promise<void> {
  const chain = argument ?? options.chain;
  if (chain !== (options.chain ?? chain)) throw wrongCall('two chains were named: give one');
  const given = givenTag(chain, options);
  const policy = await requiredPolicy(options);
  const settings = { policy, tenant: options.tenant || undefined, ...(await verdictSettings(options)) };
  checkOptions(settings);
  // A long chain's times are rounded by a share of the delay that is allowed. These must be exact.
  settings.lateAfter = 0;
  const { context, close } = beginCheck(
    settings,
    httpCollector({ ...settings, ...httpSettings(options) }),
    checkWithNode,
  );
  try {
    const { tenant = null } = settings;
    const { tag, poll, series } = given
      ? { tag: given, poll: await queryLatest(context, given), series: undefined }
      : await queryNamed(context, requiredTenant(options), chain!);
    const isRotated = (series?.generations.size ?? 0) > 1;
    if (isRotated && options.record !== undefined)
      throw wrongCall(`${chain} was rotated, so name the record's generation, as in ${chain}#1; "verify" lists them`);
    const generations = [...(series?.generations ?? [[toHex(tag), poll] as const])];
    const parts: (ExplainedHistory & { name?: string })[] = [];
    for (const [at, [hex, latest]] of generations.entries()) {
      const state = await readChainState(context, hexToBytes(hex), latest);
      const explained = await explainHistory({ question: context.question, state }, options.record);
      const isLater = at > 0 && options.asOf !== undefined && explained.summary.last_witnessed === null;
      if (!isLater) parts.push({ ...explained, name: isRotated ? generationName(chain!, at + 1) : undefined });
    }

    for (const line of new Set(parts.flatMap(({ warnings }) => warnings))) printStderr(line);
    const worst = parts.find(({ verdict }) => verdict === 'failed') ?? parts.find(({ summary }) => !summary.complete);
    const { verdict, summary } = worst ?? parts.at(-1)!;
    process.exitCode = VERDICT_EXIT[verdict];
    const named = { ...summary, tenant, chain: chain ?? null, first_witnessed: parts[0]!.summary.first_witnessed };
    if (isRotated) named.anchored = parts.reduce((sum, part) => sum + (part.summary.anchored ?? 0), 0);
    async function* anchors(): AsyncGenerator<Row> {
      for (const part of parts) for await (const anchor of part.anchors) yield { chain: part.name, ...anchor };
    }
    await printStream(options.json ? jsonLines(named, anchors()) : textLines(named, anchors()));
  } finally {
    close();
  }
}

/** Yields the JSON report line by line, so that a long history is never one string in memory. */
async function* jsonLines(summary: Summary, anchors: AsyncIterable<Row>): AsyncGenerator<string> {
  yield '{';
  for (const [name, value] of Object.entries(summary)) yield `  "${name}": ${JSON.stringify(value)},`;
  yield '  "anchors": [';
  // Each line waits for the next one, because the last must have no comma.
  let previousLine: string | undefined;
  for await (const anchor of anchors) {
    if (previousLine) yield `${previousLine},`;
    previousLine = `    ${JSON.stringify(anchor)}`;
  }
  if (previousLine) yield previousLine;
  yield* ['  ]', '}'];
}

async function* textLines(summary: Summary, anchors: AsyncIterable<Row>): AsyncGenerator<string> {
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
  let heading: string | undefined;
  for await (const { chain: generation = '', number, length, leaf_hash, vouched, witnessed } of anchors) {
    if (heading !== generation)
      yield* ['', ...(generation ? [generation] : []), row('Anchor', 'Length', 'Leaf hash', 'Vouched', 'Witnessed')];
    heading = generation;
    yield row(
      String(number ?? '?'),
      String(length),
      leaf_hash,
      vouched ? 'yes' : 'no',
      witnessed === null ? '-' : formatTime(witnessed),
    );
  }
}
