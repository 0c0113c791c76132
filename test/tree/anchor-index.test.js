// The indexes, in memory and in the store, held against a plain list.
import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { treeWalk } from '../../dist/src/tree/check-stored.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { fullOnly, sized } from '../runner/modes.js';
import { anchorLeaf, base64, plainLeaves, sha256 } from '../support/hand-made-log.js';
import { range } from '../support/log-harness.js';
import { hashLeaf } from '../support/merkle.js';
import { Random } from '../support/random.js';
import { append, derivedRows, draftOf, newLayout, newStore, storeWithSaltOf } from '../support/trees.js';

const store = await newStore(t);
const tagIn = (part, last = 0) => Buffer.alloc(32).fill(part, 16, 17).fill(last, 31);
// The first two are neighbours in the store's order. Byte 16 says which bundle takes a chain's anchors to the store.
const tags = [tagIn(1), tagIn(1, 1), tagIn(0), tagIn(2), Buffer.alloc(32, 0xff)];
const summary = (row) => row && [row.index, row.time, row.firstTime, base64(row.leaf)];

/** A plain list of what has gone into a tree. */
class Model {
  rows = [];
  #latest = [];

  /** An item is `[chain, growth]`, or the text of an entry. Gives the leaves. */
  add(items, time) {
    return items.map((item) => {
      const index = this.rows.length;
      if (typeof item === 'string') return (this.rows[index] = { leaf: Buffer.from(item), index, time }).leaf;
      const [chain, growth] = item;
      const before = this.#latest[chain];
      const length = (before?.length ?? 0) + growth;
      const leaf = anchorLeaf(tags[chain], length, before?.leaf);
      this.rows[index] = this.#latest[chain] = {
        chain,
        length,
        leaf,
        time,
        index,
        firstTime: before?.firstTime ?? time,
      };
      return leaf;
    });
  }

  /** Asks the tree some questions about its first leaves. */
  async check(tree, random, questions) {
    for (let asked = 0; asked < questions && tree.size > 0; asked++) {
      const size = random.chance(0.4) ? tree.size : 1 + random.below(tree.size);
      const [chain, asOf] = [random.below(tags.length), random.chance(0.5) ? undefined : random.below(11)];
      const rows = this.rows.filter((row) => row.chain === chain && row.index < size);
      const latest = rows.findLast(({ time }) => time <= (asOf ?? Infinity));
      deepStrictEqual(summary(await tree.anchors.latest(tags[chain], size, asOf)), summary(latest));

      const some = rows[random.below(rows.length + 1)];
      const [after, limit] = [Math.max(0, (some?.length ?? 0) - random.below(2)), random.pick([1, 3, 200])];
      const page = rows.filter(({ length }) => length > after).slice(0, limit);
      deepStrictEqual((await tree.anchors.history(tags[chain], after, size, limit)).map(summary), page.map(summary));
      if (some) deepStrictEqual((await tree.anchors.at(tags[chain], some.length)).index, some.index);

      const { leaf } = this.rows[random.below(tree.size)];
      const { index } = this.rows.find((row) => row.leaf.equals(leaf));
      deepStrictEqual(await tree.indexOf(hashLeaf(leaf), size), index < size ? index : undefined);
    }
    deepStrictEqual(await tree.indexOf(hashLeaf(Buffer.from('never added')), tree.size), undefined);
  }
}

