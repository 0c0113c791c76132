import { syncBuiltinESMExports } from 'node:module';
import FakeTimers from '@sinonjs/fake-timers';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { Random } from '../support/random.js';
import { entries, send, write } from './actors.js';
import { startCluster } from './cluster.js';
import { viewOf } from './memory-store.js';
import { sleep } from './world.js';

// In virtual time.
const FAULTS_MS = 5000;
const SHARED_FAULTS_MS = 8000;
const RECOVERY_MS = 30_000;

const realImmediate = setImmediate;
const settle = () => new Promise((resolve) => realImmediate(resolve));

async function play(cluster, faultsMs) {
  const { world, ledger, log, witnesses } = cluster;
  for (const machine of [log, ...witnesses]) machine.upset();
  const actors = ['x', 'y', 'z'].map((name) => write(cluster, name));
  actors.push(cluster.accident(cluster));
  await sleep(faultsMs);
  world.isCalm = true;
  await Promise.all(actors);

  const last = await send(cluster, entries(['the last']));
  while (![log, ...witnesses].every((machine) => ledger.published.get(machine) > last)) await sleep(20);
}

/** Reads the disk afresh, so that nothing counts which only a process remembers. */
async function leavesOn(disk, layout) {
  const tree = await Tree.open(viewOf(disk), layout);
  const leaves = [];
  while (leaves.length < tree.size) leaves.push(Buffer.from(await tree.leaf(leaves.length)));
  return leaves;
}

/** One run, which the seed decides entirely. Gives `{violations, counts, released, acknowledged}`. */
export async function simulate(seed, { sabotage, shared, recoveryMs = RECOVERY_MS } = {}) {
  const faultsMs = shared ? SHARED_FAULTS_MS : FAULTS_MS;
  const clock = FakeTimers.install({
    now: Date.UTC(2030, 0),
    toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval', 'setImmediate', 'Date', 'performance'],
  });
  // Else `import { setTimeout } from 'node:timers/promises'` would keep the real one.
  syncBuiltinESMExports();
  // The pauses between retries are partly random.
  const [realRandom, jitter] = [Math.random, new Random(seed)];
  Math.random = () => jitter.next();
  try {
    const cluster = await startCluster(seed, sabotage, shared);
    const { world, ledger, log, witnesses } = cluster;
    let isOver = false;
    play(cluster, faultsMs).then(() => (isOver = true));
    while (!isOver && performance.now() < faultsMs + recoveryMs) {
      await settle();
      for (const machine of [log, ...witnesses]) machine.showTo(ledger);
      clock.next();
    }
    for (const { life } of [log, ...witnesses].flatMap(({ machines }) => machines)) life.kill();
    await settle();

    if (!isOver) ledger.violate('stuck', 'the faults have stopped, and a new write does not reach every witness');
    const leaves = await leavesOn(log.disk, LOG_LAYOUT);
    ledger.close(leaves);
    const { violations, released, acknowledged } = ledger;
    return { violations, counts: world.counts, released: [...released], acknowledged: acknowledged.length };
  } finally {
    Math.random = realRandom;
    clock.uninstall();
    syncBuiltinESMExports();
  }
}
