import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { jsonLines, nheChain } from '../../support/chains.js';
import { chainOf, fileOf, folderOf, refuses } from '../../support/cli.js';
import { anchorlog, output, scratch, until } from '../../support/commands.js';
import { mockServer, startStack } from '../../support/servers.js';

const now = () => Math.floor(Date.now() / 1000);
const { env, log, witness } = await startStack(t);
const run = (...args) => anchorlog(args, { env });

// The name holds a C1 control code and a mark that reverses text, both of which a chain's name may.
const NAME = 'ach\u009b2J\u202e';
const exportOf = (length) => ({
  'aat.jsonl': jsonLines(chainOf(NAME, length)),
  'nhe.jsonl': jsonLines(nheChain(length)),
  'app.log': 'a line\n'.repeat(length),
});

async function anchorAll(files) {
  const folder = folderOf(files);
  const profileOf = (path) => (path === 'app.log' ? ['--profile', 'lines'] : []);
  await Promise.all(Object.keys(files).map((path) => output(run('anchor', join(folder, path), ...profileOf(path)))));
  return folder;
}

async function audit(folder, ...args) {
  const { code, stdout, stderr } = await run('audit', folder, '--json', ...args);
  if (stderr) throw new Error(`audit exited ${code}: ${stderr}`);
  return { code, ...JSON.parse(stdout) };
}

const earlier = await anchorAll(exportOf(3));
const exportedAt = now();
await until(() => now() > exportedAt, 'the next second');
const files = exportOf(6);
const full = await anchorAll(files);
await log.stop();

const asOf = ['--as-of', new Date(exportedAt * 1000).toISOString()];
const nonce = ['--nonce', '0123456789ABCDEF'];
const [bundle, earlierBundle] = ['now', 'earlier'].map((name) => join(scratch(), name));

async function checkVerdicts(t, current, past) {
  const withheld = folderOf({ 'aat.jsonl': files['aat.jsonl'], 'nhe.jsonl': files['nhe.jsonl'] });
  const cut = folderOf({ ...files, 'nhe.jsonl': exportOf(3)['nhe.jsonl'] });
  const report = await audit(full, ...current);
  t.has(report, { code: 0, verdict: 'verified', reason: null, answered: ['w'], silent: [log.origin] });
  t.same(
    report.chains.map(({ profile, covered }) => `${profile} ${covered}`),
    ['aat-ref-1 6', 'lines 6', 'nhe-1 6'],
  );
  t.has(await audit(withheld, ...current), { code: 1, reason: 'missing-chain', missing: { length: 1 } });
  t.has(await audit(cut, ...current), { code: 1, reason: 'truncated' });
  t.has(await audit(earlier, ...past), { code: 0, as_of: exportedAt });
}

t.test('three chains in three profiles, with the log off', (t) => checkVerdicts(t, [], asOf));

t.test('a folder as people hand it over', async (t) => {
  const folder = folderOf({
    'q1/a\x1b[2J\n.jsonl.gz': gzipSync(files['aat.jsonl']),
    'q1/logs/app.log.gz': gzipSync(files['app.log']),
    'notes\x07.txt': 'Hello',
    'broken.gz': gzipSync(files['aat.jsonl']).subarray(0, 20),
    '-': 'not standard input',
  });
  symlinkSync(join(full, 'nhe.jsonl'), join(folder, 'linked'));
  for (const [name, target] of Object.entries({ 'q1/up': '..', loop: 'loop', nowhere: 'gone', other: earlier })) {
    symlinkSync(target, join(folder, name));
  }
  const { code, stdout } = await anchorlog(['audit', '.'], { env, cwd: folder });
  t.equal(code, 3);
  t.match(stdout, /^unconfirmed: unchecked-files\n/);
  t.notMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
  t.match(stdout, /^ach\\u009b2J\\u202e +verified +aat-ref-1 +6 +6 +\d+ +q1\/a\\u001b\[2J\\u000a\.jsonl\.gz$/m);
  for (const line of [
    /3 of 3 verified, 0 missing/,
    /other: it is a link to a folder/,
    /- loop: /,
    /not a whole gzip/,
  ]) {
    t.match(stdout, line);
  }
  const strays = ['notes*', 'broken.gz', '-', 'q1/up', 'loop', 'nowhere', 'other'];
  t.has(
    await audit(folder, ...strays.map((glob) => `--exclude=${glob}`)),
    { code: 0 },
    'unless the auditor excuses them',
  );
  refuses(t, await run('audit', join(folder, 'gone')), /gone/);
});

t.test('the same from bundles, with the witness off too', async (t) => {
  t.match(await run('bundle', '--out', bundle, ...nonce), {
    code: 0,
    stdout: /3 anchored chains/,
    stderr: /is silent/,
  });
  await output(run('bundle', '--out', earlierBundle, ...asOf));
  await witness.stop();
  await checkVerdicts(t, ['--bundle', bundle, ...nonce, '--max-age', '1h'], ['--bundle', earlierBundle, ...asOf]);
  t.has(
    await audit(earlier, '--bundle', earlierBundle),
    { code: 1, reason: 'truncated' },
    "its maker's time is ignored",
  );
  t.has(await audit(full), { code: 3, reason: 'no-answer' });
  // Ages are whole seconds.
  await sleep(1010);
  t.has(await audit(earlier, '--bundle', earlierBundle, ...asOf, '--max-age', '0'), { code: 3, reason: 'stale' });
  refuses(t, await run('audit', full, '--bundle', join(full, 'aat.jsonl')), /not a bundle/);

  const saved = readFileSync(bundle);
  refuses(t, await run('bundle', '--out', bundle), /Nobody answered/, 3);
  t.same(readFileSync(bundle), saved);
});

t.test('with a bundle, nobody is asked', async (t) => {
  let requests = 0;
  const url = await mockServer(t, (_request, response) => (requests++, response.writeHead(404).end()));
  const policy = fileOf(`log ${log.vkey} ${url}\nwitness mine ${witness.vkey} ${url}\nquorum mine\n`);
  const args = ['--policy', policy, '--log', url];
  t.has(await audit(full, ...args, '--bundle', bundle), { code: 0, answered: ['mine'] });
  t.has(await run('verify', join(full, 'app.log'), '--chain', 'app.log', ...args, '--bundle', bundle), { code: 0 });
  t.equal(requests, 0);
  t.has(await audit(full, ...args), { code: 3 });
  t.ok(requests > 0, 'as they are without one');
});
