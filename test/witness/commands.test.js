import { chmodSync, copyFileSync, existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { initWitness } from '../../dist/witness/folder.js';
import { output, scratch, witnessCommand } from '../support/commands.js';
import { HandMadeLog, makeKey, plainLeaves } from '../support/hand-made-log.js';
import { editJson, startWitness } from '../support/servers.js';

const witness = await startWitness(t);
const serveArgs = (folder, port = 0) => ['serve', folder, '--listen', `127.0.0.1:${port}`];
const addLog = (...args) => output(witnessCommand(['add-log', witness.folder, ...args]));

async function refuses(t, args, reason) {
  const { code, stderr } = await witnessCommand(args);
  t.equal(code, 2);
  t.match(stderr, reason);
  t.match(stderr, /^.+\n$/, 'in one line');
}

async function newFolder() {
  const folder = scratch();
  await initWitness(folder, 'w.example.org', 'mirror');
  return folder;
}

t.test('init prints the vkey alone, keeps the key private, and never overwrites', async (t) => {
  const folder = join(scratch(), 'witness');
  const keyFile = join(folder, 'witness.key');
  await refuses(t, ['init', folder, '--name', 'two words'], /the name must be/);
  t.notOk(existsSync(folder));
  const args = ['init', folder, '--name', 'w.example.org'];
  const vkey = await output(witnessCommand(args));
  t.match(vkey, /^w\.example\.org\+[0-9a-f]{8}\+B[A-Za-z0-9+/]{43}$/);
  t.same([statSync(folder).mode & 0o777, statSync(keyFile).mode & 0o777], [0o700, 0o600]);
  const key = readFileSync(keyFile);
  t.equal(await output(witnessCommand(args)), vkey);
  await refuses(t, [...args, '--mode', 'checkpoint'], /never overwrites/);
  await refuses(t, ['init', folder, '--name', 'another'], /never overwrites/);
  t.same(readFileSync(keyFile), key);
  t.equal(await output(witnessCommand(['vkey', folder])), vkey);
});

t.test('a log, and a further key under --origin, are added while the witness serves', async (t) => {
  const log = new HandMadeLog(witness, plainLeaves(9));
  t.equal((await log.publish(0, 3)).status, 404);
  t.match(await addLog(log.key.vkey), log.originHash);
  t.ok(log.cosigned(await log.publish(0, 3), 3));

  const rotated = new HandMadeLog(witness, log.leaves, { origin: log.origin, key: makeKey('next-key') });
  t.equal((await rotated.publish(3, 5)).status, 403);
  await addLog(rotated.key.vkey, '--origin', log.origin);
  t.ok(log.cosigned(await rotated.publish(3, 5), 5));
  t.ok(log.cosigned(await log.publish(5, 9), 9), 'the first key still counts');

  rmSync(join(witness.folder, 'logs', `${log.originHash}.json`));
  t.equal((await log.addEntries(9, 9)).status, 404, 'nothing is cosigned for a log that was removed');
  t.equal((await log.addCheckpoint(9, 9)).status, 404);
});

t.test('--opaque takes any leaf, and cannot change', async (t) => {
  const leaves = [Buffer.from('\xffanchor\x01', 'latin1')];
  const log = new HandMadeLog(witness, leaves, { origin: 'a log with spaces', key: makeKey('key') });
  await addLog(log.key.vkey, '--origin', log.origin, '--opaque');
  t.ok(log.cosigned(await log.publish(0, 1), 1));
  await refuses(t, ['add-log', witness.folder, log.key.vkey, '--origin', log.origin], /cannot change/);
});

t.test('add-log refuses what is no log key or no origin', async (t) => {
  await refuses(t, ['add-log', witness.folder, witness.vkey], /key/);
  await refuses(t, ['add-log', witness.folder, makeKey('key').vkey, '--origin', 'two\nlines'], /one line/);
});

t.test('serve names a port in use and a locked folder', async (t) => {
  await refuses(t, serveArgs(await newFolder(), witness.port), /address already in use/);
  await refuses(t, serveArgs(witness.folder), /is locked/);
});

for (const [what, spoil, reason] of [
  ['a key that others can read', (at) => chmodSync(at('witness.key'), 0o604), /chmod 600/],
  ['no key', (at) => rmSync(at('witness.key')), /anchorlog-witness init/],
  ['another key', (at) => copyFileSync(join(witness.folder, 'witness.key'), at('witness.key')), /another key/],
  ['another mode', (at) => editJson(at('config.json'), { mode: 'checkpoint' }), /fixed as "mirror"/],
  ['an unknown setting', (at) => editJson(at('config.json'), { lisen: '1' }), /lisen/],
  ['no store', (at) => rmSync(at('store'), { recursive: true }), /there is no store/],
]) {
  t.test(`serve refuses a folder with ${what}`, async (t) => {
    const folder = await newFolder();
    spoil((name) => join(folder, name));
    await refuses(t, serveArgs(folder), reason);
  });
}
