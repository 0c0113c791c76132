// The rows that hold PostgreSQL against Level, and two processes against one. Only batches are measured. For the
// manual's figures, PostgreSQL was version 15 with its defaults, on the same cores as the servers and the load.
import { anchorRate, entryRate } from './peer-rows.js';
import { atRest, Stack } from './stack.js';
import { inTurns } from './table.js';
import { Chains } from './work.js';

const WORK = [
  ['`/v1/entries`', false, (logs, _chains, run) => entryRate(logs, run)],
  ['`/v1/anchors`, cosigned,', true, anchorRate],
];

export async function* postgres(run) {
  for (const [name, witnessed, rate] of run.postgres ? WORK : []) {
    const stacks = [];
    for (const database of [undefined, run.postgres, run.postgres])
      stacks.push(await Stack.start({ witnessed, database }));
    await stacks[2].addTwin();
    const measures = stacks.map(({ log, twins }) => {
      const chains = new Chains('postgres');
      return atRest(() => rate([log, ...twins], chains, run), run);
    });
    const [level, one, two] = await inTurns(run.rounds, measures);
    yield { work: `${name} on PostgreSQL, against Level`, ours: one, baseline: level, unit: '/s', atLeast: 0.5 };
    yield { work: 'The same with two processes, against one', ours: two, baseline: one, unit: '/s', atLeast: 0.8 };
    for (const stack of stacks) await stack.stop();
  }
}
