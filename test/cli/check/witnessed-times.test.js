// Ninety days of a log and its mirrors, on a shifted clock, and then an auditor's questions with the log off.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { anchorRecords, fileOf, folderOf, pasted, refuses, reportOf, verifyJson } from '../../support/cli.js';
import { chainAt, DAY, HOUR, MINUTE, shiftedClock, timeText } from '../../support/clocks.js';
import { anchorlog, output, until } from '../../support/commands.js';
import { tagOf } from '../../support/log-harness.js';
import { call, ORIGIN, policyText, startStack, startWitness, whenReady } from '../../support/servers.js';
import { mirrorUrl } from '../../../dist/src/index.js';

const clock = shiftedClock();
const today = clock.now();
clock.shiftTo(-90 * DAY);
const stack = await startStack(t, { clock });
const { log, witness } = stack;
const firstSentence = ({ detail }) => detail.split('. ')[0];
const rangesOf = (list) => list.map(({ from, to }) => `${from}-${to}`).join();

/** Gives the times between which the anchor was made. */
async function anchorAt(shift, records) {
  clock.shiftTo(shift);
  const from = clock.now();
  await anchorRecords(stack, records);
  return { from, to: clock.now() };
}
const isWithin = (time, { from, to }) => from <= time && time <= to;

async function bundleAt(shift, name, ...args) {
  clock.shiftTo(shift);
  const path = join(stack.folder, name);
  return { path, printed: await output(anchorlog(['bundle', '--out', path, ...args], { env: stack.env, clock })) };
}

const backdated = chainAt('backdated', [today - 90 * DAY, ...Array(50).fill(today - 60 * DAY), today - HOUR]);
await anchorAt(-90 * DAY, backdated.slice(0, 1));

// Each night's job anchors the two records of the day before.
const NIGHTS = [-5, -4, -3, -2, -1].map((days) => days * DAY);
const daily = chainAt(
  'daily',
  NIGHTS.flatMap((night) => [today + night - 23 * HOUR, today + night - HOUR]),
);
const nightly = [];
let oldBundle;
for (const [at, night] of NIGHTS.entries()) {
  nightly.push(await anchorAt(night, daily.slice(0, 2 * at + 2)));
  if (at === 2) oldBundle = await bundleAt(night + HOUR, 'an old bundle');
}

const added = await anchorAt(-HOUR, backdated.slice(0, 51));
await anchorAt(-30 * MINUTE, backdated);
const adopted = chainAt('adopted', [today - 400 * DAY, today - 200 * DAY, today - HOUR]);
const adoption = await anchorAt(-20 * MINUTE, adopted);

clock.shiftTo(0);
await log.stop();
const newcomer = await startWitness(t, { name: 'new', logs: [log.vkey] });
writeFileSync(join(log.folder, 'policy'), policyText(log, [witness, newcomer]));
await whenReady(await log.start());
const hasCaughtUp = async () =>
  /\nlast \d/.test((await call(`${mirrorUrl(newcomer.url, ORIGIN)}v1/status/${tagOf('adopted')}`)).json?.status);
await until(hasCaughtUp, 'the new mirror');
await log.stop();

// The auditor has no token, and no address of the log.
const auditorWith = (...quorum) => ({
  env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policyText({ vkey: log.vkey }, ...quorum)) },
});
const auditor = auditorWith([witness]);
const third = timeText(today - 3 * DAY + 12 * HOUR);
const newBundle = join(stack.folder, 'new.bundle');
const madeAsOf = await output(anchorlog(['bundle', '--out', newBundle, '--as-of', third], auditor));

t.test('a trail that was adopted today verifies, and says since when', async (t) => {
  const report = await verifyJson(auditor, adopted, 'adopted');
  t.hasStrict(report, { code: 0, verdict: 'verified', covered: 3, silent: [ORIGIN] });
  t.same([report.late, report.findings], [[], []]);
  t.ok(isWithin(report.first_witnessed, adoption));
  t.match(firstSentence(report), `2 records are older than their chain's first anchor`);
  t.match(firstSentence(report), `fixed only since ${timeText(report.first_witnessed)}`);
});

