import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { decodeAnchor } from '../../dist/proofs/anchor/leaf.js';
import { parseRoster } from '../../dist/proofs/anchor/roster.js';
import { parseStatus } from '../../dist/proofs/anchor/status.js';
import { parseListAnswer, parseStatusList } from '../../dist/proofs/anchor/status-list.js';
import { parseTimeline } from '../../dist/proofs/anchor/timeline.js';
import { parseBundleFile } from '../../dist/proofs/bundle/format.js';
import { parseReceipt } from '../../dist/proofs/cose/receipt.js';
import { parseDescription } from '../../dist/proofs/formats/description.js';
import { exactCanonicalJson, parseExactJson } from '../../dist/proofs/json/exact.js';
import { readJsonRecords } from '../../dist/proofs/json/records.js';
import { parseStrictJson } from '../../dist/proofs/json/strict.js';
import { parsePlainCbor } from '../../dist/proofs/plain-cbor.js';
import { readOpening } from '../../dist/proofs/profiles/opening.js';
import { parseInstant } from '../../dist/proofs/time.js';
import { parseCheckpoint } from '../../dist/proofs/tlog/checkpoint.js';
import { decodeBundle } from '../../dist/proofs/tlog/entry-bundle.js';
import { parseInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { parseNote } from '../../dist/proofs/tlog/note.js';
import { parsePolicy } from '../../dist/proofs/tlog/policy-text.js';
import { parseTilePath } from '../../dist/proofs/tlog/tiles.js';
import { planPackages, parseAddCheckpoint, parseMirrorInfo } from '../../dist/proofs/tlog/witness-protocol.js';
import { checkRecorderNotes } from '../../dist/proofs/verdict/folder/recorder-notes.js';
import { parseDuration, parseTime } from '../../dist/src/cli/parsers.js';
import { backupBytes, readBackup } from '../../dist/src/log/admin/backup-file.js';
import { parseAnchors, parseEntries, parseTokenRequest } from '../../dist/src/log/http/bodies.js';
import { hostedAat } from '../../dist/src/records/link/aat.js';
import { hostedNhe } from '../../dist/src/records/link/nhe.js';
import { DEFAULT_SETTINGS, parseSettingsChange } from '../../dist/src/records/settings.js';
import { parseAddress } from '../../dist/src/service/config.js';
import { UploadReader } from '../../dist/witness/upload-reader.js';
import { READERS } from '../../vectors/make/readers.js';
import { jsonLines, nheChain } from '../support/chains.js';
import { ROOT, scratch } from '../support/commands.js';
import { bundleOf, HandMadeLog, plainLeaves } from '../support/hand-made-log.js';
import { entry, event } from '../support/hosted.js';
import { anchor } from '../support/log-harness.js';

const validInputs = (kind) =>
  JSON.parse(readFileSync(join(ROOT, `vectors/formats/${kind}.json`)))
    .cases.filter(({ valid }) => valid)
    .map(({ input }) => input);
const vectors = (kind, field, encoding) => validInputs(kind).map((input) => Buffer.from(input[field], encoding));

const ofBytes = (parse, samples) => ({ parse, samples: samples.map((sample) => Buffer.from(sample)) });
const ofText = (parse, samples) => ofBytes((bytes) => parse(bytes.toString(), 'the input'), samples);
const ofJson = (parse, sample) => ofText((text, what) => parse(parseStrictJson(text, what)), [JSON.stringify(sample)]);

/** For a parser that checks keys or signatures, which takes milliseconds. */
const slow = (parser) => ({ ...parser, isSlow: true });

/** All that the verifier does with one field of a vector. */
function verifying(kind, field) {
  const [input] = validInputs(kind);
  return slow(ofText((text) => READERS[kind]({ ...input, [field]: text }), [input[field]]));
}

const settings = { ...DEFAULT_SETTINGS, protected_fields: [{ path: 'actor.email' }] };
const hosting = (profile) => (record) =>
  profile.link({ ...record }, { tenant: 'acme', chain: 'c', position: 1, now: 0, settings });

const inChunks = (bytes) =>
  [0, 1, 2].map((part) => bytes.subarray((part * bytes.length) / 3, ((part + 1) * bytes.length) / 3));

async function readUpload(bytes) {
  const reader = new UploadReader(Readable.from(inChunks(bytes))[Symbol.asyncIterator]());
  const header = await reader.header();
  if (!header) return undefined;
  for (const { subtree, first } of planPackages(header))
    if (!(await reader.package(subtree.end - first))) return undefined;
  return header;
}

const backupPath = join(scratch(), 'backup');
function readBackupOf(bytes) {
  writeFileSync(backupPath, bytes);
  return Readable.from(readBackup(backupPath)).toArray();
}

const log = new HandMadeLog(undefined, plainLeaves(260));
const backup = await Readable.from(
  backupBytes([{ key: Buffer.from('policy'), value: Buffer.from('text') }], []),
).toArray();
const { opening } = JSON.parse(validInputs('opening')[0].text.split('\n')[0]);
const bundles = vectors('bundle', 'bundle', 'hex');
const sink = { onObject() {}, onUnfinished() {} };
const descriptionFile = (name) => readFileSync(join(ROOT, 'vectors/descriptions', name), 'utf8');

function describedRecords(name, extension) {
  const reader = parseDescription(descriptionFile(`${name}.json`)).reader((text) => Buffer.from(text));
  const context = { onIdentity() {}, onRecord() {}, onUnfinished() {} };
  const read = (bytes) => reader.read([inChunks(bytes)], context).then(() => true);
  return ofBytes(read, [descriptionFile(`${name}.sample.${extension}`)]);
}

/** Each takes bytes, and refuses them by a typed error, by undefined or by a `refusal`. */
export const PARSERS = {
  note: ofText(parseNote, vectors('checkpoint', 'checkpoint')),
  vkey: ofText((text) => parseVkey(text, NOTE_KEY), [log.key.vkey]),
  checkpoint: ofText(parseCheckpoint, vectors('cosignature', 'checkpoint')),
  policy: slow(ofText(parsePolicy, vectors('policy', 'policy'))),
  'inclusion proof': ofText(parseInclusionProof, vectors('tlog-proof', 'proof')),
  'consistency proof': verifying('consistency-proof', 'proof'),
  status: ofText(
    parseStatus,
    vectors('status', 'status').map((note) => parseNote(String(note)).text),
  ),
  roster: ofText(
    parseRoster,
    vectors('roster', 'roster').map((note) => parseNote(String(note)).text),
  ),
  timeline: ofText(
    parseTimeline,
    vectors('timeline', 'timeline').map((note) => parseNote(String(note)).text),
  ),
  'status list': ofText(
    parseStatusList,
    vectors('status-list', 'answer', 'hex').map((answer) => parseNote(parseListAnswer(answer).note).text),
  ),
  'answer with a status list': ofBytes(parseListAnswer, vectors('status-list', 'answer', 'hex')),
  anchor: ofBytes(decodeAnchor, vectors('anchor', 'leaf', 'hex').slice(0, 2)),
  'tile path': ofText(parseTilePath, ['tile/0/x001/x234/067.p/8', 'tile/entries/000']),
  'entry bundle': ofBytes((bytes) => [...decodeBundle(bytes)], [bundleOf(plainLeaves(5))]),
  'add-checkpoint': ofText(parseAddCheckpoint, [log.checkpointBody(3, 9)]),
  "a mirror's answer": ofText(parseMirrorInfo, ['300\n256\ndGlja2V0\n']),
  'add-entries': ofBytes(readUpload, [log.entriesBody(254, 260)]),
  'plain CBOR': ofBytes(
    (bytes) => parsePlainCbor(bytes, 'the input'),
    [bundles[0], Buffer.from('a20182f5206161a10040', 'hex')],
  ),
  'COSE receipt': ofBytes(parseReceipt, vectors('cose-receipt', 'receipt', 'hex')),
  'bundle file': ofBytes(parseBundleFile, bundles),
  'backup file': ofBytes(readBackupOf, [Buffer.concat(backup)]),
  'JSON records': ofBytes(
    (bytes) => readJsonRecords(inChunks(bytes), sink).then(() => true),
    ['[{"a": "}\\"", "b": {"c": [1e3]}},\r\n{}]', '{"a":1}\n{"b":null}\n'],
  ),
  'exact JSON': ofText((text, what) => exactCanonicalJson(parseExactJson(text, what)), ['{"a":[2.0,-1e999,"\\""]}']),
  description: ofText(parseDescription, ['laravel-audit-chain.json', 'search-export.json'].map(descriptionFile)),
  'described records': describedRecords('agent-receipts', 'jsonl'),
  'wrapped records': describedRecords('search-export', 'json'),
  'aat-ref-1': verifying('aat-ref-1', 'text'),
  'nhe-1': verifying('nhe-1', 'text'),
  "a recorder's notes": ofBytes(
    async (bytes) => {
      const { unchecked } = await checkRecorderNotes(
        [[Buffer.from(jsonLines(nheChain(2)))]],
        [{ reasoning: inChunks(bytes) }],
      );
      return unchecked ? undefined : true;
    },
    [
      jsonLines(
        nheChain(2).map(({ entry_hash: head }, index) => ({
          position: index + 1,
          head,
          salt: '0'.repeat(32),
          text: '{}',
        })),
      ),
    ],
  ),
  opening: ofText(readOpening, [opening]),
  'signed head': verifying('signed-head', 'note'),
  'record proof': verifying('record-proof', 'proof'),
  'key history': verifying('key-history', 'text'),
  "a record's time": ofText(parseInstant, ['2026-02-28T09:00:00.123456789+02:00']),
  'a time as an option': ofText(parseTime, ['2026-02-28T09:00:00Z', '2026/9/30']),
  duration: ofText(parseDuration, ['15m']),
  address: ofText(parseAddress, ['127.0.0.1:7300', '[::1]:0']),
  'a request for anchors': ofJson(parseAnchors, [anchor('a', 2, { after: null })]),
  'an aat-ref-1 record to host': ofJson(hosting(hostedAat), event({ actor: { type: 'human', id: 'u', email: 'e' } })),
  'an nhe-1 entry to host': ofJson(hosting(hostedNhe), entry({ content_base64: 'YQ==', entry_index: 0 })),
  "a tenant's settings": ofJson(parseSettingsChange, { event_types: ['a.b'], protected_fields: [{ path: 'a.b' }] }),
  'a request for entries': ofJson(parseEntries, ['YQ==', 'YWJj']),
  'a request for a token': ofJson(parseTokenRequest, {
    tenant: 'acme',
    scopes: ['anchor'],
    expires_at: '2030-01-01T00:00:00Z',
  }),
};
