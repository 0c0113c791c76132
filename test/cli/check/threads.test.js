// test/proofs/parallel/ holds workers equal to one thread. This tests how the commands start, stop and lose them.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { fullOnly, skipFile } from '../../runner/modes.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { ANCHORLOG, anchorlog, output, ROOT, scratch } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';
import { largeChain, runWatched } from './workers.js';

await skipFile(t, fullOnly);

const { env } = await startStack(t);
const [records, folder] = [largeChain(), scratch()];
const file = join(folder, 'ach_1.jsonl');
writeFileSync(file, jsonLines(records));
await output(anchorlog(['anchor', file, '--chain', 'ach_1', '--every', 100], { env }));

const CALLS = [
  ['verify', file, '--chain', 'ach_1'],
  ['audit', folder],
];
const watched = (args, threads, fault) =>
  runWatched(ANCHORLOG, [...args, '--json', '--threads', threads], { env, fault });
const reportOf = ({ stdout }) => JSON.parse(stdout, (key, value) => (key === 'checked_at' ? undefined : value));

t.test('a large file gets the same report on any number of threads', async (t) => {
  const edited = join(scratch(), 'edited.gz');
  writeFileSync(edited, gzipSync(jsonLines(records.with(1150, { ...records[1150], task_id: 'other' }))));
  for (const [args, code] of [...CALLS.map((args) => [args, 0]), [['verify', edited, '--chain', 'ach_1'], 1]]) {
    const [alone, shared] = [await watched(args, 1), await watched(args, 3)];
    t.match(alone, { code, stderr: /^$/ });
    t.match(shared, { code, stderr: /^$/ });
    t.strictSame([alone.prepared, shared.prepared > 0], [null, true]);
    t.strictSame(reportOf(shared), reportOf(alone));
  }
});

t.test('a small file starts no worker', async (t) => {
  const { code, prepared } = await runWatched(ANCHORLOG, [
    'verify',
    join(ROOT, 'vectors/sample.jsonl'),
    '--threads',
    2,
  ]);
  t.strictSame([code, prepared], [3, null]);
});

t.test('nor do many short chains', async (t) => {
  const short = scratch();
  for (let at = 0; at < 400; at++)
    writeFileSync(join(short, `${at}.jsonl`), jsonLines(aatChain(2, { chain_id: `c${at}`, note: 'x'.repeat(12_000) })));
  const { prepared, stdout } = await watched(['audit', short], 2);
  t.strictSame([prepared, JSON.parse(stdout).chains.filter(({ records }) => records === 2).length], [null, 400]);
});

t.test('a worker that exits, throws or runs out of memory gives an error and no verdict', async (t) => {
  for (const [fault, cause] of Object.entries({ exit: /exited with code 0/, error: /a bug/, memory: /memory limit/ })) {
    for (const args of CALLS) {
      const result = await watched(args, 2, fault);
      t.match(result, {
        code: 2,
        stderr: /^anchorlog: a worker thread failed, so there is no verdict: .*--threads 1\n$/,
      });
      t.match(result.stderr, cause);
      t.strictSame(Object.keys(reportOf(result)), ['error']);
    }
  }
});

t.test('no worker is left to keep a process from ending, or a warm one from its next call', async (t) => {
  for (const args of [...CALLS, ...CALLS]) t.match(await anchorlog([...args, '--threads', 2], { env }), { code: 0 });
});
