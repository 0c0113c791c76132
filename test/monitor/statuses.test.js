import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { verifyInclusionProof } from '../../dist/proofs/tlog/inclusion-proof.js';
import { base64, hex } from '../proofs/signing.js';
import { tagOf } from '../proofs/verdict/servers.js';
import { anchorLeaf, isSignedBy, plainLeaves } from '../support/hand-made-log.js';
import { evidenceOf, KEYS, refusing, server, tiles, World } from './world.js';

const first = anchorLeaf(tagOf('one'), 1);
const second = anchorLeaf(tagOf('one'), 2, first);
const other = anchorLeaf(tagOf('two'), 1);
const leaves = [first, ...plainLeaves(300), second, other];
const log = server('log', leaves);

t.test('honest parties, one of which lags', async (t) => {
  const world = new World(KEYS.a, KEYS.b);
  await world.look({ log: server('log', leaves.slice(0, 100)) });
  t.match(await world.look({ log, a: server('a', leaves.slice(0, 301)), b: tiles(leaves, { cosigners: [KEYS.b] }) }), {
    result: 'sound',
    leaves_read: 303,
    statuses_checked: 4,
    rosters_checked: 2,
    parties: [{ statuses: true }, { statuses: true, size: 301 }, { statuses: false }],
  });
});

t.test('a false status is refuted in its own tree, though every party tells it', async (t) => {
  const world = new World(KEYS.a);
  const hiding = [second];
  const a = { ...server('a', leaves.slice(0, 302), { hiding }), tile: refusing(404) };
  const report = await world.look({ log: server('log', leaves, { hiding }), a });
  t.same(report.found, ['false-status a', 'false-status log']);
  const { status, proof, latest_proof } = evidenceOf(report, 'false-status');
  const [text, signature] = status.split(/(?<=\n)\n/);
  t.ok(isSignedBy(KEYS.a.witnessVkey, text, signature));
  const { index, leaf, checkpoint } = verifyInclusionProof(proof, world.policy);
  t.same([index, hex(leaf)], [301, hex(second)]);
  t.match(text, `\n302\n${base64(checkpoint.root)}\ntag ${hex(tagOf('one'))}\n`);
  t.equal(verifyInclusionProof(latest_proof, world.policy).index, 0);
});

t.test('a roster that omits a chain', async (t) => {
  const { roster, tags } = server('a', leaves, { hiding: [other] });
  const report = await new World(KEYS.a).look({ log, a: { ...server('a', leaves), roster, tags } });
  t.same(report.found, ['false-roster a']);
  t.match(evidenceOf(report, 'false-roster'), { tags: [hex(tagOf('one'))], proof: base64(other), roster: 'chains 1' });
});

t.test('a status from an old tree is a rollback', async (t) => {
  const { status } = server('a', leaves.slice(0, 301));
  const report = await new World(KEYS.a).look({ log, a: { ...server('a', leaves), status } });
  t.same(report.found, ['rollback a']);
  t.match(evidenceOf(report, 'rollback').status, '\nlog\n301\n');
});

t.test('leaves that are not in the tree accuse nobody', async (t) => {
  const swapped = tiles(leaves.with(5, anchorLeaf(tagOf('three'), 1)));
  const liar = { ...log, tile: (id) => (id.level === 'entries' ? swapped : log).tile(id) };
  t.same((await new World().look({ log: liar })).found, ['unreachable log']);
  t.match(await new World(KEYS.a).look({ log: liar, a: server('a', leaves) }), { result: 'sound', leaves_read: 303 });
});

t.test('statuses that are needed and not given', async (t) => {
  const world = new World();
  await world.look({ log });
  t.same((await world.look({ log: tiles(leaves) })).found, ['unreachable log']);
  const named = { tenant: 'acme', chains: ['one'] };
  t.same((await new World().look({ log: tiles(leaves) }, { named })).found, ['unreachable log']);
});

t.test('the sample is bounded, and a chain named later is looked for from the start', async (t) => {
  const many = Array.from({ length: 1100 }, (_, chain) => anchorLeaf(tagOf(`c${chain}`), 1));
  const all = [...many, first, second];
  const world = new World();
  t.match(await world.look({ log: server('log', all) }), { result: 'sound', statuses_checked: 16 });
  const path = join(world.folder, 'state.json');
  const { anchors } = JSON.parse(readFileSync(path, 'utf8'));
  t.equal(anchors.length, 1024);
  const dropped = many.findIndex((_, at) => !anchors.some(({ index }) => index === at));
  const named = { tenant: 'acme', chains: [`c${dropped}`] };
  const { found } = await world.look({ log: server('log', all, { hiding: [many[dropped]] }) }, { named });
  t.same(found, ['false-roster log', 'false-status log']);
});
