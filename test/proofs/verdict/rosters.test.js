import fc from 'fast-check';
import t from 'tap';
import { sized } from '../../runner/modes.js';
import { bundleOf } from '../../support/hand-made-log.js';
import { flipped } from '../signing.js';
import { CHAIN, failed, verifyAgainst, POLICIES, tagOf, unconfirmed } from './servers.js';
import {
  audit,
  down,
  ENTRIES,
  FULL,
  gather,
  LEAVES,
  lineLeavesOf,
  LINES,
  outcomeOf,
  server,
  takenBy,
  textOf,
  without,
} from './tenant.js';

const a = server('a', LEAVES);
const lacking = without(FULL, 'app.log');
const hiding = (chain) => ({ lists: (tags) => tags.filter((tag) => !tag.equals(tagOf(chain))) });

t.test('a roster that does not check is silence', async (t) => {
  const liar = (options) => server('a', LEAVES, { ...hiding('app.log'), ...options });
  t.equal(outcomeOf(await audit(lacking, { a: liar() })), 'verified', 'what the others are measured against');
  for (const [source, cause] of [
    [liar({ says: { nonce: 'ab'.repeat(16) } }), /our nonce/],
    [liar({ says: { tenant: Buffer.alloc(16) } }), /another tenant/],
    [liar({ says: { asOf: 400 } }), /another time/],
    [server('b', takenBy(400)), /not signed by its key/],
    [server('a', [], { lists: () => [tagOf('x')] }), /more chains than/],
    [{ ...a, roster: async () => null }, /holds no roster/],
  ]) {
    const report = await audit(lacking, { a: { ...a, roster: source.roster } });
    t.has(report, unconfirmed('no-answer'));
    t.match(report.not_checked.join('\n'), cause);
  }
});

t.test("tags that are not the roster's are refused, and had from another party", async (t) => {
  const serving = (lists) => server('a', LEAVES, { lists }).tags;
  for (const [tags, cause] of [
    [serving((all) => all.slice(0, 2)), /break off/],
    [serving((all) => all.toReversed()), /do not give the digest/],
    [serving((all) => all.with(2, tagOf('other'))), /do not give the digest/],
    [serving((all) => all.with(2, all[0])), /twice/],
    [serving((all) => all.with(2, flipped(all[2]))), /another tenant/],
    [async () => Buffer.alloc(33), /break off/],
  ]) {
    const report = await audit(lacking, { a: { ...a, tags } });
    t.has(report, unconfirmed('no-history'));
    t.match(report.not_checked.join('\n'), cause);
    t.has(await audit(lacking, { a: { ...a, tags }, log: server('log', LEAVES) }), failed('missing-chain'));
  }
});

t.test('a log cannot hide a chain that a mirror lists', async (t) => {
  const against = async (folder, log) => outcomeOf(await audit(folder, { a, log }));
  t.equal(await against(lacking, server('log', LEAVES, hiding('app.log'))), 'missing-chain');
  t.equal(await against(lacking, server('log', takenBy(400))), 'missing-chain');
  t.equal(await against(without(FULL, 'aat.jsonl'), server('log', LEAVES, hiding('ach_1'))), 'split-view');
  t.equal(await against(FULL, server('log', LEAVES, { lists: (tags) => tags.toReversed() })), 'split-view');
  t.equal(await against(FULL, server('log', LEAVES.toReversed())), 'split-view');
  t.equal(await against(FULL, server('log', takenBy(400))), 'verified', 'one that is only behind');
});

t.test('a party that gives a roster and no statuses is reported as silent', async (t) => {
  const report = await audit(FULL, { a, b: { ...server('b', LEAVES), status: down } });
  t.strictSame([report.verdict, report.answered, report.silent], ['verified', ['a'], ['log', 'b', 'c']]);
  t.match(report.not_checked.join('\n'), /What b knows of 3 of the chains/);
});

