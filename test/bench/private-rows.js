// `verify` of one file of lines, as a private chain against a plain one, each with an anchor at every thousandth line.
// Short lines are the worst case, since a private chain's extra work is the same for a record of any size.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { nextLinesHead } from '../../dist/proofs/profiles/lines.js';
import { anchorlog, output, scratch } from '../support/commands.js';
import { range } from '../support/log-harness.js';
import { call } from '../support/servers.js';
import { peakOfVerify, timed } from './record-rows.js';
import { atRest, Stack } from './stack.js';
import { inTurns } from './table.js';

const lineAt = (at) => `2026-09-21T09:00:00Z GET /orders/${at} 200`.padEnd(100, '.');

export async function* privateChains(run) {
  const stack = await Stack.start({ witnessed: true });
  const { url, token } = stack.log;
  const [file, policy] = ['lines', 'policy'].map((name) => join(scratch(), name));
  writeFileSync(policy, stack.policy);
  const env = { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: policy };
  const anchor = (chain) =>
    output(anchorlog(['anchor', file, '--chain', chain, '--profile', 'lines', '--every', 1000], { env }));
  const head = Buffer.from(nextLinesHead(undefined, Buffer.from(lineAt(0)))).toString('hex');
  await call(`${url}/v1/anchors`, { token, json: { chain: 'plain', profile: 'lines', length: 1, head } });

  const step = run.scaled(300_000);
  const grow = (part) => appendFileSync(file, range(step, (at) => `${lineAt(part * step + at)}\n`).join(''));
  grow(0);
  await anchor('private');
  const early = await peakOfVerify([file, '--chain', 'private'], env);
  for (let part = 1; part < 10; part++) grow(part);
  await Promise.all(['plain', 'private'].map(anchor));

  let peak = 0;
  const measures = [
    () => peakOfVerify([file, '--chain', 'plain'], env),
    async () => (peak = Math.max(peak, await peakOfVerify([file, '--chain', 'private'], env))),
  ];
  const [baseline, ours] = await inTurns(
    run.rounds,
    measures.map((verify) => atRest(() => timed(step * 10, verify), run)),
  );
  const work = `\`verify\` of ${(step * 10).toLocaleString('en-US')} private lines of 100 bytes, against plain ones`;
  yield { work, ours, baseline, unit: '/s', atLeast: 0.7 };
  yield { work: 'Its peak memory, against a tenth of the file', ours: peak, baseline: early, unit: ' MB', atMost: 1.5 };
  rmSync(file);
  await stack.stop();
}
