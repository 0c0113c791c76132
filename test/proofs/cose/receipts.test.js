import { createPrivateKey, createPublicKey, sign } from 'node:crypto';
import t from 'tap';
import { encodeCbor } from '../../../dist/proofs/cbor.js';
import { signReceipt } from '../../../dist/proofs/cose/receipt.js';
import { parseUtf8 } from '../../../dist/proofs/encoding.js';
import { parsePolicy, verifyCoseReceipt } from '../../../dist/proofs/index.js';
import { signerFromSeed } from '../../../dist/src/crypto/ed25519.js';
import { consistencyPath, hashLeaf, inclusionPath, treeHash } from '../../support/merkle.js';
import { needsVectors, vectorFile, vectorJson } from '../../support/outside-vectors.js';
import { flipped, hex, keyHolder } from '../signing.js';

const [log, other, witness] = ['example.com/log', 'example.com/other', 'example.org/w'].map((name) => keyHolder(name));
const policy = parsePolicy(`log ${other.logVkey}\nlog ${log.logVkey}\nquorum none\n`);
const fromHex = (text) => Buffer.from(text, 'hex');
const privateKey = createPrivateKey({
  key: fromHex(`302e020100300506032b657004220420${hex(log.seed)}`),
  format: 'der',
  type: 'pkcs8',
});
const signer = signerFromSeed(log.name, 1, log.seed);

const leaves = Array.from({ length: 9 }, (_, index) => Buffer.from(`leaf ${index}`));
const hashesOf = (size) => leaves.slice(0, size).map(hashLeaf);
const treeOf = (size) => ({ size, root: treeHash(hashesOf(size)) });
const inclusion = (index, size) => encodeCbor([size, index, inclusionPath(index, hashesOf(size))]);
const consistency = (from, size) => encodeCbor([from, size, consistencyPath(from, hashesOf(size))]);
const vdp = (type, ...proofs) => new Map([[396, new Map([[type, proofs]])]]);

/** A receipt from the RFC's layout. `header` is the protected header in hex. */
function receipt({ header = 'a2012719018b01', unprotected = vdp(-1, inclusion(2, 7)), payload = null, size = 7 } = {}) {
  const sized = (bytes) => hex(encodeCbor(bytes));
  const signed = fromHex(`846a${hex('Signature1')}${sized(fromHex(header))}40${sized(treeOf(size).root)}`);
  return Buffer.concat([
    fromHex('d2'),
    encodeCbor([fromHex(header), unprotected, payload, sign(null, signed, privateKey)]),
  ]);
}
const verify = (bytes, claim = { entry: leaves[2] }, trusted = policy) => verifyCoseReceipt(bytes, trusted, claim);

t.test('every proof in small trees is written as the RFC lays it out, and holds', async (t) => {
  const header = `a301270444${signer.key.id}19018b01`;
  for (let size = 1; size <= leaves.length; size++) {
    const { root } = treeOf(size);
    for (let index = 0, from = 1; index < size; index++, from++) {
      const ofLeaf = await signReceipt(
        { kind: 'inclusion', size, index, path: inclusionPath(index, hashesOf(size)) },
        root,
        signer,
      );
      const ofTree = await signReceipt(
        { kind: 'consistency', size, from, path: consistencyPath(from, hashesOf(size)) },
        root,
        signer,
      );
      const wanted = [vdp(-1, inclusion(index, size)), vdp(-2, consistency(from, size))];
      const checked = [verify(ofLeaf, { entry: leaves[index] }), verify(ofTree, { older: treeOf(from) })];
      t.strictSame(
        [[ofLeaf, ofTree].map(hex), checked.map(({ origin, root, unsigned }) => [origin, hex(root), unsigned])],
        [
          wanted.map((unprotected) => hex(receipt({ header, unprotected, size }))),
          [{ size, index }, { size }].map((unsigned) => [log.name, hex(root), unsigned]),
        ],
      );
    }
  }
});

t.test("other people's choices are taken", async (t) => {
  for (const parts of [
    { header: 'a219018b010127' },
    { header: 'a30127028119018b19018b01' },
    { header: 'a301270fa101616119018b01' },
    { payload: treeOf(7).root },
    { unprotected: vdp(-1, inclusion(5, 7), inclusion(2, 7)).set('note', true) },
  ]) {
    t.equal(verify(receipt(parts)).unsigned.index, 2);
  }
});

t.test('a well signed receipt is refused for what it is', async (t) => {
  const proof = inclusion(2, 7);
  for (const [bytes, message] of [
    [receipt().subarray(1), /not tagged/],
    [Buffer.concat([receipt(), Buffer.of(0)]), /after its end/],
    [Buffer.concat([receipt(), Buffer.alloc(512 * 1024)]), /longer than/],
    ...[
      [{ header: 'a2012619018b01' }, /not EdDSA/],
      [{ header: 'a119018b01', unprotected: vdp(-1, proof).set(1, -8) }, /not EdDSA/],
      [{ header: 'a2012719018b02' }, /not RFC9162_SHA256/],
      [{ header: 'a10127', unprotected: vdp(-1, proof).set(395, 1) }, /not RFC9162_SHA256/],
      [{ header: 'a30127012719018b01' }, /duplicate/],
      [{ header: 'a2012719018b0100' }, /after its end/],
      [{ header: 'a4012702810f0fa019018b01' }, /critical/],
      [{ header: 'a30127028019018b01' }, /not a list of labels/],
      [{ unprotected: vdp(-1, proof).set(2, [1]) }, /not protected/],
      [{ unprotected: vdp(-1, proof).set(1, -8) }, /both of its headers/],
      [{ unprotected: new Map() }, /no proofs/],
      [{ unprotected: vdp(-3, proof) }, /unknown type/],
      [{ unprotected: vdp(-1) }, /1 to 16/],
      [{ unprotected: vdp(-1, ...Array(17).fill(proof)) }, /1 to 16/],
      [{ unprotected: vdp(-1, Buffer.concat([proof, Buffer.of(0)])) }, /after its end/],
      [{ unprotected: vdp(-1, encodeCbor([7, -1, []])) }, /whole numbers/],
      [{ unprotected: vdp(-1, encodeCbor([2, 0, [Buffer.alloc(31)]])) }, /SHA-256 hashes/],
      [{ payload: 'root' }, /not a byte string/],
    ].map(([parts, message]) => [receipt(parts), message]),
  ]) {
    t.throws(() => verify(bytes), { code: 'malformed', message }, `${message}`);
  }
});

