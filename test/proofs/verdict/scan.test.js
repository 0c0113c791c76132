import t from 'tap';
import { plainLeaves } from '../../support/hand-made-log.js';
import { HttpError } from '../../../dist/src/client/http.js';
import { linkAat } from '../../support/chains.js';
import { CHAIN, claiming, verifyAgainst, POLICIES, rebuiltFrom } from './servers.js';
import {
  audit,
  cosignedAt,
  down,
  EARLY,
  FULL,
  gather,
  LEAVES,
  leavesOf,
  outcomeOf,
  server,
  without,
} from './tenant.js';

const anchors = leavesOf('ach_1', [3, 6, 9]);
const filler = (count, word) => plainLeaves(count, word).map((leaf) => ({ leaf }));
const keeper = (name, leaves, options) => ({
  ...server(name, leaves, options),
  status: down,
  history: down,
  tile: down,
});
const scan = async (records, sources, options) =>
  outcomeOf(await verifyAgainst(records, sources, { scan: true, ...options }));
const cut = CHAIN.slice(0, 6);

t.beforeEach((t) => void t.capture(Date, 'now', () => 1_100_000));

t.test("the leaves under a witness's checkpoint stand in for its status", async (t) => {
  for (const size of [3, 255, 256, 257, 512, 1300]) {
    const leaves = [anchors[0], ...filler(size - 3), ...anchors.slice(1)];
    const hiding = { ...server('log', leaves), status: server('log', leaves.slice(0, -1)).status };
    const sources = { a: keeper('a', leaves), log: hiding };
    t.same([await scan(CHAIN, sources), await scan(cut, sources)], ['verified', 'truncated'], `size ${size}`);
    const behind = { a: keeper('a', leaves.slice(0, -1)), log: server('log', [...leaves, ...filler(300)]) };
    t.equal(await scan(CHAIN, behind), 'unanchored-tail', 'the witness has not seen the last anchor');
  }
  const sources = { a: keeper('a', anchors), log: server('log', anchors) };
  t.equal(await scan(rebuiltFrom(2), sources), 'replaced');
  t.equal(await scan(CHAIN, sources, { scan: false }), 'no-answer');
  t.equal(await scan(CHAIN, { a: keeper('a', []), log: server('log', []) }), 'not-anchored');
  t.strictSame((await verifyAgainst(cut, sources, { scan: true })).advice, ['Ask for the records up to 9.']);
});

t.test("a cosignature must be fresh, and the witness's own", async (t) => {
  const log = server('log', anchors);
  t.equal(await scan(CHAIN, { a: keeper('a', anchors), log }, { maxAge: 99 }), 'stale');
  t.equal(await scan(CHAIN, { a: keeper('b', anchors), log }), 'no-answer');
  t.capture(Date, 'now', () => 4_601_000);
  t.equal(await scan(CHAIN, { a: keeper('a', anchors, { time: 1001 }), log }), 'verified');
  t.equal(await scan(CHAIN, { a: keeper('a', anchors), log }), 'stale', 'an hour by default');
});

t.test('leaves that are not the witnessed ones prove nothing', async (t) => {
  const a = keeper('a', anchors);
  const serving = (leaves) => ({ status: down, tile: server('log', leaves).tile });
  for (const log of [undefined, serving([...anchors.slice(0, 2), ...filler(1)]), serving(anchors.slice(0, 2))]) {
    t.equal(await scan(cut, { a, log }), 'no-answer');
    t.equal(await scan(cut, { a, log, b: server('b', anchors) }), 'truncated');
    t.equal(await scan(CHAIN, { a, log, b: server('b', anchors) }), 'verified', 'a mirror has them too');
  }
});

t.test('a fork is a split view', async (t) => {
  const a = keeper('a', anchors);
  const fork = [...anchors.slice(0, 2), ...filler(2)];
  t.equal(await scan(cut, { a, log: server('log', fork) }), 'split-view');
  t.equal(await scan(cut, { a, log: server('log', fork.slice(0, 3)) }), 'split-view');
  t.equal(await scan(cut, { a, b: keeper('b', fork.slice(0, 3)) }), 'split-view', 'with the log off');
  const log = server('log', anchors);
  t.equal(await scan(CHAIN, { a, b: keeper('b', filler(2)), log }, { policy: POLICIES.any }), 'split-view');
});

