import t from 'tap';
import { aatRecord, linkAat } from '../../support/chains.js';
import { found } from '../profiles/reading.js';
import {
  anchorsOf,
  CHAIN,
  claiming,
  failed,
  KEYS,
  POLICIES,
  source,
  tagOf,
  unconfirmed,
  VERIFIED,
  verifyAgainst,
} from './servers.js';
import { down, leavesOf, outcomeOf, server } from './tenant.js';

const DAY = 86_400;
const chainClaiming = (...times) =>
  linkAat(times.map((time, at) => aatRecord(at + 1, typeof time === 'number' ? claiming(time * DAY) : time)));
/** `days` has the day on which each length was anchored. */
const anchoredOn = (records, days) =>
  leavesOf('ach_1', Object.keys(days).map(Number), records).map((leaf) => ({ ...leaf, time: days[leaf.length] * DAY }));
const firstSentence = ({ detail }) => detail.split('. ')[0];

const BACKDATED = chainClaiming(10, 40, 41, 100);
const backdated = anchoredOn(BACKDATED, { 1: 10, 3: 100, 4: 100 });

t.test('records that were witnessed long after their time are named', async (t) => {
  const a = server('a', backdated);
  const report = await verifyAgainst(BACKDATED, { a });
  t.has(report, unconfirmed('witnessed-late', { covered: 4, anchored: 4 }));
  t.strictSame(report.late, [{ from: 2, to: 3, claimed: 40 * DAY, witnessed: 100 * DAY, delay: 60 * DAY }]);
  t.match(report.detail, /^Records 2 to 3 were witnessed up to 60 days late/);
  t.same(found(report), ['late-witnessing 2']);
  t.match(report.advice.at(-1), '--late-after 60d');
  t.has(await verifyAgainst(BACKDATED, { a }, { lateAfter: 60 * DAY }), VERIFIED);
  t.has((await verifyAgainst(BACKDATED, { a }, { lateAfter: 60 * DAY - 1 })).late, [{ from: 2, to: 2 }]);
});

t.test('the limit is 48 hours', async (t) => {
  const records = chainClaiming(1, 5);
  const verify = async (day) =>
    outcomeOf(await verifyAgainst(records, { a: server('a', anchoredOn(records, { 1: 1, 2: day })) }));
  t.same([await verify(7), await verify(7.125)], ['verified', 'witnessed-late']);
});

t.test('another spelling of an old time hides nothing', async (t) => {
  const unix = Date.UTC(2026, 0, 20) / 1000;
  const days = { 1: unix / DAY - 10, 2: unix / DAY + 10 };
  for (const [recorded_at, expected] of [
    ...[
      '2026-01-20T00:00:00',
      '2026-01-20',
      '2026/01/20 10:00',
      '20260120T100000Z',
      '2026.1.20 10:00',
      'Tue, 20 Jan 2026 10:00:00 GMT',
      'January 20, 2026',
      'Tue 2026-01-20 10:00:00 UTC',
      '\u200b2026-01-20T00:00:00Z',
      'Tue Jan 20 2026 10:00:31 GMT+0100',
      '20260120100000',
      '2026-01-20 10h30',
      '20/01/2026',
      '1/20/2026',
      unix,
      1000 * unix,
      `${unix}.5`,
    ].map((time) => [time, 'witnessed-late']),
    ['2026-01-28T00:00:00', 'verified'],
    ['10:00:05 UTC Fri Jan 30 2026', 'verified'],
    ['last week', 'verified'],
    ['2026012010', 'verified'],
  ]) {
    const records = chainClaiming(days[1], { recorded_at });
    const report = await verifyAgainst(records, { a: server('a', anchoredOn(records, days)) });
    t.same([outcomeOf(report), found(report)[0]], [expected, 'unreadable-time 2'], String(recorded_at));
    t.equal(
      firstSentence(report).includes('1 record cannot be read'),
      ['last week', '2026012010'].includes(recorded_at),
    );
  }
});

