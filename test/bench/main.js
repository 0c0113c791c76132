// `npm run bench`. docs/internals/performance.md has the figures, and each file of rows says how it measures them.
//
// What bounds the rows that miss their targets, by V8's profiler and each thread's processor time:
// - `/add` takes 56 µs of the log's thread, and a receipt 185 µs, with Node's HTTP the largest part of each.
// - Entries pay for HTTP, JSON and an index by hash, all of which the peer's library lacks.
// - An anchor takes 28 µs on the log and 21 µs on the mirror. With the load that fills both cores, so parsing on
//   another thread would gain nothing. Among a million chains it takes 83 and 74 µs, of which merging in LevelDB is 34.
// - A hosted record takes 100 µs of the log's thread, where the target leaves 65. No one function stands out.
// - `audit` spends a quarter of its time on the records, an eighth on reports and a tenth on collecting garbage.
// - `audit` holds 2.4 kB for each chain while it runs, and its finished report alone 1 kB.
//
// `verify` keeps its one-pass JSON scanner, without which two threads take a quarter more time. `lines` chains use no
// worker, since one took only 6% off the main thread, or 20% for a private chain.
import { availableParallelism, cpus } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { auditCost, auditMemory } from './audit-rows.js';
import { commands, json } from './command-rows.js';
import { growth } from './growth-rows.js';
import { hooks } from './hook-rows.js';
import { noisy } from './noisy-rows.js';
import { batches, receipts, single } from './peer-rows.js';
import { postgres } from './postgres-rows.js';
import { privateChains } from './private-rows.js';
import { records } from './record-rows.js';
import { follower, period } from './rotation-rows.js';
import { scan } from './scan-rows.js';
import { spans } from './span-rows.js';
import { endAll, Stack } from './stack.js';
import { formatRow, HEADER } from './table.js';

const PARTS = {
  single,
  receipts,
  batches,
  records,
  audit: auditCost,
  'audit-memory': auditMemory,
  private: privateChains,
  postgres,
  growth,
  follower,
  period,
  scan,
  spans,
  hooks,
  noisy,
  commands,
  json,
};

const SHORT_PARTS = ['single', 'receipts', 'batches', 'records', 'audit', 'audit-memory'];

function positive(text) {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Expected a number above 0.');
}

function httpUrl(text) {
  if (URL.canParse(text) && new URL(text).protocol === 'http:') return text;
  throw new InvalidArgumentError('Expected an http URL.');
}

const options = new Command('npm run bench --')
  .description('Measure this log, beside any peer that has POST /add and tlog-tiles. The peer is filled with rubbish.')
  .option('--peer <url>', 'the peer', httpUrl)
  .option('--peer-folder <dir>', "the peer's files, for the row on disk")
  .option('--peer-receipt <url>', 'a peer tuned for one client that waits for publication (default: --peer)', httpUrl)
  .option('--peer-receipts <url>', 'one tuned for 64 of them (default: --peer)', httpUrl)
  .option('--peer-library <command>', "prints how many entries a second the peer's library takes in one process")
  .option('--postgres <url>', 'a database to fill with new schemas, for the rows on PostgreSQL')
  .addOption(new Option('--only <parts...>', 'leave the others out').choices(Object.keys(PARTS)))
  .addOption(new Option('--short', 'the rows on speed, apart from the largest log, in 13 minutes').conflicts('only'))
  .option('--loads <names...>', 'of the loads in noise.js, run only these singly')
  .option('--scale <factor>', 'shrink every count and time', positive, 1)
  .option('--chains <count>', 'for audit-memory, with 8 kB of disk each (default: 100,000)', positive)
  .option('--rounds <count>', 'how many runs a median is of', positive, 3)
  .option('--no-fsck', 'do not check the logs that were filled')
  .parse()
  .opts();
if (options.short) Object.assign(options, { only: SHORT_PARTS, fsck: false });

const scaled = (count) => Math.ceil(count * options.scale);
const run = { ...options, scaled, seconds: 5 * options.scale, found: {} };

for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => endAll().then(() => process.exit(1)));
console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}\n\n${HEADER}`);
try {
  for (const [name, part] of Object.entries(PARTS)) {
    if (options.only?.includes(name) ?? true) for await (const row of part(run)) console.log(formatRow(row));
  }
  for (const stack of options.fsck ? Stack.all : []) console.log(`\nfsck: ${(await stack.fsck()).join('\nfsck: ')}`);
} catch (error) {
  console.error(`The benchmark failed: ${error.message}${error.cause ? ` (${error.cause.message})` : ''}`);
  process.exitCode = 1;
} finally {
  await endAll();
}