t.test('so are anchors that do not link', async (t) => {
  const second = leavesOf('ach_1', [6], rebuiltFrom(2));
  for (const leaves of [
    [...anchors, ...second],
    [anchors[0], anchors[2]],
    [...anchors, anchors[2]],
  ]) {
    const log = { status: down, tile: server('log', leaves).tile };
    t.equal(await scan(CHAIN, { a: keeper('a', leaves), log }), 'split-view');
  }
  const others = [...anchors, leavesOf('other', [1, 2])[1], { leaf: Buffer.from('\xffanchor\x01?', 'latin1') }];
  t.equal(await scan(CHAIN, { a: keeper('a', others), log: server('log', others) }), 'verified', "another chain's");
});

/** The witness `a` took each leaf at its time, and the log has kept its cosignatures of these times. */
function kept(leaves, times, options) {
  const checkpoints = cosignedAt('a', leaves, times);
  const log = { ...server('log', leaves), status: down, roster: down, cosigned: async () => ({ checkpoints }) };
  return { a: { ...keeper('a', leaves, options), roster: down }, log };
}
const EVERY = [50, 250, 350, 550, 650, 850, 950];

t.test('the kept cosignatures date the anchors', async (t) => {
  const datesOf = async (sources) =>
    (await verifyAgainst(CHAIN, sources, { scan: true })).witnessed.map(({ to, time }) => [to, time].join());
  t.strictSame(await datesOf(kept(anchors, EVERY)), ['3,350', '6,650', '9,950']);
  t.strictSame(await datesOf(kept(anchors, [250, 650])), ['6,650', '9,1000'], 'a gap only makes them later');
  const { a, log } = kept(anchors, []);
  const early = anchors.map((anchor) => ({ ...anchor, time: 1 }));
  for (const [whose, checkpoints] of Object.entries({
    "another witness's": cosignedAt('b', early, [5]),
    "another tree's": cosignedAt('a', early.toReversed(), [5]),
    damaged: ['x'],
  }))
    t.strictSame(await datesOf({ a, log: { ...log, cosigned: async () => ({ checkpoints }) } }), ['9,1000'], whose);
});

t.test('an earlier export must reach the first cosignature from its time on', async (t) => {
  const asOf = (time, times = EVERY) => scan(cut, kept(anchors, times), { asOf: time });
  t.strictSame([await asOf(850), await asOf(851), await asOf(950)], ['verified', 'no-history', 'truncated']);
  t.equal(await asOf(700, [350, 650]), 'no-history', 'the log withholds the later ones');
  t.equal(await asOf(700, [850]), 'not-anchored', 'or the earlier ones');
  const { advice } = await verifyAgainst(cut, kept(anchors, EVERY), { scan: true });
  t.match(advice[1], /--as-of 1970-01-01T00:14:10Z/);
});

t.test('records may be absent once a cosignature from before the period has them', async (t) => {
  const since = (time, times = EVERY) => scan(CHAIN.slice(3), kept(anchors, times), { since: time });
  t.equal(await since(351), 'verified');
  t.equal(await since(250), 'sequence-mismatch');
  t.equal(await since(300), 'no-history');
  t.equal(await since(351, [250, 650]), 'no-history');
});

t.test('adoption excuses delay only back to a cosignature that lacks the chain', async (t) => {
  const records = linkAat(CHAIN.map((record) => ({ ...record, ...claiming(10) })));
  const leaves = leavesOf('ach_1', [3, 6, 9], records).map((leaf, at) => ({ ...leaf, time: 900 + at }));
  const adopted = (times) => scan(records, kept(leaves, times), { lateAfter: 100 });
  t.equal(await adopted([890, 910]), 'verified');
  t.equal(await adopted([700, 910]), 'witnessed-late');
  t.equal(await adopted([910]), 'witnessed-late');
});

t.test('an audit and a bundle need no mirror', async (t) => {
  const sources = kept(LEAVES, [50, 450, 950]);
  const { file: bundle, ...gathered } = await gather(sources, { scan: true, nonce: '0123456789abcdef' });
  t.has(gathered, { complete: true, scanned: ['a'] });
  for (const options of [{ scan: true }, { bundle }]) {
    const outcome = async (folder, more) => outcomeOf(await audit(folder, sources, { ...options, ...more }));
    t.equal(await outcome(FULL), 'verified');
    t.equal(await outcome(without(FULL, 'nhe.jsonl')), 'missing-chain');
    t.equal(await outcome({ ...FULL, 'aat.jsonl': cut }), 'truncated');
    t.equal(await outcome(EARLY, { asOf: 450 }), 'verified');
  }
  const later = (more) => scan(CHAIN, {}, { scan: false, bundle, nonce: '0123456789abcdef', ...more });
  t.strictSame([await later(), await later({ maxAge: 9999 })], ['stale', 'stale'], 'no cosignature carries the nonce');
  t.equal(await later({ asOf: 1000 }), 'verified');
  t.strictSame((await gather({ ...sources, a: server('a', LEAVES) }, { scan: true })).scanned, []);
});