t.test('a party that drips its pages is given up on, and witnesses are asked first', async (t) => {
  let now = Date.now();
  t.capture(Date, 'now', () => now);
  const lines = Array.from({ length: 20 }, (_, at) => `line ${at}`);
  const leaves = [
    ...lineLeavesOf(
      'long',
      lines.map((_, at) => at + 1),
      lines,
    ),
    ...lines.flatMap((chain) => lineLeavesOf(chain, [6])),
  ];
  const folder = { long: textOf(lines), ...Object.fromEntries(lines.map((chain) => [chain, textOf(LINES)])) };
  const asked = [];
  const dripping = (name, pause) => {
    const source = server(name, leaves);
    const page = async (bytes) => (asked.push(name), (now += pause), bytes);
    return {
      ...source,
      history: (_tag, after) => page(bundleOf([leaves[after].leaf])),
      tags: async (...question) => page(await source.tags(...question)),
    };
  };
  const verify = (sources) => verifyAgainst(folder.long, sources, { chain: 'long' });

  t.match(await verify({ a: dripping('a', 9000) }), { reason: 'no-history' });
  t.same(asked.splice(0), ['a', 'a', 'a', 'a']);
  const slow = await audit({}, { a: dripping('a', 9000) });
  t.match([slow.reason, slow.not_checked.join('\n')], ['no-history', /too slowly/]);
  t.same(asked.splice(0), ['a', 'a', 'a', 'a']);
  t.equal(outcomeOf(await verify({ a: dripping('a', 1000) })), 'verified');
  t.equal(outcomeOf(await verify({ a: dripping('a', 9000), log: server('log', leaves) })), 'verified');

  asked.length = 0;
  t.equal(outcomeOf(await audit(folder, { a: server('a', leaves), log: dripping('log', 9000) })), 'verified');
  t.same(asked, [], 'the log is not asked for what a witness gave');
});

t.test('with one honest mirror that the quorum needs, a cut folder is never verified', async (t) => {
  const old = takenBy(600);
  const behaviours = (name) => [
    undefined,
    server(name, LEAVES),
    server(name, old),
    server(name, takenBy(400)),
    server(name, []),
    server(name, old, hiding('app.log')),
    server(name, LEAVES, hiding('nhe_1')),
    server(
      name,
      LEAVES.filter(({ tag }) => !tag.equals(tagOf('app.log'))),
    ),
    server(
      name,
      LEAVES.map((leaf) => (leaf.time > 400 ? { ...leaf, time: 2000 } : leaf)),
    ),
    server(name, old, { time: 2 ** 40 }),
    { ...server(name, old), tags: down, history: down },
    { ...server(name, LEAVES), status: server(name, old).status },
  ];
  const cuts = [
    lacking,
    without(FULL, 'nhe.jsonl'),
    { ...FULL, 'aat.jsonl': CHAIN.slice(0, 6) },
    { ...FULL, 'app.log': textOf(LINES.slice(0, 5)) },
    { 'aat.jsonl': CHAIN.slice(0, 3), 'nhe.jsonl': ENTRIES.slice(0, 4) },
  ];
  const scene = fc.record({
    folder: fc.constantFrom(...cuts),
    liars: fc.record(Object.fromEntries(['log', 'b', 'c'].map((name) => [name, fc.constantFrom(...behaviours(name))]))),
    mirror: fc.constantFrom(a, server('a', LEAVES, { joined: 920 })),
    policy: fc.constantFrom(POLICIES.a, POLICIES.nested),
    asOf: fc.constantFrom(undefined, 1000),
    offline: fc.boolean(),
  });
  // A bundle that is stale could not be verified anyway.
  t.capture(Date, 'now', () => 1_100_000);
  const seen = new Set();
  await fc.assert(
    fc.asyncProperty(scene, async ({ folder, liars, mirror, policy, asOf, offline }) => {
      const sources = { ...liars, a: mirror };
      const bundle = offline ? (await gather(sources, { policy })).file : undefined;
      const report = await audit(folder, offline ? {} : sources, { policy, asOf, bundle });
      seen.add(report.reason);
      return report.verdict !== 'verified';
    }),
    { seed: 3, numRuns: sized(t, 'most random runs', { short: 12, full: 60 }) },
  );
  t.ok(['truncated', 'missing-chain', 'split-view'].every((reason) => seen.has(reason)));
});