t.test('an adopted trail verifies, and the first sentence says since when', async (t) => {
  const records = chainClaiming(1, 2, 3, 101);
  const report = await verifyAgainst(records, { a: server('a', anchoredOn(records, { 1: 100, 3: 101, 4: 101 })) });
  t.hasStrict(report, VERIFIED);
  t.strictSame([report.late, report.findings], [[], []]);
  t.match(
    firstSentence(report),
    /3 records are older than their chain's first anchor, and fixed only since 1970-04-12T00:00:00Z/,
  );
  const slow = server('a', anchoredOn(records, { 1: 100, 3: 103, 4: 103 }));
  t.has(
    await verifyAgainst(records, { a: slow }),
    unconfirmed('witnessed-late', { late: [{ from: 2, to: 3, delay: 3 * DAY }] }),
  );
});

t.test('a mirror that joins late neither raises an alarm nor hides what another saw', async (t) => {
  const daily = chainClaiming(10, 20, 30);
  const leaves = anchoredOn(daily, { 1: 10, 2: 20, 3: 30 });
  for (const policy of [POLICIES.a, POLICIES.any, POLICIES.two, POLICIES.nested]) {
    const servers = (all) => ({
      a: server('a', all, { joined: 200 * DAY }),
      b: server('b', all),
      c: server('c', all, { joined: 150 * DAY }),
    });
    t.equal(outcomeOf(await verifyAgainst(daily, servers(leaves), { policy })), 'verified');
    t.equal(outcomeOf(await verifyAgainst(BACKDATED, servers(backdated), { policy })), 'witnessed-late');
  }
  const dropped = { a: server('a', backdated, { joined: 200 * DAY }), b: server('b', backdated.slice(0, 1)) };
  t.equal(outcomeOf(await verifyAgainst(BACKDATED, dropped)), 'witnessed-late', 'one that the log stopped feeding');
  const hiding = await verifyAgainst(BACKDATED, { a: dropped.a });
  t.match(
    hiding,
    { reason: 'witnessed-late', detail: /^A witness that may have seen/ },
    'while one that may know is silent',
  );
  const alone = await verifyAgainst(BACKDATED, { a: dropped.a, b: server('b', []), c: server('c', []) });
  t.match([alone.verdict, firstSentence(alone)], ['verified', /fixed only since 1970-07-20/]);
});

t.test('keeping a needed witness quiet does not make a chain an adopted one', async (t) => {
  const lying = backdated.map((leaf) => ({ ...leaf, time: Math.min(leaf.time, 41 * DAY) }));
  const log = server('log', backdated, { cosigners: ['b'], cosignedAt: 100 * DAY });
  const report = await verifyAgainst(BACKDATED, { a: server('a', lying), log }, { policy: POLICIES.nested });
  t.has(report, unconfirmed('witnessed-late', { covered: 4 }));
});

t.test('an anchor is witnessed when a quorum had it', async (t) => {
  const leaves = leavesOf('ach_1', [3, 6, 9]);
  const shifted = (name, by) =>
    server(
      name,
      leaves.map((leaf) => ({ ...leaf, time: leaf.time + by })),
    );
  const servers = { log: shifted('log', -200), a: shifted('a', 30), b: shifted('b', 10), c: shifted('c', 20) };
  for (const [policy, by] of Object.entries({ a: 30, any: 10, two: 20, nested: 30, none: -200 })) {
    const { witnessed } = await verifyAgainst(CHAIN, servers, { policy: POLICIES[policy], trustLog: true });
    t.strictSame(
      witnessed,
      [3, 6, 9].map((to) => ({ from: to - 2, to, time: 100 * to + by })),
      policy,
    );
  }
});

