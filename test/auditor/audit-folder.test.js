import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { listFolder } from '../../dist/src/auditor/list-folder.js';
import { auditFolder, parsePolicy } from '../../dist/src/index.js';
import { aatChain } from '../support/chains.js';
import { anchorRecords, folderOf } from '../support/cli.js';
import { scratch } from '../support/commands.js';
import { startStack } from '../support/servers.js';

const stack = await startStack(t);
const [first, second] = ['first', 'second'].map((chain_id) => aatChain(3, { chain_id }));
for (const records of [first, second]) await anchorRecords(stack, records);
const options = { policy: parsePolicy(stack.policy), tenant: 'acme' };

t.test('the library audits a folder as the command does', async (t) => {
  const whole = await auditFolder(folderOf({ first, second }), options);
  t.strictSame([whole.verdict, whole.missing_chains], ['verified', []]);
  t.hasStrict(await auditFolder(folderOf({ first, second: second.slice(0, 2) }), options), { reason: 'truncated' });
  const { reason, missing_chains } = await auditFolder(folderOf({ first }), { ...options, expect: ['second'] });
  t.strictSame([reason, missing_chains.map(({ name, length }) => [name, length])], ['missing-chain', [['second', 3]]]);
});

t.test('a file that grows after it was listed is read to its end', async (t) => {
  for (const more of ['b', 'b'.repeat(300_000)]) {
    const folder = folderOf({ live: 'a\n' });
    const [file] = (await listFolder(folder)).files;
    appendFileSync(join(folder, 'live'), more);
    let text = '';
    for await (const chunk of file.open()) text += Buffer.from(chunk);
    t.equal(text, `a\n${more}`);
  }
});

t.test('a wrong call is an error with a code', async (t) => {
  await t.rejects(auditFolder(join(scratch(), 'absent'), options), { code: 'no-file' });
  for (const wrong of [
    { vocabulary: { version: '1', event_types: ['a'] } },
    { expect: 'first' },
    { exclude: '*' },
    { policy: undefined },
    { tenant: undefined },
    { policy: stack.policy },
  ]) {
    await t.rejects(auditFolder(folderOf({ first }), { ...options, ...wrong }), { code: 'bad-argument' });
  }
});
