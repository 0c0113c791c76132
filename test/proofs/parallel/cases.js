// Seeded chains of every kind that workers serve, each spoilt in a few places and cut into tiny chunks.
import { gzipSync } from 'node:zlib';
import { DESCRIPTION_FORMAT, parseDescription } from '../../../dist/proofs/formats/description.js';
import { exactCanonicalJson, parseExactJson } from '../../../dist/proofs/json/exact.js';
import { rootOf } from '../../../dist/proofs/merkle/hash.js';
import { PrivateLeaves } from '../../../dist/proofs/private/leaves.js';
import { formatTenantKey, privateProfile } from '../../../dist/proofs/private/scheme.js';
import { jsonContent } from '../../../dist/proofs/profiles/registry.js';
import { unpackGzip } from '../../../dist/src/packing/gzip.js';
import { aatRecord, linkAat, linkNhe, nheEntry } from '../../support/chains.js';
import { hex, sha256 } from '../signing.js';
import { claiming, tagOf } from '../verdict/servers.js';
import { leavesOf } from '../verdict/tenant.js';

const LENGTH = 12;
const ANCHORED = [3, 8, LENGTH];
const KEY = Buffer.alloc(32, 7);
export const TENANT_KEY = formatTenantKey(KEY);

const each = (make) => Array.from({ length: LENGTH }, (_, at) => make(at));
const toLines = (records) => records.map((record) => JSON.stringify(record));

/** Some records have findings, and some are too unusual for the one-pass scanner. */
function aatRecords(chain_id, forged) {
  const unusual = { 2: { event_type: 'action.requested', outcome: 'requested' }, 5: { ключ: 'é😀' }, 7: claiming(0) };
  return linkAat(
    each((at) => aatRecord(at + 1, { chain_id, ...claiming(100 * at), ...unusual[at], ...(at === 4 && forged) })),
  );
}

const LINKED = { sequence: 'n', time: 'at', link: 'prev', genesis: null, serialiser: 'python-tight' };

/** As Python's `json.dumps` writes them, with numbers that a double would change. */
function linkedLines(forged) {
  let prev = null;
  return each((at) => {
    const [time, value] = [claiming(100 * at).recorded_at, ['2.0', '12345678901234567890', '7'][at % 3]];
    const who = at === 4 && forged ? 'someone else' : 'an agent of the shop';
    const line = `{"at":"${time}","n":${at + 1},"prev":${JSON.stringify(prev)},"value":${value},"who":"${who}"}`;
    prev = hex(sha256(line));
    return line;
  });
}

function plainKind(chain, profile, make, field) {
  const leaves = leavesOf(
    chain,
    ANCHORED,
    make().map((record) => ({ hash: record[field] })),
    profile,
  );
  return { chain, leaves, lines: toLines(make()), rebuilt: toLines(make({ model: 'forged' })) };
}

/** @param contents what each record's private leaf holds. */
function privateKind(chain, profile, contents, rest) {
  const hasher = new PrivateLeaves(KEY, tagOf(chain));
  const hashes = contents.map((content) => hasher.add(content));
  const heads = [];
  for (const [at, end] of ANCHORED.entries())
    heads[end - 1] = { hash: hex(rootOf(hashes.slice(ANCHORED[at - 1], end))) };
  return { chain, leaves: leavesOf(chain, ANCHORED, heads, privateProfile(profile, KEY, hashes[0])), ...rest };
}

function formatKind(chain, fields, wrap = (line) => line) {
  const format = fields && JSON.stringify({ format: DESCRIPTION_FORMAT, ...fields });
  const { name = 'json', digest } = format ? parseDescription(format) : {};
  const contents = linkedLines().map((line) => jsonContent(exactCanonicalJson(parseExactJson(line, 'it')), digest));
  return privateKind(chain, name, contents, {
    format,
    lines: linkedLines().map(wrap),
    rebuilt: linkedLines(true).map(wrap),
  });
}

const nheEntries = (forged) =>
  linkNhe(each((at) => nheEntry(at, { timestamp: `1970-01-01T00:00:0${at % 9}.000000000Z`, ...(at === 4 && forged) })));

export const KINDS = [
  plainKind('ach_1', 'aat-ref-1', (forged) => aatRecords('ach_1', forged), 'hash'),
  plainKind('nhe_1', 'nhe-1', nheEntries, 'entry_hash'),
  privateKind(
    'ach_2',
    'aat-ref-1',
    aatRecords('ach_2').map(({ hash }) => Buffer.from(hash, 'hex')),
    { lines: toLines(aatRecords('ach_2')), rebuilt: toLines(aatRecords('ach_2', { model: 'forged' })) },
  ),
  formatKind('any'),
  formatKind('described', LINKED),
  formatKind('wrapped', { ...LINKED, record: 'source' }, (line, at) => `{"id":${at}.0,"source":${line}}`),
];

const inserting = (member) => (line) => line.replace('{', `{${member},`);
const editText = (line) => line.replace(/task_|req_|shop/, '$&x');

