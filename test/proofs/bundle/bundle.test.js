import t from 'tap';
import { encodeBundleFile, MAX_BUNDLE_ANSWERS, parseBundleFile } from '../../../dist/proofs/bundle/format.js';
import { encodeCbor } from '../../../dist/proofs/cbor.js';
import { parsePolicy, verifyOffline } from '../../../dist/proofs/index.js';
import { parsePlainCborSequence } from '../../../dist/proofs/plain-cbor.js';
import { fullOnly } from '../../runner/modes.js';
import { aatChain, jsonLines } from '../../support/chains.js';
import { flipped, hex, keyHolder } from '../signing.js';
import { CHAIN, verifyAgainst, KEYS, POLICIES, rebuiltFrom, tagOf } from '../verdict/servers.js';
import {
  audit,
  down,
  EARLY,
  FULL,
  gather,
  LEAVES,
  leavesOf,
  outcomeOf,
  rowsOf,
  server,
  takenBy,
  without,
} from '../verdict/tenant.js';

const nonce = '0123456789abcdef';
const [a, b, log] = ['a', 'b', 'log'].map((name) => server(name, LEAVES));
const made = async (sources, options) => (await gather(sources, { nonce, ...options })).file;
const [current, old] = [await made({ a, b, log }), await made({ a: server('a', takenBy(400), { time: 450 }) })];
const edited = (file, change) => encodeBundleFile({ ...parseBundleFile(file), ...change(parseBundleFile(file)) });
const offline = async (folder, bundle, options) => outcomeOf(await audit(folder, {}, { bundle, ...options }));
const verify = (records, bundle, options) =>
  verifyOffline([Buffer.from(jsonLines(records))], {
    policy: POLICIES.a,
    tenant: 'acme',
    chain: 'ach_1',
    bundle,
    ...options,
  });

t.beforeEach((t) => void t.capture(Date, 'now', () => 1_100_000));

t.test('a bundle gives the verdict that the servers would', async (t) => {
  const forked = leavesOf('ach_1', [3, 7], rebuiltFrom(5));
  for (const [expected, records, sources, options] of [
    ['verified', CHAIN, { a, log }],
    ['verified', CHAIN.slice(0, 6), { a }, { asOf: 600 }],
    ['verified', CHAIN, { log }, { policy: POLICIES.none, trustLog: true }],
    ['truncated', CHAIN.slice(0, 6), { a }],
    ['truncated', CHAIN.slice(0, 6), { log: { ...log, history: down } }],
    ['replaced', rebuiltFrom(5), { a }],
    ['digest-mismatch', CHAIN.with(1, { ...CHAIN[1], task_id: 'x' }), { a }],
    ['split-view', CHAIN, { a, log: server('log', LEAVES.toReversed()) }],
    ['split-view', CHAIN, { a, log: server('log', [LEAVES[0], ...forked]) }],
    ['no-witness', CHAIN, { log }, { policy: POLICIES.none }],
    ['no-answer', CHAIN, { log }],
    ['no-history', CHAIN, { a: { ...a, history: down } }],
    [
      'not-anchored',
      CHAIN,
      {
        a: server(
          'a',
          LEAVES.filter(({ tag }) => !tag.equals(tagOf('ach_1'))),
        ),
      },
    ],
    ['unanchored-tail', CHAIN, { a: server('a', takenBy(600)) }],
  ]) {
    const brief = ({ verdict, reason, covered, divergence, answered }) => ({
      verdict,
      reason,
      covered,
      divergence,
      answered,
    });
    const live = await verifyAgainst(records, sources, options);
    t.equal(outcomeOf(live), expected);
    const bundle = await made(sources, options);
    t.same(brief(await verify(records, bundle, options)), brief(live));
    t.same(brief(await verify(records, await made(sources, { ...options, chains: ['ach_1'] }), options)), brief(live));
    const folder = { ...FULL, 'aat.jsonl': records };
    const [asked, replayed] = [await audit(folder, sources, options), await audit(folder, {}, { ...options, bundle })];
    t.same([outcomeOf(replayed), rowsOf(replayed)], [expected, rowsOf(asked)]);
  }
  t.equal(await offline(without(FULL, 'app.log'), current), 'missing-chain');
  const reordered = await gather({ a, log: server('log', LEAVES, { lists: (tags) => tags.toReversed() }) });
  t.match([reordered.split, await offline(FULL, reordered.file)], [/different chains/, 'split-view']);
});

