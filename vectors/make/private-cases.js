import { createHash } from 'node:crypto';
import { commitToHead, NO_PREVIOUS } from '../../dist/proofs/anchor/leaf.js';
import { uint64 } from '../../dist/proofs/encoding.js';
import { chainTag, leafHash, rootOf } from '../../dist/proofs/index.js';
import { proveInclusion } from '../../dist/proofs/merkle/prove.js';
import { formatInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { encodeAnchor } from '../../dist/proofs/write/anchor.js';
import { base64, hex, invalid, sha256, valid } from './cases.js';
import { checkpointOf, NOW, ORIGIN } from './log.js';

// Private chains, built from the manual's formulas and not by the code that they test.

const KEY = sha256('tenant key');
const keyText = (key) => `alogkey1_${hex(key)}`;
const readerOf = (hashes) => async (height, index) => rootOf(hashes.slice(index << height, (index + 1) << height));

function privateChain(chain, profile, contents, lengths) {
  const tag = chainTag('acme', chain);
  const salts = contents.map((_, at) =>
    createHash('shake256', { outputLength: 2048 })
      .update(Buffer.concat([Buffer.from('anchorlog/salts/v1\n'), KEY, tag, uint64(Math.floor(at / 64))]))
      .digest()
      .subarray((at % 64) * 32, (at % 64) * 32 + 32),
  );
  const leaves = contents.map((content, at) => sha256([0], salts[at], uint64(at + 1), content));
  const marked = `p1.${hex(sha256('anchorlog/key-id/v1\n', KEY)).slice(0, 8)}${hex(leaves[0]).slice(0, 6)}.${profile}`;
  const heads = lengths.map((length, at) => rootOf(leaves.slice(lengths[at - 1] ?? 0, length)));
  const anchors = [];
  for (const [at, length] of lengths.entries()) {
    const previous = at === 0 ? NO_PREVIOUS : leafHash(anchors.at(-1));
    anchors.push(
      encodeAnchor({ tag, profile: marked, length, commitment: commitToHead(tag, length, heads[at]), previous }),
    );
  }
  const input = { key: keyText(KEY), tenant: 'acme', chain, anchors: anchors.map(hex) };
  return {
    salts,
    leaves,
    anchors,
    input,
    output: { contents: contents.map((one) => hex(one)), heads: heads.map(hex) },
  };
}

const LINES = Array.from({ length: 70 }, (_, at) => (at === 1 ? '' : `reset code ${100_000 + at}`));
const lines = privateChain('codes.log', 'lines', LINES, [1, 3, 70]);
const text = `${LINES.join('\n')}\n`;

const CANONICAL = ['{"amount":2,"id":12345678901234567890}', '{"amount":0.1,"id":"é"}'];
const JSON_TEXT = '[{"id": 12345678901234567890, "amount": 2.0},\n {"id": "\\u00e9", "amount": 1e-1}]';
const json = privateChain('rows', 'json', CANONICAL, [2]);

const format = '{"format":"anchorlog/format/v1"}';
const digest = sha256(format);
const described = privateChain(
  'described',
  `f-${hex(digest).slice(0, 12)}`,
  CANONICAL.map((one) => Buffer.concat([digest, Buffer.from(one)])),
  [2],
);

// A log that holds only the anchors of the lines.
const hashes = lines.anchors.map(leafHash);
const tree = { origin: ORIGIN, size: hashes.length, root: rootOf(hashes) };
const anchorProof = async (checkpoint) =>
  formatInclusionProof(lines.anchors[2], 2, await proveInclusion(readerOf(hashes), 2, 3), checkpoint);
const proof = {
  format: 'anchorlog/record-proof/v2',
  tenant: 'acme',
  chain: 'codes.log',
  position: 66,
  record: LINES[65],
  salt: base64(lines.salts[65]),
  path: (await proveInclusion(readerOf(lines.leaves.slice(3)), 62, 67)).map(base64),
  previous: base64(lines.anchors[1]),
  proofs: [await anchorProof(checkpointOf(tree))],
  timelines: [],
};
const file = (changes) => ({ proof: JSON.stringify({ ...proof, ...changes }) });
const DIFFERS = /not what was anchored/;

export const privateCases = {
  'private-anchor': [
    valid('lines, over two blocks of salts', { ...lines.input, text }, lines.output),
    valid(
      'with a byte order mark and CRLF',
      { ...lines.input, text: `\ufeff${text.replaceAll('\n', '\r\n')}` },
      lines.output,
    ),
    valid('json', { ...json.input, text: JSON_TEXT }, json.output),
    valid('a description', { ...described.input, text: JSON_TEXT, format }, described.output),
    invalid('another key', { ...lines.input, text, key: keyText(sha256('other')) }, /no-key/),
    invalid('a changed line', { ...lines.input, text: text.replace('100064', '100065') }, /replaced/),
    invalid('a line too few', { ...lines.input, text: text.replace(/.*\n$/, '') }, /truncated/),
  ],
  'file-record-proof': [
    valid('a line', file(), { position: 66, record: LINES[65], witnessed: NOW }),
    invalid('another line', file({ record: LINES[64] }), DIFFERS),
    invalid('another position', file({ position: 65 }), DIFFERS),
    invalid('another salt', file({ salt: base64(lines.salts[64]) }), DIFFERS),
    invalid('another chain', file({ chain: 'rows' }), /chain/),
    invalid('another anchor before', file({ previous: base64(lines.anchors[0]) }), /"previous"/),
    invalid('no cosignature', file({ proofs: [await anchorProof(checkpointOf(tree, { cosigners: [] }))] }), /quorum/),
    invalid('a field that nothing covers', file({ note: 'approved' }), /nothing covers/),
  ],
};
