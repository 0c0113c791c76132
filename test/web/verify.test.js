import { hash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { systemTar, zipOf } from '../packing/archives.js';
import { fullOnly } from '../runner/modes.js';
import { jsonLines, linkAat } from '../support/chains.js';
import { anchorRecords, chainOf } from '../support/cli.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { fileNamed, folderOf, isInView, startBrowser, untimed, visit } from './browser.js';

const browser = await startBrowser(t);
const stack = await startStack(t);
const { env, policy, log, witness } = stack;

const grown = chainOf('orders', 12, { task_id: 'confidential-task' });
const records = grown.slice(0, 10);
const edited = records.with(5, { ...records[5], task_id: 'another' });
const other = chainOf('refunds', 3);
const LINES = 'started\nconfidential line\nstopped\n';
await Promise.all([
  anchorRecords(stack, records, '--every', 4),
  anchorRecords(stack, other),
  anchorRecords(stack, LINES, '--profile', 'lines', '--chain', 'app.log'),
]);
const SUBJECT = { Policy: policy, Tenant: 'acme', Chain: 'orders' };

/** What the command prints for the same files, which lie in one folder. */
async function commandJson(name, paths, ...args) {
  const names = paths.map((path) => basename(path));
  return untimed((await anchorlog([name, ...names, '--json', ...args], { env, cwd: dirname(paths[0]) })).stdout);
}

async function open(t, url = witness.url, options = {}) {
  const visitor = await visit(t, browser, url, options);
  await visitor.fill({ ...SUBJECT, 'Tenant key': stack.tenantKey });
  return visitor;
}

t.test('an archive is verified if a chain is named, and audited if not', async (t) => {
  const visitor = await open(t);
  const zip = fileNamed('orders.zip', zipOf({ name: 'orders.gz', text: gzipSync(jsonLines(records)) }));
  await visitor.drop('#records', zip);
  await visitor.page.getByText('This archive is checked against').waitFor();
  t.match(await visitor.verify(), /^verified/);
  t.equal(untimed(await visitor.json()), await commandJson('verify', [zip], '--chain', 'orders'));

  await visitor.fill({ Chain: '' });
  t.match(await visitor.verify(), /^failed: missing-chain/);
  t.ok(await visitor.field('Chain').isVisible());
  const tar = fileNamed('export', systemTar({ 'top/a': records, 'top/b': other, 'top/app.log': LINES }, '-z'));
  await visitor.drop('#records', tar);
  await visitor.page.getByText('This archive is checked against').waitFor();
  t.match(await visitor.verify(), /^verified/);
  t.equal(untimed(await visitor.json()), await commandJson('audit', [tar]));

  await visitor.drop('#records', fileNamed('twice.zip', zipOf({ name: '<b>' }, { name: '<b>' })));
  t.match(await visitor.verify(), /two entries called "<b>"/);
});

t.test("each verdict is drawn, and its JSON is the command's", async (t) => {
  const visitor = await open(t);
  const windows = `\ufeff${jsonLines(records).replaceAll('\n', '\r\n')}\r\n`;
  for (const [name, content, expected] of [
    ['whole.jsonl', records, /^verified[^]*Records 1 to 10: covered[^]*3 anchors: at records 4, 8 and 10/],
    ['windows.jsonl', windows, /^verified/],
    ['packed.jsonl.gz', gzipSync(jsonLines(records)), /^verified/],
    ['edited.jsonl', edited, /^failed: digest-mismatch[^]*Diverges at record 6[^]*7 to 10: anchored, but not read/],
    ['rebuilt.jsonl', linkAat(edited), /^failed: replaced[^]*Between 5 and 8[^]*somewhere in records 5 to 8/],
    ['grown.jsonl', grown, /^unconfirmed: unanchored-tail[^]*“Allowed tail”[^]*11 to 12: the unanchored tail/],
    ['empty.jsonl', '', /^failed: truncated[^]*Records 1 to 10: anchored, but missing/],
    ['other.jsonl', other, /^failed: chain-mismatch/],
  ]) {
    const file = fileNamed(name, content);
    const printed = commandJson('verify', [file], '--chain', 'orders');
    await visitor.drop('#records', file);
    t.match(await visitor.verify(), expected, name);
    t.equal(untimed(await visitor.json()), await printed, `the JSON of ${name}`);
  }

  const [first, ...rest] = visitor.requests;
  t.equal(first.url(), `${witness.url}/`, 'the page loads nothing else');
  t.ok(rest.length >= 8 * 3, "the workers' requests are seen");
  const [TAG, NONCE] = ['[0-9a-f]{64}', 'nonce=[0-9a-f]{32}'];
  const QUESTION = new RegExp(
    `^(/${TAG})?/v1/(status/${TAG}\\?${NONCE}|history/${TAG}\\?after=0|timeline/${TAG}\\?after=0&${NONCE})$`,
  );
  const isQuestion = (request) =>
    request.method() === 'GET' &&
    request.postData() === null &&
    QUESTION.test(request.url().replace(log.url, '').replace(witness.url, '')) &&
    !/confidential|orders|acme/.test(JSON.stringify(request.headers()));
  t.same(
    rest.filter((request) => !isQuestion(request)).map((request) => request.url()),
    [],
    'no request holds anything of a record',
  );
  const asked = new Set(rest.map((request) => request.url().replace(/nonce=.*/, '')));
  t.equal(asked.size, 4, 'and they ask the same whatever the file holds');
});

t.test('options, several files, and plain logs', fullOnly, async (t) => {
  const visitor = await open(t);
  const { page, field } = visitor;
  await visitor.openOptions();
  const same = async (expected, paths, ...args) => {
    const printed = commandJson('verify', paths, ...args);
    t.match(await visitor.verify(), expected);
    t.equal(untimed(await visitor.json()), await printed, args.join(' '));
  };

  const longer = fileNamed('grown.jsonl', grown);
  await visitor.choose('Choose files', longer);
  await visitor.fill({ 'Allowed tail': '2' });
  await same(/^verified[^]*a tail of up to 2 records/, [longer], '--chain', 'orders', '--allow-tail', 2);

  const cut = fileNamed('cut.jsonl', records.slice(0, 4));
  await visitor.choose('Choose files', cut);
  await visitor.fill({ 'Allowed tail': '', 'As of': '2020-01-01' });
  await same(/^unconfirmed: not-anchored[^]*2020-01-01T00:00:00Z/, [cut], '--chain', 'orders', '--as-of', '2020-01-01');
  await visitor.fill({ 'As of': '' });

  const folder = folderOf({ 'log.2': records.slice(0, 5), 'log.10': records.slice(5) });
  const parts = ['log.2', 'log.10'].map((name) => join(folder, name));
  await visitor.drop('#records', ...parts.toReversed());
  await same(/^verified[^]*log\.2, log\.10/, parts, '--chain', 'orders');
  await visitor.press('Earlier: log.10');
  await same(/^verified[^]*log\.10, log\.2/, parts.toReversed(), '--chain', 'orders');
  await visitor.press('Reverse the order');
  t.match(await visitor.verify(), /^verified/);

  const lines = fileNamed('app.log', LINES);
  await visitor.choose('Choose files', lines);
  await visitor.fill({ Chain: 'app.log' });
  await field('Profile').selectOption('lines');
  await same(/^verified/, [lines], '--chain', 'app.log', '--profile', 'lines');

  await visitor.fill({ Policy: '' });
  t.match(await visitor.verify(), /^unconfirmed: no-policy[^]*Nobody was asked/, 'the server supplies no policy');
  await visitor.fill({ Policy: `log ${log.vkey} ${log.url}\nquorum none` });
  t.match(await visitor.verify(), /^unconfirmed: no-witness[^]*Records 1 to 3: anchored, on the log’s word alone/);
  t.equal(await page.locator('.stretch.covered').count(), 0, 'nothing is drawn as confirmed');
  await field('Trust the log').check();
  t.match(
    await visitor.verify(),
    /^verified[^]*rests on the log’s word alone[^]*1 to 3: anchored, on the log’s word alone[^]*times are the log’s word alone[^]*the log’s own word/,
  );
});

t.test('a folder is an audit', fullOnly, async (t) => {
  const visitor = await open(t);
  const whole = { 'a/orders.jsonl': records, 'b.jsonl.gz': gzipSync(jsonLines(other)), 'logs/app.log': LINES };
  const notes = Object.fromEntries(Array.from({ length: 130 }, (_, at) => [`notes/${at}/README`, 'a note']));
  for (const [way, files, expected] of [
    ['drop', { ...whole, ...notes }, /^verified[^]*3 of 3 verified, 0 missing[^]*110 more files/],
    ['choose', { 'orders.jsonl': records, 'x/app.log': LINES }, /^failed: missing-chain[^]*2 of 2 verified, 1 missing/],
    [
      'drop',
      { ...whole, 'copy.jsonl': records.slice(0, 9) },
      /^unconfirmed: unchecked-files[^]*shorter copy of a\/ord/,
    ],
  ]) {
    const folder = folderOf(files);
    const printed = commandJson('audit', [folder]);
    await (way === 'drop' ? visitor.drop('#records', folder) : visitor.choose('Choose a folder', folder));
    t.match(await visitor.verify(), expected);
    t.equal(untimed(await visitor.json()), await printed);
  }
  t.same(await visitor.violations(), []);

  await visitor.drop('#records', folderOf({ ...whole, 'a/orders.jsonl': grown }));
  await visitor.openOptions();
  await visitor.fill({ 'Allowed tail': '5' });
  t.match(
    await visitor.verify(),
    /^verified[^]*No anchor covers 2 records[^]*orders: 10 records, [^\n]*No anchor covers 2 more/,
    'a tail',
  );

  const packed = gzipSync(jsonLines(records));
  const badSum = Buffer.concat([packed.subarray(0, -8), Buffer.alloc(8)]);
  for (const damaged of [badSum, packed.subarray(0, -4), Buffer.concat([packed, Buffer.from('\0more')])]) {
    await visitor.drop('#records', folderOf({ ...whole, 'copy.gz': damaged }));
    t.match(await visitor.verify(), /^failed: schema[^]*not a whole gzip file/, 'a damaged copy is not skipped');
  }
});

t.test("only the auditor's own as-of time excuses later records, and the report says how many", fullOnly, async (t) => {
  const own = await startStack(t);
  const nextSecond = () => sleep(1010 - (Date.now() % 1000));
  await anchorRecords(own, grown.slice(0, 4));
  await nextSecond();
  const between = new Date().toISOString();
  await nextSecond();
  await Promise.all([anchorRecords(own, grown), anchorRecords(own, other)]);
  const bundle = join(scratch(), 'early.bundle');
  await output(anchorlog(['bundle', '--as-of', between, '--out', bundle], { env: own.env }));

  const visitor = await open(t);
  await visitor.fill({ Policy: own.policy });
  await visitor.openOptions();
  await visitor.field('Use a bundle, with no network').check();
  await visitor.choose('Choose the bundle', bundle);
  await visitor.drop('#records', fileNamed('early.jsonl', grown.slice(0, 4)));
  t.match(await visitor.verify(), /^failed: truncated[^]*Cut after record 4[^]*5 to 12: anchored, but missing/);
  await visitor.fill({ 'As of': between });
  const text = await visitor.verify();
  t.match(text, /^verified\s+No anchored record is missing as of [^]*not here: 8 records[^]*5 to 12: anchored later/);
  t.match(text, /Anchored\s+12 records[^]*held to your as-of time/);
  t.notMatch(text, /chose that time|may be an old one/);
  await visitor.choose('Choose a folder', folderOf({ 'early.jsonl': grown.slice(0, 4) }));
  t.match(await visitor.verify(), /^verified[^]*not here: 11 records/, 'with those of a chain that began later');
});

t.test('bad input gets a message, and no verdict', fullOnly, async (t) => {
  const visitor = await open(t);
  t.match(await visitor.verify(), /^Choose a file or a folder/);
  const file = fileNamed('whole.jsonl', records);
  await visitor.drop('#records', file);
  await visitor.openOptions();
  for (const [label, value, expected] of [
    ['Tenant', '', /^Say whose records/],
    ['Tenant', 'Acme Ltd', /^Tenant: A tenant is 1 to 63/],
    ['Chain', '', /^Say which chain/],
    ['Policy', 'quorum nobody', /^Mend the policy/],
    ['As of', '03/04/2026', /^As of: Write the year first/],
    ['Allowed tail', '1e3', /^Allowed tail: Expected a whole number/],
    ['Allowed delay', 'soon', /^Allowed delay: Expected whole seconds/],
    ['Log’s address', 'ftp://x', /is not an http/],
  ]) {
    await visitor.fill({ [label]: value });
    t.match(await visitor.verify(), expected, `${label}: ${value}`);
    t.ok(await visitor.field(label).evaluate((it) => it.matches(':focus[aria-invalid]')), 'at its field');
    await visitor.fill({ [label]: SUBJECT[label] ?? '' });
  }

  const summary = visitor.page.locator('#policy-summary');
  for (const [content, expected] of [
    [Buffer.from(`\ufeff${policy}`, 'utf16le'), /UTF-16/],
    ['#'.repeat(2 ** 20 + 1), /policy is too long/],
    [`\ufeff${policy.replaceAll('\n', '\r\n\r\n')}`, /Quorum/],
  ]) {
    await visitor.drop('#policy-panel', fileNamed('policy', content));
    await t.resolves(summary.getByText(expected).waitFor(), String(expected));
  }
  t.match(await visitor.verify(), /^verified/);

  writeFileSync(file, jsonLines(edited));
  t.match(await visitor.verify(), /^There is no verdict[^]*choose it again/, 'a file that changed since');
  await visitor.drop('#records', file);
  rmSync(file);
  t.match(await visitor.verify(), /^There is no verdict[^]*choose it again/, 'a file that is gone');
  await visitor.drop('#records', fileNamed('report.pdf', '%PDF-1.7'));
  t.match(await visitor.verify(), /^There is no verdict[^]*is a PDF/);
  t.same(await visitor.violations(), []);
  await visitor.drop('#records', file.replace('whole.jsonl', ''), fileNamed('x', ''));
  t.match(await visitor.page.innerText('#records'), /Drop one folder/);
});

t.test('a report goes as soon as one of its inputs changes', fullOnly, async (t) => {
  const visitor = await open(t);
  const { page, field } = visitor;
  const file = fileNamed('whole.jsonl', records);
  await visitor.drop('#records', file);
  await visitor.openOptions();
  await page.getByText('Read tokens').click();
  const changes = {
    tenant: () => field('Tenant').press('Space'),
    'an option': () => field('Trust the log').check(),
    'a token': () => field(`Token for ${log.url}/`).fill('token'),
    'a policy file': () => visitor.choose('Choose a policy file', stack.policyFile),
    'the same file again': () => visitor.choose('Choose files', file),
    'a file dropped on the report': () => visitor.drop('#verify-output', file),
    async 'the policy, on another tab'() {
      await page.getByRole('link', { name: 'Explore' }).click();
      await page.locator('#explore-policy #policy').fill(`${policy}\n`);
      await page.getByRole('link', { name: 'Verify' }).click();
    },
    'the source of answers': () => field('Use a bundle, with no network').check(),
  };
  for (const [name, change] of Object.entries(changes)) {
    t.match(await visitor.verify(), /^verified/);
    await change();
    t.equal(await page.locator('.report').count(), 0, name);
  }
});

t.test("others' text stays text", async (t) => {
  const visitor = await visit(t, browser, witness.url);
  const name = '<img src=x onerror=alert(1)>\u202edeifirev\u2028';
  const file = fileNamed('a\u202eb\u001b<b>.jsonl', chainOf(name, 2));
  await visitor.drop('#records', file);
  const text = await visitor.verify();
  t.match(text, '<img src=x onerror=alert(1)>\\u202edeifirev\\u2028');
  t.match(text, 'a\\u202eb\\u001b<b>.jsonl');
  t.notMatch(await visitor.page.innerText('body'), /[\p{Bidi_Control}\u2028]/u);
  t.equal(await visitor.page.locator('main :is(img, b)').count(), 0);
  const { stdout } = await anchorlog(['verify', basename(file), '--json'], { cwd: dirname(file) });
  t.equal(untimed(await visitor.json()), untimed(stdout));
  await t.rejects(visitor.page.evaluate('document.body.innerHTML = "<b>"'), /TrustedHTML/, 'markup cannot be set');
  visitor.errors.length = 0;
});

t.test('the page says who served it', fullOnly, async (t) => {
  const visitor = await visit(t, browser, `${log.url}/?tenant=acme&chain=orders#policy=x`);
  const notice = () => visitor.page.innerText('#provenance');
  t.match(await notice(), /only as honest as that server[^]*witness’s copy, or an offline one/);
  for (const label of Object.keys(SUBJECT)) t.equal(await visitor.field(label).inputValue(), '', `no ${label}`);
  await visitor.fill(SUBJECT);
  t.match(await notice(), /the log that you are checking/);
  await visitor.fill({ Policy: policy.replace(log.url, 'https://log.example') });
  t.equal(await visitor.page.locator('#provenance.warning').count(), 1, 'under another name too');
  t.same(await visitor.violations(), []);
});

t.test('with the log off, a cut is still shown', async (t) => {
  const cut = fileNamed('cut.jsonl', records.slice(0, 9));
  const CUT =
    /^failed: truncated[^]*1 record gone after record 8[^]*Records 9 to 10: 1 of these is gone[^]*10 records anchored/;
  await log.takeDown();
  const offline = join(scratch(), 'anchorlog.html');

  await t.test("on the witness's page, by keyboard, on a phone", async (t) => {
    const visitor = await visit(t, browser, witness.url, { viewport: { width: 320, height: 640 } });
    const { page } = visitor;
    const tabTo = async (selector) => {
      for (let presses = 0; presses < 12; presses++) {
        await page.keyboard.press('Tab');
        if ((await page.locator(selector).and(page.locator(':focus')).count()) > 0) return;
      }
      throw new Error(`Tab does not reach ${selector}`);
    };
    t.ok(await isInView(page.getByText('try the sample')), 'the purpose and the sample are on the first screen');
    const chooser = page.waitForEvent('filechooser');
    await tabTo('#choose-files');
    await page.keyboard.press('Enter');
    await (await chooser).setFiles(cut);
    for (const [label, value] of Object.entries(SUBJECT)) {
      await tabTo(`#${label.toLowerCase()}`);
      await page.keyboard.insertText(value);
    }
    await page.keyboard.press('Enter');
    t.match(await visitor.result(), CUT);
    t.match(await page.innerText(':focus'), /Fewer records are here than were anchored/, 'the verdict has the focus');
    t.ok(await isInView(page.locator('.verdict')), 'and is in view');
    await tabTo('text=Download as JSON');
    t.hasStrict(JSON.parse(await visitor.save(() => page.keyboard.press('Enter'))), {
      divergence: { record: 10, after: 8, anchored: 10 },
      answered: ['w'],
      silent: [log.origin],
    });
    t.same(await visitor.violations(), []);

    writeFileSync(offline, await visitor.save(() => page.getByText('Save this page').click()));
    await page.emulateMedia({ media: 'print' });
    t.same(await Promise.all(['.report', '#verify-form'].map((it) => page.isVisible(it))), [true, false], 'in print');
  });

  await t.test('in the offline file, from a bundle, with no network', async (t) => {
    t.match(await output(anchorlog(['page', '--out', `${offline}.2`])), hash('sha256', readFileSync(offline)));
    const visitor = await open(t, pathToFileURL(offline).href, { offline: true });
    await visitor.openOptions();
    await visitor.field('Use a bundle, with no network').check();
    await visitor.drop('#records', cut);
    t.match(await visitor.verify(), /^Choose the bundle/);
    await visitor.drop('#bundle', cut);
    t.match(await visitor.verify(), /^There is no verdict[^]*not a bundle/);

    await visitor.press('Make one');
    const [bundle, nonce] = [join(scratch(), 'acme.bundle'), await visitor.field('Nonce').inputValue()];
    await output(anchorlog(['bundle', '--nonce', nonce, '--out', bundle], { env }));
    await witness.takeDown();
    await visitor.choose('Choose the bundle', bundle);
    t.match(await visitor.verify(), CUT);
    const printed = await commandJson('verify', [cut], '--chain', 'orders', '--bundle', bundle, '--nonce', nonce);
    t.equal(untimed(await visitor.json()), printed);

    await visitor.drop('#records', fileNamed('whole.jsonl', records));
    t.match(await visitor.verify(), /^verified\s+No anchored record is missing as of [^]*held to your nonce/);
    t.same(await visitor.violations(), []);
    await visitor.press('Make one');
    t.match(await visitor.verify(), /^There is no verdict[^]*another nonce/);
    await visitor.fill({ Nonce: nonce });
    t.match(await visitor.page.innerText('#records'), 'or choose a folder');
    await visitor.choose('Choose a folder', folderOf({ 'cut.jsonl': records.slice(0, 9) }));
    t.match(await visitor.verify(), /^failed: truncated[^]*1 record gone after record 8/, 'a folder');
    await visitor.drop('#records', cut);
    await visitor.fill({ Nonce: '', Tenant: 'globex' });
    t.match(await visitor.verify(), /^There is no verdict[^]*of the tenant "acme"/);
    await visitor.fill({ Policy: '' });
    t.match(await visitor.verify(), /^A bundle never supplies the policy/);
    t.same(visitor.requests, []);
  });
});
