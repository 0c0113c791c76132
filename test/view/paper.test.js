import { hash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { parsePolicy, Recorder } from '../../dist/src/index.js';
import { fullOnly } from '../runner/modes.js';
import { jsonLines } from '../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, pasted, refuses, reportOf } from '../support/cli.js';
import { chainAt, DAY, shiftedClock } from '../support/clocks.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { AGENT, PRINCIPAL } from '../support/recorders.js';
import { makeLog, policyText, startStack } from '../support/servers.js';

const stack = await startStack(t);
const { env } = stack;
const NAME = `<img src=x onerror="alert('&')"> $(exit)`;
const grown = chainOf(NAME, 5);
const records = grown.slice(0, 3);
await anchorRecords(stack, records);
await anchorRecords(stack, 'a secret line\n', '--profile', 'lines', '--chain', 'app.log');

const textOf = (html) => html.replace(/<[^>]*>/g, '\n').replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));

async function paperOf(...args) {
  const out = join(scratch(), 'paper.html');
  const report = await reportOf(stack, ...args, '--report', out);
  const html = readFileSync(out, 'utf8');
  return { report, html, text: textOf(html), command: pasted(textOf(html), /^anchorlog ((?:verify|audit) .*)$/m) };
}

t.test('a paper has all that a later reader needs, no secret, and only our own markup', async (t) => {
  const folder = folderOf({ [`${NAME}.jsonl`]: records.slice(0, 2), 'app.log': 'a secret line\n', 'a\u202eb': 'x' });
  const { report, html, text, command } = await paperOf('audit', folder, '--since', '180d');
  t.equal(report.code, 1);
  const wanted = [
    ...['failed: truncated', 'Is every chain', NAME, 'a\\u202eb', stack.log.vkey, stack.witness.vkey],
    ...[report.chains.find(({ reason }) => reason).detail, ...report.not_checked, hash('sha256', 'a secret line\n')],
  ];
  t.same(
    wanted.filter((part) => !text.includes(part)),
    [],
  );
  for (const unwanted of [stack.tenantKey, stack.token, 'secret line', /<(img|script|link)|\u202e/])
    t.notMatch(html, unwanted);
  t.match(text, 'It also needs the tenant key');
  t.notMatch(text, 'read tokens');
  const again = await reportOf({ env: { ANCHORLOG_TENANT_KEY: stack.tenantKey } }, ...command);
  t.strictSame({ ...again, checked_at: 0 }, { ...report, checked_at: 0 }, 'the command repeats the check');
});

t.test('a paper is never saved over, or among, what is checked', async (t) => {
  const folder = folderOf({ 'a/b.jsonl': records });
  const file = join(folder, 'a/b.jsonl');
  const verify = (out) => anchorlog(['verify', file, '--chain', NAME, '--report', out], { env });
  refuses(t, await verify(join(folder, 'a/../a/b.jsonl')), /would overwrite/);
  refuses(t, await verify(stack.policyFile), /would overwrite/);
  refuses(t, await verify(folder), /is a folder/);
  refuses(t, await verify(join(folder, 'none/paper.html')), /cannot write/);
  refuses(t, await verify(join(file, 'paper.html')), /cannot write/);
  refuses(t, await anchorlog(['audit', folder, '--report', join(folder, 'a/paper.html')], { env }), /would add a file/);
  t.notOk(existsSync(join(folder, 'a/paper.html')));
});

t.test('advice names the cause', fullOnly, async (t) => {
  const adviceOf = async (...args) => (await reportOf(stack, ...args)).advice.join(' ');
  const [lines, bundle] = [fileOf('a secret line\n'), join(scratch(), 'bundle')];
  t.match(await adviceOf('verify', lines, '--chain', 'App.log', '--profile', 'lines'), 'but "app.log" has');
  refuses(t, await anchorlog(['verify', lines, '--chain', 'App.log'], { env }), /but "app.log" has/);
  const reversed = fileOf(chainOf('App.log', 3).toReversed());
  refuses(t, await anchorlog(['verify', reversed, '--chain', 'App.log'], { env }), /in reverse order.*with tac\n$/);
  t.match(
    await adviceOf('verify', lines, '--chain', 'new.log', '--profile', 'lines'),
    /policy is for the log.*witness is behind/,
  );
  const otherPolicy = fileOf(policyText({ ...(await makeLog(t)), url: stack.log.url }, stack.witnesses));
  t.match(
    await adviceOf('verify', lines, '--chain', 'app.log', '--policy', otherPolicy),
    /^The policy does not fit[^]*records\.$/,
  );
  await output(anchorlog(['bundle', '--chain', NAME, '--out', bundle], { env }));
  t.match(
    await adviceOf('verify', lines, '--chain', 'app.log', '--bundle', bundle),
    /^The bundle was made for another chain/,
  );
  t.match(await adviceOf('audit', folderOf({ a: records }), '--bundle', bundle), 'made for all of the tenant');
});

t.test('the command of a verified paper still verifies once more has been anchored', fullOnly, async (t) => {
  const { report, command } = await paperOf('verify', fileOf(records), '--chain', NAME);
  t.equal(report.verdict, 'verified');
  await sleep(1100);
  await anchorRecords(stack, grown);
  t.match(await reportOf({ env: {} }, ...command), { verdict: 'verified', anchored: 5 });
});

/** The words of each row of the picture. */
const rowsOf = (html) =>
  Array.from(html.matchAll(/<details class="extra"><summary>(.*?)<\/summary>/g), ([, row]) =>
    textOf(row).trim().replace(/\s+/g, ' '),
  );

