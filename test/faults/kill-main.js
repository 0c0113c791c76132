import { Command } from 'commander';
import { wholeNumber } from '../support/options.js';
import { killRounds } from './kill.js';

const { rounds } = new Command('npm run kill-test --')
  .description('Kill a log and its mirror under load, again and again. Exits 1 if a promise is broken.')
  .option('--rounds <count>', 'how many times', wholeNumber, 100)
  .parse()
  .opts();

const stops = [];
const report = (round, victims, count) =>
  console.log(`round ${round}: killed ${victims.join(' and ')}, ${count} writes`);
try {
  const { broken, acknowledged, checkpoints } = await killRounds(
    { teardown: (stop) => stops.push(stop) },
    rounds,
    report,
  );
  for (const promise of broken) console.log(promise);
  console.log(
    `${rounds} rounds, ${acknowledged} writes acknowledged, ${checkpoints} checkpoints, ${broken.length} violations`,
  );
  process.exitCode = broken.length > 0 ? 1 : 0;
} finally {
  await Promise.all(stops.map((stop) => stop()));
}
