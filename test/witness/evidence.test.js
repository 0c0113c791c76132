import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { refuses } from '../support/cli.js';
import { output, scratch, witnessCommand } from '../support/commands.js';
import { anchorLeaf, HandMadeLog, plainLeaves, sha256 } from '../support/hand-made-log.js';
import { startWitness } from '../support/servers.js';

t.test('evidence lists what a running witness refused', async (t) => {
  const witness = await startWitness(t);
  const list = (...args) => witnessCommand(['evidence', witness.folder, ...args]);
  t.match(await output(list()), /no evidence/);

  const forked = await HandMadeLog.followed(witness, plainLeaves(5));
  await forked.publish(0, 5);
  await forked.fork(plainLeaves(5, 'other')).addCheckpoint(5, 5);
  // Its file is longer than a config file may be.
  const long = Array.from({ length: 20 }, (_, fill) => Buffer.alloc(65_535, fill));
  const broken = await HandMadeLog.followed(witness, [...long, anchorLeaf(sha256('chain'), 0)]);
  await broken.publish(0, 21);

  const listed = JSON.parse(await output(list('--json')));
  t.same(listed.map(({ kind, origin, size }) => [kind, origin, size]).sort(), [
    ['bad-leaf', broken.origin, 21],
    ['fork', forked.origin, 5],
  ]);
  const { file } = listed.find(({ kind }) => kind === 'fork');
  t.equal(JSON.parse(readFileSync(file, 'utf8')).held, forked.note(5));

  writeFileSync(join(dirname(file), 'fork-0.json'), '{"version": 1, "ti');
  const asJson = await list('--json');
  t.equal(asJson.code, 2);
  t.match(JSON.parse(asJson.stdout), { error: /fork-0\.json/, evidence: listed });
  writeFileSync(join(dirname(file), 'fork-1.json.123'), '{');
  const damaged = await list();
  refuses(t, damaged, /^[^\n]*fork-0\.json[^\n]*\n$/);
  t.match(damaged.stdout, `fork  ${forked.origin} at size 5`);
  t.match(damaged.stdout, file);

  refuses(t, await witnessCommand(['evidence', scratch()]), /anchorlog-witness init/);
});