t.test('a bundle of some chains says nothing of the rest', async (t) => {
  const { file, ...gathered } = await gather({ a }, { chains: ['ach_1', 'ach_1', 'typo'] });
  t.hasStrict(gathered, { answers: 2, lengths: new Map([[hex(tagOf('ach_1')), 9]]), complete: true });
  t.equal(outcomeOf(await verify(aatChain(2, { chain_id: 'other' }), file, { chain: 'other' })), 'no-answer');
  t.equal(await offline({ 'aat.jsonl': CHAIN }, file), 'no-answer');
});

t.test('a bundle says how old it is', async (t) => {
  t.match(await audit(EARLY, {}, { bundle: old }), {
    verdict: 'verified',
    as_of: 450,
    detail: /as of 1970-01-01T00:07:30Z/,
  });
  t.equal(await offline(EARLY, old, { maxAge: 650 }), 'verified');
  t.equal(await offline(EARLY, old, { maxAge: 649 }), 'stale');
  t.equal(outcomeOf(await verify(CHAIN, current, { maxAge: 99 })), 'stale');
  t.equal(outcomeOf(await verify(CHAIN.slice(0, 6), current, { maxAge: 99 })), 'truncated');
  t.equal(outcomeOf(await audit(FULL, { a }, { maxAge: 1 })), 'verified', 'a live status has no age');
  await t.rejects(offline(EARLY, old, { nonce: 'f'.repeat(16) }), /another nonce/);
  const relabelled = edited(old, () => ({ nonce: 'f'.repeat(16) }));
  t.equal(await offline(EARLY, relabelled, { nonce: 'f'.repeat(16) }), 'no-answer');
  await t.rejects(audit(FULL, { a }, { nonce }), /only with a bundle/);

  const withOldStatuses = edited(await made({ a }), ({ answers }) => ({
    answers: [...answers, ...parseBundleFile(old).answers.filter(({ subject }) => subject.length === 32)],
  }));
  const folder = { ...EARLY, 'app.log': FULL['app.log'] };
  t.has(await audit(folder, {}, { bundle: withOldStatuses }), { verdict: 'verified', as_of: 450 }, 'the oldest counts');
  t.equal(await offline(folder, withOldStatuses, { maxAge: 200 }), 'stale');
});

t.test("a bundle is stale after an hour, unless the auditor's own option says otherwise", async (t) => {
  t.capture(Date, 'now', () => 4_600_000);
  t.equal(await offline(FULL, current), 'verified');
  t.capture(Date, 'now', () => 4_601_000);
  const stale = await verify(CHAIN, current);
  t.match(stale, { reason: 'stale', advice: [/--nonce/, /--as-of 1970-01-01T00:16:40Z/] });
  t.equal(await offline(FULL, current), 'stale');
  for (const options of [{ nonce }, { asOf: 1000 }, { maxAge: 3601 }])
    t.equal(await offline(FULL, current, options), 'verified');
  t.equal(await offline(FULL, current, { nonce, maxAge: 3600 }), 'stale');
});

t.test('a bundle answers for any time before it was made, and no later one', async (t) => {
  t.equal(await offline(EARLY, current), 'truncated');
  t.has(await audit(EARLY, {}, { bundle: current, asOf: 400 }), { verdict: 'verified', as_of: 400 });
  t.equal(await offline(EARLY, current, { asOf: 500 }), 'missing-chain');
  t.equal(await offline(EARLY, current, { asOf: 100 }), 'not-anchored');
  t.equal(await offline(EARLY, old, { asOf: 451 }), 'stale');

  const before = server('a', takenBy(400), { time: 450 });
  const oldStatus = { ...a, status: (tag, query) => (tagOf('app.log').equals(tag) ? before : a).status(tag, query) };
  const mixed = await made({ a: oldStatus });
  t.equal(await offline(without(FULL, 'app.log'), mixed, { asOf: 900 }), 'no-history', 'a status from before it began');
});

