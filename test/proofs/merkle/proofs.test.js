import t from 'tap';
import { checkConsistency, checkInclusion, checkInclusions, checkSubtree } from '../../../dist/proofs/merkle/check.js';
import { leafHash, rootOf } from '../../../dist/proofs/merkle/hash.js';
import { proveConsistency, proveInclusion, proveInclusions, proveSubtree } from '../../../dist/proofs/merkle/prove.js';
import { sized } from '../../runner/modes.js';
import {
  consistencyPath,
  hashLeaf,
  inclusionPath,
  inclusionsPath,
  subtreePath,
  treeHash,
} from '../../support/merkle.js';
import { flipped, hex, sha256 } from '../signing.js';

const hashes = Array.from({ length: 101 }, (_, index) => hashLeaf(Buffer.from(`leaf ${index}`)));
const trees = Array.from({ length: 102 }, (_, size) => ({ size, root: treeHash(hashes.slice(0, size)) }));
const LARGEST = sized(t, 'trees of more than 20 leaves', { short: 20, full: Infinity });
const treesUpTo = (size) => trees.slice(1, Math.min(size, LARGEST) + 1);
const read = async (height, index) => treeHash(hashes.slice(index * 2 ** height, (index + 1) * 2 ** height));
const withBadRoot = (tree) => ({ ...tree, root: flipped(tree.root) });

function* damagedPaths(path) {
  for (const [position, hash] of path.entries()) {
    yield path.with(position, flipped(hash));
    yield path.toSpliced(position, 1);
    yield path.with(position, hash.subarray(1));
  }
  for (let position = 0; position <= path.length; position++) yield path.toSpliced(position, 0, hashes[0]);
}

/** What is wrong with a proof and with the check of it. */
function faultsOf(name, path, expected, check, falseClaims) {
  return [
    path.map(hex).join() !== expected.map(hex).join() && 'differs from the definition',
    !check(expected) && 'is refused',
    [...damagedPaths(expected)].some(check) && 'passes when damaged',
    falseClaims.includes(true) && `proves false claim ${falseClaims.indexOf(true)}`,
  ].flatMap((fault) => (fault ? `${name} ${fault}` : []));
}

t.test('roots', async (t) => {
  t.equal(hex(leafHash(Buffer.from('leaf 0'))), hex(hashes[0]));
  t.same(
    trees.map(({ size }) => hex(rootOf(hashes.slice(0, size)))),
    trees.map(({ root }) => hex(root)),
  );
});

t.test('every inclusion proof up to 100 leaves, and its damaged forms', async (t) => {
  const faults = [];
  for (const tree of treesUpTo(100)) {
    const { size } = tree;
    for (const [index, hash] of hashes.slice(0, size).entries()) {
      const path = inclusionPath(index, hashes.slice(0, size));
      // Neighbouring sizes can share a path's shape, so a wrong size shows only with its own root.
      const wrongTrees = [
        withBadRoot(tree),
        trees[size - 1],
        trees[size + 1],
        { ...tree, size: size * 2 },
        { ...tree, size: index },
      ];
      const claims = [
        ...[index - 1, index + 1, index ^ 2, index + 2 ** 32].map((other) => checkInclusion(other, hash, tree, path)),
        ...wrongTrees.map((other) => checkInclusion(index, hash, other, path)),
        checkInclusion(index, flipped(hash), tree, path),
      ];
      const check = (candidate) => checkInclusion(index, hash, tree, candidate);
      faults.push(...faultsOf(`${index} in ${size}`, await proveInclusion(read, index, size), path, check, claims));
    }
  }
  t.same(faults, []);
});

t.test('every consistency proof up to 100 leaves, and its damaged forms', async (t) => {
  const faults = [];
  for (const newer of treesUpTo(100)) {
    for (const older of trees.slice(1, newer.size + 1)) {
      const [from, to] = [older.size, newer.size];
      const path = consistencyPath(from, hashes.slice(0, to));
      const wrongOlder = [withBadRoot(older), trees[from - 1], trees[from + 1]];
      const wrongNewer = [withBadRoot(newer), trees[to - 1], trees[to + 1], { ...newer, size: to * 2 }];
      const claims = [
        ...wrongOlder.map((other) => checkConsistency(other, newer, path)),
        ...wrongNewer.map((other) => checkConsistency(older, other, path)),
        from < to && checkConsistency(newer, older, path),
      ];
      const check = (candidate) => checkConsistency(older, newer, candidate);
      faults.push(...faultsOf(`${from} to ${to}`, await proveConsistency(read, from, to), path, check, claims));
    }
  }
  t.same(faults, []);
});

