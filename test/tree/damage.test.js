import t from 'tap';
import { Tree } from '../../dist/src/tree/tree.js';
import { anchorLeaf, plainLeaves, sha256 } from '../support/hand-made-log.js';
import { hashLeaf } from '../support/merkle.js';
import { append, damage, draftOf, flipped, newLayout, newStore } from '../support/trees.js';

const tag = sha256('chain');
const first = anchorLeaf(tag, 5);
const tenant = tag.subarray(0, 16);
const sibling = anchorLeaf(Buffer.concat([tenant, Buffer.alloc(16)]), 1);
const leaves = plainLeaves(600);
const layout = newLayout();

const CHANGES = { flipped, cut: (value) => value.subarray(0, -1), lost: () => undefined };
const atOpening = () => {};

// An index that loses an entry just does not find it; a history with a gap is caught by its links.
for (const [what, key, use, changes = Object.keys(CHANGES)] of [
  ['head', layout.head(), atOpening, ['flipped', 'cut']],
  ['first part of the tail', layout.tail(0), atOpening],
  ['last part of the tail', layout.tail(88), atOpening],
  ['unfinished upper tile', layout.tile(1, 0), atOpening],
  ['full tile', layout.tile(0, 1), (tree) => tree.readNode(0, 256)],
  ['full bundle', layout.bundle(0), (tree) => tree.bundle(0)],
  ['last leaf of a bundle', layout.bundle(0), (tree) => tree.leaf(255)],
  ['latest anchor row', layout.latestAnchor(tag), (tree) => tree.anchors.latest(tag, tree.size)],
  ['earlier anchor row', layout.anchor(tag, 5), (tree) => tree.anchors.history(tag, 0, 999, 9), ['flipped', 'cut']],
  ['anchor row that a time leads to', layout.anchor(tag, 5), (tree) => tree.anchors.latest(tag, tree.size, 0)],
  ['latest roster row', layout.latestRoster(tenant), (tree) => tree.rosters.latest(tenant, tree.size)],
  ['latest roster row, when writing,', layout.latestRoster(tenant), (tree) => draftOf(tree, [sibling])],
  ['roster row', layout.roster(tenant, 1), (tree) => tree.rosters.tags(tenant, 0, tree.size, 9)],
  [
    'index entry',
    layout.indexByHash(hashLeaf(first)),
    (tree) => tree.indexOf(hashLeaf(first), 602),
    ['flipped', 'cut'],
  ],
]) {
  for (const change of changes) {
    t.test(`a ${change} ${what} is noticed, and halts the store`, async (t) => {
      const store = await newStore(t);
      const tree = await Tree.open(store, layout);
      await append(tree, leaves);
      await append(tree, [first, anchorLeaf(tag, 9, first)]);
      await use(await Tree.open(store, layout));

      await damage(store, key, CHANGES[change]);
      await t.rejects(Tree.open(store, layout).then(use), { code: 'damaged' });
      await t.rejects(append(tree, plainLeaves(1, 'more')), { code: 'damaged' });
    });
  }
}
