import { createKeyRecord, createRotationEvent } from '../../dist/proofs/authorship/key-events.js';
import { signHead } from '../../dist/proofs/authorship/signed-head.js';
import { AAT_GENESIS, aatDigest } from '../../dist/proofs/profiles/aat.js';
import { formatVkey } from '../../dist/proofs/tlog/keys.js';
import { signNoteSync } from '../../dist/proofs/write/note.js';
import { hex, invalid, sha256, valid } from './cases.js';
import { jsonLines, ORIGINAL, START } from './chains.js';
import { signer } from './log.js';

const [FIRST, SECOND] = [signer('acme.example/first'), signer('acme.example/second')];

const HEAD = { tenant: 'acme', chain: 'ach_1', profile: 'aat-ref-1', length: 6, head: ORIGINAL[5].hash, time: START };
const NOTE = signHead(HEAD, FIRST);
const TEXT = `${NOTE.split('\n\n')[0]}\n`;

/** Each event is given its place, and each record a nonce that is the same in every run. */
function historyOf(...events) {
  let previous = AAT_GENESIS;
  const records = events.map((event, index) => {
    const place = { tenant: 'acme', chain: 'keys', sequence: index + 1, previous };
    const record = { ...createKeyRecord(place, event(place), START + index), nonce: hex(sha256(`${index}`)).slice(32) };
    return { ...record, hash: (previous = hex(aatDigest(record))) };
  });
  return { text: jsonLines(records) };
}

const added =
  ({ key }) =>
  () => ({ type: 'key.added', key });
const revoked =
  ({ key }) =>
  () => ({ type: 'key.revoked', key });
const rotated = (place) => createRotationEvent(place, FIRST, SECOND.key);

export const authorshipCases = {
  'signed-head': [
    valid(
      'a head',
      { note: NOTE },
      { ...HEAD, key: formatVkey(FIRST.key), entry: hex(sha256('anchorlog/logged-head/v1\n', NOTE)) },
    ),
    invalid('a changed length', { note: NOTE.replace('length 6', 'length 5') }, /not valid/),
    invalid('signed by another key than it names', { note: signNoteSync(TEXT, SECOND) }, /one signature/),
    invalid('a further line', { note: signNoteSync(`${TEXT}more 1\n`, FIRST) }, /does not end/),
    invalid('no records', { note: signHead({ ...HEAD, length: 0 }, FIRST) }, /no record/),
  ],
  'key-history': [
    valid('added, rotated and revoked', historyOf(added(FIRST), rotated, revoked(SECOND)), {
      keys: [
        { key: formatVkey(FIRST.key), added: 1, ended: 2 },
        { key: formatVkey(SECOND.key), added: 2, ended: 3 },
      ],
    }),
    invalid(
      'a revoked key under a new name',
      historyOf(added(FIRST), revoked(FIRST), added(signer('other', 1, sha256(FIRST.key.name)))),
      /no key comes in twice/,
      { record: 3 },
    ),
    invalid(
      'a rotation that the old key did not sign',
      historyOf(added(FIRST), (place) => ({ ...createRotationEvent(place, SECOND, SECOND.key), key: FIRST.key })),
      /did not sign/,
      { record: 2 },
    ),
    invalid('a rotation of a revoked key', historyOf(added(FIRST), revoked(FIRST), rotated), /was revoked/, {
      record: 3,
    }),
    invalid(
      'an unknown event',
      historyOf(() => ({ type: 'key.suspended', key: FIRST.key })),
      /its event is not/,
      { record: 1 },
    ),
  ],
};