t.test("an as-of time splits what is covered, and the log's clock has no say", async (t) => {
  const leaves = leavesOf('ach_1', [6, 8]);
  const log = server(
    'log',
    leaves.map((leaf) => ({ ...leaf, time: leaf.time - 300 })),
  );
  const servers = { log, a: server('a', leaves) };
  const report = await verifyAgainst(CHAIN.slice(0, 8), servers, { asOf: 700 });
  t.has(report, { ...VERIFIED, covered: 8, covered_as_of: 6 });
  t.match(report.detail, '6 were witnessed by 1970-01-01T00:11:40Z, and 2 later');
  t.has(await verifyAgainst(CHAIN.slice(0, 6), servers, { asOf: 700 }), { ...VERIFIED, anchored: 8 });
  const trusting = { asOf: 700, policy: POLICIES.none, trustLog: true };
  t.has(await verifyAgainst(CHAIN.slice(0, 6), servers, trusting), failed('truncated'));
  t.match(await verifyAgainst(CHAIN.slice(0, 7), servers, { asOf: 700 }), {
    reason: 'unanchored-tail',
    advice: ['Ask for the records up to 8,'],
  });
});

t.test('an anchor that a clock dates earlier than the one before it is still asked for', async (t) => {
  const stepped = leavesOf('ach_1', [3, 6, 9]).map((leaf, at) => ({ ...leaf, time: [300, 900, 400][at] }));
  const report = await verifyAgainst(CHAIN.slice(0, 3), { a: server('a', stepped) }, { asOf: 500 });
  t.match(report, failed('truncated', { detail: /By 1970-01-01T00:08:20Z, a had the anchor of 9 records/ }));
});

t.test('a timeline that does not check dates nothing', async (t) => {
  const anchors = anchorsOf([3, 6, 9]);
  const honest = source('a', anchors);
  const saying = (timeline) => source('a', anchors, { says: { timeline } }).timeline;
  const verify = (timeline) => verifyAgainst(CHAIN.slice(0, 6), { a: { ...honest, timeline } }, { asOf: 600 });
  t.has(await verify(honest.timeline), VERIFIED, 'what the others are measured against');
  for (const [timeline, cause] of [
    [down, /it is down/],
    [async () => ({}), /holds no timeline/],
    [source('a', anchors, { key: KEYS.log }).timeline, /not signed by its key/],
    [saying({ nonce: 'ab'.repeat(16) }), /our nonce/],
    [saying({ tag: tagOf('other') }), /another chain/],
    [saying({ page: [] }), /leaves out an anchor/],
    [(tag, _after, nonce) => honest.timeline(tag, 6, nonce), /leaves out an anchor/],
    [(tag, _after, nonce) => honest.timeline(tag, 0, nonce), /leaves out an anchor/],
  ]) {
    const report = await verify(timeline);
    t.has(report, unconfirmed('no-history'), String(cause));
    t.match(
      report.not_checked.find((line) => line.startsWith('When a took')),
      cause,
    );
  }
});

t.test('a report lists at most 1,000 times, and none that is too early', async (t) => {
  const records = linkAat(Array.from({ length: 2500 }, (_, at) => aatRecord(at + 1, claiming(100 * at))));
  const { witnessed } = await verifyAgainst(records, {
    a: server(
      'a',
      leavesOf(
        'ach_1',
        records.map(({ sequence }) => sequence),
        records,
      ),
    ),
  });
  t.ok(witnessed.length > 500 && witnessed.length <= 1000, `${witnessed.length} ranges`);
  t.ok(witnessed.every(({ from, to, time }, at) => from === (witnessed[at - 1]?.to ?? 0) + 1 && time === 100 * to));
  t.equal(witnessed.at(-1).to, 2500);
});

t.test('a short file that ends between anchors is not said to be cut at its end', async (t) => {
  const rebuilt = linkAat(CHAIN.toSpliced(6, 1).map((record, at) => ({ ...record, sequence: at + 1 })));
  const report = await verifyAgainst(rebuilt, { a: source('a', anchorsOf([3, 6, 9])) });
  t.match(
    report,
    failed('truncated', { detail: 'Records 1 to 6 match the anchors, and 1 record is gone after that.' }),
  );
  t.strictSame(report.advice, ['Ask for the records up to 9.']);
});
