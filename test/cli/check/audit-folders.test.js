// What `audit` says of files that it cannot check and of chains that are not there, and that its advice works.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy, Recorder } from '../../../dist/src/index.js';
import { jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, pasted, reportOf, tamperingProxy } from '../../support/cli.js';
import { DAY, shiftedClock, timeText } from '../../support/clocks.js';
import { anchorlog, output, scratch } from '../../support/commands.js';
import { event, member } from '../../support/hosted.js';
import { tagOf } from '../../support/log-harness.js';
import { AGENT, PRINCIPAL } from '../../support/recorders.js';
import { makeToken, policyText, startStack } from '../../support/servers.js';

const clock = shiftedClock(-DAY);
const stack = await startStack(t, { clock });
const [pay, refunds] = [chainOf('pay', 1200), chainOf('Refunds (EU)', 5)];
const yesterday = clock.now();
await Promise.all([anchorRecords(stack, pay, '--every', 400), anchorRecords(stack, refunds.slice(0, 2))]);
clock.shiftTo(0);
const today = clock.now();
await anchorRecords(stack, refunds);

const auditorOf = (tenant) => ({ env: { ANCHORLOG_POLICY: stack.policyFile, ANCHORLOG_TENANT: tenant } });
const auditor = auditorOf('acme');
const audit = (folder, ...args) => reportOf(auditor, 'audit', folder, ...args);
const whole = { 'pay.jsonl': pay, 'refunds.jsonl': refunds };
const uncheckedIn = ({ skipped }) => skipped.filter(({ passed_over }) => !passed_over).map(({ file }) => file);
const UNCHECKED = { code: 3, verdict: 'unconfirmed', reason: 'unchecked-files' };

t.test('a forged file does not pass beside the true chain under the name of litter', async (t) => {
  const forged = `{}\n${jsonLines(chainOf('pay', 3, { task_id: 'forged' }))}`;
  const folder = folderOf({ ...whole, 'pay.jsonl': forged, '.cache/.DS_Store': pay });
  const report = await audit(folder);
  t.hasStrict(report, UNCHECKED);
  t.same(uncheckedIn(report), ['.cache/.DS_Store', 'pay.jsonl']);
  const excluded = await audit(folder, '--exclude', 'pay.jsonl', ...pasted(report.advice, /as in (--exclude .*)$/));
  t.hasStrict(excluded, { code: 1, reason: 'missing-chain' }, 'a file that is passed over stands for no chain');
});

t.test('a log that was never anchored, or a manifest, is unchecked until the auditor excludes it', async (t) => {
  const manifest = JSON.stringify({ chain_id: 'pay', records: 1200 });
  for (const [name, content] of Object.entries({ "logs/Jo's app [1].log": 'a line\n', 'manifest.json': manifest })) {
    const folder = folderOf({ ...whole, [name]: content });
    const report = await audit(folder);
    t.hasStrict(report, UNCHECKED, name);
    t.same(uncheckedIn(report), [name]);
    t.hasStrict(await audit(folder, ...pasted(report.advice, /as in (--exclude .*)$/)), { code: 0 });
  }
});

t.test('litter, a README, checksums, and our own bundles and reports are passed over', async (t) => {
  const folder = folderOf(whole);
  const extras = {
    '.DS_Store': '\0\0\0\x01Bud1',
    'README.md': 'For the audit.\n',
    SHA256SUMS: `${'0'.repeat(64)}  pay.jsonl\n`,
    'report.txt': await output(anchorlog(['audit', folder], auditor)),
    'report.json': await output(anchorlog(['audit', folder, '--json'], auditor)),
  };
  cpSync(folderOf(extras), folder, { recursive: true });
  await output(anchorlog(['bundle', '--out', join(folder, 'acme.bundle')], auditor));
  const report = await audit(folder);
  t.same([report.code, uncheckedIn(report), report.skipped.length], [0, [], 6]);
});

t.test('with the middle file of three withheld, the one chain lacks those records', async (t) => {
  const folder = folderOf({ 'refunds.jsonl': refunds, 'a.jsonl': pay.slice(0, 400), 'c.jsonl': pay.slice(800) });
  const report = await audit(folder);
  t.hasStrict(report, { code: 1, reason: 'sequence-mismatch' });
  t.same(
    report.chains.map(({ chain, files }) => `${chain}: ${files}`),
    ['Refunds (EU): refunds.jsonl', 'pay: a.jsonl,c.jsonl'],
  );
  t.match(report.detail, /^pay: Records 401 to 800 are missing, between a\.jsonl and c\.jsonl\./);
  t.same(report.advice, ['Ask for records 401 to 800.']);
  writeFileSync(join(folder, 'b.jsonl'), jsonLines(pay.slice(400, 800)));
  t.hasStrict(await audit(folder), { code: 0 });
});