/** Each turns one line into what takes its place. Some are harmless. */
const LINE_CHANGES = [
  () => [],
  (line) => [line, line],
  (line) => ['', line],
  (line) => [' \t', line],
  (line) => `\ufeff${line}`,
  (line) => ` ${line}`,
  (line) => `${line} `,
  (line) => `${line}\r`,
  (line) => `${line}}`,
  (line) => `${line}{}`,
  (line) => line.replace(',', ',\r'),
  (line) => line.replace(',', ',\n'),
  (line) => line.replace(',', ',,'),
  (line) => line.replace(',', ' '),
  (line) => line.replace(',', `,${' '.repeat(70_000)}`),
  (line) => line.replace(/"\w+":("[^"]*"|\d+),/, '$&$&'),
  (line) => line.replace(/[0-9a-f]{64,}/, (digits) => digits.toUpperCase()),
  (line) => line.replace(/"[0-9a-f]{64,}"/, '{"toString":1}'),
  (line) => line.replace(/"[0-9a-f]{64,}"(?=})/, (text) => text.replace(/\d/, (digit) => `\\u003${digit}`)),
  inserting('"note":"added"'),
  inserting('"note":"\\ud800"'),
  inserting('"note":1.00000000000000000001'),
  inserting(`"note":${'['.repeat(70)}${']'.repeat(70)}`),
  (line, random) => line.slice(0, random.below(line.length)),
  (line, random) => [line.slice(0, random.below(line.length)), line],
  (line, random) => line.slice(0, random.below(line.length)) + line,
  (line, random) => (random.chance(0.1) ? inserting(`"note":"${'x'.repeat(1024 * 1024)}"`)(line) : line),
];

const LIST_CHANGES = [
  (lines) => lines.toReversed(),
  (lines, at) => lines.slice(0, at),
  (lines, at) => lines.slice(at),
  (lines, at) => lines.toSpliced(at, 2, ...lines.slice(at, at + 2).reverse()),
  (lines, at) => lines.toSpliced(at, 2, lines.slice(at, at + 2).join('')),
];

function spoiltLines(kind, random) {
  let lines = random.chance(0.1) ? kind.rebuilt : kind.lines;
  for (let faults = random.pick([0, 0, 1, 1, 1, 2, 4]); faults > 0 && lines.length > 0; faults--) {
    const at = random.below(lines.length);
    lines = random.chance(0.15)
      ? random.pick(LIST_CHANGES)(lines, at)
      : lines.toSpliced(
          at,
          1,
          ...[(random.chance(0.15) ? editText : random.pick(LINE_CHANGES))(lines[at], random)].flat(),
        );
  }
  return lines;
}

function layOut(lines, random) {
  const end = random.pick(['\n', '\n', '\r\n']);
  const text = random.chance(0.1)
    ? `[${end}${lines.join(random.pick([`,${end}`, `${end},`, `${end},${end}`]))}${end}]`
    : lines.join(end) + (random.chance(0.9) ? end : '');
  const bytes = Buffer.from(random.chance(0.1) ? `\ufeff${text}` : text);
  return random.chance(0.1) ? bytes.subarray(0, -1 - random.below(200)) : bytes;
}

/** Where the chunks end: evenly or anywhere, but often at a line end or a byte or two from it. */
function chooseBorders(bytes, random) {
  if (random.chance(0.2)) return Array.from({ length: 6 }, (_, at) => (at + 1) * Math.ceil(bytes.length / 6));
  const borders = [];
  const longest = Math.ceil(bytes.length / random.pick([1, 2, 4]));
  for (let at = 0; at < bytes.length; borders.push(at)) {
    const next = at + random.below(longest + 1);
    const lineEnd = bytes.indexOf('\n', next);
    at = Math.max(at, lineEnd >= 0 && random.chance(0.7) ? lineEnd + random.pick([-1, 0, 1, 1, 2]) : next);
  }
  return borders;
}

/** Uses one buffer for all chunks, as a stream may. */
async function* inChunks(source, borders, size) {
  const reused = Buffer.alloc(size + 8);
  const pieces = [];
  let failure;
  try {
    for await (const piece of source) pieces.push(piece);
  } catch (error) {
    failure = error;
  }
  const bytes = Buffer.concat(pieces);
  for (const [at, end] of borders.entries()) {
    yield reused.subarray(3, 3 + bytes.subarray(borders[at - 1], end).copy(reused, 3));
    reused.fill('\n');
  }
  if (failure) throw failure;
}

function spoiltFile(name, lines, random) {
  const bytes = layOut(lines, random);
  const borders = chooseBorders(bytes, random);
  if (random.chance(0.15))
    bytes[random.pick(borders) + random.pick([-2, -1, 0, 1])] = random.pick([0xff, ...Buffer.from('\n\r"{}1')]);
  const isPacked = random.chance(0.2);
  const stored = isPacked
    ? gzipSync(bytes).subarray(0, random.chance(0.5) ? -1 - random.below(100) : undefined)
    : bytes;
  const path = isPacked ? `${name}.gz` : name;
  return {
    name: path,
    stored: () => [stored],
    open: () => inChunks(unpackGzip([stored], path), borders, bytes.length),
  };
}

/** A chain as one file or two, each as `{name, open, stored}`. */
export function spoiltFiles(kind, random) {
  const lines = spoiltLines(kind, random);
  if (random.chance(0.8)) return [spoiltFile(kind.chain, lines, random)];
  const at = random.below(lines.length);
  const parts = [
    spoiltFile(`${kind.chain}.1`, lines.slice(0, at), random),
    spoiltFile(kind.chain, lines.slice(at), random),
  ];
  return random.chance(0.5) ? parts : parts.reverse();
}
