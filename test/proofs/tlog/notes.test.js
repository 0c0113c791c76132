import { ed25519 } from '@noble/curves/ed25519.js';
import t from 'tap';
import { parsePolicy, verifyCheckpoint } from '../../../dist/proofs/index.js';
import { formatVkey, parseVkey } from '../../../dist/proofs/tlog/keys.js';
import { checkpointText, keyHolder, sha256, signatureLine, vkeyOf } from '../signing.js';

const [log, witness, stranger] = ['example.com/log', 'witness', 'stranger'].map((name) => keyHolder(name));
const policy = parsePolicy(`log ${log.logVkey}\nwitness w ${witness.witnessVkey}\nquorum w\n`);
const text = checkpointText(log.name, 5, sha256('root'));
const [signature, cosignature] = [log.sign(text), witness.cosign(text)];
const note = (...lines) => `${text}\n${lines.join('')}`;
const signed = (body) => `${body}\n${log.sign(body)}${witness.cosign(body)}`;
const good = signed(text);
const unknown = (count) => stranger.sign(text).repeat(count);

t.test('checkpoints that pass', async (t) => {
  for (const [name, checkpoint] of Object.entries({
    plain: good,
    reordered: note(cosignature, unknown(1), signature),
    'a 3 kB line': note(signatureLine('large', Buffer.alloc(3000, 1)), signature, cosignature),
    'a known name with another key': note(keyHolder(log.name, sha256('other')).sign(text), signature, cosignature),
    '100 lines': note(unknown(98), signature, cosignature),
    'an extension line': signed(`${text}extension\n`),
  })) {
    t.has(verifyCheckpoint(checkpoint, policy), { origin: log.name, size: 5, cosigners: [{ time: 1000 }] }, name);
  }
});

t.test('checkpoints that are not believed', async (t) => {
  for (const [name, checkpoint, code] of [
    ['edited', good.replace('\n5\n', '\n6\n'), 'bad-signature'],
    ['only cosigned', note(cosignature), 'bad-signature'],
    ['the cosignature of another tree', note(signature, witness.cosign(`${text}x\n`)), 'bad-signature'],
    ['a time of 2^63', note(signature, witness.cosign(text, 2n ** 63n)), 'bad-signature'],
    ['a cut cosignature', note(signature, `${cosignature.slice(0, 18)}\n`), 'bad-signature'],
    ['not cosigned', note(signature, stranger.cosign(text)), 'no-quorum'],
    ["signed with the witness's status key", note(signature, witness.sign(text)), 'no-quorum'],
    ['another origin', signed(text.replace('.com', '.org')), 'unknown-log'],
  ]) {
    t.throws(() => verifyCheckpoint(checkpoint, policy), { code }, name);
  }
  const both = parsePolicy(
    `log ${log.logVkey}\nwitness w ${witness.witnessVkey}\nwitness s ${stranger.witnessVkey}\ngroup g 2 w s\nquorum g`,
  );
  t.throws(() => verifyCheckpoint(good + witness.cosign(text, 1001), both), { code: 'no-quorum' }, 'one witness twice');
});

t.test('malformed checkpoints name their cause', async (t) => {
  for (const [checkpoint, message] of [
    ['', /empty/],
    [`\ufeff${good}`, /byte order mark/],
    [good.replaceAll('\n', '\r\n'), /CRLF/],
    [good.replaceAll('\n', ' \n'), /spaces/],
    [good.trimEnd(), /final newline/],
    [`${good}\n`, /blank line/],
    [text, /no blank line/],
    [`\t${good}`, /control character/],
    [good + unknown(99), /more than 100 signatures/],
    [good + signatureLine('large', Buffer.alloc(400_000)), /longer than/],
    [good + signatureLine('short', Buffer.alloc(4)), /too short/],
    [`${good}- name AAAAAAAA\n`, /signature line/],
    [`${good}— name AAAAAAB=\n`, /base64/],
    [signed(`${text}\nextension\n`), /empty line/],
    [signed(`${log.name}\n5\n`), /lacks/],
    [signed(checkpointText(log.name, 5, Buffer.alloc(31))), /31 bytes/],
    ...['05', '-1', '+5', '5.0', 2 ** 53].map((size) => [signed(checkpointText(log.name, size, sha256())), /size/]),
  ]) {
    t.throws(() => verifyCheckpoint(checkpoint, policy), { code: 'malformed', message }, String(message));
  }
});

t.test('verifier keys', async (t) => {
  t.equal(formatVkey(parseVkey(log.logVkey, 1)), log.logVkey);
  const { Point } = ed25519;
  const orderFour = Point.fromHex('00'.repeat(32));
  const unsound = [Point.ZERO, orderFour, orderFour.double(), Point.BASE.add(orderFour)].map((point) =>
    point.toBytes(),
  );
  for (const [vkey, message] of [
    ...[...unsound, Buffer.alloc(32, 0xff), log.publicKey.subarray(1)].map((key) => [
      vkeyOf('log', 1, key),
      /not a sound/,
    ]),
    [log.witnessVkey, /a witness's key/],
    [vkeyOf('log', 2, log.publicKey), /unsupported type 0x02/],
    [`x${log.logVkey}`, /does not match its ID/],
    [vkeyOf('two words', 1, log.publicKey), /has the form/],
    [log.logVkey.slice(0, -1), /base64/],
    [`PRIVATE+KEY+${log.logVkey}`, /^this is a private key[^+]*$/],
  ]) {
    t.throws(() => parseVkey(vkey, 1), { code: 'malformed', message }, vkey);
  }
});
