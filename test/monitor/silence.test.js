import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { hex } from '../proofs/signing.js';
import { tagOf } from '../proofs/verdict/servers.js';
import { fullOnly } from '../runner/modes.js';
import { anchorLeaf } from '../support/hand-made-log.js';
import { KEYS, refusing, server, START, tiles, World } from './world.js';

const HOUR = 3600;
const generations = (name, count) => Array.from({ length: count }, (_, at) => (at ? `${name}#${at + 1}` : name));
const named = (...chains) => ({ named: { tenant: 'acme', chains }, expect: { every: HOUR } });
const all = (others, ...chains) => ({
  ...named(...chains),
  expect: { every: HOUR, others: { names: [], ended: [], ...others } },
});

/** A log with the mirror `a` as its quorum. `asked` has the tags whose statuses the mirror gave in the last round. */
class Site extends World {
  leaves = [];
  times = [];
  asked = [];

  constructor(...witnesses) {
    super(KEYS.a, ...witnesses);
    this.setQuorum('quorum a');
  }

  anchor(...chains) {
    for (const chain of chains) {
      this.leaves.push(anchorLeaf(tagOf(chain), this.leaves.length + 1));
      this.times.push(this.now);
    }
    return this;
  }

  server(name, options) {
    return server(name, [...this.leaves], { time: this.now, timeOf: (at) => this.times[at], ...options });
  }

  round(options, sources) {
    const a = this.server('a');
    this.asked = [];
    const status = (tag, question) => (this.asked.push(hex(tag)), a.status(tag, question));
    return this.look({ log: this.server('log'), a: { ...a, status }, ...sources }, { stallAfter: 1e9, ...options });
  }
}

t.test('a named chain with no anchor is overdue, and an idle one only if it is expected', async (t) => {
  const site = new Site().anchor('idle');
  const options = named('idle', 'never');
  t.same((await site.round({ named: options.named, after: 9 * HOUR })).found, ['overdue never']);
  const { result, found, chains } = await site.round(options);
  t.same([result, found], ['unconfirmed', ['overdue idle', 'overdue never']]);
  t.strictSame(chains[1], {
    chain: 'never',
    tag: hex(tagOf('never')),
    generations: 1,
    last_anchor: null,
    overdue: true,
  });
});

t.test('a chain is overdue after exactly that long, until its next anchor', async (t) => {
  const site = new Site().anchor('app');
  t.has(await site.round({ ...named('app'), after: HOUR }), { result: 'sound', chains: [{ last_anchor: START }] });
  t.same((await site.round({ ...named('app'), after: 1 })).found, ['overdue app']);
  t.equal((await site.anchor('app').round(named('app'))).result, 'sound');
});

for (const [title, options] of Object.entries({ named: named('app'), all: all({ names: ['app#7'] }) })) {
  t.test(`a rotated series is one, at no cost for its old generations: ${title}`, async (t) => {
    const site = new Site().anchor(...generations('app', 69));
    site.now += 2 * HOUR;
    t.has(await site.anchor('app#70').round(options), { result: 'sound', chains: [{ chain: 'app', generations: 70 }] });
    // The spot checks ask for up to 18.
    t.ok(site.asked.length < 35, `${site.asked.length} requests at first`);
    t.same((await site.round({ ...options, after: 2 * HOUR })).found, ['overdue app']);
    t.ok(site.asked.length < 22, `${site.asked.length} requests later`);
    t.equal((await site.anchor('app#3').round(options)).result, 'sound', 'a late line counts');
    t.equal((await new Site().round(options)).result, 'unconfirmed', 'an empty log');
    site.now += 2 * HOUR;
    t.has(await site.anchor('app#71').round(options), { result: 'sound', chains: [{ generations: 71 }] });
  });
}

t.test('a generation can be named alone', async (t) => {
  const site = new Site().anchor('app', 'app#2');
  site.now += 2 * HOUR;
  const { found } = await site.anchor('app#3').round(named('app#1', 'app#2', 'app#3', 'app'));
  t.same(found, ['overdue app#1', 'overdue app#2']);
});

