import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { aatRecord, linkAat } from '../support/chains.js';
import { anchorRecords, verifyJson } from '../support/cli.js';
import { anchorlog } from '../support/commands.js';
import { call, startStack } from '../support/servers.js';
import { fileNamed, folderOf, startBrowser, visit } from './browser.js';

await skipFile(t, fullOnly);
const browser = await startBrowser(t);
const stack = await startStack(t);

/** A letter for each record: "o" for an old date, and "n" for one that no anchor of this test is later than. */
function datedChain(chain, pattern) {
  const times = { o: '2020-01-01T00:00:00Z', n: new Date(Date.now() + 240_000).toISOString() };
  return linkAat([...pattern].map((kind, at) => aatRecord(at + 1, { chain_id: chain, recorded_at: times[kind] })));
}

async function anchorHead(records, length) {
  const { chain_id: chain, hash: head } = records[length - 1];
  await call(`${stack.log.url}/v1/anchors`, {
    token: stack.token,
    json: [{ chain, profile: 'aat-ref-1', length, head }],
  });
}

const backdated = datedChain('backdated', 'nooonn');
const scattered = datedChain('scattered', `n${'on'.repeat(12)}`);
const slow = datedChain('slow', 'n'.repeat(11));
await Promise.all([backdated, scattered].map((records) => anchorRecords(stack, records.slice(0, 1))));
for (let length = 1; length <= slow.length; length++) {
  await anchorHead(slow, length);
  await sleep(1100);
}
await Promise.all([backdated, scattered].map((records) => anchorRecords(stack, records)));

const iso = (seconds) => new Date(seconds * 1000).toJSON().replace('.000', '');

async function open(t, records, options) {
  const visitor = await visit(t, browser, stack.witness.url, options);
  await visitor.fill({ Policy: stack.policy, Tenant: 'acme', Chain: records[0].chain_id });
  await visitor.openOptions();
  await visitor.drop('#records', fileNamed('chain.jsonl', records));
  return visitor;
}

t.test('every witnessed time is in the report, and a long list is folded', async (t) => {
  const { witnessed } = await verifyJson(stack, slow, 'slow');
  const expected = witnessed.map(({ to, time }) => `Record ${to} by ${iso(time)}`);
  t.equal(expected.length, 11);
  const visitor = await open(t, slow);
  const shown = () => visitor.page.locator('.part:has(> h3:text-is("Witnessed")) li').allInnerTexts();
  t.match(await visitor.verify(), /^verified[^]*Anchored\s+11 records[^]*3 more times/);
  t.same(await shown(), expected.toSpliced(4, 3));
  await visitor.page.getByText('3 more times').click();
  await visitor.page.getByText(expected[4]).waitFor();
  t.same(await shown(), expected);
  t.same(await visitor.violations(), []);

  await visitor.fill({ 'As of': iso(witnessed[3].time) });
  t.match(await visitor.verify(), /^verified[^]*11 covered by anchors \(4 by the as-of time, 7 later\)/);
  await visitor.page.evaluate('dispatchEvent(new Event("beforeprint"))');
  t.same(await shown(), expected, 'all are printed');

  await visitor.fill({ 'As of': '' });
  await visitor.drop('#records', fileNamed('cut.jsonl', slow.slice(0, 8)));
  t.match(await visitor.verify(), /^failed[^]*what you gave for records 9 to 11, so the times there date only/);
});

t.test('back-dated records are named in the banner and the picture', async (t) => {
  const visitor = await open(t, backdated, { viewport: { width: 320, height: 640 } });
  t.match(await visitor.verify(), /^verified[^]*since it was witnessed\n[^]*3 records are older[^]*fixed only since/);
  await visitor.fill({ 'Allowed delay': '1s' });
  t.match(await visitor.verify(), /^unconfirmed: witnessed-late[^]*a delay of up to 1 second/);
  const [{ witnessed }] = JSON.parse(await visitor.json()).late;
  t.same(await visitor.page.locator('.verdict li').allInnerTexts(), [
    `Records 2 to 4: dated from 2020-01-01T00:00:00Z, witnessed by ${iso(witnessed)}`,
  ]);
  t.same((await visitor.page.locator('.legend li').allInnerTexts()).slice(0, 3), [
    'Record 1: covered by a witnessed anchor',
    'Records 2 to 4: covered, but witnessed late',
    'Records 5 to 6: covered by a witnessed anchor',
  ]);
  t.same(await visitor.violations(), []);
  await visitor.follow('Allowed delay');
  t.match(await visitor.verify(), /^verified/, 'the advice works');
});

t.test('many late ranges stay compact, and a folder names their chains', async (t) => {
  const visitor = await open(t, scattered);
  await visitor.fill({ 'Allowed delay': '1s' });
  t.match(await visitor.verify(), /4 more ranges[^]*Record 24: dated[^]*Records 2 to 25: covered, but some of them/);
  t.equal(await visitor.page.locator('.bar .stretch').count(), 2);

  await visitor.drop('#records', folderOf({ a: backdated, b: scattered, c: slow }));
  t.match(await visitor.verify(), /^unconfirmed: witnessed-late[^]*2 to 4 of backdated: dated[^]*24 of scattered/);
  t.same(await visitor.violations(), []);
});

t.test('a period excuses an absent start, and a rotated series is shown by its generations', async (t) => {
  const { witnessed } = await verifyJson(stack, slow, 'slow');
  const visitor = await open(t, slow.slice(3));
  t.match(await visitor.verify(), /^failed[^]*Records 1 to 3 are missing[^]*“Since”[^]*missing from the start/);
  await visitor.fill({ Since: iso(witnessed[2].time + 1) });
  t.match(await visitor.verify(), /^verified[^]*Records 4 to 11 are unaltered[^]*witnessed before the period/);
  t.same(await visitor.violations(), []);

  const folder = folderOf({ 'app.log.1': 'a\n', 'app.log': 'b\n' });
  await anchorlog(['anchor', folder, '--profile', 'lines'], stack);
  await visitor.fill({ Chain: 'app.log', Since: '180d', 'Tenant key': stack.tenantKey });
  await visitor.drop('#records', join(folder, 'app.log'));
  t.match(await visitor.verify(), /^failed[^]*The files lack 1 of the 2 generations of app.log[^]*app.log#2/);
});
