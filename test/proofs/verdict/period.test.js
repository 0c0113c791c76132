import t from 'tap';
import { verifyOffline } from '../../../dist/proofs/index.js';
import { jsonLines, lineHeads } from '../../support/chains.js';
import { fullOnly } from '../../runner/modes.js';
import { CHAIN, failed, POLICIES, rebuiltFrom, unconfirmed, VERIFIED, verifyAgainst } from './servers.js';
import {
  audit,
  ENTRIES,
  FULL,
  gather,
  LEAVES,
  leavesOf,
  lineLeavesOf,
  outcomeOf,
  server,
  textOf,
  without,
} from './tenant.js';

// Anchors of 3, 6 and 9 records are taken at the times 300, 600 and 900.
const leaves = leavesOf('ach_1', [3, 6, 9]);
const a = server('a', leaves);
const verify = (records, since, sources = { a }, options = {}) =>
  verifyAgainst(records, sources, { since, ...options });

t.test('what retention removed verifies, and one record more does not', async (t) => {
  const report = await verify(CHAIN.slice(3), 301);
  t.has(report, {
    ...VERIFIED,
    first_record: 4,
    records: 6,
    covered: 6,
    anchored: 9,
    since: 301,
    first_witnessed: 300,
  });
  t.match(
    report.detail,
    /^Records 4 to 9 are unaltered .* missing from 1970-01-01T00:05:01Z on\. Records 1 to 3 are older/,
  );
  t.has(await verify(CHAIN.slice(1), 301), { ...VERIFIED, first_record: 2 });
  t.has(await verify(CHAIN, 301), { ...VERIFIED, first_record: 1 });

  const early = await verify(CHAIN.slice(4), 301);
  t.has(early, failed('sequence-mismatch', { gap: { from: 1, to: 4 }, divergence: { record: 1 }, covered: 5 }));
  t.match(
    early.detail,
    /^Records 1 to 4 are missing .* witnessed between \S+05:00Z and \S+10:00Z.* Records 5 to 9 are unaltered/,
  );
  t.has(
    await verify(CHAIN.slice(3), 300),
    failed('sequence-mismatch'),
    'a record of that very second is in the period',
  );
  t.match(await verify(CHAIN.slice(3)), failed('sequence-mismatch', { advice: [/records 1 to 3/, /--since/] }));
});

t.test('what is there is checked in full', async (t) => {
  t.has(await verify(rebuiltFrom(5).slice(3), 301), failed('replaced', { divergence: { record: 6, first: 4 } }));
  t.has(await verify(rebuiltFrom(2).slice(3), 301), failed('replaced'));
  t.has(await verify(CHAIN.slice(3, 6), 301), failed('truncated'));
  t.has(await verify(CHAIN.slice(3, 6), 301, { a }, { asOf: 600 }), VERIFIED);
  t.match(
    (await verify(CHAIN.slice(4, 6), 301)).detail,
    /missing from the start.* After that, too: The file ends at record 6/,
  );
  t.has(await verify([], 901), {
    ...VERIFIED,
    records: 0,
    first_record: null,
    expired: [{ name: 'ach_1', length: 9 }],
  });
  t.has(await verify([], 900), failed('truncated'));
  await t.rejects(verify(CHAIN, 601, { a }, { asOf: 600 }), /ends before it starts/);
});

t.test('mirrors that disagree, or joined too late, leave it unconfirmed', async (t) => {
  const slow = leaves.map((leaf) => ({ ...leaf, time: leaf.length === 6 ? 700 : leaf.time }));
  const all = (b) => ({ a, b, c: server('c', leaves) });
  const two = { policy: POLICIES.two };
  t.match(
    await verify(CHAIN.slice(6), 650, all(server('b', slow)), two),
    unconfirmed('no-history', { detail: /b took it only at/ }),
  );
  t.has(await verify(CHAIN.slice(6), 650, all(server('b', leaves, { joined: 700 })), two), VERIFIED);

  const late = Object.fromEntries([...'abc'].map((name) => [name, server(name, leaves, { joined: 700 })]));
  t.has(await verify(CHAIN.slice(3), 351, late), VERIFIED, 'record 4 claims the time 350');
  t.has(await verify(CHAIN.slice(3), 350, late), unconfirmed('no-history'));
  t.has(await verify(CHAIN.slice(3), 351, { a: late.a }), unconfirmed('no-history'), 'a silent mirror may know better');
});

t.test('whole chains expire in an audit', async (t) => {
  const sources = { a: server('a', LEAVES) };
  const folder = { 'aat.jsonl': CHAIN.slice(6) };
  const report = await audit(folder, sources, { since: 601, expect: ['app.log'] });
  t.has(report, { verdict: 'verified', chains: [{ first_record: 7 }] });
  t.strictSame(
    report.expired.map(({ name, length, last_witnessed }) => [name, length, last_witnessed]),
    [
      [null, 6, 600],
      ['app.log', 6, 600],
    ],
  );
  t.equal(outcomeOf(await audit({ ...folder, 'aat.jsonl': CHAIN }, sources, { since: 600 })), 'missing-chain');
  t.equal(
    outcomeOf(await audit({ ...FULL, 'app.log': FULL['app.log'].replace('two', '2') }, sources, { since: 601 })),
    'replaced',
  );
  t.equal(
    outcomeOf(
      await audit({ a: CHAIN.slice(3, 6), b: ENTRIES.slice(4), 'app.log': FULL['app.log'] }, sources, {
        since: 401,
        asOf: 600,
      }),
    ),
    'verified',
  );
});

