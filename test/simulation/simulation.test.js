import { join } from 'node:path';
import t from 'tap';
import { UnprovenClaim, WitnessClient } from '../../dist/src/log/publish/witness-client.js';
import { findLostEvents } from '../../dist/src/records/lost-events.js';
import { StoreError } from '../../dist/src/store/store.js';
import { fullOnly } from '../runner/modes.js';
import { ROOT, run } from '../support/commands.js';
import { simulate } from './run.js';
import { FAULTS, SHARED_FAULTS } from './world.js';

/** Wraps the stores of one role so that a commit returns at once, and what rests on it is released before it is stored. */
const releasingFirst = (wanted) => ({
  store(store, role) {
    if (role !== wanted) return store;
    let committed;
    const reading = (method) => (argument) => Promise.resolve(committed).then(() => store[method](argument));
    return {
      halted: store.halted,
      halt: (reason) => store.halt(reason),
      ...Object.fromEntries(['get', 'getMany', 'scan'].map((method) => [method, reading(method)])),
      async commit(writes, condition) {
        store.halted.throwIfAborted();
        committed = store.commit([...writes], condition).catch(() => {});
      },
    };
  },
});

const skippingStartCheck = {
  log: (log) => Object.defineProperty(log.publisher, 'hasPassedStartCheck', { value: true }),
};

const hidingCopies = (wanted) => ({ store: (store, role) => void (role === wanted && (store.copy = undefined)) });

/** Its tokens do not see the rows that count restores. */
const forgettingRestores = {
  store(store) {
    const { scan } = store;
    store.scan = async (range) => (range.gte.toString() === 'copy/' ? [] : scan(range));
  },
};

/** It takes a new events chain to mean that the loss in the old one is dealt with. */
const forgettingLostEvents = {
  log({ hosting }) {
    const transact = hosting?.host.transact.bind(hosting.host);
    if (!transact) return;
    hosting.host.transact = (name, options, action) =>
      transact(name, options, async (transaction) => {
        const last = (await findLostEvents(transaction)).at(-1);
        if (last) transaction.setState({ eventsChain: last.number + 1, firstLostChain: undefined });
        return action(transaction);
      });
  },
};

/** Its commits leave out the runs of anchors. */
const losingRuns = {
  store(store) {
    const commit = store.commit.bind(store);
    store.commit = (writes, condition) =>
      commit(
        [...writes].filter(({ key }) => key.indexOf('Tb') !== 0),
        condition,
      );
  },
};

const overlookingRollbacks = { log: (log) => (log.latestCosignatures.compare = async () => {}) };

/** Changes what the log makes of a claim that has no proof. */
const onUnprovenClaim = (handle) => ({
  log(log) {
    const { cosign } = WitnessClient.prototype;
    for (const client of log.publisher.clients) {
      client.cosign = (checkpoint) =>
        cosign.call(client, checkpoint).catch((error) => {
          throw (error instanceof UnprovenClaim && handle(client)) || error;
        });
    }
  },
});
const believingClaims = onUnprovenClaim(() => new StoreError('stale', 'a witness says so'));
const ignoringClaims = onUnprovenClaim((client) => void (client.isConsistent = true));

/** Changes what the shared stores of the log tell it. */
const misleadingLog = (property, value) => ({
  store(store, role) {
    if (role === 'shared log') Object.defineProperty(store.shared, property, { value });
  },
});

/** `first` is a seed that is known to show it. A change to the servers changes every run, so later ones are tried too. */
async function isCaught(sabotage, kind, first, shared = false) {
  for (let seed = first; seed < first + 400; seed++) {
    // A broken server may never recover, so it is not given long.
    const { violations } = await simulate(seed, { sabotage, shared, recoveryMs: 1000 });
    if (violations.some((violation) => violation.kind === kind)) return true;
  }
  return false;
}

t.test('500 runs meet every kind of fault, and break no promise', fullOnly, async (t) => {
  // In a process of its own, since tap's hooks make promises several times as slow.
  const { code, stdout, stderr } = await run(join(ROOT, 'test/simulation/main.js'), ['--seeds', 500, '--json']);
  t.equal(stderr, '');
  const { violations, faults, checkpoints, acknowledged } = JSON.parse(stdout);
  t.strictSame(violations, []);
  t.equal(code, 0);
  for (const fault of FAULTS) t.ok(faults[fault] >= 10, `${fault}: ${faults[fault]} times`);
  t.ok(checkpoints > 3000 && acknowledged > 3000, 'the log was at work meanwhile');
});

t.test('one run on each kind of store breaks no promise', async (t) => {
  for (const shared of [false, true]) t.strictSame((await simulate(3, { shared })).violations, []);
});

t.test('a seed decides its run', fullOnly, async (t) => {
  const [first, other, again] = [await simulate(1), await simulate(2), await simulate(1)];
  t.strictSame(again, first);
  t.notSame(other.released, first.released);
});

t.test('the checker catches a server that breaks the rules', fullOnly, async (t) => {
  t.ok(await isCaught(releasingFirst('log'), 'fork', 10), 'a log that releases before it commits forks');
  t.ok(await isCaught(releasingFirst('witness'), 'went back', 4), 'a witness that does so goes back');
  t.ok(await isCaught(losingRuns, 'index', 1), 'a log whose sweep loses anchors has a wrong index');
  t.ok(
    await isCaught(skippingStartCheck, 'fork', 78),
    'a log that does not wait for its witnesses forks on an old copy',
  );
});

t.test('the checker catches the loss of each guard against old copies and false claims', fullOnly, async (t) => {
  for (const [sabotage, kind, name, first = 1] of [
    [hidingCopies('log'), 'fork', 'a log that misses a copy forks', 74],
    [hidingCopies('witness'), 'old copy', 'a witness that misses one serves it'],
    [forgettingRestores, 'revoked', 'a revoked token works again'],
    [forgettingLostEvents, 'erased', 'erased content is read'],
    [overlookingRollbacks, 'unreported', 'a witness is refilled in silence'],
    [believingClaims, 'halt', 'a log that believes any claim is halted by an impostor'],
    [ignoringClaims, 'fork', 'and one that takes a claim for consent forks'],
  ]) {
    t.ok(await isCaught(sabotage, kind, first), name);
  }
});

t.test('60 runs on shared stores meet every fault of those, and break no promise', fullOnly, async (t) => {
  const { code, stdout, stderr } = await run(join(ROOT, 'test/simulation/main.js'), [
    '--shared',
    '--seeds',
    60,
    '--json',
  ]);
  t.equal(stderr, '');
  const { violations, faults, checkpoints, acknowledged } = JSON.parse(stdout);
  t.strictSame(violations, []);
  t.equal(code, 0);
  for (const fault of SHARED_FAULTS) t.ok(faults[fault] >= 1, `${fault}: ${faults[fault]} times`);
  t.ok(checkpoints > 600 && acknowledged > 600, 'the log was at work meanwhile');
});

t.test('a seed decides its run on shared stores', fullOnly, async (t) => {
  t.strictSame(await simulate(1, { shared: true }), await simulate(1, { shared: true }));
});

t.test('the checker catches a log that misses what happens to its database', fullOnly, async (t) => {
  const [sameGeneration, neverLooking] = [misleadingLog('generation', '1'), misleadingLog('poll', async () => {})];
  t.ok(await isCaught(sameGeneration, 'fork', 29, true), 'one that does not check again after a failover forks');
  t.ok(await isCaught(neverLooking, 'went back', 2, true), 'one that answers readers from memory goes back');
});
