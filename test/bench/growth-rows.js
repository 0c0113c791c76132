// The rows that hold a large log against itself at a tenth of its size. At full scale it has 10,000,000 leaves in a
// million chains. A new mirror's catching up is compared with the rate of anchors in batches.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { chainTag } from '../../dist/proofs/index.js';
import { mirrorUrl } from '../../dist/src/index.js';
import { call, whenReady } from '../support/servers.js';
import { drive, request } from './load.js';
import { anchorDiskRow, sendBatches } from './peer-rows.js';
import { atRest, Stack, watchMemory, whenIdle } from './stack.js';
import { warmInTurns } from './table.js';
import { Chains } from './work.js';

const ANCHORS_PER_CHAIN = 10;
const LANES = 4;
const TURNS = 10;

/** Gives each of the first `end` chains one more anchor, `passes` times. Gives the rate of each stretch of writes. */
async function grow(log, chains, { end, passes, items }) {
  const rates = [];
  for (let pass = 0; pass < passes; pass++) {
    for (let next = 0; next < end;) {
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
  let slowest = 0;
  for (const server of [mirror, log]) {
    const start = performance.now();
    await whenReady(await server.start());
    slowest = Math.max(slowest, performance.now() - start);
  }
  return slowest;
}

/** The ways to measure one log, which has `count` chains. */
function measuresOf(stack, chains, count, seconds) {
  const mirror = { url: mirrorUrl(stack.mirrors[0].url, stack.log.origin) };
  const read = (path) => async () =>
    (await drive(mirror, { connections: 8, seconds }, ({ send }) => send(request(mirror, path())))).rate;
  const tag = () => Buffer.from(chainTag('acme', chains.name(randomInt(count)))).toString('hex');
  return {
    proofs: read(() => `/v1/proof/${randomInt(count * ANCHORS_PER_CHAIN)}`),
    statuses: read(() => `/v1/status/${tag()}?nonce=0123456789abcdef`),
  };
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
  const [stack, tenth] = [await Stack.start({ witnessed: true }), await Stack.start({ witnessed: true })];
  const memory = [stack.log, stack.mirrors[0]].map(watchMemory);
  const [chains, fewChains, items] = [new Chains('growth'), new Chains('growth'), run.scaled(2500)];
  const few = LANES * TURNS * items;
  const many = 10 * few;

  console.error('Filling the log, which is not timed.');
  await grow(stack.log, chains, { end: many, passes: ANCHORS_PER_CHAIN - 1, items });
  console.error('The log is filled. Measuring.');
  const at = `At ${(many * ANCHORS_PER_CHAIN).toLocaleString('en-US')} leaves:`;
  const asFast = { unit: '/s', atLeast: 0.85 };

  // Not in turns: a rest between them would leave out the merging of files, which is what a large log costs.
  const appends = overall(await grow(stack.log, chains, { end: many, passes: 1, items }));
  await whenIdle(run);
  const fewAppends = await grow(tenth.log, fewChains, { end: few, passes: ANCHORS_PER_CHAIN, items });
  yield { work: `${at} appends`, ours: appends, baseline: overall(fewAppends.slice(-5)), ...asFast };

  const sizes = [measuresOf(stack, chains, many, run.seconds), measuresOf(tenth, fewChains, few, run.seconds)];
  async function atBothSizes(name) {
    const [ours, baseline] = await warmInTurns(
      run.rounds,
      sizes.map((measures) => atRest(measures[name], run)),
    );
    return { ours, baseline };
  }
  for (const name of ['proofs', 'statuses']) yield { work: `${at} ${name}`, ...(await atBothSizes(name)), ...asFast };
  const [startUps] = await warmInTurns(run.rounds, [atRest(() => restart(stack), run)]);
  yield { work: `${at} start-up of the slower server`, ours: startUps, baseline: 3000, unit: ' ms', atMost: 1 };
  await tenth.stop();

  const fresh = await catchUp(stack, many * ANCHORS_PER_CHAIN);
  const limit = { baseline: 400, unit: ' MB', atMost: 1 };
  yield { work: `${at} the log's peak memory`, ours: memory[0](), ...limit };
  yield { work: `${at} the mirror's`, ours: memory[1](), ...limit };
  yield { work: 'A new mirror catching up', ours: fresh.rate, baseline: run.found.anchors, unit: '/s', atLeast: 1 };
  yield { work: 'Its peak memory', ours: fresh.memory, ...limit };
  yield await anchorDiskRow(stack, 'ten in a chain');
}
