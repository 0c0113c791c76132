import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { recoverLog } from '../../dist/src/log/admin/recover.js';
import { checkWitness } from '../../dist/witness/maintenance.js';
import { anchorlog, until, witnessCommand } from '../support/commands.js';
import { flipInWriteAheadLog } from '../support/maintenance.js';
import { confirmTokens, startStack, whenReady } from '../support/servers.js';
import { Customer } from './customer.js';

const stack = await startStack(t);
const { log, witness } = stack;
const customer = new Customer(stack);

/** Damages the commit that holds the last leaf, which is the one that an audit adds. */
const flipLastLeaf = ({ folder }) => flipInWriteAheadLog(join(folder, 'store'), (bytes) => bytes.lastIndexOf('audit '));

await t.test('a second process on a folder is refused, and does the first no harm', async (t) => {
  const [secondLog, secondWitness] = await Promise.all([
    anchorlog(['serve', log.folder, '--listen', '127.0.0.1:0']),
    witnessCommand(['serve', witness.folder, '--listen', '127.0.0.1:0']),
    customer.load({ count: 10 }),
  ]);
  for (const second of [secondLog, secondWitness]) t.match(second, { code: 2, stderr: /is locked: another process/ });
  await customer.load({ count: 2 });
  t.equal(customer.acknowledged.length, 72);
  await log.stop('SIGKILL');
  await whenReady(await log.start());
  t.strictSame(await customer.audit(), []);
});

await t.test('a log with a flipped bit in its write-ahead log signs nothing until it has recovered', async (t) => {
  await log.stop('SIGKILL');
  flipLastLeaf(log);
  await t.rejects(log.start(), /is damaged: it has lost the last \d+ of its \d+ commits/);

  // As after a power cut, the store no longer knows what it has lost. Only its witness does.
  writeFileSync(join(log.folder, 'store', 'COMMITS'), '');
  await log.start();
  t.equal(await customer.write(), 503);
  t.match(await until(() => log.logs.find(({ msg }) => /^halted/.test(msg)), 'the halt'), { code: 'stale' });
  await log.stop();

  t.match(await recoverLog(log.folder, { from: witness.url }), { from: 72, to: 73 });
  await whenReady(await confirmTokens(await log.start()));
  t.strictSame(await customer.audit(), []);
});

await t.test('the audit itself notices a lost leaf and a fork', async (t) => {
  const misled = new Customer(stack);
  misled.acknowledged.push({ index: 0, mark: 'never sent' });
  misled.checkpoints.add(`1 ${'A'.repeat(43)}=`);
  const each = (server) => [
    `leaf 0 of the ${server} is not the one that was acknowledged`,
    `the ${server} does not extend the checkpoint of size 1`,
  ];
  t.strictSame(await misled.audit(), [...each('log'), ...each('witness')]);
});

await t.test(
  'a witness with a flipped bit in its write-ahead log does not go on without what it cosigned',
  async (t) => {
    await witness.stop('SIGKILL');
    flipLastLeaf(witness);
    await t.rejects(witness.start(), /is damaged: it has lost/);
    t.match(await checkWitness(witness.folder, { repair: true }), [{ state: 'damaged', advice: /new key/ }]);
  },
);
