import t from 'tap';
import { aatChain, jsonLines } from '../../support/chains.js';
import {
  anchorsOf,
  CHAIN,
  failed,
  verifyAgainst,
  POLICIES,
  rebuiltFrom,
  source,
  unconfirmed,
  VERIFIED,
} from './servers.js';

const anchors = anchorsOf([3, 6, 9]);
const honest = (names, view = anchors, options = {}) =>
  Object.fromEntries(names.map((name) => [name, source(name, view, options)]));
const witness = honest(['a']);
const upToSix = honest(['a'], anchors.slice(0, 2));

t.test('the report on a whole chain', async (t) => {
  const report = await verifyAgainst(CHAIN, honest(['log', 'a'], anchors, { cosigners: ['a'] }));
  t.has(report, { ...VERIFIED, records: 9, covered: 9, first_witnessed: 300, last_witnessed: 900 });
  t.same([report.answered, report.silent, report.findings], [['log', 'a'], ['b', 'c'], []]);
  t.has(report.checkpoint, { origin: 'log', size: 3, cosigners: ['a'] });
  t.match(report.not_checked.join('\n'), /What b knows/);
});

t.test("every cut and every rebuild fails, on the witness's word alone", async (t) => {
  for (let record = 1; record <= 9; record++) {
    const after = record - 1 - ((record - 1) % 3);
    t.has(
      await verifyAgainst(CHAIN.slice(0, record - 1), witness),
      failed('truncated', { covered: after, divergence: { record, line: null, after, anchored: 9 } }),
    );
    t.has(
      await verifyAgainst(rebuiltFrom(record), witness),
      failed('replaced', { covered: after, divergence: { record: after + 3, line: after + 3, after } }),
    );
  }
  t.has(await verifyAgainst(jsonLines(CHAIN).slice(0, -9), witness), failed('truncated', { divergence: { line: 9 } }));
  t.has(await verifyAgainst(aatChain(9, { chain_id: 'other' }), witness), failed('chain-mismatch'));
});

t.test('the first reason wins', async (t) => {
  const none = { policy: POLICIES.none };
  const noHistory = honest(['log'], anchors, { history: [] });
  const cut = rebuiltFrom(1).slice(0, 5);
  t.has(await verifyAgainst([...cut, CHAIN[5]], witness), failed('link-mismatch'));
  t.has(await verifyAgainst(cut, witness), failed('replaced'));
  t.has(await verifyAgainst(CHAIN.slice(0, 6), noHistory, none), failed('truncated'));
  t.has(await verifyAgainst(CHAIN, {}, none), unconfirmed('no-witness'));
  t.has(await verifyAgainst(CHAIN, noHistory), unconfirmed('no-answer'));
  t.has(await verifyAgainst(CHAIN, { ...noHistory, ...honest(['a'], []) }), unconfirmed('no-history'));
  t.has(await verifyAgainst(CHAIN, honest(['a'], []), { allowTail: 9 }), unconfirmed('not-anchored'));
  t.has(await verifyAgainst([], honest(['a'], [])), unconfirmed('not-anchored'));
});

t.test('allowTail', async (t) => {
  t.has(await verifyAgainst(CHAIN, upToSix, { allowTail: 2 }), unconfirmed('unanchored-tail', { covered: 6 }));
  t.has(await verifyAgainst(CHAIN, upToSix, { allowTail: 3 }), { ...VERIFIED, covered: 6 });
  t.has(await verifyAgainst(CHAIN.slice(0, 8), witness, { allowTail: 9 }), failed('truncated'));
  const growing = `${jsonLines(CHAIN)}{"chain`;
  t.has(
    await verifyAgainst(growing, witness),
    unconfirmed('unanchored-tail', { findings: [{ code: 'unfinished-record' }] }),
  );
  t.has(await verifyAgainst(growing, witness, { allowTail: 1 }), VERIFIED);
});

t.test('nested quorums, for every set that answers', async (t) => {
  const options = { policy: POLICIES.nested };
  const meets = (names) => /a[bc]/.test(names);
  for (const names of ['', 'a', 'b', 'c', 'ab', 'ac', 'bc', 'abc']) {
    const complete = !meets([...'abc'].filter((name) => !names.includes(name)).join(''));
    const bare = await verifyAgainst(CHAIN, honest(['log', ...names]), options);
    t.equal(bare.reason, !complete ? 'no-answer' : meets(names) ? null : 'not-anchored', `statuses of {${names}}`);
    const cosigned = await verifyAgainst(CHAIN, honest(['log', ...names], anchors, { cosigners: ['a', 'b'] }), options);
    t.equal(cosigned.reason, complete ? null : 'no-answer', `and a cosigned checkpoint`);
  }
});

t.test('a witness that lags vouches for less', async (t) => {
  t.has(
    await verifyAgainst(CHAIN, { ...upToSix, ...honest(['log', 'b']) }),
    unconfirmed('unanchored-tail', { covered: 6 }),
  );
  t.has(await verifyAgainst(CHAIN.slice(0, 6), { ...upToSix, ...honest(['log']) }), failed('truncated'));
  t.has(await verifyAgainst(CHAIN, { ...upToSix, ...honest(['log'], anchors, { cosigners: ['a'] }) }), VERIFIED);
});

t.test("quorum none needs trustLog and the log's own answer", async (t) => {
  const policy = POLICIES.none;
  t.has(await verifyAgainst(CHAIN, honest(['log', 'a']), { policy }), unconfirmed('no-witness'));
  t.has(await verifyAgainst(CHAIN, honest(['log']), { policy, trustLog: true }), VERIFIED);
  t.has(await verifyAgainst(CHAIN, witness, { policy, trustLog: true }), unconfirmed('no-answer'));
  t.has(
    await verifyAgainst(CHAIN, honest(['log']), { trustLog: true }),
    unconfirmed('no-answer'),
    'it overrides no quorum',
  );
});

t.test('asOf', async (t) => {
  t.has(await verifyAgainst(CHAIN.slice(0, 6), witness, { asOf: 899 }), {
    ...VERIFIED,
    as_of: 899,
    last_witnessed: 600,
  });
  t.has(await verifyAgainst(CHAIN.slice(0, 6), witness, { asOf: 900 }), failed('truncated'));
  t.has(await verifyAgainst(CHAIN.slice(0, 7), witness, { asOf: 600 }), unconfirmed('unanchored-tail'));
  t.has(await verifyAgainst(rebuiltFrom(8), witness, { asOf: 600 }), failed('replaced'), 'later anchors still count');
  t.has(await verifyAgainst([], witness, { asOf: 0 }), unconfirmed('not-anchored'));
});

t.test('the file is read after the parties answer', async (t) => {
  let records = CHAIN.slice(0, 6);
  const status = async (...question) => {
    const answer = await witness.a.status(...question);
    records = CHAIN;
    return answer;
  };
  const file = (function* () {
    yield Buffer.from(jsonLines(records));
  })();
  t.has(await verifyAgainst(file, { a: { ...witness.a, status } }), VERIFIED);
});

t.test('wrong calls', async (t) => {
  for (const options of [
    { chain: undefined },
    { tenant: undefined },
    { allowTail: NaN },
    { asOf: -1 },
    { origin: 'other' },
    { profile: 'other' },
  ]) {
    await t.rejects(verifyAgainst(CHAIN, witness, options), { code: 'bad-argument' }, Object.keys(options)[0]);
  }
});