t.test("only a maximum age accepts the log's copy of a cosignature", async (t) => {
  const log = server('log', anchors, { cosigners: ['a'] });
  t.equal(await scan(CHAIN, { log }), 'no-answer');
  t.equal(await scan(CHAIN, { log }, { scan: false, maxAge: 100 }), 'verified');
  t.equal(await scan(CHAIN, { log }, { scan: false, maxAge: 99 }), 'stale');
});

t.test('a long chain is read in blocks', async (t) => {
  const records = linkAat(Array.from({ length: 2100 }, (_, at) => ({ ...CHAIN[0], sequence: at + 1 })));
  const lengths = records.map(({ sequence }) => sequence);
  const leaves = leavesOf('ach_1', lengths, records).map((leaf) => ({ ...leaf, time: leaf.length > 1024 ? 500 : 100 }));
  const sources = kept(leaves, [1, 100, 500]);
  t.equal(await scan(records, sources), 'verified');
  t.equal(await scan(records.slice(0, 2048), sources), 'truncated');
  t.equal(await scan(records.slice(1024), sources, { since: 101 }), 'verified');
  t.equal(await scan(records.slice(1025), sources, { since: 100 }), 'sequence-mismatch');
});

t.test('cosignatures that the log withholds count against it, even beside a witness that it starved', async (t) => {
  const records = linkAat(CHAIN.map((record, at) => ({ ...record, ...claiming(at < 3 ? 90 : 110) })));
  const leaves = leavesOf('ach_1', [3, 9], records).map((leaf, at) => ({ ...leaf, time: at ? 950 : 100 }));
  const starved = leaves.map((leaf) => ({ ...leaf, time: 950 }));
  const log = {
    ...server('log', leaves),
    cosigned: async () => ({ checkpoints: cosignedAt('b', starved, [940, 960]) }),
  };
  for (const b of [keeper('b', starved), server('b', starved)]) {
    const sources = { a: keeper('a', leaves), b, c: keeper('c', leaves), log };
    t.equal(await scan(records, sources, { policy: POLICIES.two, lateAfter: 100 }), 'witnessed-late');
  }
});

t.test('a gap at a witness outside the quorum does not spoil what a mirror saw begin', async (t) => {
  const records = linkAat(CHAIN.map((record) => ({ ...record, ...claiming(10) })));
  const leaves = leavesOf('ach_1', [3, 6, 9], records).map((leaf, at) => ({ ...leaf, time: 900 + at }));
  const log = {
    ...server('log', leaves),
    cosigned: async () => ({ checkpoints: cosignedAt('b', leaves, [500, 990]) }),
  };
  t.equal(await scan(records, { a: server('a', leaves), b: keeper('b', leaves), log }, { lateAfter: 100 }), 'verified');
});

t.test('a log that fails once cannot overrule the size that a witness has named', async (t) => {
  const refusal = () => Promise.reject(new HttpError(404, 'http-error', 'not found'));
  const a = { status: refusal, checkpoint: refusal, size: async () => 3 };
  const log = server('log', anchors.slice(0, 2), { cosigners: ['a'] });
  let calls = 0;
  const checkpoint = () => (++calls === 2 ? down() : log.checkpoint());
  t.equal(await scan(cut, { a, log: { ...log, checkpoint } }, { scan: false, maxAge: 3600 }), 'no-answer');
});

t.test('what is no entry bundle never enters the cache, and is passed over there', async (t) => {
  const [page, cache] = [Buffer.from('<!doctype html>'), new Map()];
  const log = server('log', anchors);
  const using = (tile) =>
    scan(CHAIN, { a: keeper('a', anchors), log: { ...log, forScan: () => ({ cache, tiles: { tile } }) } });
  t.strictSame([await using(async () => page), cache.size], ['no-answer', 0]);
  cache.set(0, page);
  t.equal(await using(log.tile), 'verified');
});
