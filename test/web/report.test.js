import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { jsonLines, linkAat } from '../support/chains.js';
import { anchorRecords, chainOf } from '../support/cli.js';
import { anchorlog, output } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { fileNamed, folderOf, startBrowser, visit } from './browser.js';

await skipFile(t, fullOnly);
const browser = await startBrowser(t);
const stack = await startStack(t);
const [orders, refunds] = [chainOf('orders', 12), chainOf('refunds', 3)];
await Promise.all([anchorRecords(stack, orders, '--every', 4), anchorRecords(stack, refunds)]);
const WHOLE = { 'orders.jsonl': orders, 'refunds.jsonl': refunds };

async function open(t) {
  const visitor = await visit(t, browser, stack.witness.url);
  await visitor.fill({ Policy: stack.policy, Tenant: 'acme', Chain: 'orders' });
  const part = (title) => visitor.page.locator(`.part:has(> h3:text-is("${title}"))`);
  return { ...visitor, part, items: (title) => part(title).locator('li').allInnerTexts() };
}

t.test('a short file is said to be cut only where an anchor shows that', async (t) => {
  const visitor = await open(t);
  const rebuilt = linkAat(orders.toSpliced(8, 1).map((record, at) => ({ ...record, sequence: at + 1 })));
  await visitor.drop('#records', fileNamed('rebuilt.jsonl', rebuilt));
  const text = await visitor.verify();
  t.match(text, /^failed: truncated[^]*1 record gone after record 8/);
  t.notMatch(text, /\bcut\b|Record 12\b.*missing/i);
  t.same(await visitor.items('The chain'), [
    'Records 1 to 8: covered by a witnessed anchor',
    'Records 9 to 12: 1 of these is gone, and the anchors cannot show which',
    '3 anchors: at records 4, 8 and 12',
  ]);
  await visitor.drop('#records', fileNamed('cut.jsonl', orders.slice(0, 8)));
  t.match(await visitor.verify(), /Cut after record 8[^]*Records 9 to 12: anchored, but missing/);
});

t.test('a gap between two files is a range of missing records', async (t) => {
  const visitor = await open(t);
  const folder = folderOf({ 'a.jsonl': orders.slice(0, 4), 'c.jsonl': orders.slice(8), 'refunds.jsonl': refunds });
  for (const paths of [[join(folder, 'a.jsonl'), join(folder, 'c.jsonl')], [folder]]) {
    await visitor.drop('#records', ...paths);
    const text = await visitor.verify();
    t.match(text, /^failed: sequence-mismatch[^]*4 records missing[^]*Records 5 to 8: missing before c\.jsonl/);
    t.notMatch(text, /bad record|diverge|a shell/i);
  }
  await visitor.drop('#records', fileNamed('swapped.jsonl', orders.with(2, orders[3]).with(3, orders[2])));
  t.match(await visitor.verify(), /Record 3: the first bad record/, 'within a file, nothing shows that it is a gap');
});

