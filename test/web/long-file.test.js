import { hash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { aatChain } from '../support/chains.js';
import { call, mockServer, startStack } from '../support/servers.js';
import { fileNamed, startBrowser, visit } from './browser.js';

await skipFile(t, fullOnly);
const browser = await startBrowser(t);
const { log, policy, token, witness } = await startStack(t);
const records = aatChain(100_000);
const file = fileNamed('long.jsonl', records);
const anchors = records
  .filter(({ sequence }) => sequence % 500 === 0)
  .map(({ sequence, hash }) => ({ chain: 'ach_1', profile: 'aat-ref-1', length: sequence, head: hash }));
await call(`${log.url}/v1/anchors`, { token, json: anchors });

async function open(t, policy) {
  const visitor = await visit(t, browser, witness.url);
  await visitor.fill({ Policy: policy, Tenant: 'acme', Chain: 'ach_1' });
  await visitor.drop('#records', file);
  return visitor;
}

/** Runs in the page. Notes each value of the bar that was there when a frame was drawn. */
function watchFrames() {
  const seen = (globalThis.seen = { values: new Set(), longestGap: 0, last: performance.now() });
  const look = (now) => {
    seen.values.add(globalThis.document.querySelector('progress')?.position);
    Object.assign(seen, { longestGap: Math.max(seen.longestGap, now - seen.last), last: now });
    globalThis.requestAnimationFrame(look);
  };
  globalThis.requestAnimationFrame(look);
}

t.test('100,000 records are checked in a worker, with progress', async (t) => {
  const visitor = await open(t, policy);
  await visitor.page.evaluate(watchFrames);
  const start = performance.now();
  t.match(await visitor.verify(), /^verified[^]*Records 1 to 100,000: covered[^]*200 anchors: the latest at/);
  const seconds = (performance.now() - start) / 1000;
  const { steps, longestGap } = await visitor.page.evaluate(
    '({ ...seen, steps: [...seen.values].filter((value) => value > 0 && value < 1).length })',
  );
  t.ok(steps > 1, 'the page went on drawing, and the bar moved');
  t.comment(`${seconds.toFixed(1)} s, ${steps} steps of progress, at most ${Math.round(longestGap)} ms between frames`);
});

t.test('a long file that fails at its start is still hashed to its end, with progress', async (t) => {
  const visitor = await open(t, policy);
  const edited = fileNamed('edited.jsonl', records.with(1, { ...records[1], task_id: 'another' }));
  await visitor.drop('#records', edited);
  await visitor.page.evaluate(watchFrames);
  const text = await visitor.verify();
  t.match(text, /^failed: digest-mismatch/);
  t.match(text, hash('sha256', readFileSync(edited)));
  t.ok(await visitor.page.evaluate('[...seen.values].some((value) => value > 0.1 && value < 1)'), 'the bar moved');
});

t.test('a run ends when it is cancelled, or when an input changes', async (t) => {
  const silent = await mockServer(t, (_request, response) => once(response, 'close'));
  const visitor = await open(t, policy.replace(witness.url, silent));
  const { page } = visitor;
  for (const interrupt of [() => visitor.press('Cancel'), () => visitor.fill({ Chain: 'ach_2' })]) {
    const [worker] = await Promise.all([page.waitForEvent('worker'), visitor.press('Verify')]);
    await Promise.all([worker.waitForEvent('close'), interrupt()]);
    t.match(await page.innerText('#verify-output'), /^As a chain of records grows/);
  }
});
