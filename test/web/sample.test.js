import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { ROOT } from '../support/commands.js';
import { startBrowser, visit } from './browser.js';

const browser = await startBrowser(t);
const PAGE = pathToFileURL(join(ROOT, 'dist/page.html')).href;
const vector = (path) => join(ROOT, 'vectors', path);

t.test('the sample gets the verdicts of the published vectors, offline', async (t) => {
  const visitor = await visit(t, browser, `${PAGE}#sample`, { offline: true, viewport: { width: 320, height: 640 } });
  const { page } = visitor;
  const headline = ({ verdict, reason }) => (reason ? `${verdict}: ${reason}` : verdict);
  const shown = () => page.locator('.outcome .mark').allInnerTexts();
  await visitor.press('Untouched');
  t.same(await shown(), ['unconfirmed: no-policy', 'verified']);
  for (const [label, name, revealed] of [
    ['Edit', '1-edit-a-field', ['Shows it', 'Shows it']],
    ['Delete', '2-delete-a-record', ['Shows it', 'Shows it']],
    ['Insert', '3-insert-a-record', ['Shows it', 'Shows it']],
    ['Reorder', '4-reorder-two-records', ['Shows it', 'Shows it']],
    ['Truncate', '5-truncate-the-tail', ['Misses it', 'Shows it']],
    ['Never record it', '7-omit-an-event', ['Misses it', 'Misses it']],
    ['Replace', '6-replace-the-chain', ['Misses it', 'Shows it']],
  ]) {
    const { report, without_policy } = JSON.parse(readFileSync(vector(`attacks/${name}.json`)));
    await visitor.press(label);
    t.same(await shown(), [without_policy, report].map(headline), label);
    t.same(await page.locator('.overview tr', { hasText: label }).locator('.mark').allInnerTexts(), revealed);
  }
  const changes = async (label) => {
    await visitor.press(label);
    const cells = await page.locator('.pair td[data-label=Change]').allInnerTexts();
    return cells.map((text) => text.trim() || '-').join(' ');
  };
  t.equal(await changes('Edit'), '- - changed - - -');
  t.equal(await changes('Delete'), '- - gone - - -');
  t.equal(await changes('Truncate'), '- - - - gone gone');
  t.equal(await changes('Reorder'), '- - moved moved - -');
  t.equal(await changes('Insert'), '- - added changed changed changed changed');
  t.same((await page.locator('.pair table mark').allInnerTexts()).slice(5), ['4', '5', '6', '7'], 'only their numbers');
  t.same(await visitor.violations(), []);
  t.same(visitor.requests, []);
});

t.test('an old bundle is stale', fullOnly, async (t) => {
  const visitor = await visit(t, browser, PAGE, { offline: true });
  const policy = readFileSync(vector('policy'), 'utf8');
  const { vkey } = /^log (?<vkey>\S+)/m.exec(policy).groups;
  await visitor.fill({ Policy: policy, Tenant: 'acme', Chain: 'ach_1' });
  await visitor.openOptions();
  await visitor.field('Use a bundle, with no network').check();
  await visitor.drop('#bundle', vector('acme.bundle'));
  await visitor.drop('#records', vector('attacks/original.jsonl'));
  t.match(await visitor.verify(), /^unconfirmed: stale[^]*held to an age of at most 1 hour/);
  t.match(await visitor.result(), vkey, 'the report names the keys that it rests on');
  await visitor.follow('As of');
  t.match(await visitor.verify(), /^verified\s+No anchored record is missing as of/, 'the advice works');
  await visitor.fill({ 'As of': '', 'Greatest age': '36500d' });
  t.match(await visitor.verify(), /^verified[^]*held to an age of at most 36,500 days/);
  await visitor.fill({ 'Greatest age': '1h' });
  t.match(await visitor.verify(), /^unconfirmed: stale/);
});
