import { hash } from 'node:crypto';
import t from 'tap';
import { chainTag } from '../../dist/proofs/anchor/names.js';
import { parsePolicy, verifyInclusionProof } from '../../dist/proofs/index.js';
import { signNote } from '../../dist/proofs/write/note.js';
import { readLogFolder } from '../../dist/src/log/folder.js';
import { formatCheckpoint } from '../../dist/proofs/tlog/checkpoint.js';
import { fullOnly } from '../runner/modes.js';
import { anchorRecords, chainOf } from '../support/cli.js';
import { until } from '../support/commands.js';
import { call, makeLog, mockServer, policyText, startStack } from '../support/servers.js';
import { fileNamed, startBrowser, visit } from './browser.js';

const browser = await startBrowser(t);
const stack = await startStack(t, {
  witnesses: [
    { name: 'mirror' },
    { name: 'closed', config: { read_token_sha256: hash('sha256', 'secret') } },
    { name: 'plain', mode: 'checkpoint' },
  ],
  quorum: '2',
});
const { log, policy, witnesses } = stack;
const [mirror, closed, plain] = witnesses;

const records = chainOf('orders', 14);
const reaches = (size, { url }) =>
  until(async () => {
    const { text } = await call(`${url}/${hash('sha256', log.origin)}/checkpoint`, { token: 'secret' });
    return text.split('\n')[1] === String(size);
  });
await anchorRecords(stack, records.slice(0, 8), '--every', 2);
await reaches(4, plain);
// It comes back on another port, where the log does not find it, and so stays behind.
await plain.stop();
plain.port = 0;
await anchorRecords(stack, records, '--every', 2);
await plain.start();
const POLICY = policyText(log, witnesses, '2');

/** As the server gives them, the latest first. */
async function timesAt(url, chain = 'orders', after = 0) {
  const { text } = await call(
    `${url}/v1/timeline/${Buffer.from(chainTag('acme', chain)).toString('hex')}?after=${after}`,
  );
  const pairs = /^took (.*)$/m.exec(JSON.parse(text).timeline)[1].split(' ');
  const format = (pair) => new Date(pair.split(':')[1] * 1000).toJSON().replace('.000', '');
  return pairs.map(format).reverse();
}

async function explore(t, url, options) {
  const visitor = await visit(t, browser, `${url}/#explore`, options);
  const ask = (button, id) => visitor.press(button).then(() => visitor.result(id));
  return {
    ...visitor,
    checkpoint: () => ask('Show the checkpoint', 'checkpoint'),
    anchors: (Chain) => visitor.fill({ Tenant: 'acme', Chain }).then(() => ask('List the anchors', 'anchors')),
    proof: (Leaf) => visitor.fill({ Leaf }).then(() => ask('Draw the proof', 'proof')),
    times: async () => (await visitor.page.locator('td[data-label$=clock]').allInnerTexts()).map((time) => time.trim()),
    async giveToken() {
      await visitor.page.getByText('Read tokens', { exact: true }).click();
      await visitor.fill({ [`Token for ${closed.url}/`]: 'secret' });
    },
  };
}

