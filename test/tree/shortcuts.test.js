// Each shortcut in building a tree, held against the simple way.
import t from 'tap';
import { anchorJob } from '../../dist/src/log/sequence/anchor-job.js';
import { entryJob } from '../../dist/src/log/sequence/entry-job.js';
import { Sequencer } from '../../dist/src/log/sequence/sequencer.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { HashTile } from '../../dist/src/tree/hash-tile.js';
import { toLeaf } from '../../dist/src/tree/leaf.js';
import { leafHashString } from '../../dist/src/tree/string-hash.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { fullOnly } from '../runner/modes.js';
import { anchorLeaf, plainLeaves, sha256 } from '../support/hand-made-log.js';
import { range } from '../support/log-harness.js';
import { hashLeaf, treeHash } from '../support/merkle.js';
import { append, derivedRows, draftOf, newLayout, newStore, storeWithSaltOf } from '../support/trees.js';

const hex = (bytes) => Buffer.from(bytes).toString('hex');

t.test('hashes as text are those of RFC 9162', async (t) => {
  for (const length of [1024, 0, 1, 1022, 1023, 65_535, 100]) {
    const leaf = Buffer.alloc(length, length);
    t.equal(leafHashString(leaf), hashLeaf(leaf).toString('latin1'), `a leaf of ${length} bytes`);
  }
  const hashes = plainLeaves(256).map(hashLeaf);
  const full = HashTile.from(Buffer.concat(hashes));
  const other = sha256('other');
  const wrong = range(256, (width) => width).filter((width) => {
    const tile = full.clone(width);
    tile.push(other.toString('latin1'));
    return hex(tile.root()) !== hex(treeHash([...hashes.slice(0, width), other]));
  });
  t.same(wrong, [], 'a tile that is cut back and grows another way keeps no old node');
  t.equal(hex(full.root()), hex(treeHash(hashes)));
});

t.test('a draft that is dropped changes no tile of its tree', async (t) => {
  const tree = await Tree.open(await newStore(t), newLayout());
  const leaves = plainLeaves(300);
  await append(tree, leaves);
  await draftOf(tree, plainLeaves(600, 'dropped'));
  leaves.push(...plainLeaves(600, 'kept'));
  await append(tree, leaves.slice(300));
  t.equal(hex(tree.root), hex(treeHash(leaves.map(hashLeaf))));
});

t.test('jobs that share a batch give what they do one by one', fullOnly, async (t) => {
  const entries = (from) => entryJob(range(2100, (slot) => Buffer.from(`entry ${from + slot}`)));
  const anchors = (tenant, length, head = length) =>
    anchorJob(
      tenant,
      range(2100, (slot) => ({
        chain: `c${slot + length * 700}`,
        profile: 'lines',
        length,
        head: hex(sha256(`${head}`)),
      })),
    );
  // Each pair fills a batch. They overlap with the batch before, and with earlier ones.
  const jobs = () => [
    ...[entries(0), anchors('a', 1)],
    ...[entries(1000), anchors('a', 2)],
    ...[anchors('a', 2, 'another head'), anchors('b', 1)],
    ...[entries(2500), anchors('a', 3)],
    ...[anchors('a', 3), entries(500)],
    ...[anchors('b', 2), entries(4000)],
  ];

  async function run(submitAll) {
    const tree = await Tree.open(await storeWithSaltOf(t, salted.store, layout), layout);
    const sequencer = new Sequencer({
      ...{ tree, signer: signerFromSeed('log', 1, sha256('seed')), clock: () => 1 },
      ...{ limits: { items: 1e6, bytes: 1e9 }, writesWith: () => [], onStored() {} },
    });
    const answers = await submitAll((job) => sequencer.submit(job).catch(({ code }) => code));
    const stored = await derivedRows(tree.store, layout);
    return {
      size: tree.size,
      refused: answers.filter((one) => !Array.isArray(one)),
      all: hex(sha256(`${answers}${stored}`)),
    };
  }
  const layout = newLayout();
  const salted = await Tree.open(await newStore(t), layout);
  await append(salted, plainLeaves(1));
  const together = await run((submit) => Promise.all(jobs().map(submit)));
  const oneByOne = await run(async (submit) => {
    const answers = [];
    for (const job of jobs()) answers.push(await submit(job));
    return answers;
  });
  t.same(together, oneByOne);
  t.match(together, { size: 6100 + 5 * 2100, refused: ['head-conflict'] });
});

t.test('a read that comes late does not undo what a draft has added meanwhile', async (t) => {
  const store = await newStore(t);
  const draft = (await Tree.open(store, newLayout())).beginBatch(1);
  const leaves = [anchorLeaf(sha256('chain'), 1), Buffer.from('entry')].map((bytes) => toLeaf(bytes));
  let release;
  const held = new Promise((resolve) => (release = resolve));
  store.getMany = (keys) => held.then(() => store.getMany(keys));
  const late = draft.loadFor(leaves);
  delete store.getMany;
  await draft.loadFor(leaves);
  for (const leaf of leaves) draft.append(leaf);
  release();
  await late;
  t.same([draft.latestAnchor(leaves[0].anchor.tag)?.index, draft.indexOf(leaves[1])], [0, 1]);
});

t.test('a long bundle is read once for all of its leaves', async (t) => {
  const [store, layout] = [await newStore(t), newLayout()];
  const leaves = range(256, (fill) => Buffer.alloc(2000, fill));
  await append(await Tree.open(store, layout), leaves);
  const tree = await Tree.open(store, layout);
  const reading = t.capture(store, 'get', store.get);
  for (const index of [0, 7, 255]) t.ok(leaves[index].equals(await tree.leaf(index)));
  t.equal(reading.calls.filter(({ args: [key] }) => key.equals(layout.bundle(0))).length, 1);
});
