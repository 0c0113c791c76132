import { openingDigest } from '../../dist/proofs/profiles/opening.js';
import { formatVkey } from '../../dist/proofs/tlog/keys.js';
import { signOpening } from '../../dist/proofs/write/opening.js';
import { hex, invalid, valid } from './cases.js';
import { ENTRIES, jsonLines, lineHeads, LINES, linkAat, linkNhe, ORIGINAL, START } from './chains.js';
import { signer } from './log.js';

const textOf = (content) => (Array.isArray(content) ? jsonLines(content) : content);
const aat = (content, rest) => ({
  profile: 'aat-ref-1',
  tenant: 'acme',
  chain: 'ach_1',
  text: textOf(content),
  ...rest,
});
const nhe = (content, chain = 'agent/β') => ({ profile: 'nhe-1', chain, text: textOf(content) });
const headsOf = (records) => ({ heads: records.map((record) => record.hash ?? record.entry_hash) });
const sound = (name, records, rest) => valid(name, aat(records, rest), headsOf(records));
const bad = (name, input, reason, record, cause) => invalid(name, input, cause, { reason, record });
const lines = (name, text, expected) => valid(name, { profile: 'lines', text }, { heads: lineHeads(expected) });

const [one, two] = ORIGINAL;
const pair = [one, two];
const changed = (fields) => linkAat([one, { ...two, ...fields }]);
const inserting = (json) => jsonLines([one]).replace('{', `{${json},`);
const reversed = (record) => Object.fromEntries(Object.entries(record).reverse());
const windows = `\ufeff${JSON.stringify(pair.map(reversed), null, 1)}\n`.replaceAll('\n', '\r\n');

const WRITER = signer('vectors.example/writer');
const opened_by = formatVkey(WRITER.key);
const note = (fields, by = WRITER) => signOpening({ tenant: 'acme', chain: 'ach_1', time: START, ...fields }, by);
const opened = (opening, hashed = opening) => linkAat([{ ...one, opening }], hex(openingDigest(hashed)));
const badOpening = (name, records, cause) => bad(name, aat(records, { opened_by }), 'genesis-mismatch', 1, cause);

const vocabulary = (fields) => ({
  vocabulary: JSON.stringify({
    format: 'anchorlog/vocabulary/v1',
    version: '1',
    event_types: ['task.started'],
    ...fields,
  }),
});

const moved = ENTRIES.map((entry) => ({ ...entry, subject_id: 'agent/γ' }));
const entry = (fields) => nhe([{ ...ENTRIES[0], ...fields }]);

