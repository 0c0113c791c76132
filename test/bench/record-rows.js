// The rows that have the bare loop as their baseline. `verify` and the hosted chains get records of 1.1 kB, which the
// loop only parses, canonicalises and hashes.
import { rmSync, writeFileSync } from 'node:fs';
import { appendFile } from 'node:fs/promises';
import { join } from 'node:path';
import { jsonLines, linkAat } from '../support/chains.js';
import { ANCHORLOG, output, run as runProgram, scratch } from '../support/commands.js';
import { call } from '../support/servers.js';
import { sendBatches } from './peer-rows.js';
import { atRest, Stack } from './stack.js';
import { inTurns } from './table.js';
import { auditRecord } from './work.js';

const ANCHOR_EVERY = 1000;

/** Writes a chain, and anchors every thousandth record. */
export async function writeChain(path, length, log) {
  const heads = [];
  for (let written = 0; written < length; written = heads.at(-1).length) {
    const count = Math.min(ANCHOR_EVERY, length - written);
    const records = linkAat(
      Array.from({ length: count }, (_, offset) => auditRecord(written + offset + 1)),
      heads.at(-1)?.head,
    );
    // Without a turn of the event loop, `fetch` would not see that the log has closed its idle connection.
    await appendFile(path, jsonLines(records));
    heads.push({ chain: 'ach_1', profile: 'aat-ref-1', length: written + count, head: records.at(-1).hash });
  }
  const { status } = await call(`${log.url}/v1/anchors`, { token: log.token, json: heads });
  if (status !== 200) throw new Error(`the log answered ${status} to the chain's anchors`);
}

export async function timed(count, work) {
  const start = performance.now();
  await work();
  return (count * 1000) / (performance.now() - start);
}

/** Runs a command, which must succeed, and gives its peak memory in MB. */
export async function peakOf(args, env) {
  const preload = ['--import', join(import.meta.dirname, 'peak-memory.js')];
  const { code, stdout, stderr } = await runProgram(process.execPath, [...preload, ANCHORLOG, ...args], { env });
  if (code !== 0) throw new Error(`${args[0]} exited ${code}: ${stdout.slice(0, 2000)}${stderr}`);
  return Number(/^peak (.*)$/m.exec(stderr)[1]);
}

export const peakOfVerify = (args, env) => peakOf(['verify', ...args], env);

export function hostedRate(logs, { scaled }) {
  const shape = { turns: 12, items: scaled(1000) };
  let sequence = 0;
  const unlinked = () => ({ ...auditRecord(++sequence), chain_id: undefined, sequence: undefined });
  const body = () => JSON.stringify(Array.from({ length: shape.items }, unlinked));
  return sendBatches(logs, (lane) => `/v1/chains/hosted-${lane}/records`, shape, body);
}

export async function* records(run) {
  const stack = await Stack.start({ witnessed: true });
  const [folder, length] = [scratch(), run.scaled(1_000_000)];
  const [file, policy] = [join(folder, 'chain.jsonl'), join(folder, 'policy')];
  writeFileSync(policy, stack.policy);
  await writeChain(file, length, stack.log);

  let peak = 0;
  const verify = async () =>
    (peak = Math.max(peak, await peakOfVerify([file, '--policy', policy, '--tenant', 'acme', '--chain', 'ach_1'])));
  const measures = [
    () => timed(length, () => output(runProgram(join(import.meta.dirname, 'bare-loop.js'), [file]))),
    () => timed(length, verify),
    () => hostedRate([stack.log], run),
  ];
  const [baseline, verified, hosted] = await inTurns(
    run.rounds,
    measures.map((measure) => atRest(measure, run)),
  );
  const count = length.toLocaleString('en-US');
  yield { work: `\`verify\` of ${count} records`, ours: verified, baseline, unit: '/s', atLeast: 2.2 };
  yield { work: 'Its peak memory', ours: peak, baseline: 200, unit: ' MB', atMost: 1 };
  yield { work: 'Hosted records in batches, cosigned', ours: hosted, baseline, unit: '/s', atLeast: 0.5 };
  rmSync(file);
  await stack.stop();
}
