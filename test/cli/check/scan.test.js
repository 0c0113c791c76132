import t from 'tap';
import { anchorRecords, chainOf, fileOf, verifyJson } from '../../support/cli.js';
import { anchorlog, until } from '../../support/commands.js';
import { policyText, startStack } from '../../support/servers.js';

const stack = await startStack(t, { witnesses: [{ name: 'keeper', mode: 'checkpoint' }, { name: 'mirror' }] });
const { log, witnesses } = stack;
const records = chainOf('ach_1', 300);
await anchorRecords(stack, records, '--every', 1);

const policyOf = (...args) => fileOf(policyText(log, ...args));
const alone = ['--policy', policyOf([witnesses[0]])];
const beside = ['--policy', policyOf(witnesses, 'keeper')];
const scan = (file, ...args) => verifyJson(stack, file, 'ach_1', '--scan', ...args);
const warningOf = async (...args) => (await anchorlog(['policy', 'show', policyOf(...args)])).stderr;

t.test('a witness that holds only checkpoints', async (t) => {
  t.has(await verifyJson(stack, records, 'ach_1', ...alone), { code: 3, reason: 'no-answer' });
  t.has(await scan(records, ...alone), { code: 0, covered: 300, answered: [log.origin, 'keeper'] });
  t.has(await scan(records.slice(0, 256), ...alone), { code: 1, reason: 'truncated' });
  t.has(await scan(chainOf('ach_1', 300, { task_id: 'forged' }), ...alone), { code: 1, reason: 'replaced' });
  t.has(await scan(records), { code: 0, as_of: null, answered: [log.origin, 'keeper', 'mirror'] });
});

t.test('policy warns of a quorum that needs no mirror', async (t) => {
  t.equal(await warningOf(witnesses, 'all'), '');
  t.match(await warningOf(witnesses, 'any'), /can be met without a mirror, by keeper/);
});

t.test('with the log off, only a mirror has the leaves', async (t) => {
  await log.stop();
  const stopped = Date.now();
  t.has(await scan(records, ...alone), { code: 3, reason: 'no-answer' });
  t.has(await scan(records, ...beside), { code: 0, silent: [log.origin] });
  await until(() => Date.now() > stopped + 1000, 'the next second');
  t.has(await scan(records, ...beside, '--max-age', '0'), { code: 3, reason: 'stale' });

  await witnesses[1].stop();
  t.match(await warningOf(witnesses, 'all'), /may be met without a mirror: mirror could not be asked/);
});