t.test('a series is checked as one, and ends where nobody knows the next number', async (t) => {
  const generation = (name, lines, time) =>
    lineLeavesOf(name, [lines.length], lines).map((leaf) => ({ ...leaf, time }));
  const days = { 'app.log.2': ['a'], 'app.log.1': ['b', 'c'], 'app.log': ['d'] };
  const all = Object.values(days).flatMap((lines, at) =>
    generation(at ? `app.log#${at + 1}` : 'app.log', lines, 100 * (at + 1)),
  );
  const sources = { a: server('a', all) };
  const texts = Object.fromEntries(Object.entries(days).map(([name, lines]) => [name, textOf(lines)]));
  const filesOf = (folder) => ({
    files: Object.entries(folder).map(([name, text]) => ({ name, bytes: [Buffer.from(text)] })),
  });
  const series = (folder, options) => verifyAgainst(filesOf(folder), sources, { chain: 'app.log', ...options });

  t.has(await series(texts), { ...VERIFIED, chain: 'app.log', records: 4, anchored: 4, first_record: 1 });
  t.has(await series(without(texts, 'app.log')), failed('missing-chain', { missing_chains: [{ name: 'app.log#3' }] }));
  t.has(await series(without(texts, 'app.log.2'), { since: 101 }), {
    ...VERIFIED,
    first_record: 2,
    expired: [{ name: 'app.log' }],
  });
  t.has(await series({ 'app.log': texts['app.log'] }, { since: 101 }), failed('missing-chain'));
  t.has(await series({ ...texts, 'app.log.1': 'b\nx\n' }), failed('replaced', { divergence: { file: 'app.log.1' } }));
  t.has(await series({ x: texts['app.log.2'] }, { chain: 'app.log#1' }), VERIFIED);
  t.has(
    await series({ all: 'a\nb\nc\n', last: 'd\n' }, { allowTail: 9 }),
    unconfirmed('unchecked-files'),
    'joined files',
  );
  t.equal(outcomeOf(await audit(texts, sources)), 'verified');

  const now = { a: server('a', all, { time: Math.floor(Date.now() / 1000) + 86_400 * 9 }) };
  const offline = async (chains, folder) => {
    const { file: bundle } = await gather(now, { chains });
    return verifyOffline(filesOf(folder), { policy: POLICIES.a, tenant: 'acme', chain: 'app.log', bundle });
  };
  t.has(await offline(['app.log'], texts), VERIFIED);
  t.has(await offline(['app.log#1'], { x: 'a\n' }), unconfirmed('no-answer'), 'a bundle cannot hide later generations');
});

/** A chain of lines with an anchor at each, one a second from the time 1. `asked` counts the pages of each kind. */
function longChain(length, change = (source) => source) {
  const lines = Array.from({ length }, (_, at) => `line ${at + 1}`);
  const lengths = lines.map((_, at) => at + 1);
  const all = lineLeavesOf('long', lengths, lines).map((leaf) => ({ ...leaf, time: leaf.length }));
  const source = server('a', all, { time: 2e9 });
  const asked = { history: 0, timeline: 0 };
  const counted =
    (route) =>
    (...args) => (asked[route]++, source[route](...args));
  const sources = { a: change({ ...source, history: counted('history'), timeline: counted('timeline') }) };
  const heads = lineHeads(lines);
  const part = (from, to) => {
    const position = { format: 'anchorlog/position/v1', chain: 'long', first_record: from, head: heads[from - 2] };
    const texts = { x: textOf(lines.slice(from - 1, to)), 'x.position': jsonLines([position]) };
    return {
      files: Object.entries(texts).map(([name, text]) => ({
        name,
        bytes: [Buffer.from(text)],
        open: () => [Buffer.from(text)],
      })),
    };
  };
  return { lines, sources, asked, part };
}

t.test('a period costs its own pages, and a file that goes on past it costs its own', async (t) => {
  const { sources, asked, part } = longChain(6000);
  const period = { chain: 'long', since: 2001, asOf: 2500 };
  t.has(await verifyAgainst(part(2001, 2500), sources, period), {
    ...VERIFIED,
    first_record: 2001,
    covered: 500,
    anchored: 6000,
  });
  t.strictSame(asked, { history: 1, timeline: 1 });
  t.has(await verifyAgainst(part(2001, 2499), sources, period), failed('truncated'));
  t.has(await verifyAgainst(part(2002, 2500), sources, period), failed('sequence-mismatch'));
  t.has(await verifyAgainst(part(2001, 4500), sources, period), { ...VERIFIED, covered: 2500 });

  const { file: bundle } = await gather(sources, { chains: ['long'], since: 2001, asOf: 2500 });
  t.ok(bundle.length < 0.6 * (await gather(sources, { chains: ['long'] })).file.length);
  const offline = (input) => verifyOffline(input, { ...period, policy: POLICIES.a, tenant: 'acme', bundle });
  t.has(await offline(part(1800, 2600)), VERIFIED);
  t.has(await offline(part(2001, 5000)), unconfirmed('no-history'));
});

t.test('a history that is too long to keep is fetched again, and must be the same', fullOnly, async (t) => {
  let isSecondPass = false;
  let isLying = false;
  const { lines, sources } = longChain(135_000, (source) => ({
    ...source,
    async history(tag, after) {
      const page = await source.history(tag, after);
      if (isLying && isSecondPass) page[page.length - 40] ^= 1;
      isSecondPass ||= after > 134_000;
      return page;
    },
  }));
  const check = (text) => ((isSecondPass = false), verifyAgainst(text, sources, { chain: 'long' }));
  t.has(await check(textOf(lines)), { ...VERIFIED, covered: 135_000, last_witnessed: 135_000 });
  t.has(await check(textOf(lines.with(133_000, 'other'))), failed('replaced', { divergence: { record: 133_001 } }));
  isLying = true;
  t.has(await check(textOf(lines)), unconfirmed('no-history'));
});
