import t from 'tap';
import { treeWalk } from '../../dist/src/tree/check-stored.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { anchorLeaf, plainLeaves, sha256 } from '../support/hand-made-log.js';
import { append, damage, draftOf, flipped, newLayout, newStore } from '../support/trees.js';

// The second bundle takes this chain's anchors to the store, and the first takes page 0 of the index by hash.
const tag = sha256('chain').fill(1, 16, 17);
const first = anchorLeaf(tag, 5);
const anchors = [first, anchorLeaf(tag, 9, first)];
const tenant = tag.subarray(0, 16);
const sibling = anchorLeaf(Buffer.concat([tenant, Buffer.alloc(16)]), 1);
const leaves = plainLeaves(600);
const layout = newLayout();

const CHANGES = { flipped, cut: (value) => value.subarray(0, -1), lost: () => undefined };
const atOpening = () => {};

function hashInFirstPage({ indexes }) {
  for (let number = 0; ; number++) {
    const hash = sha256(`${number}`);
    if (indexes.hashes.fingerprint(hash.toString('latin1'))[0] === '\0') return hash;
  }
}

for (const [what, key, use, changes = Object.keys(CHANGES)] of [
  ['head', layout.head(), atOpening, ['flipped', 'cut']],
  ['first part of the tail', layout.tail(0), atOpening],
  ['last part of the tail', layout.tail(88), atOpening],
  ['unfinished upper tile', layout.tile(1, 0), atOpening],
  ['full tile', layout.tile(0, 1), (tree) => tree.readNode(0, 256)],
  ['full bundle', layout.bundle(0), (tree) => tree.bundle(0)],
  ['last leaf of a bundle', layout.bundle(0), (tree) => tree.leaf(255)],
  ['salt', layout.salt(), atOpening],
  ['row of times', layout.arrivals(0), atOpening],
  ['row of the last times', layout.arrivals(2), atOpening],
  ["chain's tip", layout.tip(tag), (tree) => tree.anchors.latest(tag, tree.size)],
  ["chain's tip, for a history,", layout.tip(tag), (tree) => tree.anchors.history(tag, 0, 999, 9)],
  ['run of anchors', layout.run(tag, 9), (tree) => tree.anchors.history(tag, 0, 999, 9)],
  ['run that a time leads to', layout.run(tag, 9), (tree) => tree.anchors.latest(tag, tree.size, 0)],
  ['latest roster row', layout.latestRoster(tenant), (tree) => tree.rosters.latest(tenant, tree.size)],
  ['latest roster row, when writing,', layout.latestRoster(tenant), (tree) => draftOf(tree, [sibling])],
  ['roster row', layout.roster(tenant, 1), (tree) => tree.rosters.tags(tenant, 0, tree.size, 9)],
  ['page of the index by hash', layout.hashPage(256, 0), (tree) => tree.indexOf(hashInFirstPage(tree), 602)],
]) {
  for (const change of changes) {
    t.test(`a ${change} ${what} is noticed, and halts the store`, async (t) => {
      const store = await newStore(t);
      const tree = await Tree.open(store, layout);
      await append(tree, [...anchors, ...leaves.slice(2)]);
      await append(tree, leaves.slice(0, 2));
      await use(await Tree.open(store, layout));

      await damage(store, key, CHANGES[change]);
      await t.rejects(Tree.open(store, layout).then(use), { code: 'damaged' });
      await t.rejects(append(tree, plainLeaves(1, 'more')), { code: 'damaged' });
    });
  }
}

t.test("a chain's tip that has gone back is noticed at a start, if the chain has unswept anchors", async (t) => {
  const store = await newStore(t);
  await append(await Tree.open(store, layout), [...anchors, ...leaves, anchorLeaf(tag, 10, anchors[1])]);
  await damage(store, layout.tip(tag), CHANGES.lost);
  await t.rejects(Tree.open(store, layout), { code: 'damaged', message: /does not fit the anchor at leaf 602/ });
});

t.test('the background check finds each kind of damage that comes after the start, and halts nothing', async (t) => {
  const store = await newStore(t);
  const tree = await Tree.open(store, layout);
  const chain = [];
  for (let length = 1; length <= 70; length++) chain.push(anchorLeaf(tag, length, chain.at(-1)));
  await append(tree, [...chain, ...leaves]);
  for (const [key, pattern] of [
    [layout.tile(0, 1), /tile 1 of level 0 does not match/],
    [layout.bundle(0), /leaves from 0 do not match/],
    [layout.arrivals(1), /times of the leaves from 256/],
    [layout.hashPage(256, 1), /page of the index by hash/],
    [layout.run(tag, 64), /anchor at leaf 6[39] /],
    [layout.run(tag, 70), /anchor at leaf 69 /],
    [layout.tip(tag), /anchor at leaf 0 /],
  ]) {
    const value = await store.get(key);
    for (const [name, change] of Object.entries(CHANGES)) {
      await store.commit([{ key, value: change(value) }]);
      const found = [];
      for await (const step of treeWalk(tree)()) found.push(...step.damage);
      t.match(found.join(), pattern, `${name}: ${pattern.source}`);
    }
    await store.commit([{ key, value }]);
  }
});
