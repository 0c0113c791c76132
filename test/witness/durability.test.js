import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import t from 'tap';
import { followedLogLayout } from '../../dist/witness/followed-log.js';
import { launch, whenListening, WITNESS } from '../support/commands.js';
import { anchorLeaf, answerOf, bundleOf, HandMadeLog, mirrorInfo } from '../support/hand-made-log.js';
import { plainLeaves, problemOf, sha256 } from '../support/hand-made-log.js';
import { call, startWitness } from '../support/servers.js';
import { damage, flipped, newStore } from '../support/trees.js';

const tag = sha256('chain');
const statusPath = `v1/status/${tag.toString('hex')}`;
const leaves = [anchorLeaf(tag, 5), ...plainLeaves(799), anchorLeaf(tag, 9)];

async function stopAndDamage(t, log, keyOf, change) {
  t.equal((await log.witness.stop()).code, 0);
  const store = await newStore(t, join(log.witness.folder, 'store'));
  await damage(store, keyOf(followedLogLayout(log.origin)), change);
  await store.close();
}

async function logAt300(t, mode) {
  const log = await HandMadeLog.followed(await startWitness(t, { mode }), leaves);
  return { log, witness: log.witness, answer: await log.publish(0, 300) };
}

t.test('a cosigned checkpoint survives kill -9, and its loss stops the witness', async (t) => {
  const { log, witness, answer } = await logAt300(t, 'checkpoint');
  await witness.stop('SIGKILL');
  await witness.start();
  t.equal((await log.read('checkpoint')).text, log.note(300) + answer.text);
  t.equal((await log.addCheckpoint(0, 400)).text, '300\n');
  t.equal((await log.fork(plainLeaves(400)).addCheckpoint(300, 400)).status, 422);
  t.ok(log.cosigned(await log.publish(300, 400), 400));

  await stopAndDamage(
    t,
    log,
    (layout) => layout.latestCheckpoint(),
    () => undefined,
  );
  await t.rejects(witness.start(), /the store is damaged/);
});

t.test("a mirror's checkpoints, pending leaves and anchors survive kill -9", async (t) => {
  const { log, witness, answer } = await logAt300(t, 'mirror');
  await log.addCheckpoint(300, 800);
  await log.addEntries(300, 800, log.packages(300, 800).slice(0, 1));
  await witness.stop('SIGKILL');
  await witness.start();
  t.equal((await log.read('checkpoint')).text, log.note(300) + answer.text);
  t.equal((await log.addCheckpoint(300, 800)).text, '800\n');
  t.same(answerOf(await log.addEntries(800, 800)), mirrorInfo(409, 800, 512));
  t.ok(log.cosigned(await log.addEntries(512, 800), 800));
  t.same(problemOf(await log.publish(800, 801)), [422, 'anchor-rule']);

  await stopAndDamage(
    t,
    log,
    (layout) => layout.head(),
    () => undefined,
  );
  await t.rejects(witness.start(), /the store is damaged/, 'it does not start without its tree');
});

t.test('a damaged leaf is never served, and ends all signing', async (t) => {
  const { log, witness } = await logAt300(t, 'mirror');
  await log.publish(300, 600);
  await stopAndDamage(t, log, (layout) => layout.bundle(1), flipped);
  await witness.start();
  for (const ask of [
    () => log.read('tile/entries/001'),
    () => log.read(statusPath),
    () => log.read(`v1/status/${'0'.repeat(64)}`),
    () => log.addCheckpoint(600, 700),
    () => log.addEntries(600, 600),
    () => call(`${witness.url}/readyz`),
  ]) {
    t.same(problemOf(await ask()), [503, 'halted']);
  }
});

t.test('a damaged bundle with a recent anchor is found at the start', async (t) => {
  const { log, witness } = await logAt300(t, 'mirror');
  await stopAndDamage(t, log, (layout) => layout.bundle(0), flipped);
  await t.rejects(witness.start(), /the store is damaged: the leaves from 0/);
});

t.test('a write that the disk refuses is not cosigned, and loses nothing', async (t) => {
  const witness = await startWitness(t);
  await witness.stop();
  const limited = ['-c', 'ulimit -f 64; exec "$@"', 'sh', process.execPath, WITNESS];
  const child = launch('sh', [...limited, 'serve', witness.folder, '--listen', '127.0.0.1:0']);
  Object.assign(witness, await whenListening(t, child));
  const log = await HandMadeLog.followed(witness, [leaves[0], randomBytes(60_000), randomBytes(60_000)]);
  t.ok(log.cosigned(await log.publish(0, 1), 1));
  t.same(problemOf(await log.publish(1, 3)), [503, 'halted']);
  t.same(problemOf(await log.addEntries(1, 1)), [503, 'halted']);
  t.same(problemOf(await log.read(statusPath)), [503, 'halted']);

  await witness.stop('SIGKILL');
  await witness.start();
  t.equal(await log.publishedSize(), 1);
  t.ok(log.cosigned(await log.addEntries(1, 3), 3));
  t.ok((await log.read('tile/entries/000.p/3')).bytes.equals(bundleOf(log.leaves)));
});
