import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { chainOf } from '../support/cli.js';
import { call, startStack } from '../support/servers.js';
import { folderOf, startBrowser, visit } from './browser.js';

await skipFile(t, fullOnly);
const browser = await startBrowser(t);
const stack = await startStack(t);
const NAMES = Array.from({ length: 1000 }, (_, at) => `chain-${at}-x`);
const chains = Object.fromEntries(NAMES.map((name, at) => [name, chainOf(name, 3 + (at % 3))]));
const anchors = Object.entries(chains).flatMap(([chain, records]) =>
  [records[0], records.at(-1)].map(({ sequence: length, hash: head }) => ({
    chain,
    profile: 'aat-ref-1',
    length,
    head,
  })),
);
await call(`${stack.log.url}/v1/anchors`, { token: stack.token, json: anchors });

t.test('a thousand chains: each problem has its own figures, the worst come first, and all are printed', async (t) => {
  const visitor = await visit(t, browser, stack.log.url);
  const { page } = visitor;
  const files = { ...chains };
  for (const at of [900, 901, 902]) files[NAMES[at]] = chains[NAMES[at]].slice(0, 1);
  delete files[NAMES[999]];
  await visitor.fill({ Policy: stack.policy, Tenant: 'acme' });
  await visitor.choose('Choose a folder', folderOf(files));
  await page.evaluate(`new PerformanceObserver((list) => {
    window.longest = Math.max(window.longest ?? 0, ...list.getEntries().map(({ duration }) => duration));
  }).observe({ type: 'longtask' })`);
  t.match(await visitor.verify(), /^failed: truncated\s+4 problems were found[^]*996 of 999 verified, 1 missing/);
  t.match(await page.locator('.problems > li').allInnerTexts(), [
    /^chain-900-x failed: truncated[^]*and 3 were anchored[^]*up to 3\.$/,
    /^chain-901-x failed: truncated[^]*and 4 were anchored[^]*up to 4\.$/,
    /^chain-902-x failed: truncated[^]*and 5 were anchored[^]*up to 5\.$/,
    /^tag \w+ failed: missing-chain[^]*3 records/,
  ]);
  const rows = page.locator('.rows summary');
  t.match(await rows.allInnerTexts(), [/900/, /901/, /902/, /^tag/, /chain-0-x/]);
  t.equal(await rows.count(), 50);
  t.same(await visitor.violations(), []);
  await page.getByText('950 more rows').click();
  await rows.nth(999).waitFor();
  t.comment(`the page was busy for at most ${await page.evaluate('window.longest ?? 0')} ms at a time`);
  await page.getByText('950 more rows').click();

  const printed = await visitor.printed();
  const timesNamed = (name) => printed.split(name).length - 1;
  t.same(
    NAMES.slice(0, -1).filter((name) => timesNamed(name) < 3),
    [],
    'each is in the picture, with its verdict and among the files',
  );
  t.match(printed, 'the log that you are checking, which could make it say anything');
  t.equal(await rows.filter({ visible: true }).count(), 50, 'and afterwards the rest are folded again');
  t.match(await visitor.save(() => visitor.press('Save a working paper')), 'the log that you are checking');
});
