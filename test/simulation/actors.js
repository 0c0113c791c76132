import { hash } from 'node:crypto';
import { chainTag } from '../../dist/proofs/anchor/names.js';
import { anchorJob } from '../../dist/src/log/sequence/anchor-job.js';
import { entryJob } from '../../dist/src/log/sequence/entry-job.js';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { toProblem } from '../../dist/src/service/http/problem.js';
import { markWrite } from '../../dist/src/service/store-mark.js';
import { writeToDisk } from './memory-store.js';
import { sleep } from './world.js';

const CLIENT_TIMEOUT_MS = 800;

const sizeOn = (disk) => Number(disk.get(LOG_LAYOUT.head().toString('latin1'))?.readBigUInt64BE() ?? 0);
const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');

/** A request, and for each of its items some bytes that its leaf must hold. */
export function entries(names) {
  const marks = names.map((name) => Buffer.from(`<${name}>`));
  return { job: () => entryJob(marks), marks };
}

function anchors(chain, lengths) {
  const requests = lengths.map((length) => ({ chain, profile: 'lines', length, head: sha256(`${chain} ${length}`) }));
  const marks = requests.map(({ length, head }) => {
    const count = Buffer.from(length.toString(16).padStart(16, '0'), 'hex');
    return sha256('anchorlog/head/v1\n', chainTag('acme', chain), count, head);
  });
  return { job: () => anchorJob('acme', requests), marks };
}

/** Sends a request until it is acknowledged, as our client does. Gives its last index. */
export async function send({ world, ledger, log }, { job, marks }) {
  for (; ; await sleep(50 + world.random.below(200))) {
    const { life, server, isOldCopy } = log.pick();
    const submit = () => server.submit(job());
    const submitting = (log.isShared ? server?.refresh().then(submit) : server && submit())?.catch((error) => {
      if (life.isAlive && toProblem(error)?.status !== 503) ledger.violate('exception', error.stack);
    });
    // A request that is given up goes on in one process, while it is sent again to another.
    const indexes = await Promise.race([submitting, life.ended, ...(log.isShared ? [sleep(CLIENT_TIMEOUT_MS)] : [])]);
    if (!indexes || !life.isAlive) continue;
    if (isOldCopy) ledger.violate('old copy', 'a log on an old copy of its store took a write');
    ledger.acknowledged.push(...indexes.map((index, item) => ({ index, mark: marks[item] })));
    return indexes.at(-1);
  }
}

/** Writes to a chain of its own, and public entries, until the faults stop. */
export async function write(cluster, name) {
  const { world } = cluster;
  const { random } = world;
  for (let sent = 0; !world.isCalm; await world.pause(random.pick([10, 1200]))) {
    // Now and then enough to fill a tile, and to need an upload of several packages.
    const isLarge = random.chance(0.01);
    const numbers = Array.from({ length: 1 + random.below(isLarge ? 500 : 3) }, () => ++sent);
    const isAnchors = !isLarge && random.chance(0.5);
    await send(cluster, isAnchors ? anchors(name, numbers) : entries(numbers.map((number) => `${name} ${number}`)));
  }
}

/**
 * Copies the log's disk, and later starts the log on the copy, at a moment when its witnesses must catch that: a quorum
 * has cosigned more than the copy holds, or, for a copy that `restore` has marked, any one witness has accepted more.
 */
export async function restoreOldCopy({ world, ledger, policy, log, witnesses }) {
  await world.pause(3000);
  const copy = new Map(log.disk);
  const size = sizeOn(copy);
  const isBackup = policy.quorum === 'none' || world.random.chance(0.5);
  if (isBackup) writeToDisk(copy, [markWrite('restored')]);
  const mustBeCaught = () =>
    isBackup ? witnesses.some((witness) => ledger.accepted.get(witness) > size) : ledger.published.get(log) > size;
  do await world.pause(300);
  while (!mustBeCaught() && !world.isCalm);
  if (!mustBeCaught()) return;

  const real = log.disk;
  log.life.kill();
  Object.assign(log, { disk: copy, isOldCopy: true });
  while (log.life.store.halted.reason?.code !== 'stale') await sleep(20);
  world.count(isBackup ? 'log: old backup caught' : 'log: old copy caught');
  log.life.kill();
  Object.assign(log, { disk: real, isOldCopy: false });
}

/**
 * Puts an earlier copy in the place of the log's database while its processes run, once a quorum has cosigned more than
 * the copy holds. When that has been caught, the operator stops them all and brings the real one back.
 */
export async function failOver({ world, ledger, policy, log }) {
  if (policy.quorum === 'none') return;
  const { database, machines } = log;
  await world.pause(4000);
  const copy = database.state;
  // A process that saw a later commit knows at once. The hard case is one that slept through them, and is left alone.
  const sleeper = world.random.chance(0.6) ? log.pick().life : undefined;
  let wake;
  const woken = new Promise((resolve) => (wake = resolve));
  sleeper?.store.freeze(woken);
  const mustBeCaught = () => ledger.published.get(log) > sizeOn(copy.disk);
  do await world.pause(300);
  while (!mustBeCaught() && !world.isCalm);
  if (!mustBeCaught()) return wake();

  const real = database.state;
  for (const machine of machines) {
    machine.isOldCopy = true;
    if (sleeper && machine.life !== sleeper) machine.life.kill();
  }
  await database.restart(copy);
  wake();
  while (!machines.some(({ life }) => life.store.halted.reason?.code === 'stale')) await sleep(20);
  const isByWitness = machines.some(({ life }) => life.store.halted.reason?.message.startsWith('the witness'));
  world.count(`shared log: failover caught by ${isByWitness ? 'a witness' : 'a process'}`);
  await world.pause(2000);
  if (sizeOn(log.disk) > sizeOn(copy.disk)) ledger.violate('old copy', 'the tree grew on an old copy of the database');
  for (const machine of machines) {
    machine.life.kill();
    machine.isOldCopy = false;
  }
  await database.restart(real);
}
