import { Command } from 'commander';
import { wholeNumber } from '../support/options.js';
import { simulate } from './run.js';
import { FAULTS, SHARED_FAULTS } from './world.js';

const { seeds, first, shared, json } = new Command('npm run simulate --')
  .description('Run a log and three witnesses over stores and a network that fail. Exits 1 if a promise is broken.')
  .option('--seeds <count>', 'how many runs', wholeNumber, 300)
  .option('--first <seed>', 'the seed of the first run', wholeNumber, 1)
  .option('--shared', 'several processes on each of some databases')
  .option('--json', 'print the totals as JSON')
  .parse()
  .opts();

const totals = { seeds, checkpoints: 0, acknowledged: 0, violations: [], faults: {} };
for (const fault of shared ? SHARED_FAULTS : FAULTS) totals.faults[fault] = 0;

for (let seed = first; seed < first + seeds; seed++) {
  const { violations, counts, released, acknowledged } = await simulate(seed, { shared }).catch((cause) => {
    throw new Error(`seed ${seed} could not be run to its end`, { cause });
  });
  totals.checkpoints += released.length;
  totals.acknowledged += acknowledged;
  for (const [fault, count] of Object.entries(counts)) totals.faults[fault] = (totals.faults[fault] ?? 0) + count;
  for (const { kind, detail, at } of violations.slice(0, 3)) {
    totals.violations.push(`seed ${seed}, at ${at} ms, ${kind}: ${detail}`);
  }
}

if (json) console.log(JSON.stringify(totals));
else {
  const { faults, checkpoints, acknowledged, violations } = totals;
  for (const [fault, count] of Object.entries(faults)) console.log(`${String(count).padStart(8)}  ${fault}`);
  for (const violation of violations) console.log(violation);
  console.log(
    `${seeds} seeds, ${checkpoints} checkpoints released, ${acknowledged} leaves acknowledged, ${violations.length} violations`,
  );
}
process.exitCode = totals.violations.length > 0 ? 1 : 0;
