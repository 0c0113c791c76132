import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import t from 'tap';
import { anchorRecords, chainOf, fileOf, folderOf, reportOf, tamperingProxy, verifyJson } from '../../support/cli.js';
import { anchorlog, output, scratch, until } from '../../support/commands.js';
import { policyText, startStack } from '../../support/servers.js';

const stack = await startStack(t, { witnesses: [{ name: 'keeper', mode: 'checkpoint' }, { name: 'mirror' }] });
const { log, witnesses } = stack;
const [records, others] = [chainOf('ach_1', 600), chainOf('ach_2', 2)];
await anchorRecords(stack, records, '--every', 1);
await anchorRecords(stack, others);

const policyOf = (...args) => fileOf(policyText(log, ...args));
const alone = ['--policy', policyOf([witnesses[0]])];
const beside = ['--policy', policyOf(witnesses, 'keeper')];
const withCache = (cache = scratch()) => ({ env: { ...stack.env, ANCHORLOG_CACHE: cache } });
const verify = (file, ...args) => verifyJson(withCache(), file, 'ach_1', ...args);
const warningOf = async (...args) => (await anchorlog(['policy', 'show', policyOf(...args)])).stderr;

t.test('a witness that holds only checkpoints is enough, with no flag', async (t) => {
  t.has(await verify(records, ...alone), { code: 0, covered: 600, answered: [log.origin, 'keeper'] });
  t.has(await verify(records.slice(0, 256), ...alone), { code: 1, reason: 'truncated' });
  t.has(await verify(chainOf('ach_1', 600, { task_id: 'forged' }), ...alone), { code: 1, reason: 'replaced' });
  t.has(await verify(records), { code: 0, as_of: null, answered: [log.origin, 'keeper', 'mirror'] });
  const history = await reportOf(stack, 'history', 'ach_1', ...alone);
  t.match([history.code, history.anchors.length, history.anchors[0]], [0, 600, { vouched: true, witnessed: Number }]);

  const bundle = join(scratch(), 'bundle');
  t.match(await output(anchorlog(['bundle', '--out', bundle, ...alone], stack)), /For keeper, it holds every leaf/);
  for (const flags of [alone, [...alone, '--bundle', bundle]]) {
    t.has(await reportOf(stack, 'audit', folderOf({ a: records, b: others }), ...flags), { code: 0 });
    t.has(await reportOf(stack, 'audit', folderOf({ a: records }), ...flags), { code: 1, reason: 'missing-chain' });
  }
  const out = join(scratch(), 'extract');
  await output(
    anchorlog(['extract', fileOf(records), '--chain', 'ach_1', '--since', '1d', '--out', out, ...alone], stack),
  );
  t.equal(readFileSync(join(out, readdirSync(out)[0]), 'utf8').split('\n').length, 601);
});

t.test('the cache saves requests, and nothing in it changes a verdict', async (t) => {
  const [cache, fetched] = [scratch(), []];
  const url = await tamperingProxy(t, log.url, (path, forward) => {
    if (path.includes('/tile/')) fetched.push(path.split('entries/')[1]);
    return forward(path);
  });
  const fetches = async (title, wanted, place = cache) => {
    const { verdict } = await verifyJson(withCache(place), records, 'ach_1', ...alone, '--log', url);
    t.strictSame([verdict, ...fetched.splice(0).sort()], ['verified', ...wanted], title);
  };
  await fetches('at first', ['000', '001', '002.p/89']);
  await fetches('again', []);
  await anchorRecords(stack, chainOf('ach_3', 1));
  await fetches('after a new leaf', ['002.p/90']);

  const folder = join(cache, 'leaves-v1', readdirSync(join(cache, 'leaves-v1'))[0]);
  const [first, second] = [join(folder, '0'), join(folder, '1')];
  writeFileSync(first, readFileSync(first).subarray(0, 999));
  await fetches('a cut file', ['000']);
  const forged = readFileSync(second);
  forged[100] ^= 1;
  forged.writeUInt32BE(crc32(forged.subarray(4), crc32('1')));
  writeFileSync(second, forged);
  await fetches('a forged one', ['000', '001', '002.p/90']);
  const precious = fileOf('precious');
  rmSync(first);
  symlinkSync(precious, first);
  rmSync(second);
  mkdirSync(second);
  await fetches('a link and a folder', ['000', '001']);
  t.strictSame([readFileSync(precious, 'utf8'), readdirSync(folder).sort()], ['precious', ['0', '1', '2']]);
  await fetches('no usable folder', ['000', '001', '002.p/90'], precious);
});

t.test('policy warns of a quorum that needs no mirror', async (t) => {
  t.equal(await warningOf(witnesses, 'all'), '');
  t.match(await warningOf(witnesses, 'any'), /can be met without a mirror, by keeper/);
});

t.test("with the witness off, the log's copy counts only with --max-age", async (t) => {
  await witnesses[0].stop();
  t.match(await verify(records, ...alone), { code: 3, reason: 'no-answer', advice: [/--max-age 1h/] });
  t.has(await verify(records, ...alone, '--max-age', '1h'), { code: 0 });
  await witnesses[0].start();
});

t.test('with the log off, only a mirror has the leaves', async (t) => {
  await log.stop();
  const stopped = Date.now();
  t.has(await verify(records, ...alone), { code: 3, reason: 'no-answer' });
  t.match(await verify(records, ...beside), { reason: 'witnessed-late', advice: [/a --log that has them/] });
  t.has(await verify(records, ...beside, '--late-after', '3650d'), { code: 0, silent: [log.origin] });
  await until(() => Date.now() > stopped + 1000, 'the next second');
  t.has(await verify(records, ...beside, '--max-age', '0'), { code: 3, reason: 'stale' });

  await witnesses[1].stop();
  t.match(await warningOf(witnesses, 'all'), /may be met without a mirror: mirror could not be asked/);
});
