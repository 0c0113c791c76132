import t from 'tap';
import { plainLeaves } from '../../support/hand-made-log.js';
import { CHAIN, verifyAgainst, POLICIES, rebuiltFrom } from './servers.js';
import { down, leavesOf, outcomeOf, server } from './tenant.js';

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
  await t.rejects(scan(CHAIN, sources, { asOf: 5 }), /leaves hold no time/);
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
