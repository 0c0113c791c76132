import t from 'tap';
import { anchorLeaf, base64, bundleOf, HandMadeLog, isSignedBy } from '../support/hand-made-log.js';
import { plainLeaves, problemOf, sha256 } from '../support/hand-made-log.js';
import { hashLeaf, inclusionPath, treeHash } from '../support/merkle.js';
import { startWitness } from '../support/servers.js';

const witness = await startWitness(t);
const [tag, otherTag] = [sha256('chain'), sha256('other chain')];
const hex = (bytes) => bytes.toString('hex');
const first = anchorLeaf(tag, 5);
const second = anchorLeaf(tag, 9, first);
const longForm = Buffer.from(
  hex(second).replace(`${hex(Buffer.from('lines'))}09`, (field) => `${field.slice(0, -2)}1809`),
  'hex',
);

const BAD_LEAVES = [
  ['the same length', anchorLeaf(tag, 5, first), /length does not rise/],
  ['a lower length', anchorLeaf(tag, 4, first), /length does not rise/],
  ['another profile', anchorLeaf(tag, 9, first, 'aat-ref-1'), /profile differs/],
  ['a fresh start', anchorLeaf(tag, 9), /does not link/],
  ['a wrong link', anchorLeaf(tag, 9, second), /does not link/],
  ['a first anchor with a link', anchorLeaf(otherTag, 9, first), /does not link/],
  ['length zero', anchorLeaf(otherTag, 0), /well-formed/],
  ['a short tag', anchorLeaf(tag.subarray(1), 1), /well-formed/],
  ['the prefix alone', first.subarray(0, 8), /well-formed/],
  ['a byte too many', Buffer.concat([second, Buffer.of(0)]), /well-formed/],
  ['a long-form integer', longForm, /well-formed/],
];

for (const [what, bad, reason] of BAD_LEAVES) {
  t.test(`an anchor with ${what} is refused and kept as evidence`, async (t) => {
    // The anchor before it is either in the store or in the same upload.
    for (const old of [0, 1]) {
      const log = await HandMadeLog.followed(witness, [first, bad, Buffer.from('after')]);
      await log.publish(0, old);
      const answer = await log.publish(old, 3);
      t.same(problemOf(answer), [422, 'anchor-rule']);
      t.match(answer.json.detail, reason);
      t.equal((await log.addEntries(old, 3)).status, 422, 'again');
      t.equal((await log.addEntries(3, 3)).status, 409, 'and it cannot be skipped');
      t.equal(await log.publishedSize(), old);
      const proof = { index: 1, first: old, leaves: log.leaves.slice(old).map(base64), path: [] };
      t.same(
        log.evidence().map((kept) => [kept.kind, kept.checkpoint, kept.package]),
        [['bad-leaf', log.note(3), proof]],
      );
    }
  });
}

t.test('a bad leaf is refused in a partial upload too, and its evidence is bounded', async (t) => {
  const log = await HandMadeLog.followed(witness, [second, ...plainLeaves(300)]);
  for (let old = 0, size = 270; size < 290; old = size++) {
    await log.addCheckpoint(old, size);
    t.same(problemOf(await log.addEntries(0, size, log.packages(0, size).slice(0, 1))), [422, 'anchor-rule']);
  }
  t.equal(log.evidence().length, 16);
});

t.test('an opaque log is held to no rule, and gets no status', async (t) => {
  const leaves = [first, first, ...BAD_LEAVES.map(([, leaf]) => leaf)];
  const log = await HandMadeLog.followed(witness, leaves, { opaque: true });
  t.ok(log.cosigned(await log.publish(0, leaves.length), leaves.length));
  for (const route of ['status', 'history']) t.equal((await log.read(`v1/${route}/${hex(tag)}`)).status, 404);
});

