import type { AddressInfo } from 'node:net';
import { CHAIN_RULE, isChainName } from '../../../proofs/anchor/names.js';
import { parseChainNames } from '../../../proofs/audit.js';
import { counted } from '../../../proofs/counted.js';
import { quote, wrongCall } from '../../../proofs/errors.js';
import { formatTime } from '../../../proofs/time.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { listChains } from '../../client/chain-names.js';
import { httpSources } from '../../client/sources.js';
import { readSmallFile, withPathInErrors } from '../../files/files.js';
import { monitorOnce, type MonitorOptions, type MonitorReport } from '../../monitor/monitor.js';
import { print, printAll, printStderr } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';
import { pause } from '../../time/pause.js';
import type { QueryFlags } from '../options.js';
import { connectionOptions, httpSettings, logUrl, requiredPolicy, requiredTenant } from '../settings.js';

const EXIT_CODES = { sound: EXIT.ok, misbehaviour: EXIT.failed, unconfirmed: EXIT.unconfirmed };

const MAX_INTERVAL_SECONDS = 86_400;
const MAX_NAMES_BYTES = 64 * 1024 * 1024;

interface RunOptions {
  once?: boolean;
  /** In seconds. */
  interval: number;
  listen?: string;
  json?: boolean;
}

interface MonitorFlags extends QueryFlags, RunOptions {
  state: string;
  stallAfter: number;
  chain?: string[];
  expectEvery?: number;
  allChains?: boolean;
  expect?: string;
  ended?: string[];
}

export async function monitor(options: MonitorFlags): Promise<void> {
  const { state: folder, origin, interval, stallAfter, tenant, chain: chains = [] } = options;
  if (interval < 1 || interval > MAX_INTERVAL_SECONDS) throw wrongCall('--interval is from 1s to 1d');
  if (stallAfter < 1) throw wrongCall('--stall-after is at least 1s');
  const isAboutTenant = tenant || chains.length > 0 || options.expectEvery !== undefined;
  const named = isAboutTenant ? { tenant: requiredTenant(options), chains } : undefined;
  const policy = await requiredPolicy(options);
  const findSource = httpSources(policy, { ...httpSettings(options), log: logUrl(options, policy) });
  const expect = await readExpectation(options, policy);
  await runMonitor({ policy, origin, folder, findSource, stallAfter, named, expect }, options);
}

async function readExpectation(options: MonitorFlags, policy: Policy): Promise<MonitorOptions['expect']> {
  const { expectEvery: every, allChains, expect: path, ended = [], tokenFile } = options;
  const isForAll = every !== undefined && (allChains || !options.chain);
  if (every !== undefined && every < 1) throw wrongCall('--expect-every is at least 1s');
  if (!isForAll) {
    if (allChains || path !== undefined || ended.length > 0 || tokenFile)
      throw wrongCall(
        '--all-chains, --expect, --ended and --token-file need --expect-every, and with --chain also --all-chains',
      );
    return every === undefined ? undefined : { every };
  }

  const text = path === undefined ? '' : (await readSmallFile(path, MAX_NAMES_BYTES)).toString();
  const lines = withPathInErrors(path ?? '', () => parseChainNames(text));
  const invalid = [...ended, ...lines].find((name) => ![name, name.trim()].some(isChainName));
  if (invalid !== undefined) throw wrongCall(`the name ${quote(invalid)} is no chain's: ${CHAIN_RULE}`);
  // A name may end in a space, and so may a line by mistake.
  const names = lines.flatMap((line) => (line === line.trim() ? [line] : [line, line.trim()]));
  if (!tokenFile && !process.env.ANCHORLOG_TOKEN?.trim()) return { every, others: { names, ended } };
  const connection = { ...(await connectionOptions(options, policy)), timeoutMs: options.timeout * 1000, retries: 0 };
  return { every, others: { names, ended, listNames: () => listChains(connection) } };
}

/** Runs rounds until it is stopped, or only one with `once`. The exit code is that of the last reported round. */
async function runMonitor(options: MonitorOptions, { once, interval, listen, json }: RunOptions): Promise<void> {
  let latest: MonitorReport | undefined;
  const stopping = new AbortController();
  const { signal: stop } = stopping;
  if (!once) for (const event of ['SIGTERM', 'SIGINT']) process.once(event, () => stopping.abort());
  const server =
    listen === undefined
      ? undefined
      : await (await import('../../monitor/metrics.js')).serveMetrics(listen, () => latest);
  if (server) printStderr(`Serving /metrics on port ${(server.address() as AddressInfo).port}.`);
  try {
    while (!stop.aborted) {
      const report = await monitorOnce({ ...options, stop });
      // An interrupted round can still prove misbehaviour, but it cannot show that all is well.
      if (stop.aborted && report.result !== 'misbehaviour') break;
      if (json) print(JSON.stringify(report));
      else if (!latest || findingsKey(report) !== findingsKey(latest)) printAll(reportLines(report));
      latest = report;
      if (once) break;
      await pause(interval * 1000, stop);
    }
  } finally {
    server?.close().closeAllConnections();
  }
  process.exitCode = EXIT_CODES[latest?.result ?? 'unconfirmed'];
}

/** Identifies a round's findings, so that a text report is printed only when they change. */
function findingsKey({ findings }: MonitorReport): string {
  return JSON.stringify(findings.map(({ kind, party }) => [kind, party]).sort());
}

function reportLines({ result, time, origin, size, parties, findings, ...counts }: MonitorReport): string[] {
  const checked = parties.some(({ statuses }) => statuses)
    ? `read ${counted(counts.leaves_read, 'leaf', 'leaves')}; checked ${counted(counts.statuses_checked, 'status', 'statuses')} and ${counted(counts.rosters_checked, 'roster')}`
    : 'nobody gave statuses, so only checkpoints were checked';
  return [
    `${formatTime(time)} ${result}: ${origin}, ${size === null ? 'no checkpoint seen' : `size ${size}`}; ${checked}`,
    ...findings.flatMap(({ kind, party, detail, evidence }) => [
      `  ${kind} ${kind === 'overdue' ? 'chain' : 'at'} ${party}: ${detail}`,
      ...(evidence ? [`    evidence: ${evidence}`] : []),
    ]),
  ];
}
