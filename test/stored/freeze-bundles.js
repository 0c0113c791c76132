// `node test/stored/freeze-bundles.js RELEASE NAME` has the built release in the folder RELEASE anchor for some days and make
// bundles. It saves them with that release's own verdicts, for bundles.test.js. Its keys guard nothing.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { jsonLines } from '../support/chains.js';
import { fileOf, folderOf } from '../support/cli.js';
import { chainAt, DAY, HOUR, shiftedClock, timeText } from '../support/clocks.js';
import { output, run, scratch, serve } from '../support/commands.js';
import { makeToken, ORIGIN, policyText, whenReady } from '../support/servers.js';
import { pack } from './pack.js';

const [release, name] = process.argv.slice(2);
if (!name) throw new Error("give the release's folder and a name");
const [ANCHORLOG, WITNESS] = ['dist/src/cli/main.js', 'dist/witness/main.js'].map((path) => resolve(release, path));

const NIGHTS = 6;
const clock = shiftedClock(-10 * DAY);
const start = clock.now();
const hoursBefore = (night) => [2, 1].map((hours) => start + night * DAY - hours * HOUR);
// Each night adds two records to "daily", and from the fifth night on to "later" too.
const daily = chainAt('daily', [...Array(NIGHTS).keys()].flatMap(hoursBefore));
const later = chainAt('later', [4, 5].flatMap(hoursBefore));
const asOf = timeText(start + DAY + 12 * HOUR);

const folder = folderOf({
  'whole/daily.jsonl': daily,
  'whole/later.jsonl': later,
  'cut/daily.jsonl': daily.slice(0, 10),
  'cut/later.jsonl': later.slice(0, 2),
  'withheld/daily.jsonl': daily,
  'as-of/daily.jsonl': daily.slice(0, 4),
  'as-of-cut/daily.jsonl': daily.slice(0, 2),
  'edited/daily.jsonl': jsonLines(daily).replace('order/3', 'order/0'),
  'edited/later.jsonl': later,
});

const teardowns = [];
try {
  const t = { teardown: (end) => teardowns.push(end) };
  const [logFolder, witnessFolder] = ['log', 'witness'].map((place) => join(scratch(), place));
  const log = { vkey: await output(run(ANCHORLOG, ['init', logFolder, '--origin', ORIGIN], { clock })) };
  const witness = { name: 'w', vkey: await output(run(WITNESS, ['init', witnessFolder, '--name', 'w.example.org'])) };
  await output(run(WITNESS, ['add-log', witnessFolder, log.vkey]));
  writeFileSync(join(folder, 'policy'), policyText(log, [witness]));
  witness.url = (await serve(t, WITNESS, witnessFolder, { clock })).url;
  writeFileSync(join(logFolder, 'policy'), policyText(log, [witness]));
  log.url = (await serve(t, ANCHORLOG, logFolder, { clock })).url;
  await whenReady(log);

  const operatorToken = readFileSync(join(logFolder, 'operator.token'), 'utf8').trim();
  const env = {
    ANCHORLOG_TOKEN: await makeToken({ ...log, operatorToken }, 'acme'),
    ANCHORLOG_TENANT: 'acme',
    ANCHORLOG_URL: log.url,
    ANCHORLOG_POLICY: fileOf(policyText(log, [witness])),
  };
  const command = (...args) => run(ANCHORLOG, args, { env, clock, cwd: folder });
  for (let night = 0; night < NIGHTS; night++) {
    clock.shiftTo((night - 10) * DAY);
    await output(command('anchor', fileOf(daily.slice(0, 2 * night + 2))));
    if (night >= 4) await output(command('anchor', fileOf(later.slice(0, 2 * night - 6))));
  }
  clock.shiftTo((NIGHTS - 11) * DAY + HOUR);
  const nonce = '0123456789abcdef';
  await output(command('bundle', '--out', 'plain.bundle', '--nonce', nonce));
  await output(command('bundle', '--out', 'as-of.bundle', '--as-of', asOf));

  const verdicts = {};
  for (const [bundle, options] of Object.entries({ plain: ['--nonce', nonce], 'as-of': ['--as-of', asOf] })) {
    const subjects = [
      ...['whole', 'cut', 'as-of', 'as-of-cut', 'edited'].map((it) => `verify ${it}/daily.jsonl --chain daily`),
      ...['whole', 'cut'].map((it) => `verify ${it}/later.jsonl --chain later`),
      ...['whole', 'cut', 'withheld', 'as-of', 'as-of-cut', 'edited'].map((it) => `audit ${it}`),
    ];
    for (const subject of subjects) {
      const args = [...subject.split(' '), '--bundle', `${bundle}.bundle`, ...options];
      const { code, stdout } = await command(...args, '--json');
      const { verdict, reason, covered, missing } = JSON.parse(stdout);
      verdicts[args.join(' ')] = { code, verdict, reason, covered, missing };
    }
  }
  writeFileSync(join(folder, 'verdicts.json'), JSON.stringify(verdicts));
  mkdirSync(join(import.meta.dirname, 'bundles'), { recursive: true });
  writeFileSync(join(import.meta.dirname, `bundles/${name}.json.gz`), pack(folder), { flag: 'wx' });
} finally {
  await Promise.all(teardowns.map((end) => end()));
}
