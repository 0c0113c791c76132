import { join } from 'node:path';
import t from 'tap';
import { LogReader, parsePolicy } from '../../../dist/src/client/index.js';
import { standInBucket, whenCopied } from '../../support/bucket.js';
import { anchorRecords, chainOf, fileOf, refuses, tamperingProxy, verifyJson } from '../../support/cli.js';
import { anchorlog, output, scratch } from '../../support/commands.js';
import { api, range } from '../../support/log-harness.js';
import { hashLeaf } from '../../support/merkle.js';
import { call, policyText, startStack } from '../../support/servers.js';
import { flipped } from '../../support/trees.js';

const bucket = await standInBucket(t, { missing: 403 });
const stack = await startStack(t, {
  witnesses: [{ name: 'keeper', mode: 'checkpoint' }, { name: 'mirror' }],
  config: { bucket: bucket.config },
});
const { log, witnesses } = stack;
const { entries } = api(log, stack.token);
const records = chainOf('ach_1', 20);
const policy = parsePolicy(stack.policy);

/** The files alone, with the policy's URL for the log replaced. */
const at = (url, ...asked) => ({
  env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policyText({ ...log, url }, ...asked)) },
});
const changing = (change) => tamperingProxy(t, bucket.url, async (path, forward) => change(path, await forward()));
const with404 = await changing((_, answer) => (answer.status === 403 ? { status: 404, bytes: 'Not Found' } : answer));
const damaging = (file) => changing((path, answer) => (path === file ? { bytes: flipped(answer.bytes) } : answer));

await anchorRecords(stack, records, '--every', 1);
const early = await whenCopied(bucket.url, 20);
await entries(range(580, (index) => `entry ${index}`));
await whenCopied(bucket.url, 600);

for (const [missing, url] of Object.entries({ 403: bucket.url, 404: with404 })) {
  t.test(`the reader builds the log's own proofs where all else is ${missing}`, async (t) => {
    const [reader, direct] = [url, log.url].map((url) => new LogReader({ url, policy, retries: 0 }));
    for (const wanted of [0, 255, 256, 599, hashLeaf(Buffer.from('entry 500'))]) {
      t.same(await reader.inclusionProof(wanted), await direct.inclusionProof(wanted));
    }
    t.equal(await reader.consistencyProof(early), await direct.consistencyProof(early));
    await t.rejects(reader.inclusionProof(600), { code: 'not-found' });
    await t.rejects(reader.inclusionProof(hashLeaf(Buffer.from('absent'))), { code: 'not-found' });
  });
}

t.test('wrong files give no proof', async (t) => {
  const reading = async (file) => new LogReader({ url: await damaging(file), policy, retries: 0 });
  await t.rejects((await reading('/tile/entries/000')).inclusionProof(255), { code: 'bad-proof' });
  await t.rejects((await reading('/tile/0/000')).inclusionProof(3), { code: 'bad-proof' });
  await t.rejects((await reading('/tile/1/000.p/2')).consistencyProof(early), { code: 'bad-proof' });
  const hiding = at(await damaging('/tile/entries/001'), witnesses);
  const { code, stderr } = await anchorlog(['proof', 'get', '--chain', 'ach_1'], hiding);
  t.not(code, 0);
  t.match(stderr, /the leaves from 256 do not lead/);
});

t.test('proof get and fsck', async (t) => {
  const files = at(bucket.url, witnesses);
  for (const args of [
    ['--chain', 'ach_1'],
    ['--from', fileOf(early)],
  ]) {
    const get = (options) => output(anchorlog(['proof', 'get', ...args], options));
    t.equal(await get(files), await get(stack));
  }
  refuses(t, await anchorlog(['proof', 'get', '--chain', 'other'], files), /has no anchor/);
  t.has(await anchorlog(['fsck', bucket.url], files), { code: 0 });
});

t.test('verify --scan, with a witness that holds only checkpoints', async (t) => {
  const files = at(bucket.url, [witnesses[0]]);
  t.has(await verifyJson(files, records, 'ach_1', '--scan'), { code: 0, covered: 20, answered: ['keeper'] });
  t.has(await verifyJson(files, records.slice(0, 19), 'ach_1', '--scan'), { code: 1, reason: 'truncated' });
  const damaged = at(await damaging('/tile/entries/001'), [witnesses[0]]);
  const uncached = { env: { ...damaged.env, ANCHORLOG_CACHE: scratch() } };
  t.has(await verifyJson(uncached, records, 'ach_1', '--scan'), { code: 3, reason: 'no-answer' });
  t.has(await verifyJson(at(bucket.url, []), records, 'ach_1', '--scan'), { code: 3, reason: 'no-witness' });
});

t.test("a scan waits for a bucket that trails the witness, and then skips the witness's size", async (t) => {
  bucket.before = () => [503, 'SlowDown'];
  await entries(['one']);
  let looks = 0;
  const url = await changing(async (path, answer) => {
    if (path === '/checkpoint' && ++looks === 1) {
      await entries(['two']);
      bucket.before = undefined;
      await whenCopied(bucket.url, 602);
    }
    return answer;
  });
  const report = await verifyJson(at(url, [witnesses[0]]), records, 'ach_1', '--scan');
  t.has(report, { code: 0, checkpoint: { size: 601 } });
  t.equal((await call(`${bucket.url}/tile/entries/002.p/89`)).status, 403);
});

t.test('monitor follows the files, while they trail the witnesses and after', async (t) => {
  const watch = (asked, tenant) => {
    const files = { env: { ...at(bucket.url, asked).env, ANCHORLOG_TENANT: tenant } };
    const state = join(scratch(), 'state');
    return async () => JSON.parse(await output(anchorlog(['monitor', '--state', state, '--once', '--json'], files)));
  };
  const [alone, both] = [watch([witnesses[0]]), watch(witnesses, 'acme')];
  bucket.before = () => [503, 'SlowDown'];
  await entries(['three']);
  t.has(await alone(), { result: 'sound', size: 602 });
  t.has(await both(), { result: 'sound', size: 603, leaves_read: 603 });
  await entries(range(300, (index) => `later ${index}`));
  bucket.before = undefined;
  await whenCopied(bucket.url, 903);
  t.has(await alone(), { result: 'sound', size: 903 });
  t.has(await both(), { result: 'sound', size: 903, leaves_read: 903 });
});