t.test('a daily anchoring job verifies, with a time for each night', async (t) => {
  const report = await verifyJson(auditor, daily, 'daily');
  t.hasStrict(report, { code: 0, verdict: 'verified', covered: 10, anchored: 10, covered_as_of: null });
  t.same([report.late, report.findings], [[], []]);
  t.equal(rangesOf(report.witnessed), '1-2,3-4,5-6,7-8,9-10');
  t.ok(report.witnessed.every(({ time }, at) => isWithin(time, nightly[at])));
  t.notMatch(report.detail, /older than/);
  const strict = await verifyJson(auditor, daily, 'daily', '--late-after', '12h');
  t.same([strict.reason, rangesOf(strict.late)], ['witnessed-late', '3-3,5-5,7-7,9-9'], 'with a stricter limit');
});

t.test('back-dated records are witnessed-late, and named', async (t) => {
  const report = await verifyJson(auditor, backdated, 'backdated');
  t.hasStrict(report, { code: 3, verdict: 'unconfirmed', reason: 'witnessed-late', covered: 52 });
  t.same([rangesOf(report.late), report.late[0].claimed], ['2-51', today - 60 * DAY]);
  t.ok(isWithin(report.late[0].witnessed, added));
  t.match(report.detail, /^Records 2 to 51 were witnessed up to 59 days late/);
  const allowance = pasted(report.advice, /add (--late-after \w+)/);
  t.hasStrict(await verifyJson(auditor, backdated, 'backdated', ...allowance), { code: 0 }, 'the advice works');

  const { code, stdout } = await anchorlog(['audit', folderOf({ a: adopted, b: backdated, d: daily })], auditor);
  t.equal(code, 3);
  t.match(stdout, /^unconfirmed: witnessed-late\nbackdated: Records 2 to 51 [^]*2 of 3 verified, 0 missing/);
  t.equal(rangesOf((await verifyJson(auditor, backdated, 'backdated', '--bundle', newBundle)).late), '2-51');
});

t.test('a mirror that joined late raises no false alarm, and hides no back-dating', async (t) => {
  const timelineAt = async ({ url }) => (await call(`${mirrorUrl(url, ORIGIN)}v1/timeline/${tagOf('backdated')}`)).json;
  t.match((await timelineAt(witness)).timeline, '\nbacklog 0\n');
  t.match((await timelineAt(newcomer)).timeline, '\nbacklog 52\n', 'it says what it found when it joined');
  for (const quorum of ['all', 'any', 'new']) {
    const both = auditorWith([witness, newcomer], quorum);
    const honest = await verifyJson(both, daily, 'daily');
    t.same([honest.code, honest.late, honest.answered], [0, [], ['w', 'new']], `quorum ${quorum}`);
    const report = await verifyJson(both, backdated, 'backdated');
    t.same([report.reason, rangesOf(report.late)], ['witnessed-late', '2-51'], `quorum ${quorum}`);
  }
  const unheard = auditorWith([{ ...witness, url: undefined }, newcomer]);
  t.hasStrict(await verifyJson(unheard, backdated, 'backdated'), { code: 3 }, 'nor with the older one silent');

  const alone = auditorWith([newcomer]);
  const report = await verifyJson(alone, backdated, 'backdated');
  t.ok(report.code === 0 && report.first_witnessed >= today, 'by itself it knows no earlier time');
  t.match(firstSentence(report), `fixed only since ${timeText(report.first_witnessed)}`);
  const cut = await verifyJson(alone, daily.slice(0, 2), 'daily', '--as-of', third);
  t.hasStrict(cut, { code: 3, reason: 'not-anchored' }, 'and so excuses no cut');
});