t.test('a maker who leaves out the timelines gains nothing', async (t) => {
  const undated = edited(current, ({ answers }) => ({
    answers: answers.map((one) => ({ ...one, timeline: undefined })),
  }));
  t.equal(outcomeOf(await verify(CHAIN.slice(0, 3), current, { asOf: 600 })), 'truncated');
  t.equal(outcomeOf(await verify(CHAIN.slice(0, 3), undated, { asOf: 600 })), 'no-history');
  t.equal(outcomeOf(await verify(CHAIN, current, { lateAfter: 250 })), 'verified');
  t.match(await verify(CHAIN, undated, { lateAfter: 250 }), {
    reason: 'witnessed-late',
    detail: /^Too few dates/,
    advice: [/new bundle/],
  });
});

t.test('names are hints, which count only if they hash to a tag', async (t) => {
  const named = await made({ a }, { names: ['app.log', 'never anchored'] });
  t.strictSame(parseBundleFile(named).names, ['app.log']);
  const nameIn = async (bundle) => (await audit(without(FULL, 'app.log'), {}, { bundle })).missing_chains[0].name;
  t.equal(await nameIn(named), 'app.log');
  t.equal(await nameIn(edited(named, () => ({ names: ['App.log', '\u0007', ''] }))), null);
});

t.test('what a maker drops or swaps is missed', async (t) => {
  const cut = { ...FULL, 'aat.jsonl': CHAIN.slice(0, 6) };
  const behind = await made({ a, b: server('b', takenBy(600)), log: server('log', takenBy(600)) });
  const ofA = ({ server }) => server === KEYS.a.witnessVkey;
  const keeping = (file, keeps) => edited(file, ({ answers }) => ({ answers: answers.filter(keeps) }));
  t.equal(await offline(cut, behind), 'truncated');
  t.equal(
    await offline(
      cut,
      keeping(behind, (answer) => !ofA(answer)),
    ),
    'no-answer',
  );
  t.equal(
    await offline(
      cut,
      keeping(behind, (one) => !ofA(one) || !tagOf('ach_1').equals(one.subject)),
    ),
    'no-answer',
  );
  const renamed = edited(behind, ({ answers }) => ({
    answers: answers.filter((answer) => !ofA(answer)).map((answer) => ({ ...answer, server: KEYS.a.witnessVkey })),
  }));
  t.equal(await offline(cut, renamed), 'no-answer');
  const swapped = edited(current, ({ answers }) => ({
    answers: answers.map((one) =>
      one.subject.length < 32
        ? one
        : { ...one, subject: tagOf(tagOf('ach_1').equals(one.subject) ? 'nhe_1' : 'ach_1') },
    ),
  }));
  t.not(await offline(FULL, swapped), 'verified');

  for (const histories of [
    () => [],
    (all) => all.map(([tag, bytes]) => [tag, bytes.subarray(0, -1)]),
    (all) => all.map(([tag], at) => [tag, all.at(at - 1)[1]]),
  ]) {
    const bundle = edited(current, (whole) => ({ histories: histories(whole.histories) }));
    t.same([await offline(FULL, bundle), await offline(cut, bundle)], ['no-history', 'truncated']);
  }
  const shortened = edited(current, ({ tags }) => ({ tags: tags.subarray(0, 64) }));
  t.equal(await offline(without(FULL, 'app.log'), shortened), 'no-history');
  const rostersOnly = keeping(current, ({ subject }) => subject.length === 16);
  t.equal(outcomeOf(await verify(CHAIN, rostersOnly)), 'no-answer');
});