t.test('no clock outside the quorum hides a silence, or makes one', async (t) => {
  const site = new Site(KEYS.b, KEYS.c).anchor('app');
  const found = async (quorum, times, after = 0) => {
    const world = new World(KEYS.a, KEYS.b, KEYS.c).setQuorum(quorum);
    const sources = Object.entries(times).map(([name, time]) => [name, site.server(name, { timeOf: () => time })]);
    return (await world.look(Object.fromEntries(sources), { ...named('app'), stallAfter: 1e9, after })).found;
  };
  const [old, fresh] = [START - 2 * HOUR, START];
  const twoOfThree = 'group g 2 a b c\nquorum g';
  t.same(await found(twoOfThree, { log: fresh, a: fresh, b: old, c: old }), ['overdue app']);
  t.same(await found(twoOfThree, { log: old, a: fresh, b: fresh, c: old }), []);
  t.same(await found('group g all a b\nquorum g', { log: fresh, a: fresh, b: old, c: fresh }), ['overdue app']);
  t.same(await found('group g any a b\nquorum g', { log: fresh, a: fresh, b: old, c: fresh }), ['overdue app']);
  t.same(await found('quorum none', { log: fresh, a: old }), []);
  t.same(await found('quorum none', { log: old, a: fresh }), ['overdue app']);
  t.same(await found(twoOfThree, { log: fresh, a: fresh }), ['unwatched log']);

  const fast = { a: site.server('a', { timeOf: () => START + 99 * HOUR }) };
  t.same((await site.round(named('app'), fast)).found, []);
  t.same((await site.round({ ...named('app'), after: 2 * HOUR }, fast)).found, ['overdue app'], 'nor a fast quorum');
});

t.test('an anchor counts once a quorum has it, and mirrors speak for witnesses that give no statuses', async (t) => {
  const site = new Site(KEYS.b).setQuorum('group g all a b\nquorum g').anchor('app');
  const behind = site.server('b');
  site.now += 2 * HOUR;
  t.same((await site.anchor('app').round(named('app'), { b: behind })).found, ['overdue app']);
  const b = tiles(site.leaves, { cosigners: [KEYS.b] });
  const other = new Site(KEYS.b).setQuorum('group g all a b\nquorum g').anchor('app', 'app');
  t.same((await other.round(named('app'), { b })).found, []);
});

t.test("all of a tenant's chains", async (t) => {
  const chains = ['_events', '_events.2', 'app', 'app#2', 'job-1', 'job-2', 'ticket#42'];
  const site = new Site().anchor(...chains);
  site.now += 2 * HOUR;
  const unnamed = await site.anchor('app#3').round(all());
  t.same(
    unnamed.found.sort(),
    chains
      .slice(2)
      .map((chain) => `overdue ${hex(tagOf(chain))}`)
      .sort(),
  );
  t.match(unnamed.findings[0].detail, /old generation.*--expect or a token/);
  await site.round(all());
  t.equal(site.asked.length, 1 + 8 + 1, 'besides the probe and the spot checks, only the live chain is asked about');

  const listNames = () => [null, 'unknown', ...chains].map((name) => ({ name }));
  t.same((await site.round(all({ listNames }))).found, ['overdue job-1', 'overdue job-2', 'overdue ticket#42']);
  t.same((await site.round(all())).found.length, 3, 'names are remembered');
  const ended = ['job-*', hex(tagOf('ticket#42'))];
  t.same((await site.round(all({ listNames, ended }))).found, []);
  t.same((await site.round(all({ listNames, ended }, '_events', 'job-1'))).found, ['overdue _events', 'overdue job-1']);
});

t.test('what cannot be watched is not sound', async (t) => {
  const site = new Site();
  t.match((await site.round(all())).findings, [{ kind: 'unwatched', detail: 'acme has no chain' }]);
  t.equal((await site.anchor('app').round(all({ names: ['app'] }))).result, 'sound');
  const away = await site.round({ ...all(), after: 2 * HOUR }, { a: { ...site.server('a'), status: refusing(503) } });
  t.same(away.found, ['unreachable a', 'unwatched log']);
  t.has(away.chains, [{ chain: 'app', last_anchor: START + 60, overdue: true }]);

  site.anchor('app', 'other');
  const listNames = () => {
    throw new Error('refused');
  };
  t.same((await site.round(all({ listNames }))).found, ['unreachable log']);
  const hiding = [site.leaves.at(-1)];
  t.equal((await site.round(all(), { log: site.server('log', { hiding }) })).chains.length, 2, "the log's roster");
});

t.test('a state of version 1 loads, and its leaves are searched again for late lines', async (t) => {
  const site = new Site().anchor(...generations('app', 5));
  site.now += 2 * HOUR;
  await site.anchor('app#2').round({ named: named('app').named });
  const path = join(site.folder, 'state.json');
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path)), version: 1, series: undefined }));
  t.equal((await site.round(named('app'))).result, 'sound');
  t.equal(JSON.parse(readFileSync(path)).version, 2);
});

t.test('the number of series is bounded', fullOnly, async (t) => {
  const site = new Site().anchor(...Array.from({ length: 10_002 }, (_, at) => `c${at}`));
  const a = site.server('a');
  // Proofs in a tree of this size are slow to make here, so the mirror answers only the probe.
  const status = (tag, question) => (tag.some(Boolean) ? refusing(503)() : a.status(tag, question));
  const tags = Buffer.concat(site.leaves.map((leaf) => leaf.subarray(11, 43)));
  const { chains, findings } = await site.round(all(), { a: { ...a, status, tags: async () => tags } });
  t.equal(chains.length, 10_000);
  t.match(findings.find(({ kind }) => kind === 'unwatched').detail, 'leaves out 2 chains');
});