t.test('an old bundle is stale, and answers only for its own time', async (t) => {
  const [cut, bundle] = [daily.slice(0, 6), ['--bundle', oldBundle.path]];
  const report = await verifyJson(auditor, cut, 'daily', ...bundle);
  t.hasStrict(report, { code: 3, reason: 'stale' });
  const advised = pasted(report.advice, /add (--as-of \S+Z)/);
  const accepted = await verifyJson(auditor, cut, 'daily', ...bundle, ...advised);
  t.hasStrict(accepted, { code: 0, covered_as_of: 6 }, 'the advice works');
  t.match(firstSentence(accepted), `as of ${advised[1]}`);

  const printed = pasted(oldBundle.printed, /Use it with (--bundle .*), and from an hour on/);
  const later = pasted(oldBundle.printed, /also with (--as-of \S+)$/);
  t.hasStrict(await verifyJson(auditor, cut, 'daily', ...printed, ...later), { code: 0 }, 'so does what was printed');
  const soon = { ...auditor, clock: shiftedClock(-3 * DAY + HOUR + 50 * MINUTE) };
  const inTime = await reportOf(soon, 'verify', fileOf(cut), '--chain', 'daily', ...printed);
  t.hasStrict(inTime, { code: 0 }, 'within the hour it needs no option');
  t.match(firstSentence(inTime), `as of ${timeText(inTime.as_of)}`);
  t.hasStrict(await verifyJson(auditor, cut, 'daily', ...bundle, '--as-of', third), { code: 3, reason: 'stale' });
});

t.test("an as-of time that only the bundle's maker chose is ignored", async (t) => {
  const cut = daily.slice(0, 6);
  t.hasStrict(await verifyJson(auditor, cut, 'daily', '--bundle', newBundle), { code: 1, reason: 'truncated' });
  t.hasStrict(await verifyJson(auditor, cut, 'daily', ...pasted(madeAsOf, /Use it with (.*)$/)), { code: 0 });
  const second = ['--bundle', newBundle, '--as-of', timeText(today - 4 * DAY + HOUR)];
  t.hasStrict(
    await verifyJson(auditor, daily.slice(0, 4), 'daily', ...second),
    { code: 0 },
    'any earlier time will do',
  );
});

for (const [source, args] of Object.entries({ mirror: [], bundle: ['--bundle', newBundle] })) {
  t.test(`history says when each record was witnessed, from a ${source}`, async (t) => {
    const history = (...more) => reportOf(auditor, 'history', ...more, ...args);
    const { code, anchors, tag } = await history('daily');
    t.same([code, anchors.map(({ length }) => length), tag], [0, [2, 4, 6, 8, 10], tagOf('daily')]);
    t.ok(anchors.every(({ witnessed }, at) => isWithin(witnessed, nightly[at])));

    const byTag = await history('--tag', tag.toUpperCase(), '--record', 6);
    t.same([byTag.code, byTag.chain, byTag.anchors], [0, null, [anchors[2]]], 'the last record of an anchor');
    const text = await output(anchorlog(['history', '--tag', tag.slice(32), '--record', 7, ...args], auditor));
    const time = timeText(anchors[3].witnessed);
    t.match(text, `complete\nRecord 7 was witnessed at ${time}, under the anchor of 8 records.\n`);
    t.match(text, new RegExp(`Witnessed\n +4 +8  ${anchors[3].leaf_hash}  yes +${time}$`));
    const beyond = await history('daily', '--record', 11);
    t.same([beyond.code, beyond.reason, beyond.anchors], [3, 'not-anchored', []]);
  });
}

t.test('history refuses a tag that cannot be the chain', async (t) => {
  const history = (...args) => anchorlog(['history', ...args], auditor);
  refuses(t, await history('--tag', 'abc'), /64 hex digits/);
  refuses(t, await history('--tag', tagOf('daily'), '--tenant', 'other'), /not of the tenant "other"/);
  refuses(t, await history('daily', '--tag', tagOf('daily')), /one chain is needed/);
});