t.test("the policy is the auditor's own", async (t) => {
  await t.rejects(verify(CHAIN, current, { policy: undefined }), /never supplies the policy/);
  const trusting = (witness, logKey = KEYS.log) => ({
    policy: parsePolicy(`log ${logKey.logVkey}\nwitness mine ${witness.witnessVkey}\nquorum mine\n`),
  });
  t.has(await audit(FULL, {}, { bundle: current, ...trusting(KEYS.b) }), {
    verdict: 'verified',
    answered: ['log', 'mine'],
  });
  t.equal(await offline(FULL, current, trusting(KEYS.c)), 'no-answer');
  t.equal(await offline(FULL, current, trusting(KEYS.a, keyHolder('log', Buffer.alloc(32)))), 'no-answer');
  await t.rejects(offline(FULL, current, trusting(KEYS.a, keyHolder('other'))), /of the log "log", not "other"/);
  await t.rejects(offline(FULL, current, { tenant: 'other' }), /of the tenant "acme"/);
});

t.test('a damaged or foreign file gets a message', async (t) => {
  for (const [bundle, message] of [
    [Buffer.of(), /not a bundle/],
    [Buffer.from(jsonLines(CHAIN)), /not a bundle/],
    [encodeCbor([1, 2]), /not a bundle/],
    [current.subarray(0, -1), /cut short/],
    [Buffer.concat([current, Buffer.from('\n')]), /after its end/],
    [encodeCbor(['anchorlog/bundle/v4']), /this release reads/],
    [encodeCbor(['anchorlog/bundle/v3', 'log', 'acme', nonce]), /does not end/],
    [encodeCbor(['anchorlog/bundle/v1', 'log']), /damaged/],
    [encodeCbor(['anchorlog/bundle/v2', 'log']), /damaged/],
    [edited(current, () => ({ nonce: 'x' })), /damaged/],
  ]) {
    await t.rejects(offline(FULL, bundle), { code: 'malformed', message });
  }
  const bundle = await made({ a }, { chains: ['ach_1'] });
  const outcomes = new Set();
  for (let at = 0; at < bundle.length; at += 23) {
    outcomes.add(await verify(CHAIN.slice(0, 6), flipped(bundle, at)).then(outcomeOf, ({ name }) => name));
  }
  t.same([...outcomes].sort(), ['AnchorlogError', 'no-answer', 'truncated']);
});

t.test('a bundle that is written in several parts holds every tag, list and name', fullOnly, async (t) => {
  const names = Array.from({ length: 8200 }, (_, at) => `c${at}`);
  const tags = names.map(tagOf);
  const mirror = server('a', [...LEAVES, ...names.map(() => ({ leaf: Buffer.of(1) }))], {
    lists: (own) => [...own, ...tags],
    listedAnchors: 16,
  });
  const all = Buffer.concat([...['nhe_1', 'ach_1', 'app.log'].map(tagOf), ...tags]);
  mirror.tags = async (_tenant, after) => all.subarray(32 * after);
  const file = await made({ a: mirror }, { names: ['ach_1', ...names, 'app.log'] });
  const bundle = parseBundleFile(file);
  t.ok(parsePlainCborSequence(file, 'it').length > 4);
  t.ok(all.equals(bundle.tags));
  t.ok(all.equals(Buffer.concat(bundle.lists.map(([, listed]) => listed))));
  t.same(bundle.names, ['ach_1', 'app.log']);
  const [head, part, ...rest] = parsePlainCborSequence(file, 'it');
  const scanned = Buffer.concat([head, [...part.slice(0, 6), [[], [], []]], ...rest].map((item) => encodeCbor(item)));
  t.throws(() => parseBundleFile(scanned), /has a scan before its end/);
  t.equal(outcomeOf(await verify(CHAIN, file, { nonce })), 'verified');
});

t.test('the largest bundle that is written can be read', fullOnly, async (t) => {
  const empty = new Uint8Array();
  const answers = Array(MAX_BUNDLE_ANSWERS).fill({
    server: '',
    timeline: empty,
    subject: empty,
    note: '',
    checkpoint: '',
  });
  const largest = edited(current, () => ({ answers, histories: answers.map(() => [empty, empty]) }));
  t.equal(parseBundleFile(largest).histories.length, MAX_BUNDLE_ANSWERS);
});
