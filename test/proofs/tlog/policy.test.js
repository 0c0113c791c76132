import t from 'tap';
import { parsePolicy } from '../../../dist/proofs/tlog/policy-text.js';
import { chooseOrigin, meetsQuorum } from '../../../dist/proofs/tlog/policy.js';
import { keyHolder, vkeyOf } from '../signing.js';

const log = keyHolder('log');
const witnessLine = (name) => `witness ${name} ${keyHolder(name).witnessVkey}`;
const nested = [
  `log ${log.logVkey} https://log.example`,
  ...[...'abcde'].map(witnessLine),
  '  # a comment',
  '',
  'group x 2 a b c',
  '\tgroup  y any d e ',
  'group both all x y',
  'quorum both',
  '',
].join('\n');

t.test('nested groups, for every set of witnesses', async (t) => {
  const policy = parsePolicy(nested);
  t.equal(policy.logs[0].url, 'https://log.example');
  for (let set = 0; set < 32; set++) {
    const present = policy.witnesses.filter((_, bit) => set & (1 << bit));
    const names = present.map(({ name }) => name).join('');
    t.equal(meetsQuorum(policy, [...present, ...present]), /[abc]{2}[de]/.test(names), `{${names}}`);
  }
  t.ok(meetsQuorum(parsePolicy('quorum none'), []));
});

t.test('a byte order mark and CRLF change nothing', async (t) => {
  t.strictSame(parsePolicy(`\ufeff${nested.replaceAll('\n', '\r\n')}`), parsePolicy(nested));
});

t.test('errors name their line and cause', async (t) => {
  for (const [line, cause] of [
    ['logs x', 'none of'],
    ['quorum\u00a0a', 'no-break'],
    ['# \x07', 'control character'],
    ['quorum \ufffd', 'UTF-8'],
    ['log', 'expected'],
    [`log ${log.logVkey} url more`, 'expected'],
    [`log ${log.witnessVkey}`, "witness's key"],
    [`log ${vkeyOf('alias', 1, log.publicKey)}`, 'listed twice'],
    ['witness b', 'expected'],
    [`witness b ${keyHolder('b').logVkey}`, "log's key"],
    [`witness b ${vkeyOf('alias', 4, keyHolder('a').publicKey)}`, 'listed twice'],
    [witnessLine('a'), 'taken'],
    [witnessLine('none'), 'taken'],
    ['group a any a', 'taken'],
    ['group g any', 'expected'],
    ...['0', '2', '-1', '0x1', 'most'].map((count) => [`group g ${count} a`, 'threshold']),
    ...['g', 'none', 'b'].map((member) => [`group g any ${member}`, 'no witness or group']),
    ['group g 2 a a', 'member twice'],
    ['group g any a\ngroup h any a', 'member twice'],
    ['quorum', 'expected'],
    ['quorum a a', 'expected'],
    ['quorum b', 'no witness or group'],
    ['quorum a\nquorum none', 'already'],
    [Array.from({ length: 64 }, (_, index) => witnessLine(`w${index}`)).join('\n'), 'at most 64'],
  ]) {
    const text = `log ${log.logVkey}\n${witnessLine('a')}\n${line}`;
    const message = new RegExp(`^policy line ${text.split('\n').length}: .*${cause}`);
    t.throws(() => parsePolicy(text), { code: 'malformed', message }, cause);
  }
  t.throws(() => parsePolicy(''), /no quorum line/);
  t.throws(() => parsePolicy(Buffer.from(nested, 'utf16le').toString()), /UTF-16/);
  t.throws(() => parsePolicy(nested + '#'.repeat(2 ** 20)), /longer than/);
});

t.test('choosing an origin', async (t) => {
  const two = parsePolicy(`log ${keyHolder('other').logVkey}\n${nested}`);
  t.equal(chooseOrigin(two, 'log'), 'log');
  t.equal(chooseOrigin(parsePolicy(`log ${vkeyOf('log', 1, keyHolder('next').publicKey)}\n${nested}`)), 'log');
  t.throws(() => chooseOrigin(two), /choose an origin/);
  t.throws(() => chooseOrigin(two, 'third'), /not in the policy/);
  t.throws(() => chooseOrigin(parsePolicy('quorum none')), /no log/);
});
