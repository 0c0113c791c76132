import t from 'tap';
import { refuses } from '../../support/cli.js';
import { anchorlog, output, witnessCommand } from '../../support/commands.js';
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
