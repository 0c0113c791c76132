// A checkpoint that comes as the ticket of an upload, with no `add-checkpoint` before it.
import t from 'tap';
import { anchorLeaf, HandMadeLog, plainLeaves, problemOf, sha256 } from '../support/hand-made-log.js';
import { startWitness } from '../support/servers.js';

const witness = await startWitness(t);
const leaves = plainLeaves(9000);

async function logAt(size, all = leaves) {
  const log = await HandMadeLog.followed(witness, all);
  if (size > 0) await log.publish(0, size);
  return log;
}

const atOnce = (log, start, end, { note = log.note(end), packages = log.packages(start, end) } = {}) =>
  log.upload(Buffer.concat([log.header(start, end, Buffer.from(note)), ...packages]));
/** The size of the latest checkpoint, the next leaf, and the size of the cosigned checkpoint. */
const stateOf = async (log) =>
  [...(await log.addEntries(0, 10 ** 9, [])).text.split('\n', 2), await log.publishedSize()].join();

t.test('it is accepted and cosigned in one request, and that outlasts a kill', async (t) => {
  const log = await logAt(3);
  const answer = await atOnce(log, 3, 600);
  t.ok(log.cosigned(answer, 600));
  t.equal(answer.headers.get('Anchorlog-Ticket'), 'checkpoint');
  t.ok(log.cosigned(await atOnce(log, 3, 600), 600), 'a repeat is harmless');
  await witness.stop('SIGKILL');
  await witness.start();
  t.equal(await stateOf(log), '600,600,600');
  t.equal((await log.addCheckpoint(3, 700)).text, '600\n');
  t.ok(log.cosigned(await log.publish(600, 700), 700));
});

t.test('anything but the next leaves under a signed checkpoint stores nothing', async (t) => {
  const [log, other] = [await logAt(256), await logAt(0)];
  // The packages of a fork are sound by themselves, since the first starts a tile.
  const fork = log.fork([Buffer.from('another'), ...leaves.slice(1, 600)]);
  for (const [what, send] of [
    ['a fork', () => atOnce(fork, 256, 600)],
    ['no signature', () => atOnce(log, 256, 600, { note: `${log.text(600)}\n${other.key.line(log.text(600))}` })],
    ['another origin', () => atOnce(log, 256, 600, { note: `${other.text(600)}\n${log.key.line(other.text(600))}` })],
    ['another size', () => atOnce(log, 256, 600, { note: log.note(601) })],
    ['a gap', () => atOnce(log, 512, 600)],
    ['a body that ends early', () => atOnce(log, 256, 600, { packages: log.packages(256, 600).slice(0, 1) })],
    ['other leaves', () => atOnce(log, 256, 300, { packages: log.fork(plainLeaves(300, 'x')).packages(256, 300) })],
    ['33 packages', () => atOnce(log, 256, 34 * 256)],
    ['an earlier checkpoint', () => atOnce(log, 0, 100)],
  ]) {
    t.equal((await send()).status, 409, what);
    t.equal(await stateOf(log), '256,256,256');
  }
  t.same(problemOf(await atOnce(other, 0, 3)), [422, 'no-checkpoint'], 'a first checkpoint');
});

t.test('a pending checkpoint is not passed over, since the new one may contradict it', async (t) => {
  const log = await logAt(3);
  await log.addCheckpoint(3, 10);
  t.equal((await atOnce(log.fork([...leaves.slice(0, 3), ...plainLeaves(17, 'x')]), 3, 20)).status, 409);
  t.equal(await stateOf(log), '10,3,3');
});

t.test('the anchor rules hold', async (t) => {
  const log = await logAt(1, [anchorLeaf(sha256('chain'), 2), anchorLeaf(sha256('chain'), 3)]);
  t.equal((await atOnce(log, 1, 2)).status, 409);
  t.equal(await stateOf(log), '1,1,1');
  t.same(problemOf(await log.publish(1, 2)), [422, 'anchor-rule'], 'and the usual requests show the fault');
});
