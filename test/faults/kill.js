import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/commands.js';
import { Random } from '../support/random.js';
import { startStack, whenReady } from '../support/servers.js';
import { Customer } from './customer.js';

const VICTIMS = [['log'], ['witness'], ['log', 'witness']];

/**
 * Kills the log, its mirror and both in turn, in the middle of writes. `t.teardown` ends the servers.
 * Gives `{broken, acknowledged, checkpoints}`.
 */
export async function killRounds(t, rounds, onRound = () => {}) {
  const stack = await startStack(t, { config: { witness_timeout_seconds: 60, publish_wait_seconds: 60 } });
  const { log, witness } = stack;
  const customer = new Customer(stack);

  for (let round = 0; round < rounds; round++) {
    const [victims, random] = [VICTIMS[round % VICTIMS.length], new Random(round)];
    const goal = customer.acknowledged.length + 20 + random.below(60);
    let isKilled = false;
    const load = customer.load({ count: 1000, shouldGoOn: () => !isKilled });
    await until(() => customer.acknowledged.length >= goal, 'the load');
    await Promise.all([customer.look('log'), customer.look('witness')]);
    await sleep(random.below(20));
    isKilled = true;
    await Promise.all(victims.map((victim) => stack[victim].stop('SIGKILL')));

    if (victims.includes('witness')) {
      // The log would send again what the witness had lost, so it is held until the witness has been looked at.
      const signalLog = (signal) => victims.includes('log') || process.kill(log.pid, signal);
      signalLog('SIGSTOP');
      await witness.start();
      await customer.look('witness');
      signalLog('SIGCONT');
    }
    if (victims.includes('log')) await log.start();
    await customer.look('log');
    await Promise.all([whenReady(log), load]);
    onRound(round + 1, victims, customer.acknowledged.length);
  }
  const broken = await customer.audit();
  return { broken, acknowledged: customer.acknowledged.length, checkpoints: customer.checkpoints.size };
}
