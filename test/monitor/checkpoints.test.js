import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { base64, flipped } from '../proofs/signing.js';
import { plainLeaves } from '../support/hand-made-log.js';
import { consistencyPath, treeHash } from '../support/merkle.js';
import { mlDsaHolder } from '../support/ml-dsa.js';
import { evidenceOf, KEYS, NO_ROUTES, refusing, START, tiles, World } from './world.js';

const leaves = plainLeaves(700);
const forged = leaves.with(3, Buffer.from('forged'));
const at = (size, options) => tiles(leaves.slice(0, size), options);
const witnessAt = (size, time, from = leaves, key = KEYS.a) => ({
  ...NO_ROUTES,
  checkpoint: tiles(from.slice(0, size), { cosigners: [key], time }).checkpoint,
});

t.test('a log of another kind grows from nothing, and then idles', async (t) => {
  const world = new World();
  for (const size of [0, 0, 1, 255, 256, 257, 700]) {
    t.match(await world.look({ log: at(size) }), { result: 'sound', size, leaves_read: 0 });
  }
  t.equal((await world.look({ log: at(700) }, { after: 10 ** 6 })).result, 'sound');
});

t.test('a witness that always lags, or is always ahead, is normal', async (t) => {
  for (const lead of [-15, 5]) {
    const world = new World(KEYS.a);
    for (let size = 20; size < 100; size += 10) {
      const sources = { log: at(size), a: witnessAt(size + lead, world.now) };
      t.same((await world.look(sources, { after: 300 })).found, []);
    }
  }
});

t.test('a fork is proven from tiles, and stays reported until its file is removed', async (t) => {
  const world = new World();
  await world.look({ log: at(300) });
  const fork = tiles(forged);
  const report = await world.look({ log: fork });
  t.match(report, { result: 'misbehaviour', size: 300 });
  t.same(report.found, ['split-view log']);
  t.match(evidenceOf(report, 'split-view'), {
    version: 1,
    vkeys: [KEYS.log.logVkey],
    older: at(300).note,
    newer: fork.note,
    root: base64(treeHash(fork.hashes.slice(0, 300))),
    path: consistencyPath(300, fork.hashes).map(base64),
  });
  await world.look({ log: tiles(forged.slice(0, 699)) });
  t.equal(readdirSync(join(world.folder, 'evidence')).filter((name) => name.startsWith('split')).length, 1);
  t.same((await world.look({ log: at(700) })).findings[1], report.findings[0]);
  rmSync(join(world.folder, 'evidence'), { recursive: true });
  t.equal((await world.look({ log: at(700) })).result, 'sound');
});

t.test('a witness is shown another history', async (t) => {
  for (const size of [10, 20]) {
    const { found } = await new World(KEYS.a).look({ log: at(20), a: witnessAt(size, START, forged) });
    t.same(found, ['split-view a']);
  }
  const world = new World(KEYS.a);
  t.same((await world.look({ log: at(20), a: witnessAt(25, START, forged) })).found, [], 'nothing is proven yet');
  t.same((await world.look({ log: at(30), a: witnessAt(30, START) })).found, ['split-view a'], 'it was remembered');
  const ahead = { log: at(20), a: witnessAt(25, START), b: witnessAt(25, START, forged, KEYS.b) };
  t.same((await new World(KEYS.a, KEYS.b).look(ahead)).found, ['split-view b']);
});

t.test('wrong tiles prove no fork', async (t) => {
  for (const tile of [tiles(forged).tile, async (id) => flipped(await at(700).tile(id)), refusing(500)]) {
    const world = new World();
    await world.look({ log: at(5) });
    const log = { ...at(700), tile };
    t.match(await world.look({ log }), { result: 'sound', size: 5 });
    t.same((await world.look({ log }, { after: 901 })).found, ['stall log']);
    t.match(await world.look({ log: at(700) }), { result: 'sound', size: 700 });
  }
});

t.test('a rollback is told from a cache', async (t) => {
  const world = new World(KEYS.a);
  await world.look({ log: at(20), a: witnessAt(20) });
  const cached = { ...at(20), checkpoint: async () => at(world.now < START + 65 ? 10 : 20).note };
  t.same((await world.look({ log: cached, a: witnessAt(20) }, { after: 1 })).found, []);
  t.same((await world.look({ log: at(20), a: witnessAt(15) })).found, ['rollback a']);
  rmSync(join(world.folder, 'evidence'), { recursive: true });
  const report = await world.look({ log: at(10), a: witnessAt(20) });
  t.same(report.found, ['rollback log']);
  t.match(evidenceOf(report, 'rollback'), { earlier: at(20).note, checkpoint: at(10).note });
});

t.test('a witness with no checkpoint route is known by its cosignatures', async (t) => {
  const quantum = mlDsaHolder('q');
  const world = new World(KEYS.a, quantum);
  const look = (size, cosigners) =>
    world.look({ log: at(size, { cosigners, time: world.now }), a: NO_ROUTES }, { after: 500 });
  t.match(await look(10, [KEYS.a, quantum]), { result: 'sound', parties: [{ size: 10 }, { size: 10 }, { size: 10 }] });
  for (const size of [11, 12]) t.same((await look(size, [KEYS.a])).found, []);
  t.same((await look(13, [KEYS.a])).found, ['stall q']);
  t.same((await look(14, [KEYS.a, quantum])).found, []);
});

t.test('stalls and outages', async (t) => {
  const world = new World(KEYS.a);
  const idle = (time) => ({ log: at(9, { cosigners: [KEYS.a], time }), a: witnessAt(9, time) });
  await world.look(idle(START));
  t.same((await world.look(idle(5), { after: 2000 })).found, [], "the witness's clock does not matter");
  const report = await world.look(idle(5), { after: 901 });
  t.same([report.result, report.found], ['unconfirmed', ['stall log', 'stall a']]);
  t.equal(evidenceOf(report, 'stall').checkpoint, idle(5).log.note);
  t.same((await world.look({ ...idle(6), a: NO_ROUTES })).found, ['unreachable a'], 'a route that was there');
  t.same((await world.look({ ...idle(7), log: { ...at(9), checkpoint: refusing(503) } })).found, ['unreachable log']);
  t.same((await new World(KEYS.a).look(idle(5))).found, ['stall log', 'stall a'], 'long stalled at first sight');
  const unsigned = { ...at(9), checkpoint: async () => at(9).note.replace('\n9\n', '\n8\n') };
  t.same((await world.look({ ...idle(8), log: unsigned })).found, ['unreachable log'], 'no signature, no accusation');
});

t.test('a state that cannot be used is refused and left alone', async (t) => {
  const world = new World();
  await world.look({ log: at(9) });
  const path = join(world.folder, 'state.json');
  const good = readFileSync(path, 'utf8');
  for (const [text, cause] of [
    [good.slice(0, 50), /state\.json/],
    [good.replace('"version": 2', '"version": 3'), /reads versions 1 and 2/],
    [good.replace('"origin": "log"', '"origin": "other"'), /another log/],
    [good.replace('\\n9\\n', '\\nnine\\n'), /state\.json: the size/],
  ]) {
    writeFileSync(path, text);
    await t.rejects(world.look({ log: at(9) }), { message: cause });
    t.equal(readFileSync(path, 'utf8'), text);
  }
  writeFileSync(path, `\ufeff${good.replaceAll('\n', '\r\n')}`);
  t.same((await world.look({ log: at(8) })).found, ['rollback log']);
});
