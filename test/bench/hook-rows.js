// `anchorlog hook` against `node -e 0`, each as a new process, on a long chain. A call's request waits for its receipt,
// and so does its outcome. A session's start waits for the chain's gateway.
import { join } from 'node:path';
import { parsePolicy, Recorder } from '../../dist/src/index.js';
import { after, before, END } from '../hook/events.js';
import { ANCHORLOG, output, run as runProgram, scratch } from '../support/commands.js';
import { range } from '../support/log-harness.js';
import { startWithSettings } from './rotation-rows.js';
import { warmInTurns } from './table.js';

export async function* hooks(run) {
  const { stack, env } = await startWithSettings();
  const [file, calls] = [join(scratch(), 'coding.jsonl'), run.scaled(100_000)];
  const log = { url: stack.log.url, token: stack.log.token, policy: parsePolicy(stack.policy) };
  const recorder = await Recorder.open({ file, chain: 'coding', log, actor: { type: 'agent', id: 'coding' } });
  const tool = recorder.guard({ name: 'Bash', consequence: 'execute' }, () => 'done');
  for (let left = calls; left > 0; left -= 500) await Promise.all(range(Math.min(left, 500), (at) => tool({ at })));
  await recorder.close();

  async function milliseconds(program, args, event) {
    const start = performance.now();
    await output(runProgram(program, args, { env, input: JSON.stringify(event) }));
    return performance.now() - start;
  }
  const hook = (event) => () => milliseconds(ANCHORLOG, ['hook', '--chain', 'coding', '--file', file], event);
  const [baseline, cold, , , request, outcome] = await warmInTurns(Math.ceil(5 * run.rounds * Math.min(run.scale, 1)), [
    () => milliseconds(process.execPath, ['-e', '0']),
    ...[{ ...END, hook_event_name: 'SessionStart' }, before('a'), after('a'), before('b'), after('b'), END].map(hook),
  ]);
  const records = (2 * calls).toLocaleString('en-US');
  const row = (work, ours) => ({ work, ours, baseline, unit: ' ms', atMost: 5 });
  yield row(`\`hook\` before a tool, after ${records} records, against bare Node`, request);
  yield row('`hook` after a tool', outcome);
  yield row('A `hook` that must start the gateway', cold);
  await stack.stop();
}
