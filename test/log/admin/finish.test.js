import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../../runner/modes.js';
import { refuses } from '../../support/cli.js';
import { anchorlog, output, witnessCommand } from '../../support/commands.js';
import { fill } from '../../support/maintenance.js';
import { levelOnly } from '../../support/postgres.js';
import { startStack, whenReady } from '../../support/servers.js';

t.test('a rotation does not end until a quorum has the new key', async (t) => {
  const modes = [{ name: 'a' }, { name: 'b', mode: 'checkpoint' }, { name: 'c' }];
  const { log, witnesses } = await startStack(t, { witnesses: modes, quorum: 2 });
  await log.stop();
  const vkey = await output(anchorlog(['rotate-key', log.folder]));
  const finish = () => anchorlog(['rotate-key', log.folder, '--finish']);
  const give = ({ folder }) => output(witnessCommand(['add-log', folder, vkey]));
  await witnesses[2].takeDown();
  await give(witnesses[0]);
  refuses(t, await finish(), /b lacks the key; c cannot be reached/);
  await give(witnesses[1]);
  t.equal(await output(finish()), vkey);
  await whenReady(await log.start());
});

const skip = fullOnly.skip || levelOnly.skip;

t.test('a store that is lost before the new key has signed is recovered without the old key', { skip }, async (t) => {
  const stack = await startStack(t);
  const { log, witness } = stack;
  await fill(stack, 0, 3);
  await log.stop();
  await output(witnessCommand(['add-log', witness.folder, await output(anchorlog(['rotate-key', log.folder]))]));
  await output(anchorlog(['rotate-key', log.folder, '--finish']));
  await output(witnessCommand(['remove-key', witness.folder, log.vkey]));
  const retired = readdirSync(log.folder).find((name) => name.includes('retired'));
  for (const name of [retired, 'store']) rmSync(join(log.folder, name), { recursive: true });

  const recover = (...flags) => anchorlog(['recover', log.folder, '--from', witness.url, ...flags]);
  const id = log.vkey.split('+')[1];
  for (const flags of [[], ['--retired-key', '00000000']])
    refuses(t, await recover(...flags), new RegExp(`Unless that was stolen, give --retired-key ${id}`));
  t.match(await recover('--retired-key', id), { stdout: /^Recovered \d+ leaves/ });
  await whenReady(await log.start());
});