t.test('unchecked files stand apart, and the advised line passes over each', async (t) => {
  const visitor = await open(t);
  for (const name of ['notes.txt', "it's [a]  --nonce (1)*.txt", 'back\\slash', 'a\u202eb ']) {
    await visitor.drop('#records', folderOf({ ...WHOLE, 'README.md': 'Hello', [name]: 'a note' }));
    t.match(await visitor.verify(), /^unconfirmed: unchecked-files[^]*“Files to pass over” is under “More options”/);
    t.equal((await visitor.items('Unchecked files')).length, 1);
    t.same(await visitor.items('Passed over'), ['README.md: it is a README']);
    await visitor.follow('Files to pass over');
    t.match(await visitor.verify(), /^verified[^]*you excluded it/, name);
    t.equal(await visitor.part('Unchecked files').count(), 0);
  }
  await visitor.drop('#records', folderOf({ ...WHOLE, 'a.pdf': 'x', 'notes/b': 'x' }));
  await visitor.fill({ 'Files to pass over': '*.pdf \n\nnotes/\n' });
  t.match(await visitor.verify(), /^verified[^]*passing over \*\.pdf, notes\//);
  t.same(await visitor.violations(), []);
});

t.test('a missing chain has its length, its dates and, once it is given, its name', async (t) => {
  const visitor = await open(t);
  await visitor.drop('#records', folderOf({ 'orders.jsonl': orders }));
  t.match(await visitor.verify(), /^failed: missing-chain[^]*give that file with “Expected chains”[^]*1 missing/);
  t.match(await visitor.items('Missing chains'), [/^The chain with the tag \w{64} \(3 records, witnessed at 2\S+Z\)$/]);

  await visitor.openOptions();
  const choose = (content) => visitor.choose('Choose a list of names', fileNamed('names', content));
  const filled = () => visitor.page.waitForFunction(() => globalThis.document.getElementById('expect').value !== '');
  for (const give of [
    () => visitor.fill({ 'Expected chains': 'other\n refunds \n' }),
    async () => choose(await output(anchorlog(['chains'], { env: stack.env }))),
    () => visitor.drop('#expect', fileNamed('names', '\ufeffrefunds\r\n\r\n')),
  ]) {
    await visitor.fill({ 'Expected chains': '' });
    await give().then(filled);
    await visitor.verify();
    t.match(await visitor.items('Missing chains'), [/^"refunds" \(3 records, witnessed at /]);
  }
  await choose('x'.repeat(2 ** 21 + 1));
  await t.resolves(visitor.page.getByText('names is too long').waitFor());
  await choose(Buffer.from('\ufeffrefunds', 'utf16le')).then(filled);
  t.match(await visitor.verify(), /^Expected chains: The list of names is UTF-16/);
});

t.test('the saved and the printed report say which bytes were checked, with which keys, and when', async (t) => {
  const visitor = await open(t);
  const edited = orders.with(1, { ...orders[1], task_id: 'another' });
  const readmes = Object.fromEntries(Array.from({ length: 110 }, (_, at) => [`${at}/README`, `Part ${at}`]));
  for (const [files, isFolder] of [
    [{ 'packed.jsonl.gz': gzipSync(jsonLines(orders)) }],
    [{ 'a.jsonl': edited.slice(0, 4), 'never-read.jsonl': edited.slice(4) }],
    [{ ...readmes, 'orders.gz': gzipSync(jsonLines(edited)), 'refunds.jsonl': refunds }, true],
  ]) {
    const [folder, names] = [folderOf(files), Object.keys(files).sort()];
    await visitor.drop('#records', ...(isFolder ? [folder] : names.map((name) => join(folder, name))));
    const start = Math.floor(Date.now() / 1000);
    await visitor.verify();
    const { inputs, keys, checked_at: time } = JSON.parse(await visitor.json());
    const stored = names.map((file) => [file, readFileSync(join(folder, file))]);
    const expected = stored.map(([file, bytes]) => ({ file, bytes: bytes.length, sha256: hash('sha256', bytes) }));
    t.same(inputs, expected);
    t.same(keys, { log: [stack.log.vkey], witnesses: { w: stack.witness.vkey }, quorum: keys.quorum });
    t.ok(start <= time && time <= Date.now() / 1000);

    const printed = await visitor.printed();
    const wanted = [...expected.flatMap(({ file, sha256 }) => [file, sha256]), stack.log.vkey, stack.witness.vkey];
    wanted.push(new Date(time * 1000).toJSON().replace('.000Z', 'Z, by the checking computer'));
    t.same(
      wanted.filter((text) => !printed.includes(text)),
      [],
    );
  }
});

t.test('an earlier export is pointed to the bundle that came with it', async (t) => {
  const folder = folderOf(WHOLE);
  const bundle = join(folder, "Ann's --scan.bundle");
  await output(anchorlog(['bundle', '--out', bundle], { env: stack.env }));
  await sleep(1100);
  await anchorRecords(stack, chainOf('refunds', 5));

  const visitor = await open(t);
  await visitor.drop('#records', folder);
  const text = await visitor.verify();
  t.match(text, `pick “Use a bundle, with no network”, choose export/Ann's --scan.bundle and give the “Nonce”`);
  t.match(text, 'it is a bundle, which is used only with “Use a bundle, with no network”');
  const [, asOf] = /excused only up to “As of” (\S+),/.exec(text);
  await visitor.openOptions();
  await visitor.fill({ 'As of': asOf });
  t.match(await visitor.verify(), /^verified/, 'the as-of time works');
  await visitor.fill({ 'As of': '' });
  await visitor.field('Use a bundle, with no network').check();
  await visitor.choose('Choose the bundle', bundle);
  t.match(await visitor.verify(), /^verified/, 'and so does the bundle');
});

t.test('with no answer, how much is missing is unknown', async (t) => {
  const visitor = await open(t);
  await Promise.all([stack.log.stop(), stack.witness.stop()]);
  await visitor.drop('#records', folderOf(WHOLE));
  const text = await visitor.verify();
  t.match(text, /^unconfirmed: no-answer[^]*0 of 2 verified, unknown how many are missing[^]*Anchored\s+unknown/);
  t.notMatch(text, '0 missing');
});
