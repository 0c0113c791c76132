import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { anchorRecords, chainOf } from '../support/cli.js';
import { ROOT, scratch } from '../support/commands.js';
import { makeLog, policyText, startStack } from '../support/servers.js';
import { fileNamed, startBrowser, visit } from './browser.js';

await skipFile(t, fullOnly);
const browser = await startBrowser(t);
const stack = await startStack(t);
const { policy, log, witness } = stack;
const [orders, LINES] = [chainOf('orders', 4), 'café opened\ncafé closed\n'];
await anchorRecords(stack, orders);
await anchorRecords(stack, LINES, '--profile', 'lines', '--chain', 'app.log');

async function open(t) {
  const visitor = await visit(t, browser, witness.url);
  await visitor.fill({ Policy: policy, Tenant: 'acme', Chain: 'orders' });
  await visitor.drop('#records', fileNamed('orders.jsonl', orders));
  return visitor;
}

t.test('the policy, the tenant and the period are saved and loaded, and no secret is', async (t) => {
  const visitor = await open(t);
  const period = { Since: '180d', 'As of': '2026-10-01' };
  await visitor.page.getByText('Read tokens').click();
  await visitor.fill({ ...period, 'Tenant key': stack.tenantKey, [`Token for ${log.url}/`]: 'secret' });
  const saved = await visitor.save(() => visitor.press('Save the settings'));
  const version1 = {
    format: 'anchorlog/page-settings/v1',
    policy,
    origin: '',
    tenant: 'acme',
    since: '180d',
    as_of: '2026-10-01',
  };
  t.strictSame(JSON.parse(saved), version1);

  const other = await visit(t, browser, witness.url);
  const load = async (content, said) => {
    await other.choose('Load settings', fileNamed('settings.json', content));
    await other.page.locator('#settings-status').getByText(said).waitFor();
    const labels = ['Policy', 'Tenant', ...Object.keys(period)];
    t.same(
      await Promise.all(labels.map((it) => other.field(it).inputValue())),
      [policy, 'acme', '180d', '2026-10-01'],
      said,
    );
  };
  await load(`\ufeff${JSON.stringify(version1, null, 1).replaceAll('\n', '\r\n')}`, 'are those of settings.json');
  await load(policy, 'not a file of settings');
  await load(saved.replace('/v1', '/v2'), 'by a later release');
  await load(JSON.stringify({ ...version1, policy: '', tenant: 7 }), '"tenant" in those settings is not text');
});

t.test('a file that is dropped in the wrong place changes nothing that is trusted', async (t) => {
  const visitor = await open(t);
  const forged = policyText(await makeLog(t), [witness]);
  await visitor.drop('#records', fileNamed('more.jsonl', forged));
  await visitor.page.getByText('more.jsonl is a policy, and not records').waitFor();
  t.equal(await visitor.field('Policy').inputValue(), policy);
  t.match(await visitor.verify(), /^verified[^]*orders.jsonl/, 'nor the records');
  await visitor.press('Use it as the policy');
  t.match(await visitor.verify(), /^unconfirmed: no-answer[^]*The policy does not fit the answers of w/);

  const empty = join(scratch(), 'empty');
  mkdirSync(empty);
  await visitor.drop('#records', empty);
  await visitor.page.getByText('The folder empty holds no file').waitFor();
  t.match(await visitor.verify(), /^Choose a file/);
});

t.test('options take what people type, and show that they are set', async (t) => {
  const visitor = await open(t);
  await visitor.openOptions();
  await visitor.fill({ 'Allowed tail': '1,200', 'Log’s address': new URL(log.url).host });
  await visitor.openOptions();
  t.equal(await visitor.page.innerText('#options-set'), 'Set: Allowed tail, Log’s address');
  t.match(await visitor.verify(), /^verified[^]*a tail of up to 1,200 records/);
  t.same(JSON.parse(await visitor.json()).silent, []);

  await visitor.drop('#records', fileNamed('app.log', Buffer.from(`\ufeff${LINES}`, 'utf16le')));
  await visitor.choose('Choose a key file', fileNamed('key', `\ufeff${stack.tenantKey}\r\n`));
  await visitor.openOptions();
  await visitor.fill({ Chain: 'app.log', Encoding: 'utf-16le' });
  t.match(await visitor.verify(), /^verified[^]*--tenant-key-file key [^\n]*--encoding utf-16le/);
  await visitor.fill({ Chain: 'App.log' });
  t.match(await visitor.verify(), 'This one has no anchor, but "app.log" has');

  const description = join(ROOT, 'vectors/descriptions/agent-receipts.json');
  await visitor.choose('Choose a description', description);
  await visitor.page.waitForFunction(() => globalThis.document.getElementById('format').value !== '');
  t.equal(await visitor.field('Format description').inputValue(), readFileSync(description, 'utf8'));
});

t.test('the samples can be checked again after Cancel', async (t) => {
  const visitor = await visit(t, browser, witness.url);
  await visitor.page.evaluate(
    `addEventListener('hashchange', () => document.querySelector('.working button').click())`,
  );
  await visitor.page.getByRole('link', { name: 'try the sample' }).click();
  await visitor.press('Check the samples');
  await t.resolves(visitor.page.getByText('What reveals each change').waitFor());
});