t.test('a missing chain has its length and dates, and its name where anyone supplies it', async (t) => {
  const folder = folderOf({ 'pay.jsonl': pay });
  const report = await audit(folder);
  const [missing, ...others] = report.missing_chains;
  t.same([report.code, report.reason, others], [1, 'missing-chain', []]);
  t.hasStrict(missing, { tag: tagOf('Refunds (EU)'), name: null, length: 5 });
  const { first_witnessed: first, last_witnessed: last } = missing;
  t.ok(yesterday <= first && first <= today - DAY && today <= last && last <= clock.now());
  const history = await reportOf(auditor, 'history', '--tag', ...pasted(report.detail, /with the tag (\w+)/));
  t.hasStrict(history, { code: 0, anchored: 5, first_witnessed: first, last_witnessed: last });

  const names = await anchorlog(pasted(report.advice, /the output of "anchorlog (.*?)"/), { env: stack.env });
  const expect = [...pasted(report.advice, /that file with (--\w+)/), fileOf(names.stdout)];
  const named = await audit(folder, ...expect);
  t.same(named.missing_chains, [{ ...missing, name: 'Refunds (EU)' }]);
  const dates = `between ${timeText(first)} and ${timeText(last)}`;
  t.equal(named.detail, `The folder lacks 1 of the tenant's 2 chains: "Refunds (EU)" (5 records, witnessed ${dates}).`);

  for (const [maker, name] of [
    [{ env: stack.env }, 'Refunds (EU)'],
    [auditor, null],
  ]) {
    const args = ['bundle', '--out', join(scratch(), 'the bundle'), '--nonce', '0123456789abcdef'];
    const bundled = await audit(folder, ...pasted(await output(anchorlog(args, maker)), /Use it with (.*)$/));
    t.same(bundled.missing_chains, [{ ...missing, name }], `a bundle made with ${name ? 'a' : 'no'} token`);
  }
});

t.test("an edited action in an nhe-1 recorder's folder fails, and the entry is named", async (t) => {
  const folder = scratch();
  const token = await makeToken(stack.log, 'agents');
  const recorder = await Recorder.open({
    ...{ file: join(folder, 'agent.jsonl'), chain: 'agent', profile: 'nhe-1', actor: AGENT, onBehalfOf: PRINCIPAL },
    log: { url: stack.log.url, token, policy: parsePolicy(stack.policy) },
  });
  await recorder.guard({ name: 'pay', consequence: 'transfer' }, async () => 'paid')({});
  await recorder.close();
  t.hasStrict(await reportOf(auditorOf('agents'), 'audit', folder), { code: 0 });

  const path = join(folder, 'agent.jsonl.recorder/actions.jsonl');
  const lines = readFileSync(path, 'utf8').split('\n');
  const at = lines.findIndex((line) => line.includes('action.completed'));
  writeFileSync(path, lines.with(at, lines[at].replace('action.completed', 'action.failed')).join('\n'));
  const report = await reportOf(auditorOf('agents'), 'audit', folder);
  t.hasStrict(report, { code: 1, verdict: 'failed', reason: 'digest-mismatch' });
  t.match(report.detail, `entry ${JSON.parse(lines[at]).position}, at line ${at + 1} of agent.jsonl.recorder/actions`);
});

t.test('what "export" prints works, and so does the advice of an audit that lacks it', async (t) => {
  const writer = await member(stack.log, { tenant: 'hosted' });
  await writer.append('orders', [event(), event()]);
  // The tenant is busy: a record comes just after the statuses, and so nearly always in the second of the bundle.
  let isExporting = false;
  const url = await tamperingProxy(t, stack.witness.url, async (path, forward) => {
    if (isExporting && path.includes(`/timeline/${tagOf('orders', 'hosted')}`)) {
      isExporting = false;
      await writer.append('orders', event());
    }
    return forward();
  });
  const policy = fileOf(policyText(stack.log, [{ ...stack.witness, url }]));
  const owner = { env: { ...stack.env, ANCHORLOG_TOKEN: writer.token, ANCHORLOG_TENANT: 'hosted' }, cwd: scratch() };
  const reader = { ...auditorOf('hosted'), cwd: owner.cwd };
  for (const [folder, ...args] of [['the export'], ['other', '--nonce', '0123456789abcdef']]) {
    isExporting = true;
    const printed = await output(anchorlog(['export', folder, '--policy', policy, ...args], owner));
    t.notOk(isExporting, 'the chain has grown');
    for (const pattern of [/no network:\n +anchorlog (.*)/, /asking the witnesses:\n +anchorlog (.*)/]) {
      t.hasStrict(
        await reportOf({ cwd: owner.cwd }, ...pasted(printed, pattern)),
        { code: 0 },
        `${folder}: ${pattern}`,
      );
    }
    const report = await reportOf(reader, 'audit', folder);
    t.equal(report.code, 1);
    for (const pattern of [/add (--bundle .*) and give/, /(--as-of \S+Z)/]) {
      const advised = pasted(report.advice, pattern);
      t.hasStrict(await reportOf(reader, 'audit', folder, ...advised), { code: 0 }, advised.join(' '));
    }
  }
});

t.test('with no witness answering, it is unknown how many chains are missing', async (t) => {
  await stack.witness.stop();
  const folder = folderOf(whole);
  t.hasStrict(await audit(folder), { code: 3, reason: 'no-answer', missing_chains: null, missing_complete: false });
  const { stdout } = await anchorlog(['audit', folder], auditor);
  t.match(stdout, /^Chains +0 of 2 verified, unknown how many are missing$/m);
  t.notMatch(stdout, /0 missing/);
});