export const profileCases = {
  'aat-ref-1': [
    sound('JSON Lines', pair),
    valid('an array with a byte order mark, CRLF and other key order', aat(windows), headsOf(pair)),
    valid('an escape', aat(jsonLines([one]).replace('ach_1', '\\u0061ch_1')), headsOf([one])),
    valid('a half-written last record', aat(jsonLines(pair).slice(0, -20)), headsOf([one])),
    sound('keys that sort by UTF-16, and numbers', linkAat([{ ...one, '\uffff': 1e21, '😀': 0.000001, é: 2 ** 53 }])),
    sound('a rollover', changed({ event_type: 'chain.rollover', chain_id: 'ach_9' })),
    sound(
      'a rollover that the next record makes',
      linkAat([
        { ...one, event_type: 'chain.rollover' },
        { ...two, chain_id: 'ach_9' },
      ]),
    ),
    bad('another ID with no rollover', aat(changed({ chain_id: 'ach_9' })), 'chain-mismatch', 2, /the chain "ach_9"/),
    bad('a null field', aat(linkAat([{ ...one, actor: null }])), 'schema', 1, /"actor"/),
    bad('uppercase hex', aat([{ ...one, hash: one.hash.toUpperCase() }]), 'schema', 1, /uppercase/),
    bad('a duplicate key', aat(inserting('"task_id":"other"')), 'schema', 1, /twice/),
    bad('a lone surrogate', aat(inserting('"note":"\\ud800"')), 'schema', 1, /surrogate/),
    bad('an integer that would be rounded', aat(inserting('"amount":9007199254740993')), 'schema', 1, /2\^53/),
    bad('a first sequence number of 0', aat(linkAat([{ ...one, sequence: 0 }])), 'sequence-mismatch', 1, /is 0/),
    bad('another genesis', aat(linkAat([one], 'f'.repeat(128))), 'genesis-mismatch', 1, /neither/),
  ],
  opening: [
    sound('by the key that is asked for', opened(note()), { opened_by }),
    sound('by any key, if none is asked for', opened(note({}, signer('vectors.example/stranger')))),
    badOpening('by another key', opened(note({}, signer('vectors.example/stranger'))), /another key/),
    badOpening('of another chain', opened(note({ chain: 'ach_2' })), /the chain "ach_2"/),
    badOpening('of another tenant', opened(note({ tenant: 'globex' })), /the tenant "globex"/),
    badOpening('changed after signing', opened(note().replace(START, START - 1)), /is not valid/),
    badOpening('not the one that was hashed', opened(note(), note({ time: 0 })), /neither/),
    badOpening('none, where one is asked for', [one], /no opening/),
  ],
  vocabulary: [
    sound('a listed type', [one], vocabulary()),
    sound('no "format", and a number for a version', [one], vocabulary({ format: undefined, version: 2 })),
    bad('a type that is not listed', aat(pair, vocabulary()), 'schema', 2, /not in vocabulary/),
    invalid('no version', aat('', vocabulary({ version: undefined })), /version.*A vocabulary looks/),
    invalid('no types', aat('', vocabulary({ event_types: [] })), /event_types.*A vocabulary looks/),
    invalid('a later format', aat('', vocabulary({ format: 'anchorlog/vocabulary/v2' })), /this release reads/),
  ],
  'nhe-1': [
    valid('with null and empty fields, and one entry with no content', nhe(ENTRIES), headsOf(ENTRIES)),
    bad('offered for another subject', nhe(ENTRIES, 'agent/γ'), 'chain-mismatch', 1, /subject/),
    bad(
      'moved to another subject',
      nhe(linkNhe(moved, ENTRIES[0].prev_hash), 'agent/γ'),
      'genesis-mismatch',
      1,
      /subject/,
    ),
    bad('null in place of empty text', entry({ tokenizer_id: null }), 'digest-mismatch', 1, /entry_hash/),
    bad('a count as text', entry({ byte_count: '9' }), 'schema', 1, /byte_count/),
    bad('a further field', entry({ note: 'approved' }), 'schema', 1, /further field/),
    bad('milliseconds', entry({ timestamp: '2026-09-21T09:00:00.000Z' }), 'schema', 1, /nine fraction digits/),
    bad('a content hash with no content', entry({ content_mode: 'none' }), 'schema', 1, /64 zeros/),
    bad('no first entry', nhe(ENTRIES.slice(1)), 'sequence-mismatch', 1, /missing from the start/),
    bad('another link', nhe([ENTRIES[0], ...linkNhe(ENTRIES.slice(1))]), 'link-mismatch', 2, /prev_hash/),
  ],
  lines: [
    lines('LF, and a blank line', 'started\n\nstöpped\n', LINES),
    lines('CRLF', 'started\r\n\r\nstöpped\r\n', LINES),
    lines('no last line end', 'started\n\nstöpped', LINES),
    lines('a CR that ends no line', 'a\rb\r\r\nc\r', ['a\rb\r', 'c\r']),
    lines('a byte order mark, which counts', '\ufeffstarted\n', ['\ufeffstarted']),
    lines('an empty file', '', []),
    invalid(
      'a space added after anchoring',
      { profile: 'lines', text: 'started \n', head: lineHeads(LINES)[0] },
      /another head/,
    ),
  ],
};
