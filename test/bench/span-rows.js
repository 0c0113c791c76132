// OpenTelemetry's spans into a real gateway, whose chain a real log and witness anchor. Four senders post batches of 512,
// the SDKs' default, in protobuf. Of four spans, two are of tools, one of a model and one of an agent, all with content.
// A million spans replace the keys that the gateway remembers twice over, so its memory has levelled off.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startGateway } from '../gateway/running.js';
import { batchMaker, PROTOBUF } from '../otlp/exports.js';
import { scratch } from '../support/commands.js';
import { timed } from './record-rows.js';
import { owner, Stack } from './stack.js';

const [BATCH, SENDERS] = [512, 4];

const fromProc = (pid, name) => (process.platform === 'linux' ? readFileSync(`/proc/${pid}/${name}`, 'utf8') : '');
const peakMegabytes = (pid) => /VmHWM:\s*(\d+)/.exec(fromProc(pid, 'status'))?.[1] * 1024e-6;

/** The time of all the process's threads, which Linux counts in hundredths of a second. */
function cpuMicroseconds(pid) {
  const [user, system] = fromProc(pid, 'stat').split(') ').at(-1).split(' ').slice(11, 13);
  return (Number(user) + Number(system)) * 10_000;
}

async function expect(status, answer) {
  const response = await answer;
  const body = await response.text();
  if (response.status !== status) throw new Error(`the gateway answered ${response.status}: ${body}`);
  return body;
}

export async function* spans(run) {
  const stack = await Stack.start({ witnessed: true });
  const policy = join(scratch(), 'policy');
  writeFileSync(policy, stack.policy);
  const { url, token } = stack.log;
  const env = { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: policy };
  const gateway = await startGateway(owner, { env });

  const nextBatch = batchMaker(BATCH);
  let left = Math.ceil(run.scaled(1_000_000) / BATCH);
  const count = left * BATCH;
  async function send() {
    while (left-- > 0) await expect(200, gateway.post('/v1/traces', nextBatch(), PROTOBUF));
  }
  let slowest = 0;
  async function guard() {
    do {
      const start = performance.now();
      const { action_id } = JSON.parse(await expect(201, gateway.post('/v1/actions', { tool: 'pay' })));
      slowest = Math.max(slowest, performance.now() - start);
      await expect(204, gateway.post(`/v1/actions/${action_id}/outcome`, { state: 'completed' }));
      await sleep(250);
    } while (left > 0);
  }
  const cpuBefore = cpuMicroseconds(gateway.pid);
  const [rate] = await Promise.all([timed(count, () => Promise.all(Array.from({ length: SENDERS }, send))), guard()]);
  const [cpu, peak] = [(cpuMicroseconds(gateway.pid) - cpuBefore) / count, peakMegabytes(gateway.pid)];
  const { records } = JSON.parse(await expect(200, gateway.post('/v1/status', undefined, { method: 'GET' })));
  await gateway.stop();
  if (records < count || (await gateway.verdict()) !== 0) throw new Error(`${count} spans left no verified chain`);

  const work = `${count.toLocaleString('en-US')} spans into the gateway`;
  yield { work, ours: rate, baseline: 5000, unit: '/s', atLeast: 1 };
  yield { work: 'Its CPU time for each', ours: cpu, baseline: 200, unit: ' µs', atMost: 1 };
  yield { work: 'Its peak memory', ours: peak, baseline: 250, unit: ' MB', atMost: 1 };
  yield { work: 'The slowest guarded call meanwhile', ours: slowest, baseline: 5000, unit: ' ms', atMost: 1 };
  rmSync(dirname(gateway.file), { recursive: true });
  await stack.stop();
}