t.test('reads show what was cosigned, and never a pending leaf', async (t) => {
  const hidden = anchorLeaf(otherTag, 1);
  const log = await HandMadeLog.followed(witness, [
    first,
    ...plainLeaves(279),
    second,
    hidden,
    ...plainLeaves(300, 'x'),
  ]);
  const time = log.cosigned(await log.publish(0, 280), 280);
  await log.addCheckpoint(280, 582);
  t.equal((await log.addEntries(280, 582, log.packages(280, 582).slice(0, 1))).text, '582\n512\n\n');
  const hashes = log.hashes.slice(0, 280);
  const checkpoint = (await log.read('checkpoint')).text;

  for (const path of [
    ...['0/001', '0/001.p/25', '1/000.p/2', 'entries/001', 'entries/001.p/25'].map((tile) => `tile/${tile}`),
    'v1/proof/280',
    'v1/inclusion?index=280',
    'v1/inclusion?index=0&size=281',
    `v1/inclusion?hash=${hex(hashLeaf(second))}`,
    'v1/consistency?from=1&to=281',
    'v1/consistency?from=281',
  ]) {
    const { status, headers } = await log.read(path);
    t.same([status, headers.get('Cache-Control')], [404, 'no-store'], path);
  }
  for (const [path, bytes] of [
    ['tile/0/000', Buffer.concat(hashes.slice(0, 256))],
    ['tile/0/001.p/24', Buffer.concat(hashes.slice(256))],
    ['tile/1/000.p/1', treeHash(hashes.slice(0, 256))],
    ['tile/entries/001.p/24', bundleOf(log.leaves.slice(256, 280))],
    [`v1/history/${hex(tag)}`, bundleOf([first])],
    [`v1/history/${hex(tag)}?after=5`, Buffer.of()],
    [`v1/history/${hex(otherTag)}`, Buffer.of()],
  ]) {
    const answer = await log.read(path);
    t.same([answer.status, base64(answer.bytes)], [200, base64(bytes)], path);
  }

  const path = inclusionPath(0, hashes).map(base64);
  const inclusion = { index: 0, size: 280, leaf_hash: base64(hashes[0]), path, root: base64(treeHash(hashes)) };
  t.same((await log.read(`v1/inclusion?hash=${hex(hashes[0])}`)).json, inclusion);
  t.same((await log.read('v1/consistency?from=7')).json, { from: 7, to: 280, path: log.path(7, 280).map(base64) });

  const nonce = 'ab'.repeat(8);
  const statusOf = async (tag, query = '') => (await log.read(`v1/status/${hex(tag)}?nonce=${nonce}${query}`)).json;
  const answer = await statusOf(tag);
  const [text, line] = answer.status.split(/(?<=\n)\n/);
  t.ok(isSignedBy(witness.vkey, text, line));
  const [, taken, now] = /^last (\d+)$[^]*^time (\d+)$/m.exec(text).map(Number);
  t.ok(0 < taken && taken <= time && time <= now);
  const fields = `tag ${hex(tag)}\nlatest ${base64(hashes[0])}\nfirst ${taken}\nlast ${taken}\nasof now\ntime ${now}`;
  t.equal(text, `anchorlog/status/v1\n${log.text(280)}${fields}\nnonce ${nonce}\n`);
  t.equal(answer.checkpoint, checkpoint);
  t.equal(answer.proof, `c2sp.org/tlog-proof@v1\nextra ${base64(first)}\nindex 0\n${path.join('\n')}\n\n${checkpoint}`);
  for (const none of [await statusOf(otherTag), await statusOf(tag, `&as_of=${taken - 1}`)]) {
    t.match(none.status, '\nlatest none\nfirst 0\nlast 0\n');
    t.equal(none.proof, null);
  }

  const timelineOf = async (tag) => (await log.read(`v1/timeline/${hex(tag)}`)).json.timeline;
  t.match(await timelineOf(tag), `\ntook 5:${taken}\n`);
  t.match(await timelineOf(otherTag), '\ntook none\n');

  await log.addEntries(512, 582);
  t.match((await statusOf(tag)).status, `\nlatest ${base64(hashLeaf(second))}\n`);
});