/** Writes with two trees on one store, as two processes do, and with a third on its own store in other commits. */
async function play(t, seed, { batches, largest, questions }) {
  const [random, layout, model] = [new Random(seed), newLayout(), new Model()];
  const trees = [await Tree.open(store, layout), await Tree.open(store, layout)];
  const item = () =>
    random.chance(0.3)
      ? `entry ${random.below(5 * largest)}`
      : [random.below(tags.length), 1 + random.below(random.chance(0.02) ? 2 ** 32 : 3)];
  for (let batch = 0; batch < batches; batch++) {
    const [which, time] = [random.below(2), random.below(10)];
    if (random.chance(0.2)) trees[which] = await Tree.open(store, layout);
    await trees[which].catchUp(store);
    if (random.chance(0.2)) await (await draftOf(trees[which], plainLeaves(300, 'dropped'))).writes();
    const count = 1 + random.below(random.pick([3, largest]));
    await append(trees[which], model.add(range(count, item), time), time);
    // The other tree is behind, and must be right about the leaves that it knows.
    for (const tree of trees) await model.check(tree, random, questions);
  }

  const twin = await Tree.open(await storeWithSaltOf(t, store, layout), layout);
  const draft = await draftOf(
    twin,
    model.rows.map(({ leaf }) => leaf),
    model.rows.map(({ time }) => time),
  );
  await twin.commit(draft);
  deepStrictEqual(await derivedRows(twin.store, layout), await derivedRows(store, layout));
  for await (const { damage } of treeWalk(twin)()) deepStrictEqual(damage, []);
  return twin.size;
}

t.test('the indexes agree with a plain list, however the clock steps and whoever writes', async (t) => {
  const property = fc.asyncProperty(fc.nat(), (seed) =>
    play(t, seed, { batches: 12, largest: 300, questions: 3 }).then(() => {}),
  );
  const numRuns = sized(t, 'most random runs', { short: 3, full: 25 });
  await t.resolves(fc.assert(property, { seed: 3, numRuns, endOnFailure: true }));
});

t.test('and when the sweep has come round again', fullOnly, async (t) => {
  t.ok((await play(t, 1, { batches: 24, largest: 28_000, questions: 4 })) > 2 * 65_536);
});

t.test('the longest length can be anchored and found', async (t) => {
  const tree = await Tree.open(store, newLayout());
  const [tag, longest] = [tagIn(0), 2 ** 53 - 1];
  const first = anchorLeaf(tag, 1);
  for (const leaves of [[first, anchorLeaf(tag, longest, first)], plainLeaves(256)]) {
    await append(tree, leaves);
    t.equal((await tree.anchors.latest(tag, 2)).anchor.length, longest);
    t.equal((await tree.anchors.latest(tag, 1)).anchor.length, 1);
    t.equal((await tree.anchors.at(tag, longest)).index, 1);
    t.equal(await tree.anchors.at(tag, 2), undefined);
    t.same(await tree.anchors.history(tag, longest, 2, 9), []);
  }
  t.equal(await tree.anchors.latest(sha256('another'), 258), undefined);
});

t.test('reading while a chain grows finds no damage', async (t) => {
  const [tree, model] = [await Tree.open(store, newLayout()), new Model()];
  let done = false;
  const fill = async () => {
    for (let batch = 0; batch < 40; batch++) await append(tree, model.add(Array(20).fill([0, 1]), 1));
  };
  const filling = fill().finally(() => (done = true));
  while (!done) {
    const { size } = tree;
    deepStrictEqual((await tree.anchors.latest(tags[0], size))?.anchor.length ?? 0, size);
    deepStrictEqual((await tree.anchors.history(tags[0], 0, size, 1000)).length, size);
  }
  await filling;
  t.notOk(store.halted.aborted);
});

t.test('a process that is behind is right about a chain whose later anchors another has stored', async (t) => {
  const [layout, model] = [newLayout(), new Model()];
  const [writer, reader] = [await Tree.open(store, layout), await Tree.open(store, layout)];
  await append(writer, model.add([[2, 1]], 1));
  await reader.catchUp(store);
  await append(writer, model.add(Array(300).fill([2, 1]), 1));
  // The reader's first look found nothing in memory, and read the stored tip while it caught up.
  const { anchors: runs } = reader.indexes;
  runs.tips = (wanted) => runs.storedTips(wanted);
  t.equal((await reader.anchors.latest(tags[2], 1)).anchor.length, 1);
  t.equal((await reader.anchors.history(tags[2], 0, 1, 999)).length, 1);
});
