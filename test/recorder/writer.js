// A recorder in a process of its own, which calls a tool until it is killed or, with a count, that often.
import { writeSync } from 'node:fs';
import { parsePolicy, Recorder } from '../../dist/src/index.js';

const [options, count = Infinity] = process.argv.slice(2).map((text) => JSON.parse(text));
const say = (line) => writeSync(1, `${line}\n`);
const recorder = await Recorder.open({ ...options, log: { ...options.log, policy: parsePolicy(options.log.policy) } });
const tool = recorder.guard({ name: 'pay', consequence: 'transfer' }, (_, { actionId }) => void say(`ran ${actionId}`));
let calls = 0;
const work = async () => {
  while (calls++ < count) await tool(calls).catch((error) => say(`refused ${error.code}`));
};
await Promise.all([work(), work(), work()]);
say('waiting');
await process.stdin.toArray();
await recorder.close();
