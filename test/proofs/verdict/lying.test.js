import fc from 'fast-check';
import t from 'tap';
import { sized } from '../../runner/modes.js';
import { keyHolder } from '../signing.js';
import {
  anchorsOf,
  CHAIN,
  failed,
  verifyAgainst,
  KEYS,
  POLICIES,
  rebuiltFrom,
  source,
  tagOf,
  unconfirmed,
  VERIFIED,
} from './servers.js';

const anchors = anchorsOf([3, 6, 9]);
const old = anchors.slice(0, 2);
const cut = CHAIN.slice(0, 6);
const rebuilt = rebuiltFrom(5);
const forged = anchorsOf([3, 6, 9], { records: rebuilt });

/** An answer with one field taken from another source's. */
const spliced = (base, field, other) => ({
  ...base,
  status: async (...question) => ({
    ...(await base.status(...question)),
    [field]: (await other.status(...question))?.[field],
  }),
});

t.test('an answer that does not check is silence', async (t) => {
  const plain = source('a', old);
  t.has(await verifyAgainst(cut, { a: plain }), VERIFIED, 'what the others are measured against');
  let recorded;
  const replaying = { ...plain, status: async (...question) => (recorded ??= await plain.status(...question)) };
  await verifyAgainst(cut, { a: replaying });
  for (const [liar, cause] of [
    [replaying, /our nonce/],
    [source('a', old, { says: { nonce: undefined } }), /our nonce/],
    [source('a', old, { says: { tag: tagOf('other') } }), /another chain/],
    [source('a', anchorsOf([6], { chain: 'other' })), /not an anchor of this chain/],
    [source('a', old, { says: { origin: 'other' } }), /another log/],
    [source('a', anchors, { says: { asOf: 600, index: 1 } }), /another time/],
    ...[KEYS.log, KEYS.b, keyHolder('a', KEYS.b.seed)].map((key) => [
      source('a', old, { key }),
      /not signed by its key/,
    ]),
    [source('a', old, { log: keyHolder('log', KEYS.a.seed) }), /not signed by the policy's key/],
    [spliced(plain, 'checkpoint', source('a', anchors)), /checkpoint is of another tree/],
    [spliced(plain, 'proof', source('a', anchors, { says: { index: 1 } })), /proof is of another tree/],
    [spliced(source('a', anchors), 'proof', source('a', anchors, { says: { index: 1 } })), /another anchor/],
    [spliced(plain, 'proof', source('a', [])), /no proof/],
    ...[null, [], 'text', { status: 1 }].map((rubbish) => [{ status: async () => rubbish }, /no status/]),
  ]) {
    const report = await verifyAgainst(cut, { log: source('log', old, { cosigners: ['a'] }), a: liar });
    t.has(report, unconfirmed('no-answer'), String(cause));
    t.match(
      report.not_checked.find((line) => line.startsWith('What a knows')),
      cause,
    );
  }
});

t.test('a history that does not check is no history', async (t) => {
  const serving = (history) => source('a', anchors, { history });
  for (const [name, a] of Object.entries({
    none: serving([]),
    'a gap': serving(anchors.toSpliced(1, 1)),
    'no start': serving(anchors.slice(1)),
    'no end': serving(old),
    'linked anew around a gap': serving(anchorsOf([3, 9])),
    'of a rebuilt chain': serving(forged),
    'of another chain': serving(anchorsOf([3, 6, 9], { chain: 'other' })),
    'one page for ever': { ...serving([]), history: (tag) => serving(anchors).history(tag, 0) },
    rubbish: { ...serving([]), history: async () => Buffer.from('<html>') },
  })) {
    t.has(await verifyAgainst(CHAIN, { a }), unconfirmed('no-history'), name);
    t.has(await verifyAgainst(cut, { a }), failed('truncated'));
    t.has(await verifyAgainst(rebuilt, { a }), failed('replaced'));
    t.has(await verifyAgainst(CHAIN, { a, b: source('b', anchors) }), VERIFIED, 'another party can give it');
  }
});

t.test('anchoring a rebuilt chain on top hides nothing', async (t) => {
  const a = source('a', anchorsOf([3, 6, 9], { records: [...cut, ...rebuilt.slice(6)] }));
  t.has(await verifyAgainst(rebuilt, { a }), failed('replaced', { divergence: { record: 6, after: 3 } }));
  t.has(await verifyAgainst(CHAIN, { a }), failed('replaced', { divergence: { record: 9, after: 6 } }));
});

t.test('two views outrank anything in the file', async (t) => {
  for (const [name, view] of Object.entries({
    'one size, two roots': forged.slice(0, 2),
    'one length, two anchors': anchorsOf([6]),
    'a latest anchor that is not in the longer history': forged,
    'two profiles': anchorsOf([9], { profile: 'other' }),
  })) {
    for (const file of [cut, rebuilt, 'not JSON']) {
      t.has(
        await verifyAgainst(file, { log: source('log', view), a: source('a', old) }),
        failed('split-view', { covered: 0 }),
        name,
      );
    }
  }
});

t.test('a status that leaves out an anchor is refuted by any other party', async (t) => {
  const sources = { a: source('a', anchors, { says: { index: 1 } }), b: source('b', anchors) };
  t.has(await verifyAgainst(cut, sources), failed('truncated', { findings: [{ code: 'false-status' }] }));
});

t.test('with one honest answer, no lies verify a cut or rebuilt file', async (t) => {
  const views = [[], old, anchors, forged, forged.slice(0, 2), anchorsOf([9], { records: rebuilt }), anchorsOf([6])];
  const view = fc.constantFrom(...views);
  const lie = fc.option(fc.record({ view, history: view, cosigners: fc.subarray(['a', 'b']) }));
  const scene = fc.record({
    lies: fc.record({ log: lie, a: lie, b: lie }),
    file: fc.constantFrom(cut, rebuilt, rebuilt.slice(0, 6), []),
    policy: fc.constantFrom(...Object.values(POLICIES)),
    history: fc.constantFrom(anchors, []),
    asOf: fc.constantFrom(undefined, 900),
  });
  const verdicts = new Set();
  const numRuns = sized(t, 'most random scenes', { short: 10, full: 50 });
  for (const { lies, file, history, ...options } of fc.sample(scene, { seed: 1, numRuns })) {
    const sources = { c: source('c', anchors, { history }) };
    for (const [name, told] of Object.entries(lies)) if (told) sources[name] = source(name, told.view, told);
    verdicts.add((await verifyAgainst(file, sources, { ...options, allowTail: 9, trustLog: true })).verdict);
  }
  t.same([...verdicts], ['failed']);
});
