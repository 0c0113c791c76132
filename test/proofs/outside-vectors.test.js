import t from 'tap';
import { commitToHead, decodeAnchor } from '../../dist/proofs/anchor/leaf.js';
import { parseStatus } from '../../dist/proofs/anchor/status.js';
import * as proofs from '../../dist/proofs/index.js';
import { canonicalJson } from '../../dist/proofs/json/canonical.js';
import { readInOnePass } from '../../dist/proofs/json/one-pass.js';
import { parseStrictJson } from '../../dist/proofs/json/strict.js';
import { checkSubtree } from '../../dist/proofs/merkle/check.js';
import { aatDigest } from '../../dist/proofs/profiles/aat.js';
import { formatCheckpoint } from '../../dist/proofs/tlog/checkpoint.js';
import { decodeBundle, encodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { formatInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { formatVkey, noteKeyOf } from '../../dist/proofs/tlog/keys.js';
import { checkSignatures, parseNote } from '../../dist/proofs/tlog/note.js';
import { formatTilePath } from '../../dist/proofs/tlog/tiles.js';
import { encodeAnchor } from '../../dist/proofs/write/anchor.js';
import { cosign, formatSignature, signNote } from '../../dist/proofs/write/note.js';
import { formatStatus } from '../../dist/proofs/write/statements.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { jsonLines } from '../support/chains.js';
import { inclusionPath } from '../support/merkle.js';
import { needsVectors, vectorFile, vectorJson } from '../support/outside-vectors.js';
import { hex } from './signing.js';

const fromBase64 = (text) => Buffer.from(text ?? '', 'base64');
const fromHex = (text) => Buffer.from(text, 'hex');
const head = (size, root) => ({ size, root: fromBase64(root) });

t.test('merkle.json', needsVectors, async (t) => {
  const checks = {
    inclusion: (c, path) => proofs.checkInclusion(c.leafIdx, fromBase64(c.leafHash), head(c.treeSize, c.root), path),
    consistency: (c, path) => proofs.checkConsistency(head(c.size1, c.root1), head(c.size2, c.root2), path),
    subtreeconsistency: (c, path) => checkSubtree(c, fromBase64(c.root1), head(c.size, c.root2), path),
  };
  // No case is left out. These are valid there and refused here, on purpose.
  const refusedHere = {
    inclusion: [],
    // Its roots are 12 bytes long.
    consistency: ['sizes are equal (one) and proof is empty'],
    subtreeconsistency: [
      // Its roots are 12 bytes long, too.
      'sizes are equal (one) and proof is empty',
      // An empty subtree proves nothing, and no upload holds one.
      ...['sizes are equal (one) ', 'sizes are equal (zero) ', ''].flatMap((sizes) =>
        ['', 'tree root random '].map((root) => `subtree is empty ${sizes}subtree root valid ${root}proof is empty`),
      ),
    ],
  };
  for (const [kind, cases] of Object.entries(vectorJson('merkle.json'))) {
    const differing = cases.filter((c) => checks[kind](c, (c.proof ?? []).map(fromBase64)) === c.wantErr);
    t.same(
      differing.map(({ desc }) => desc),
      refusedHere[kind],
      `${cases.length} cases of ${kind}`,
    );
    t.notOk(
      differing.some(({ wantErr }) => wantErr),
      'no invalid proof passes',
    );
  }
});

t.test('formats.json', needsVectors, async (t) => {
  const vectors = vectorJson('formats.json');
  const policy = proofs.parsePolicy(vectors.policy);
  const log = signerFromSeed('example.com/log', 1, fromHex(vectors.log.seed));
  const [witness, statusSigner] = [4, 1].map((type) =>
    signerFromSeed('example.org/witness', type, fromHex(vectors.witness.seed)),
  );
  const statusKey = noteKeyOf(policy.witnesses[0].key);
  t.same([log.key, witness.key, statusKey].map(formatVkey), [
    vectors.log.vkey,
    vectors.witness.vkey,
    vectors.witness.status_vkey,
  ]);

  const latest = new Map();
  for (const { tenant, chain, profile, length, ...expected } of vectors.anchors) {
    const tag = proofs.chainTag(tenant, chain);
    const commitment = commitToHead(tag, length, fromHex(expected.head));
    const leaf = encodeAnchor({ tag, profile, length, commitment, previous: latest.get(hex(tag)) ?? Buffer.alloc(32) });
    latest.set(hex(tag), proofs.leafHash(leaf));
    t.same([tag, commitment, leaf, proofs.leafHash(leaf)].map(hex), [
      expected.tag,
      expected.commitment,
      expected.leaf,
      expected.leaf_hash,
    ]);
    t.equal(decodeAnchor(fromHex(expected.leaf)).length, length);
  }

  const hashes = vectors.anchors.map((anchor) => fromHex(anchor.leaf_hash));
  const text = formatCheckpoint({ origin: log.key.name, size: hashes.length, root: proofs.rootOf(hashes) });
  const [{ time }] = proofs.verifyCheckpoint(vectors.checkpoint, policy).cosigners;
  t.equal((await signNote(text, log)) + formatSignature(await cosign(text, time, witness)), vectors.checkpoint);

  const { index, leaf } = proofs.verifyInclusionProof(vectors.proof_of_leaf_1, policy);
  t.same([index, hex(leaf)], [1, vectors.anchors[1].leaf]);
  t.equal(formatInclusionProof(leaf, 1, inclusionPath(1, hashes), vectors.checkpoint), vectors.proof_of_leaf_1);

  for (const signed of [vectors.status_of_ach_1, vectors.status_of_unknown]) {
    const note = parseNote(signed, 'the status');
    t.equal(checkSignatures(note, [statusKey]).size, 1);
    t.equal(await signNote(formatStatus(parseStatus(note.text)), statusSigner), signed);
  }

  const records = vectors['aat-ref-1'];
  t.same(
    records.map(aatDigest).map(hex),
    records.map(({ hash }) => hash),
  );
  t.has(await proofs.verifyOffline([Buffer.from(jsonLines(records))], {}), { reason: 'no-policy', records: 3 });
});

t.test("Tessera's log", needsVectors, async (t) => {
  const policy = proofs.parsePolicy(`log ${String(vectorFile('tessera-log/vkey')).trim()}\nquorum none\n`);
  for (let size = 0; size <= 15; size++) {
    const checkpoint = proofs.verifyCheckpoint(String(vectorFile(`tessera-log/checkpoint.${size}`)), policy);
    const tile = (level) =>
      size ? vectorFile(`tessera-log/${formatTilePath({ level, index: 0, width: size })}`) : Buffer.alloc(0);
    const leaves = [...decodeBundle(tile('entries'))];
    const hashes = leaves.map(proofs.leafHash);
    t.same(
      [checkpoint.size, hex(checkpoint.root), hex(tile(0)), hex(tile('entries'))],
      [size, hex(proofs.rootOf(hashes)), hashes.map(hex).join(''), hex(encodeBundle(leaves))],
    );
  }
});

t.test('RFC 8785', needsVectors, async (t) => {
  const inOnePass = [];
  for (const name of ['arrays', 'french', 'structures', 'unicode', 'values', 'weird']) {
    const [input, output] = ['input', 'output'].map((side) => String(vectorFile(`jcs/${side}/${name}.json`)));
    // 333333333.33333329 says more than its double, which is 333333333.33333331 to that many digits.
    if (name === 'values') t.throws(() => parseStrictJson(input, name), /would be rounded/);
    t.equal(canonicalJson(name === 'values' ? JSON.parse(input) : parseStrictJson(input, name)), output, name);
    const read = readInOnePass(Buffer.from(`{"a":${input}}`), []);
    if (read) inOnePass.push(name);
    if (read) t.equal(String(Buffer.from(read.canonical)), `{"a":${output}}`, `${name}, in one pass`);
  }
  t.same(inOnePass, ['arrays', 'unicode'], 'the others have unusual keys or large numbers');
});
