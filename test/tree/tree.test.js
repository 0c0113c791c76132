import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { proveConsistency, proveInclusion } from '../../dist/proofs/merkle/prove.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { fullOnly, sized } from '../runner/modes.js';
import { base64, bundleOf, plainLeaves } from '../support/hand-made-log.js';
import { consistencyPath, hashLeaf, inclusionPath, treeHash } from '../support/merkle.js';
import { needsVectors, vectorFile } from '../support/outside-vectors.js';
import { append, draftOf, newLayout, newStore } from '../support/trees.js';

const store = await newStore(t);
const leaves = plainLeaves(65_536 + 300);
const hashes = leaves.map(hashLeaf);
const sameBytes = (found, wanted) => deepStrictEqual(found.map(base64), wanted.map(base64));

async function checkProofs(tree, index) {
  const all = hashes.slice(0, tree.size);
  sameBytes([await tree.leaf(index), await tree.rootAt(index)], [leaves[index], treeHash(all.slice(0, index))]);
  sameBytes(await proveInclusion(tree.readNode, index, tree.size), inclusionPath(index, all));
  sameBytes(await proveConsistency(tree.readNode, index, tree.size), consistencyPath(index, all));
}

async function checkTiles(tree) {
  for (let level = 0, row = hashes.slice(0, tree.size); row.length > 0; level++) {
    const above = [];
    for (let index = 0; index * 256 < row.length; index++) {
      const tile = row.slice(index * 256, (index + 1) * 256);
      sameBytes([(await tree.tile(level, index)).hashes()], [Buffer.concat(tile)]);
      if (level === 0) sameBytes(await tree.bundle(index), leaves.slice(index * 256, index * 256 + tile.length));
      if (tile.length === 256) above.push(treeHash(tile));
    }
    row = above;
  }
}

t.test('any batches, with reopening, give the tree of RFC 9162', async (t) => {
  const count = fc.oneof(fc.nat(3), fc.nat(300), fc.constantFrom(255, 256, 257, 512));
  const steps = fc.array(fc.tuple(count, fc.boolean(), fc.nat()), { minLength: 4, maxLength: 10 });
  const property = fc.asyncProperty(steps, async (steps) => {
    let tree = await Tree.open(store, newLayout());
    let size = 0;
    for (const [count, reopen, pick] of steps) {
      await append(tree, leaves.slice(size, (size += count)));
      if (reopen) tree = await Tree.open(store, tree.layout);
      sameBytes([tree.root], [treeHash(hashes.slice(0, size))]);
      if (size > 0) await checkProofs(tree, pick % size);
    }
    await checkTiles(await Tree.open(store, tree.layout));
  });
  const numRuns = sized(t, 'most random runs', { short: 5, full: 25 });
  await t.resolves(fc.assert(property, { seed: 2, numRuns }));
});

t.test('the tree is right on both sides of 256 and 65,536', fullOnly, async (t) => {
  let tree = await Tree.open(store, newLayout());
  for (const size of [1, 255, 256, 257, 65_535, 65_536, 65_537, leaves.length]) {
    await append(tree, leaves.slice(tree.size, size));
    tree = await Tree.open(store, tree.layout);
    t.equal(base64(tree.root), base64(treeHash(hashes.slice(0, size))), `the root at ${size}`);
  }
  for (const index of [256, 65_535, 65_536]) await t.resolves(checkProofs(tree, index), `the proofs of ${index}`);
  await t.resolves(checkTiles(tree), 'every tile and bundle');
});

t.test('empty, longest and repeated leaves are kept, and found by hash where they first stand', async (t) => {
  const [empty, longest, plain] = [Buffer.of(), Buffer.alloc(65_535, 7), leaves[0]];
  const first = await Tree.open(store, newLayout());
  await append(first, [empty, longest, longest]);
  await append(first, [empty, plain]);
  const tree = await Tree.open(store, first.layout);
  t.ok(bundleOf(await tree.bundle(0)).equals(bundleOf([empty, longest, longest, empty, plain])));
  const found = await Promise.all([empty, longest, plain, leaves[1]].map((leaf) => tree.indexOf(hashLeaf(leaf), 5)));
  t.strictSame(found, [0, 1, 4, undefined]);
  t.equal(await tree.indexOf(hashLeaf(plain), 4), undefined, 'not beyond the size asked for');
  await t.rejects(tree.leaf(5), RangeError);
  await t.rejects(tree.tile(0, 1), RangeError);
});

t.test('a draft changes nothing until it is committed, and never forks the tree', async (t) => {
  const store = await newStore(t);
  const tree = await Tree.open(store, newLayout());
  await append(tree, leaves.slice(0, 3));
  const rival = await Tree.open(store, tree.layout);
  const overtaken = await draftOf(tree, plainLeaves(300, 'other'));
  await append(tree, leaves.slice(3, 5));
  await t.rejects(tree.commit(overtaken), /committed first/);
  await t.rejects(append(rival, plainLeaves(2, 'other')), { code: 'conflict' });
  t.equal(rival.size, 3);
  t.equal(base64((await Tree.open(store, tree.layout)).root), base64(treeHash(hashes.slice(0, 5))));
});

t.test("Tessera's leaves give Tessera's tiles and roots", needsVectors, async (t) => {
  const tree = await Tree.open(store, newLayout());
  for (let size = 1, offset = 0; size <= 15; size++) {
    const bundle = vectorFile(`tessera-log/tile/entries/000.p/${size}`);
    await append(tree, [bundle.subarray(offset + 2)]);
    offset = bundle.length;
    t.equal(base64(tree.root), vectorFile(`tessera-log/checkpoint.${size}`).toString().split('\n')[2]);
    t.equal(base64((await tree.tile(0, 0)).hashes()), base64(vectorFile(`tessera-log/tile/0/000.p/${size}`)));
    t.same(bundleOf(await tree.bundle(0)), bundle);
  }
});
