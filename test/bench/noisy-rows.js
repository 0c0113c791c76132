// One tenant's receipts beside the loads of noise.js, on a log with its default settings and a mirror. Each load runs
// alone, and then all run at once. A load starts before the tenant does, so it is already under way and unhindered.
//
// The tenant has a client that sends each anchor when it has the receipt of the last, as an agent does. That client
// meets a pause of the log only once, however long it lasts, so a second one sends every 20 ms whatever happens. Both
// connect before they are timed. How long a new connection waits is a row of its own.
// The loads run at the lowest priority, since on a real network they would not use the servers' cores.
import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratch } from '../support/commands.js';
import { ALL_SCOPES } from '../support/hosted.js';
import { range, tagOf } from '../support/log-harness.js';
import { call, makeToken } from '../support/servers.js';
import { drive, open, request } from './load.js';
import { READER_LOADS, TENANT_LOADS } from './noise.js';
import { Stack, watchMemory, whenIdle } from './stack.js';
import { quantile } from './table.js';
import { auditRecord, Chains } from './work.js';

const SCHEDULE_MS = 20;
const KEPT_CONNECTIONS = 16;

/** Starts one of this folder's programs. `ask` sends it a message, and gives its answer. */
function helper(file) {
  const child = fork(join(import.meta.dirname, file));
  const ended = once(child, 'exit');
  const failed = ended.then(() => Promise.reject(new Error(`${file} ended early`)));
  failed.catch(() => {});
  return {
    pid: child.pid,
    ask: async (message) => (child.send(message), (await Promise.race([once(child, 'message'), failed]))[0]),
    end: () => (child.kill(), ended),
  };
}

/** Gives the readers something to read: two bundles of the largest entries, and chains of small and large records. */
async function fill({ url }, token, { scaled }) {
  const post = async (path, json) => {
    const { status, text } = await call(url + path, { token, json });
    if (status !== 200) throw new Error(`the log answered ${status} while it was filled: ${text}`);
  };
  const record = (at, fields) => ({ ...auditRecord(at), chain_id: undefined, sequence: undefined, ...fields });
  const entry = () => randomBytes(scaled(65_535)).fill(1, 0, 1).toString('base64');
  for (let part = 0; part < 4; part++) await post('/v1/entries', range(128, entry));
  await post('/v1/chains/small/records', range(scaled(5000), record));
  const large = (at) => record(at, { task_id: 'large', text: randomBytes(scaled(750_000)).toString('base64') });
  for (let part = 0; part < 4; part++) await post('/v1/chains/large/records', range(10, large));
}

/** The milliseconds from when each anchor was due until its receipt: on new connections, and then on a schedule. */
async function onSchedule(log, chains, seconds) {
  const [free, sent] = [[], []];
  let lanes = 0;
  async function send(due) {
    const lane = free.pop() ?? { chain: ++lanes, connection: await open(log) };
    await lane.connection.send(request(log, '/v1/anchors', chains.next(lane.chain)));
    free.push(lane);
    return performance.now() - due;
  }
  const connecting = await Promise.all(range(KEPT_CONNECTIONS, () => send(performance.now())));
  const start = performance.now();
  for (let due = start; due < start + seconds * 1000; due += SCHEDULE_MS) {
    await sleep(Math.max(0, due - performance.now()));
    sent.push(send(Math.min(due, performance.now())));
    sent.at(-1).catch(() => {});
  }
  const scheduled = await Promise.all(sent).finally(() => free.forEach(({ connection }) => connection.close()));
  return { connecting, scheduled };
}

export async function* noisy(run) {
  const stack = await Stack.start({ witnessed: true });
  const { log, policy } = stack;
  const token = await makeToken(log, 'noisy', [...ALL_SCOPES, 'publish']);
  const [chains, memory, agents] = [new Chains('quiet'), watchMemory(log), helper('guarded-calls.js')];
  await fill(log, token, run);

  async function measure(seconds) {
    await agents.ask('start');
    const [{ times }, scheduled] = await Promise.all([
      drive(log, { connections: 1, seconds }, ({ send }) => send(request(log, '/v1/anchors', chains.next(0)))),
      onSchedule(log, chains, seconds),
    ]);
    return { times, ...scheduled, guarded: await agents.ask('stop') };
  }

  async function beside(names, secondsAlone, seconds) {
    const noise = helper('noise.js');
    try {
      await noise.ask({ url: log.url, token, names, tag: tagOf('small', 'noisy') });
      setPriority(noise.pid, 19);
      await sleep(secondsAlone * 1000);
      const measured = await measure(seconds);
      const answers = JSON.stringify(await noise.ask('count'));
      const peak = memory();
      console.error(`${answers}; longest receipt ${Math.round(quantile(measured.scheduled, 1))} ms; ${peak | 0} MB`);
      return { ...measured, peak };
    } finally {
      await noise.end();
    }
  }

  try {
    await agents.ask({ url: log.url, token: log.token, policy, folder: scratch() });
    await measure(run.seconds / 2);
    await whenIdle(run);
    const idle = await measure(run.seconds * 2);
    const p99 = (measured, which) => quantile(measured[which], 0.99);
    const row = (work, measured, which) => ({
      ...{ work, ours: p99(measured, which), baseline: p99(idle, which) },
      ...{ unit: ' ms', atMost: 5 },
    });

    const names = Object.keys({ ...TENANT_LOADS, ...READER_LOADS });
    const runs = [];
    for (const name of names.filter((one) => run.loads?.includes(one) ?? true)) {
      runs.push(await beside([name], run.seconds / 5, run.seconds));
      yield row(`99th percentile of receipts beside ${name}`, runs.at(-1), 'times');
    }
    const all = await beside(names, run.seconds * 2, run.seconds * 5);
    yield row('Beside all at once', all, 'times');
    yield row('The same, for receipts asked for every 20 ms', all, 'scheduled');
    yield row('The same, for the first receipt on a new connection', all, 'connecting');
    const { calls, refused } = all.guarded;
    yield {
      work: `Guarded calls that were answered, of ${calls}`,
      ours: calls - refused,
      baseline: calls,
      unit: '',
      atLeast: 1,
    };
    const peak = Math.max(...[...runs, all].map(({ peak }) => peak));
    yield { work: "The log's peak memory", ours: peak, baseline: 400, unit: ' MB', atMost: 1 };
  } finally {
    await agents.end();
  }
  await stack.stop();
}
