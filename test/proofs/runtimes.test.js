import { hash } from 'node:crypto';
import { ed25519 } from '@noble/curves/ed25519.js';
import { bytesToNumberLE, numberToBytesLE } from '@noble/curves/utils.js';
import fc from 'fast-check';
import t from 'tap';
import * as portable from '../../dist/proofs/portable-hash.js';
import { checkEd25519 } from '../../dist/proofs/tlog/keys.js';
import * as native from '../../dist/src/crypto/hash.js';
import { checkWithNode, signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { flipped, hex, sha256 } from './signing.js';

t.test("the portable hashes equal Node's", async (t) => {
  const inputs = [
    ...fc.sample(fc.string({ unit: 'binary' }), { seed: 1, numRuns: 200 }),
    ...Array.from({ length: 300 }, (_, length) => Buffer.alloc(length + 1, length).subarray(1)),
    'a lone \ud800',
  ];
  for (const name of ['sha256', 'sha512']) {
    t.same(
      inputs.map((input) => hex(portable[name](input))),
      inputs.map((input) => hex(native[name](input))),
    );
  }
});

t.test("the portable signature check agrees with Node's", async (t) => {
  const { Point } = ed25519;
  const order = Point.Fn.ORDER;
  const seed = sha256('seed');
  const { key, sign } = signerFromSeed('log', 1, seed);
  const message = Buffer.from('message');
  const signature = sign(message);
  const signWith = (nonce, torsion) => {
    const r = Point.BASE.multiplyUnsafe(nonce).add(torsion).toBytes();
    const challenge = bytesToNumberLE(hash('sha512', Buffer.concat([r, key.publicKey, message]), 'buffer'));
    const s = (nonce + challenge * ed25519.utils.getExtendedPublicKey(seed).scalar) % order;
    return Buffer.concat([r, numberToBytesLE(s, 32)]);
  };
  const unreduced = numberToBytesLE(bytesToNumberLE(signature.subarray(32)) + order, 32);
  const cases = [
    ['sound', signature, true],
    ['made by hand', signWith(7n, Point.ZERO), true],
    ['R is the identity', signWith(0n, Point.ZERO), false],
    ['R has a torsion part', signWith(7n, Point.fromHex('00'.repeat(32))), false],
    ['S is not reduced', Buffer.concat([signature.subarray(0, 32), unreduced]), false],
    ['of another message', sign(Buffer.from('other')), false],
    ...[0, 63, 65].map((length) => [`${length} bytes`, Buffer.concat([signature], length), false]),
    ...Array.from(signature, (_, at) => [`byte ${at} changed`, flipped(signature, at), false]),
  ];
  for (const [name, bytes, valid] of cases) {
    t.same([checkEd25519(bytes, message, key), checkWithNode(bytes, message, key)], [valid, valid], name);
  }
});
