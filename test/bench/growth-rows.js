// The rows that hold a large log against itself at a tenth of its size.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { chainTag } from '../../dist/proofs/index.js';
import { mirrorUrl } from '../../dist/src/index.js';
import { call, whenReady } from '../support/servers.js';
import { drive, request } from './load.js';
import { sendBatches } from './peer-rows.js';
import { Stack, watchMemory, whenIdle } from './stack.js';
import { inTurns, warmInTurns } from './table.js';
import { Chains } from './work.js';

const ANCHORS_PER_CHAIN = 10;
const LANES = 4;
const TURNS = 10;

/** Gives each chain from `first` up to `end` one more anchor, `passes` times. Gives the rate of each stretch of writes. */
async function grow(log, chains, { first, end, passes, items }) {
  const rates = [];
  for (let pass = 0; pass < passes; pass++) {
    for (let next = first; next < end;) {
      const body = () => chains.batch((next += items) - items, items);
      rates.push(await sendBatches([log], () => '/v1/anchors', { turns: TURNS, items }, body));
    }
  }
  return rates;
}

/** Of work in equal parts, done at these rates. */
const overall = (rates) => rates.length / rates.reduce((total, rate) => total + 1 / rate, 0);

async function restart({ log, mirrors: [mirror] }) {
  await log.stop();
  await mirror.stop();
  const start = performance.now();
  await whenReady(await mirror.start());
  await whenReady(await log.start());
  return performance.now() - start;
}

async function measure(stack, chains, count, { rounds, seconds }) {
  const mirror = { url: mirrorUrl(stack.mirrors[0].url, stack.log.origin) };
  const read = (path) => async () =>
    (await drive(mirror, { connections: 8, seconds }, ({ send }) => send(request(mirror, path())))).rate;
  const tag = () => Buffer.from(chainTag('acme', chains.name(randomInt(count)))).toString('hex');
  await whenIdle([stack.log, ...stack.mirrors], { seconds });
  const results = await warmInTurns(rounds, [
    read(() => `/v1/proof/${randomInt(count * ANCHORS_PER_CHAIN)}`),
    read(() => `/v1/status/${tag()}?nonce=0123456789abcdef`),
  ]);
  results.push(...(await inTurns(rounds, [() => restart(stack)])));
  const [proofs, statuses, startUp] = results;
  return { proofs, statuses, startUp };
}

async function catchUp(stack, leaves) {
  await stack.log.stop();
  const mirror = await stack.addMirror();
  const memory = watchMemory(mirror);
  await stack.log.start();
  const start = performance.now();
  const checkpoint = `${mirrorUrl(mirror.url, stack.log.origin)}checkpoint`;
  for (const deadline = start + 60_000 + leaves; (await call(checkpoint)).status !== 200; await sleep(100)) {
    if (performance.now() > deadline) throw new Error('the new mirror did not catch up');
  }
  return { rate: (leaves * 1000) / (performance.now() - start), memory: memory() };
}

export async function* growth(run) {
  const stack = await Stack.start({ witnessed: true });
  const memory = [stack.log, stack.mirrors[0]].map(watchMemory);
  const [chains, items] = [new Chains('growth'), run.scaled(2500)];
  const few = LANES * TURNS * items;
  const many = 10 * few;

  const small = {
    appends: overall(
      (await grow(stack.log, chains, { first: 0, end: few, passes: ANCHORS_PER_CHAIN, items })).slice(-5),
    ),
  };
  Object.assign(small, await measure(stack, chains, few, run));
  console.error('Filling the log, which is not timed.');
  await grow(stack.log, chains, { first: few, end: many, passes: ANCHORS_PER_CHAIN - 1, items });
  // The writes that count fall on every chain.
  console.error('The log is filled. Measuring.');
  const large = { appends: overall(await grow(stack.log, chains, { first: 0, end: many, passes: 1, items })) };
  Object.assign(large, await measure(stack, chains, many, run));

  const at = `At ${(many * ANCHORS_PER_CHAIN).toLocaleString('en-US')} leaves:`;
  for (const name of ['appends', 'proofs', 'statuses']) {
    yield { work: `${at} ${name}`, ours: large[name], baseline: small[name], unit: '/s', atLeast: 1 / 1.4 };
  }
  yield {
    work: `${at} start-up of both servers`,
    ours: large.startUp,
    baseline: small.startUp,
    unit: ' ms',
    atMost: 1.4,
  };

  const fresh = await catchUp(stack, many * ANCHORS_PER_CHAIN + few);
  const limit = { baseline: 400, unit: ' MB', atMost: 1 };
  yield { work: `${at} the log's peak memory`, ours: memory[0](), ...limit };
  yield { work: `${at} the mirror's`, ours: memory[1](), ...limit };
  yield { work: 'A new mirror catching up', ours: fresh.rate, baseline: run.found.anchors, unit: '/s', atLeast: 1 };
  yield { work: 'Its peak memory', ours: fresh.memory, ...limit };
  await stack.stop();
}