t.test('every range up to 40 leaves has a proof exactly if it is a subtree', async (t) => {
  const faults = [];
  for (const tree of treesUpTo(40)) {
    for (let end = 1; end <= tree.size; end++) {
      for (let start = 0; start < end; start++) {
        const [range, name] = [{ start, end }, `[${start}, ${end}) in ${tree.size}`];
        const made = await proveSubtree(read, range, tree.size).catch(({ code }) => code);
        const hash = treeHash(hashes.slice(start, end));
        const path = subtreePath(start, end, hashes.slice(0, tree.size));
        const check = (candidate) => checkSubtree(range, hash, tree, candidate);
        if (start % 2 ** Math.ceil(Math.log2(end - start)) === 0) {
          const claims = [
            checkSubtree(range, flipped(hash), tree, path),
            checkSubtree(range, hash, withBadRoot(tree), path),
          ];
          faults.push(...faultsOf(name, made, path, check, claims));
        } else if (made !== 'bad-argument' || check(path)) faults.push(`${name} is taken for a subtree`);
      }
    }
  }
  t.same(faults, []);
});

t.test('sizes that are zero, shrinking or no counts', async (t) => {
  t.notOk(checkConsistency(trees[0], trees[5], []));
  t.notOk(checkConsistency(trees[0], trees[0], []));
  t.notOk(checkConsistency({ size: 6, root: trees[5].root }, trees[5], []));
  t.same(await proveConsistency(read, 0, 5), []);
  await t.rejects(proveConsistency(read, 6, 5), { code: 'bad-argument' });
  await t.rejects(proveInclusion(read, 0, 0), { code: 'bad-argument' });
  for (const bad of [-1, 0.5, NaN, Infinity, 2 ** 53, '0']) {
    t.notOk(checkInclusion(bad, hashes[0], trees[1], []), `index ${bad}`);
    t.notOk(checkInclusion(0, hashes[0], { ...trees[1], size: bad }, []), `size ${bad}`);
  }
});

t.test('sizes beyond 2^32', async (t) => {
  // A tree of equal leaves but one can be hashed by the definition without visiting them all.
  const plain = new Map([[1, hashes[0]]]);
  const hashOf = (start, count, marked) => {
    const isPlain = marked < start || marked >= start + count;
    if (isPlain && plain.has(count)) return plain.get(count);
    if (count === 1) return hashes[1];
    const split = 2 ** ((count - 1).toString(2).length - 1);
    const hash = sha256([1], hashOf(start, split, marked), hashOf(start + split, count - split, marked));
    if (isPlain) plain.set(count, hash);
    return hash;
  };
  for (const size of [2 ** 32, 2 ** 32 + 1, 2 ** 40 + 12345, 2 ** 53 - 1]) {
    for (const index of [0, 2 ** 31, 2 ** 32 - 1, size - 1]) {
      const readHuge = async (height, at) => hashOf(at * 2 ** height, 2 ** height, index);
      const [older, tree] = [index + 1, size].map((count) => ({ size: count, root: hashOf(0, count, index) }));
      const path = await proveInclusion(readHuge, index, size);
      t.ok(checkInclusion(index, hashes[1], tree, path), `${index} in ${size}`);
      t.notOk(checkInclusion(index >= 2 ** 32 ? index % 2 ** 32 : index + 2 ** 32, hashes[1], tree, path));
      t.ok(checkConsistency(older, tree, await proveConsistency(readHuge, older.size, size)));
    }
  }
});

t.test('every set of leaves of every tree up to 7 is proven at once, and no damaged proof passes', async (t) => {
  const wrong = [];
  for (let size = 1; size <= 7; size++) {
    const [tree, all] = [trees[size], hashes.slice(0, size)];
    const read = async (height, index) => treeHash(hashes.slice(index << height, (index + 1) << height));
    for (let set = 1; set < 2 ** size; set++) {
      const leaves = all.flatMap((hash, index) => ((set >> index) & 1 ? { index, hash } : [])).reverse();
      const indexes = leaves.map(({ index }) => index);
      const path = Buffer.from(await proveInclusions(read, indexes, size));
      const [first] = leaves;
      const damaged = [
        ...[-1, 0.5, ...all.keys(), size].flatMap((index) =>
          index === first.index ? [] : [[leaves.with(0, { ...first, index }), path]],
        ),
        ...[...all.keys(), size].map((index) => [[...leaves, { index, hash: tree.root.map((byte) => ~byte) }], path]),
        [leaves, Buffer.concat([path, first.hash])],
        ...Array.from({ length: path.length / 32 }, (_, at) => [
          [leaves, path.with(32 * at, path[32 * at] ^ 1)],
          [leaves, path.subarray(0, 32 * at)],
        ]).flat(),
      ];
      const isRight =
        path.equals(Buffer.concat(inclusionsPath(indexes, all))) &&
        checkInclusions(leaves, tree, path) &&
        !damaged.some(([claimed, proof]) => checkInclusions(claimed, tree, proof));
      if (!isRight) wrong.push([size, indexes]);
    }
  }
  t.same(wrong, []);
});