t.test('a receipt proves nothing but its own claim', async (t) => {
  const from = (from, size = 7) => receipt({ unprotected: vdp(-2, consistency(from, size)) });
  const forked = (size) => ({ older: { size, root: flipped(treeOf(size).root) } });
  for (const [name, bytes, claim, code] of [
    ['another entry', receipt(), { entry: leaves[3] }, 'bad-signature'],
    ['another entry, with the root attached', receipt({ payload: treeOf(7).root }), { entry: leaves[3] }, 'bad-proof'],
    ['another root attached', receipt({ payload: treeOf(6).root }), { entry: leaves[2] }, 'bad-proof'],
    [
      'an index past the size',
      receipt({ unprotected: vdp(-1, encodeCbor([1, 1, []])), size: 1 }),
      { entry: leaves[0] },
      'bad-proof',
    ],
    ['inclusion as consistency', receipt(), { older: treeOf(2) }, 'bad-proof'],
    ['consistency as inclusion', from(1), { entry: leaves[0] }, 'bad-proof'],
    ['another old size', from(3), { older: { ...treeOf(3), size: 5 } }, 'bad-proof'],
    ['a fork', from(3), forked(3), 'bad-proof'],
    ['a fork at a power of two', from(4), forked(4), 'bad-signature'],
    ['a fork at the same size', from(7), forked(7), 'bad-signature'],
    [
      'a proof from size 0',
      receipt({ unprotected: vdp(-2, encodeCbor([0, 7, []])) }),
      { older: { ...treeOf(7), size: 0 } },
      'bad-proof',
    ],
    ['a shrinking tree', receipt({ unprotected: vdp(-2, encodeCbor([7, 6, []])) }), { older: treeOf(7) }, 'bad-proof'],
    ["another log's tree", from(3), { older: { ...treeOf(3), origin: other.name } }, 'bad-signature'],
    ['two claims at once', receipt(), { entry: leaves[2], older: treeOf(3) }, 'bad-argument'],
  ]) {
    t.throws(() => verify(bytes, claim), { code }, name);
  }
});

t.test('of all its bytes, only the unsigned size can change', async (t) => {
  const bytes = receipt();
  const sizes = [...bytes.keys()].flatMap((position) => {
    try {
      return verify(flipped(bytes, position)).unsigned.size;
    } catch (error) {
      if (error.name !== 'AnchorlogError') throw error;
      return [];
    }
  });
  t.same(sizes, [6]);
});

t.test("a policy with a quorum takes the log's word only when told to", async (t) => {
  const witnessed = parsePolicy(`log ${log.logVkey}\nwitness w ${witness.witnessVkey}\nquorum w\n`);
  t.throws(() => verify(receipt(), { entry: leaves[2] }, witnessed), { code: 'no-quorum' });
  t.equal(verify(receipt(), { entry: leaves[2], trustLog: true }, witnessed).origin, log.name);
  t.throws(() => verify(receipt(), undefined, parsePolicy(`log ${other.logVkey}\nquorum none\n`)), {
    code: 'bad-signature',
  });
});

t.test('a PEM key may be saved on Windows, and must be a sound public Ed25519 key', async (t) => {
  const pem = createPublicKey(privateKey).export({ format: 'pem', type: 'spki' });
  const withKey = (text) => verify(receipt(), undefined, text);
  t.equal(withKey(`\ufeff${pem.replaceAll('\n', '\r\n')}\r\n`).unsigned.index, 2);
  const identity = fromHex(`302a300506032b657003210001${'00'.repeat(31)}`).toString('base64');
  t.throws(() => withKey(pem.replace(/^MC.*/m, identity)), { code: 'malformed', message: /not a sound/ });
  for (const text of [privateKey.export({ format: 'pem', type: 'pkcs8' }), pem.replace('K2Vw', 'K2Vu'), pem + pem]) {
    t.throws(() => withKey(text), { code: 'malformed', message: /not one Ed25519/ });
  }
});

t.test('what is signed for a receipt can never be the text of a note', async (t) => {
  let signed;
  const sign = (message) => signer.sign((signed = message));
  await signReceipt({ kind: 'inclusion', size: 1, index: 0, path: [] }, treeOf(1).root, { ...signer, sign });
  t.equal(signed[0], 0x84);
  t.throws(() => parseUtf8(signed, 'it'), { code: 'malformed' });
});

t.test("another implementation's receipt", needsVectors, async (t) => {
  const expected = vectorJson('cose/expected.json');
  const entry = fromHex(expected.leaf_entry);
  const check = (entry) => verify(vectorFile('cose/receipt.cose'), { entry }, String(vectorFile('cose/log-key.pub')));
  const { root, unsigned } = check(entry);
  t.same(
    [hex(root), unsigned],
    [expected.reconstructed_root, { size: expected.tree_size, index: expected.leaf_index }],
  );
  t.throws(() => check(flipped(entry)), { code: 'bad-signature' });
});
