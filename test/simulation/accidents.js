// What operators and their disks do to a server: old copies, backups and failovers.
import { restoredWrites } from '../../dist/src/service/store-mark.js';
import { sizeOn } from './actors.js';
import { copyOfFiles, writeToDisk } from './memory-store.js';
import { sleep } from './world.js';

/** Longer than the start check waits for a witness that it does not need. */
const CLAIM_MS = 3000;

/**
 * Gives the error with which one of the machines refuses its store as old. If witnesses show no proof, a log can only
 * wait, so this also ends once one has heard a claim and had time to go wrong.
 */
async function untilCaught(machines, showsProof) {
  for (; ; await sleep(20)) {
    const halt = machines.find(({ life }) => life.failure?.code === 'stale')?.life.failure;
    if (halt) return halt;
    if (!showsProof && machines.some(({ server }) => server?.publisher.claims.length > 0)) return sleep(CLAIM_MS);
  }
}

/** Waits until the condition holds, and gives false if the faults stop first. */
async function eventually(world, condition) {
  do await world.pause(300);
  while (!condition() && !world.isCalm);
  return condition();
}

/** Starts a machine on another disk until `caught` resolves, and then on its own again. */
async function onOldCopy(machine, disk, caught) {
  const real = machine.disk;
  machine.life.kill();
  Object.assign(machine, { disk, isOldCopy: true });
  const result = await caught();
  machine.life.kill();
  Object.assign(machine, { disk: real, isOldCopy: false });
  return result;
}

/**
 * Copies the log's disk, and later starts the log on the copy, at a moment when that must be caught. For a disk that is
 * rolled back, a quorum must have cosigned more than it holds. For a backup or a copy of the files, it is enough that
 * any one witness has accepted more, or with no quorum that the log has grown.
 */
export async function restoreOldCopy({ world, ledger, policy, log, witnesses, showsProof }) {
  await world.pause(3000);
  const hasQuorum = policy.quorum !== 'none';
  const kind = world.random.pick(['old backup', 'copy of the files', ...(hasQuorum ? ['old copy'] : [])]);
  const copy = kind === 'copy of the files' ? copyOfFiles(log.disk) : new Map(log.disk);
  const size = sizeOn(copy);
  if (kind === 'old backup') writeToDisk(copy, restoredWrites());
  const mustBeCaught = () =>
    kind === 'old copy' || !hasQuorum
      ? ledger.published.get(log) > size
      : witnesses.some((witness) => ledger.accepted.get(witness) > size);
  if (!(await eventually(world, mustBeCaught))) return;
  const halt = await onOldCopy(log, copy, () => untilCaught([log], showsProof));
  world.count(halt ? `log: ${kind} caught` : 'log: waited on an unproven claim');
}

/** Keeps a witness's disk, and gives it once the witness has cosigned more. */
async function earlierDisk({ world, ledger }, witness) {
  await world.pause(3000);
  const [disk, size] = [new Map(witness.disk), ledger.accepted.get(witness) ?? 0];
  return (await eventually(world, () => ledger.published.get(witness) > size)) ? disk : undefined;
}

/** Starts a witness on an old copy of its files, which it must refuse. */
export async function copyWitness(cluster) {
  const { world, ledger, witnesses } = cluster;
  const witness = world.random.pick(witnesses);
  const disk = await earlierDisk(cluster, witness);
  if (!disk) return;
  await onOldCopy(witness, copyOfFiles(disk), async () => {
    while (!witness.server && witness.life.failure?.code !== 'stale') await sleep(5);
    if (witness.server) ledger.violate('old copy', `${witness.name} serves from an old copy of its files`);
  });
  world.count('witness: old copy refused');
}

/** Rolls a witness's disk back for good. The log must say so, refill it and not fork. */
export async function rollBackWitness(cluster) {
  const witness = cluster.world.random.pick(cluster.witnesses);
  const disk = await earlierDisk(cluster, witness);
  if (!disk) return;
  witness.life.kill();
  witness.disk = disk;
  cluster.ledger.forget(witness);
}

/**
 * Puts an earlier copy in the place of the log's database while its processes run, once a quorum has cosigned more than
 * the copy holds. When that has been caught, the operator stops them all and brings the real one back.
 */
export async function failOver({ world, ledger, policy, log, showsProof }) {
  if (policy.quorum === 'none') return;
  const { database, machines } = log;
  await world.pause(4000);
  const copy = database.state;
  // A process that saw a later commit knows at once. The hard case is one that slept through them, and is left alone.
  const sleeper = world.random.chance(0.6) ? log.pick().life : undefined;
  let wake;
  const woken = new Promise((resolve) => (wake = resolve));
  sleeper?.store.freeze(woken);
  if (!(await eventually(world, () => ledger.published.get(log) > sizeOn(copy.disk)))) return wake();

  const real = database.state;
  for (const machine of machines) {
    machine.isOldCopy = true;
    if (sleeper && machine.life !== sleeper) machine.life.kill();
  }
  await database.restart(copy);
  wake();
  const halt = await untilCaught(machines, showsProof);
  if (halt)
    world.count(`shared log: failover caught by a ${halt.message.startsWith('the witness') ? 'witness' : 'process'}`);
  await world.pause(2000);
  if (sizeOn(log.disk) > sizeOn(copy.disk)) ledger.violate('old copy', 'the tree grew on an old copy of the database');
  for (const machine of machines) {
    machine.life.kill();
    machine.isOldCopy = false;
  }
  await database.restart(real);
}
