// The follower on a file that is rotated as fast as it can anchor, and `verify` of one day in the middle of a long chain.
// A day is 43,200 anchors, one for each two seconds. The chain is a plain one, whose heads are quick to make here.
import { once } from 'node:events';
import { appendFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { nextLinesHead } from '../../dist/proofs/profiles/lines.js';
import { formatPosition } from '../../dist/proofs/verdict/placing/position-file.js';
import { timeText } from '../support/clocks.js';
import { ANCHORLOG, launch, scratch, until } from '../support/commands.js';
import { range } from '../support/log-harness.js';
import { call } from '../support/servers.js';
import { peakOfVerify, timed } from './record-rows.js';
import { Stack } from './stack.js';
import { inTurns } from './table.js';

const lineAt = (at) => `2026-09-21T09:00:00Z GET /orders/${at} 200`.padEnd(100, '.');
const textOf = (from, count) => range(count, (at) => `${lineAt(from + at)}\n`).join('');

export async function startWithSettings() {
  const stack = await Stack.start({ witnessed: true });
  const { url, token } = stack.log;
  const policy = join(scratch(), 'policy');
  writeFileSync(policy, stack.policy);
  return {
    stack,
    env: { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: policy },
  };
}

export async function* follower(run) {
  const { stack, env } = await startWithSettings();
  const [file, step] = [join(scratch(), 'app.log'), run.scaled(300_000)];
  const command = ['--import', new URL('peak-memory.js', import.meta.url).href, ANCHORLOG];
  const child = launch(process.execPath, [...command, 'anchor', file, '--follow', '--profile', 'lines'], { env });
  let printed = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (printed += chunk));
  await until(() => printed.includes('Waiting'), 'the follower');
  const text = textOf(0, step);
  const ours = await timed(10 * step, async () => {
    for (let day = 1; day <= 10; day++) {
      appendFileSync(file, `day ${day}\n${text}`);
      await until(() => printed.includes(` ${step + 1} records of app.log${day > 1 ? `#${day}` : ''} `), `day ${day}`);
      renameSync(file, `${file}.${day}`);
    }
  });
  child.kill();
  await once(child, 'close');
  yield {
    work: 'Lines of 100 bytes that a follower anchors, over ten rotations',
    ours,
    baseline: 50_000,
    unit: '/s',
    atLeast: 1,
  };
  yield { work: 'Its peak memory', ours: Number(/peak (\S+)/.exec(printed)[1]), baseline: 150, unit: ' MB', atMost: 1 };
  await stack.stop();
}

export async function* period(run) {
  const { stack, env } = await startWithSettings();
  const [total, day, folder] = [run.scaled(10_000_000), run.scaled(43_200), scratch()];
  const chains = { long: { length: 0 }, day: { length: 0 } };
  /** Anchors each of `count` more lines, and returns a time after them and before any later anchor. */
  async function grow(chain, count) {
    const state = chains[chain];
    for (let left = count; left > 0; left -= 10_000) {
      const json = range(Math.min(left, 10_000), () => {
        state.head = nextLinesHead(state.head, Buffer.from(lineAt(state.length)));
        return { chain, profile: 'lines', length: ++state.length, head: Buffer.from(state.head).toString('hex') };
      });
      // The log refuses a batch while its mirror is far behind.
      await until(
        async () => (await call(`${stack.log.url}/v1/anchors`, { token: stack.log.token, json })).status === 200,
      );
    }
    await sleep(1000);
    const time = timeText(Math.floor(Date.now() / 1000));
    await sleep(1000);
    return time;
  }
  const save = (name, from, count) => {
    writeFileSync(join(folder, name), textOf(from, count));
    return join(folder, name);
  };

  const tenth = Math.floor(total / 10);
  const early = await grow('long', tenth);
  const since = await grow('long', 4 * tenth);
  writeFileSync(
    join(folder, 'part.position'),
    formatPosition({ chain: 'long', first: 5 * tenth + 1, head: chains.long.head }),
  );
  const asOf = await grow('long', day);
  await grow('long', total - chains.long.length);
  await grow('day', day);

  const calls = [
    [save('day', 0, day), '--chain', 'day'],
    [save('part', 5 * tenth, day), '--chain', 'long', '--since', since, '--as-of', asOf],
  ];
  const milliseconds = async (args) => 1000 / (await timed(1, () => peakOfVerify(args, env)));
  const [baseline, ours] = await inTurns(
    run.rounds,
    calls.map((args) => () => milliseconds(args)),
  );
  const anchors = (count) => `${count.toLocaleString('en-US')} anchors`;
  yield {
    work: `\`verify\` of one day among ${anchors(total)}, against that day alone`,
    ours,
    baseline,
    unit: ' ms',
    atMost: 2,
  };
  const whole = await peakOfVerify([save('early', 0, tenth), '--chain', 'long', '--as-of', early], env);
  const work = `Its peak memory for the first ${anchors(tenth)}, against one day`;
  yield { work, ours: whole, baseline: await peakOfVerify(calls[0], env), unit: ' MB', atMost: 2 };
  rmSync(folder, { recursive: true });
  await stack.stop();
}
