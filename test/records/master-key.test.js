import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { refuses } from '../support/cli.js';
import { ANCHORLOG, anchorlog, output, scratch, serve } from '../support/commands.js';
import { anchor, api } from '../support/log-harness.js';
import { inStore } from '../support/maintenance.js';
import { levelOnly } from '../support/postgres.js';
import { ORIGIN, startStack, whenReady } from '../support/servers.js';

await skipFile(t, { skip: fullOnly.skip || levelOnly.skip });

const keyIn = (folder) => join(folder, 'master.key');
const tryServing = (folder, options) => anchorlog(['serve', folder, '--listen', '0'], options);
const WRONG = /is not the master key of this store/;

async function init(options) {
  const folder = scratch();
  await output(anchorlog(['init', folder, '--origin', ORIGIN], options));
  return folder;
}

function copyOf(path) {
  const copy = keyIn(scratch());
  cpSync(path, copy);
  return copy;
}

const foreign = keyIn(await init());
const using = (path) => ({ env: { ANCHORLOG_LOG_MASTER_KEY_FILE: path } });

t.test('init makes or takes the key that the variable names, and the store takes no other', async (t) => {
  const path = keyIn(scratch());
  const folder = await init(using(path));
  t.strictSame([existsSync(path), existsSync(keyIn(folder))], [true, false]);
  refuses(t, await tryServing(folder, using(foreign)), WRONG);
  t.match((await anchorlog(['doctor', await init(using(path))], using(path))).stdout, /^ok +master key/m);
});

t.test('a log that hosts nothing keeps to its key, across a rotation and a loss', async (t) => {
  const { log, token } = await startStack(t, { witnesses: [] });
  const { folder } = log;
  const restart = () =>
    log
      .start()
      .then(whenReady)
      .then(() => log.stop());
  await api(log, token).anchors(anchor('a.log', 1));
  const diagnosis = await anchorlog(['doctor', folder], using(foreign));
  t.match(diagnosis, { code: 1, stdout: /^failed +master key: .* is not the master key/m }, 'while it runs');
  await log.stop();
  refuses(t, await tryServing(folder, using(foreign)), WRONG);
  refuses(t, await tryServing(folder, using(keyIn(scratch()))), /is missing: copy it there/);

  await inStore(log, (store) => store.commit([{ key: Buffer.from('master'), value: undefined }]));
  refuses(t, await tryServing(folder, using(foreign)), WRONG);
  await restart();
  t.ok(await inStore(log, (store) => store.get(Buffer.from('master'))), 'a store without a check value gets one');

  const old = copyOf(keyIn(folder));
  await output(anchorlog(['rotate-master-key', folder]));
  refuses(t, await tryServing(folder, using(old)), WRONG);
  await restart();

  const replacement = using(keyIn(scratch()));
  t.match(await output(anchorlog(['rotate-master-key', folder], replacement)), /The old one was missing/);
  await (await serve(t, ANCHORLOG, folder, replacement)).stop();
  refuses(t, await tryServing(folder, using(foreign)), WRONG);
});

t.test("a recovery into the folder of another init takes the log's own master key", async (t) => {
  const { log, witness, token } = await startStack(t);
  await api(log, token).anchors(anchor('a.log', 1));
  await log.stop();
  const folder = await init();
  for (const name of ['log.key', 'master.key', 'policy']) cpSync(join(log.folder, name), join(folder, name));
  t.match(await anchorlog(['recover', folder, '--from', witness.url]), { stdout: /^Recovered/ });
  await whenReady(await serve(t, ANCHORLOG, folder));
});
