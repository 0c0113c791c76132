// A process of noisy-rows.js. Two agents, one anchored and one hosted, each make a guarded call every 100 ms with the
// recorder's default settings. Each message starts or stops them, and is answered with the counts so far.
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parsePolicy, Recorder } from '../../dist/src/index.js';
import { AGENT, PRINCIPAL } from '../support/recorders.js';

const [{ url, token, policy, folder }] = await once(process, 'message');
const tools = [];
for (const [chain, hosted] of Object.entries({ anchored: false, hosted: true })) {
  const log = { url, token, policy: parsePolicy(policy), hosted };
  const recorder = await Recorder.open({ file: join(folder, chain), chain, log, actor: AGENT, onBehalfOf: PRINCIPAL });
  tools.push(recorder.guard({ name: 'refund', consequence: 'transfer' }, () => 'sent'));
}

const counts = { calls: 0, refused: 0 };
let [isOn, agents] = [false, []];
async function agent(tool) {
  for (; isOn; await sleep(100))
    await tool({ cents: ++counts.calls }).catch(({ message }) => (counts.refused++, console.error(message)));
}
process.on('disconnect', () => process.exit());
process.on('message', async (order) => {
  isOn = order === 'start';
  if (isOn) agents = tools.map(agent);
  else await Promise.all(agents);
  process.send(counts);
});
process.send(counts);
