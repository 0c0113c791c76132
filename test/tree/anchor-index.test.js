import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { Tree } from '../../dist/src/tree/tree.js';
import { sized } from '../runner/modes.js';
import { anchorLeaf, base64, sha256 } from '../support/hand-made-log.js';
import { append, newLayout, newStore } from '../support/trees.js';

const store = await newStore(t);
// The first two are neighbours in the store's order.
const tags = [Buffer.alloc(32), Buffer.concat([Buffer.alloc(31), Buffer.of(1)]), Buffer.alloc(32, 0xff)];
const summary = (row) => row && [row.index, row.time, row.firstTime, base64(row.leaf)];

/** Appends the batches, and gives a plain list of what went in. */
async function fill(tree, batches) {
  const model = [];
  for (const { time, anchors } of batches) {
    for (const [chain, growth] of anchors) {
      const before = model.findLast((row) => row.chain === chain);
      const length = (before?.length ?? 0) + growth;
      const leaf = anchorLeaf(tags[chain], length, before?.leaf);
      model.push({ chain, length, leaf, time, index: model.length, firstTime: before?.firstTime ?? time });
    }
    const leaves = model.slice(tree.size).map(({ leaf }) => leaf);
    await append(tree, leaves, time);
  }
  return model;
}

t.test('the index agrees with a plain list, however the clock steps', async (t) => {
  const growth = fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 2 ** 40 }));
  const anchors = fc.array(fc.tuple(fc.nat(2), growth), { maxLength: 4 });
  const batches = fc.array(fc.record({ time: fc.nat(9), anchors }), { minLength: 6, maxLength: 16 });
  const asOf = fc.option(fc.nat(10), { nil: undefined });
  const questions = fc.array(fc.tuple(fc.nat(2), fc.nat(), asOf, fc.nat(4)), { minLength: 15, maxLength: 15 });

  const property = fc.asyncProperty(batches, questions, async (batches, questions) => {
    const layout = newLayout();
    const model = await fill(await Tree.open(store, layout), batches);
    const { anchors } = await Tree.open(store, layout);
    for (const [chain, pick, asOf, skipped] of questions) {
      const size = model.length - (pick % (model.length + 1));
      const rows = model.slice(0, size).filter((row) => row.chain === chain);
      const latest = rows.findLast(({ time }) => time <= (asOf ?? Infinity));
      deepStrictEqual(summary(await anchors.latest(tags[chain], size, asOf)), summary(latest));

      const after = rows[skipped - 1]?.length ?? 0;
      const page = rows.filter(({ length }) => length > after).slice(0, 3);
      deepStrictEqual((await anchors.history(tags[chain], after, size, 3)).map(summary), page.map(summary));
    }
  });
  const numRuns = sized(t, 'most random runs', { short: 5, full: 25 });
  await t.resolves(fc.assert(property, { seed: 3, numRuns }));
});

t.test('the longest length can be anchored and found', async (t) => {
  const tree = await Tree.open(store, newLayout());
  const [tag, longest] = [sha256('chain'), 2 ** 53 - 1];
  const first = anchorLeaf(tag, 1);
  await append(tree, [first, anchorLeaf(tag, longest, first)]);
  t.equal((await tree.anchors.latest(tag, 2)).anchor.length, longest);
  t.equal((await tree.anchors.latest(tag, 1)).anchor.length, 1);
  t.equal((await tree.anchors.at(tag, longest)).index, 1);
  t.equal(await tree.anchors.at(tag, 2), undefined);
  t.same(await tree.anchors.history(tag, longest, 2, 9), []);
});

t.test('reading while a chain grows finds no damage', async (t) => {
  const tree = await Tree.open(store, newLayout());
  let done = false;
  const batches = Array(40).fill({ time: 1, anchors: [[0, 1]] });
  const filling = fill(tree, batches).finally(() => (done = true));
  while (!done) {
    const { size } = tree;
    deepStrictEqual((await tree.anchors.latest(tags[0], size))?.anchor.length ?? 0, size);
  }
  await filling;
  t.notOk(store.halted.aborted);
});