t.test('at the log', async (t) => {
  const visitor = await explore(t, log.url, { viewport: { width: 320, height: 640 } });
  t.match(await visitor.checkpoint(), /^Only shown\s+A checkpoint of 7 leaves/);
  t.match(await visitor.proof('6'), /^Only shown/);
  await visitor.fill({ Policy: POLICY });
  t.equal(await visitor.page.locator('.report').count(), 0, 'a new policy takes the results away');

  const text = await visitor.checkpoint();
  t.match(text, /^Checked against your policy/);
  t.match(text, /mirror\s+witness\s+7\s[^]*?Same tree/);
  t.match(text, /closed\s+witness\s+No valid answer\s+\S+ answered 401/);
  t.match(text, /plain\s+witness\s+4\s+3 leaves behind[^]*?Consistent/);

  t.match(await visitor.anchors('nothing'), /^Only shown\s+This server shows no anchor/);
  const anchors = await visitor.anchors('orders');
  t.match(anchors, /^Checked against your policy\s+7 anchors, up to record 14/);
  t.match(anchors, /By the log’s clock[^]*the log’s own word[^]*no witness’s/);
  t.same(await visitor.times(), await timesAt(log.url));
  t.ok(await visitor.page.locator('.anchor-list').evaluate((it) => it.scrollWidth <= it.clientWidth), 'the list fits');
  await visitor.press('Draw the proof of anchor 3');
  t.match(await visitor.result('proof'), /leaf 2 in a tree of 7[^]*an anchor of 6 records/);
  const boxes = await visitor.page.locator('.path g text:first-of-type').allTextContents();
  t.same(boxes, ['Leaves 4–6', 'Leaves 0–1', 'Leaf 3', 'Root', 'Leaf 2']);
  const saved = await visitor.save(() => visitor.press('Download the proof'));
  t.equal(verifyInclusionProof(saved, parsePolicy(policy)).index, 2);
  t.same(await visitor.violations(), []);
  t.match(await visitor.proof('7'), /There is no leaf 7/);

  await visitor.fill({ Policy: policyText(await makeLog(t), witnesses, '2') });
  t.match(await visitor.checkpoint(), /^Fails your policy[^]*not signed by the policy's key/);
  t.match(await visitor.anchors('orders'), /^Fails your policy/);
});

t.test('at a mirror, which is told which log is meant', fullOnly, async (t) => {
  const visitor = await explore(t, mirror.url);
  t.match(await visitor.checkpoint(), /say which of its logs you mean/);
  await visitor.fill({ Origin: 'another.example/log' });
  t.match(await visitor.checkpoint(), /does not follow that log/);
  await visitor.fill({ Origin: log.origin });
  t.match(
    await visitor.anchors('orders'),
    /^Only shown\s+7 anchors[^]*By this server’s clock[^]*this server’s own word/,
  );
  t.same(await visitor.times(), await timesAt(`${mirror.url}/${hash('sha256', log.origin)}`));
  await visitor.fill({ Policy: POLICY });
  t.match(await visitor.checkpoint(), /^Signed, with no quorum/, 'a witness that lags does not count');
  await visitor.giveToken();
  t.match(await visitor.checkpoint(), /^Checked against your policy[^]*cosigned by mirror and closed/);
});

t.test('at a witness that keeps only checkpoints', fullOnly, async (t) => {
  const visitor = await explore(t, plain.url);
  await visitor.fill({ Policy: POLICY });
  t.match(await visitor.checkpoint(), /^Checked against your policy\s+A checkpoint of 4 leaves[^]*3 leaves behind/);
  t.match(await visitor.anchors('orders'), /keeps only checkpoints/);
  t.match(await visitor.proof('0'), /keeps only checkpoints/);
});

t.test('at a private witness, whose token goes nowhere else', fullOnly, async (t) => {
  const visitor = await explore(t, closed.url);
  await visitor.fill({ Policy: POLICY });
  t.match(await visitor.checkpoint(), /answered 401[^]*“Read tokens”/);
  await visitor.page.getByRole('link', { name: 'Verify' }).click();
  await visitor.drop('#records', fileNamed('orders.jsonl', records));
  const another = await makeLog(t, { origin: 'another.example/log' });
  await visitor.fill({ Policy: `log ${another.vkey}\n${policyText(log, [closed])}`, Tenant: 'acme', Chain: 'orders' });
  t.match(await visitor.verify(), /lists several logs/);
  await visitor.field('Log').selectOption(log.origin);
  t.match(
    await visitor.verify(),
    /^unconfirmed: no-answer[^]*Ask for a read token for closed, and give it under “Read/,
  );
  await visitor.giveToken();
  t.match(await visitor.verify(), /^verified/);
  t.notMatch(await visitor.json(), 'secret');
  await visitor.page.getByRole('link', { name: 'Explore' }).click();
  t.match(await visitor.anchors('orders'), /^Checked against your policy/);

  const bearers = visitor.requests.filter((request) => request.headers().authorization);
  t.same([...new Set(bearers.map((request) => new URL(request.url()).origin))], [closed.url]);
});

t.test('a witness that keeps only checkpoints is enough, with no option', fullOnly, async (t) => {
  const visitor = await visit(t, browser, plain.url);
  await visitor.fill({ Policy: policyText(log, [plain]), Tenant: 'acme', Chain: 'orders' });
  await visitor.drop('#records', fileNamed('orders.jsonl', records));
  t.match(await visitor.verify(), /^unconfirmed: unanchored-tail[^]*Records 1 to 8: covered[^]*Too few gave timelines/);

  await visitor.drop('#records', fileNamed('orders.jsonl', records.slice(0, 8)));
  t.match(await visitor.verify(), /^failed: truncated/, 'the log itself shows the cut');
  await visitor.openOptions();
  await visitor.field('Scan the log').check();
  await visitor.fill({ 'Greatest age': '0s' });
  t.match(await visitor.verify(), /held to an age of at most 0 seconds/, 'the age of a scan can be set');
});

t.test('a server with another history, or a false proof, is not believed', fullOnly, async (t) => {
  const { signer } = await readLogFolder(log.folder);
  let size = 7;
  const liar = await mockServer(t, async ({ url }, response) => {
    const fork = await signNote(formatCheckpoint({ origin: log.origin, size, root: new Uint8Array(32) }), signer);
    const body = url === '/checkpoint' ? fork : (await call(log.url + url)).text.replace(/^extra ..../m, 'extra AAAA');
    response.writeHead(200, { 'Access-Control-Allow-Origin': '*' }).end(body);
  });
  const visitor = await explore(t, mirror.url);
  await visitor.fill({ Policy: POLICY, Server: liar });
  t.match(await visitor.checkpoint(), /^Fails your policy[^]*does not fit the one that mirror has[^]*Another history/);
  size = 5;
  t.match(await visitor.checkpoint(), /^Fails your policy[^]*The proof fails/);
  t.match(await visitor.proof('1'), /^There is no proof to show[^]*does not lead/);
});

t.test('a server with no timelines shows its anchors with no times', fullOnly, async (t) => {
  const older = await mockServer(t, async ({ url }, response) => {
    const { status, bytes } = await call(log.url + url.replace('/timeline/', '/no-such-route/'));
    response.writeHead(status, { 'Access-Control-Allow-Origin': '*' }).end(bytes);
  });
  const visitor = await explore(t, log.url);
  await visitor.fill({ Server: older });
  const text = await visitor.anchors('orders');
  t.match(text, /^Only shown\s+7 anchors/);
  t.notMatch(text, /clock|\dZ/);
});

t.test('a proof that is handed out meets the quorum, or the page says that it does not', fullOnly, async (t) => {
  const visitor = await explore(t, mirror.url);
  await visitor.fill({ Policy: POLICY });
  await visitor.giveToken();
  t.match(await visitor.proof('2'), /^Checked against your policy[^]*This proof is the log’s/);
  t.equal(
    verifyInclusionProof(await visitor.save(() => visitor.press('Download the proof')), parsePolicy(policy)).index,
    2,
  );
  await visitor.fill({ Policy: POLICY.replace(log.url, '') });
  t.match(
    await visitor.proof('2'),
    /file alone will be called invalid, because the policy's quorum[^]*Download it anyway/,
  );
  t.equal(await visitor.page.locator('#proof-output .verdict.good').count(), 0);
});

t.test('a witness with another key is shown with both IDs', fullOnly, async (t) => {
  const visitor = await explore(t, log.url);
  await visitor.fill({ Policy: policyText(log, [{ ...closed, url: mirror.url }]), Server: new URL(log.url).host });
  const [listed, found] = [closed, mirror].map(({ vkey }) => vkey.split('+', 2).join('+'));
  t.match(
    await visitor.checkpoint(),
    `has the key ${listed} for it, but the checkpoint at its address is cosigned by ${found}`,
  );
});

t.test('any anchor of a long chain can be reached, by pages, a record or a date', fullOnly, async (t) => {
  const heads = chainOf('long', 1200).map(({ sequence: length, hash: head }) => ({
    chain: 'long',
    profile: 'aat-ref-1',
    length,
    head,
  }));
  await call(`${log.url}/v1/anchors`, { token: stack.token, json: heads });
  const visitor = await explore(t, log.url);
  const { page } = visitor;
  t.match(await visitor.anchors('Long'), /Capitals count in a name, and it shows some of "long"/);
  t.match(await visitor.anchors('long'), /1,200 anchors[^]*Anchors 1,200 to 1,191 of 1,200/);
  t.same(await visitor.times(), await timesAt(log.url, 'long', 1190));
  t.equal(await page.locator('.anchor-list button:not([tabindex="-1"])').count(), 1, 'the list is one tab stop');
  const status = () => page.innerText('#anchors-output [role=status]');
  const go = (typed) => visitor.fill({ 'Record or date': typed }).then(() => visitor.press('Go').then(status));
  await visitor.press('Older');
  t.match(await status(), 'Anchors 1,190 to 1,181');
  t.match(await go('1,015'), 'Anchors 1,020 to 1,011 of 1,200. Anchor 1,015 is the first that covers record 1,015.');
  t.match(await go('1201'), 'No anchor covers record 1,201');
  t.match(await go('1.200'), 'Write the year first');
  t.match(await go('2020-01-01'), 'Anchors 10 to 1 of 1,200. Anchor 1 is the first that was taken at or after 2020');
  for (const key of ['Tab', 'PageUp', 'ArrowUp', 'Enter']) await page.keyboard.press(key);
  t.match(await visitor.result('proof'), 'an anchor of 12 records');
  t.match(await visitor.field('Leaf').inputValue(), /^[0-9a-f]{64}$/, 'a leaf hash is in hex, as in the command');
  t.same(await visitor.violations(), []);
});

t.test('a witness that holds the log up stands out, and is named as the cause', fullOnly, async (t) => {
  const own = await startStack(t, { witnesses: [{ name: 'slow' }, { name: 'quick' }], quorum: 'quick' });
  const [slow, quick] = own.witnesses;
  const moveAway = (witness) => witness.stop().then(() => Object.assign(witness, { port: 0 }).start());
  await moveAway(slow);
  await anchorRecords(own, records);
  const visitor = await explore(t, slow.url);
  await visitor.fill({ Policy: policyText(own.log, own.witnesses, 'quick') });
  t.match(
    await visitor.anchors('orders'),
    `The log shows some, so this witness is behind. Try again later, or give ${own.log.url}/`,
  );

  await moveAway(quick);
  const entries = Array.from({ length: 300 }, (_, at) => btoa(`entry ${at}`));
  t.equal((await call(`${own.log.url}/v1/entries?wait=stored`, { token: own.token, json: entries })).status, 202);
  await until(async () => (await call(`${own.log.url}/metrics`)).text.includes('failing{witness="quick"} 1'));
  await visitor.fill({ Policy: policyText(own.log, [quick]), Server: own.log.url });
  const text = await visitor.checkpoint();
  t.match(text, /By the log’s own word, [^\n]*quick is stopped, and 300 leaves behind/);
  t.notMatch(text, 'No lag');
  t.equal(await visitor.page.locator('#checkpoint-output .verdict.good').count(), 0);
});