t.test('no chain looks sound in the picture unless it is verified', fullOnly, async (t) => {
  const own = await startStack(t);
  const paperFor = async (folder, env = own.env) => {
    const out = join(scratch(), 'paper.html');
    return { report: await reportOf({ env }, 'audit', folder, '--report', out), html: readFileSync(out, 'utf8') };
  };
  const [cut, twice] = ['cut', 'twice'].map((name) => chainOf(name, 4));
  for (const chain of [cut, twice]) await anchorRecords(own, chain);
  for (const [chain, text] of Object.entries({ 'app.log': 'a\n', 'app.log#2': 'b\n', 'app.log#3': 'c\n' }))
    await anchorRecords(own, text, '--profile', 'lines', '--chain', chain);
  const folder = folderOf({
    'cut.gz': gzipSync(jsonLines(cut)).subarray(0, -4),
    'a.jsonl': twice,
    'b.jsonl': twice.with(2, { ...twice[2], task_id: 'another' }),
    'app.log.1': 'b\n',
    'app.log': 'c\n',
  });
  const log = { url: own.log.url, token: own.token, policy: parsePolicy(own.policy) };
  const recorder = await Recorder.open({
    chain: 'agent',
    profile: 'nhe-1',
    actor: AGENT,
    onBehalfOf: PRINCIPAL,
    file: join(folder, 'agent.jsonl'),
    log,
  });
  await recorder.guard({ name: 'refund', consequence: 'transfer' }, async () => 'paid')({ order: 1 });
  await recorder.close();
  const notes = join(folder, 'agent.jsonl.recorder/actions.jsonl');
  writeFileSync(notes, readFileSync(notes, 'utf8').replace('refund', 'lookup'));

  const { html } = await paperFor(folder);
  t.same(rowsOf(html), [
    'agent altered',
    'cut altered',
    'twice (the copy in b.jsonl) altered unconfirmed',
    'app.log missing',
    'twice verified',
  ]);
  t.match(textOf(html), /file of app.log from that time[^]*deleted by rule/, 'the oldest file may have expired');

  const keyless = await paperFor(folder, { ANCHORLOG_POLICY: own.policyFile, ANCHORLOG_TENANT: 'acme' });
  t.match(keyless.report, { verdict: 'failed', unconfirmed_chains: [{ reason: 'no-key' }] });
  t.match(keyless.report.advice.join(' '), 'anchorlog tenant-key');
  t.ok(rowsOf(keyless.html).includes('app.log unconfirmed'));
  t.match(textOf(keyless.html), /unconfirmed: no-key[^]*no key was given/);
  t.notMatch(textOf(keyless.html), 'It also needs the tenant key', 'the check is repeated without one');
  const { stdout } = await anchorlog(['audit', folder], {
    env: { ANCHORLOG_POLICY: own.policyFile, ANCHORLOG_TENANT: 'acme' },
  });
  t.match(stdout, /^app\.log\S* +unconfirmed: no-key$/m);
  t.match(stdout, /\d more matched to no file[^]*^Matched to no file\n.*no key was given/m);
});

t.test('one fault hides no other, and a silent witness dates nothing', fullOnly, async (t) => {
  const clock = shiftedClock(-3 * DAY);
  const own = await startStack(t, { clock });
  const paperFor = async (files) => {
    const out = join(scratch(), 'paper.html');
    return { report: await reportOf(own, 'audit', folderOf(files), '--report', out), html: readFileSync(out, 'utf8') };
  };
  const chain = chainAt('c', Array(6).fill(clock.now()));
  for (const length of [2, 4, 6]) await anchorRecords(own, chain.slice(0, length));
  for (const [name, text] of Object.entries({ 'app.log': 'a\n', 'app.log#2': 'b\n' }))
    await anchorRecords(own, text, '--profile', 'lines', '--chain', name);
  clock.shiftTo(0);
  await anchorRecords(own, 'c\n', '--profile', 'lines', '--chain', 'app.log#3');
  const lines = { 'app.log.2': 'a\n', 'app.log': 'c\n' };

  const edited = await paperFor({ ...lines, c: chain.with(4, { ...chain[4], task_id: 'another' }).slice(2) });
  const reportOn = ({ report }) => report.chains.find((one) => one.chain === 'c');
  t.match(reportOn(edited), { gap: { from: 1, to: 2 }, later_failure: { divergence: { record: 5 } } });
  t.match(reportOn(edited).advice.join(' '), /^Ask for records 1 to 2\. This record was changed/);
  t.notMatch(edited.html, 'whole only');
  t.match(rowsOf(edited.html).join('\n'), /^c altered missing/m);
  t.match(textOf(edited.html), 'app.log from that time');
  const cut = await paperFor({ ...lines, c: chain.slice(2, 4) });
  t.match(reportOn(cut).advice.join(' '), 'Ask for records 1 to 2. Ask for the records up to 6.');
  t.match(textOf(cut.html), 'anchored, but missing from the file');

  await own.witness.stop();
  const down = await paperFor({ ...lines, c: chain.slice(0, 4) });
  t.match(down.report.missing_chains, [{ name: 'app.log#2', first_witnessed: null, last_witnessed: null }]);
  t.same(rowsOf(down.html), ['app.log missing unconfirmed', 'c missing unconfirmed']);
  t.notMatch(textOf(down.html), 'from that time');
  t.match(textOf(down.html), 'may be drawn later than they were witnessed');
});
