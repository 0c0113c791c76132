import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { pino } from 'pino';
import { verifyCheckpoint } from '../../../dist/proofs/index.js';
import { applyAnswerFile, exchangeRoutes, exportToFile } from '../../../dist/src/log/publish/exchange.js';
import { recoverLog } from '../../../dist/src/log/admin/recover.js';
import { startControl } from '../../../dist/src/service/admin/control.js';
import { addLog, initWitness } from '../../../dist/witness/folder.js';
import { importFile } from '../../../dist/witness/import.js';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog, output, scratch, serve, until, WITNESS, witnessCommand } from '../../support/commands.js';
import { openLog, range } from '../../support/log-harness.js';
import { keepStore } from '../../support/maintenance.js';
import { makeLog, policyText, startWitness, whenReady } from '../../support/servers.js';

const newPath = () => join(scratch(), 'file');

/** A log with one stopped witness that has no URL, and perhaps a connected one. */
async function site(t, { mode = 'mirror', connected = false, quorum } = {}) {
  const made = await makeLog(t);
  const far = { name: 'far', folder: scratch() };
  far.vkey = await initWitness(far.folder, 'far.example.org', mode);
  await addLog(far.folder, made.vkey, {});
  const near = connected ? [await startWitness(t, { logs: [made.vkey] })] : [];
  const policy = policyText(made, [...near, far], quorum);
  writeFileSync(join(made.folder, 'policy'), policy);
  const send = async (path = newPath()) => exportToFile(made.folder, path).then(() => path);
  const take = async (path) => fileOf((await importFile(far.folder, path)).answer);
  const back = (path) => applyAnswerFile(made.folder, path);
  async function open() {
    const log = await openLog(t, made, { policy });
    const stop = await startControl(made.folder, [exchangeRoutes(log.log)], pino({ level: 'silent' }));
    t.teardown(stop);
    const write = async (name, count = 1) =>
      (
        await log.entries(
          range(count, (at) => name + at),
          '?wait=stored',
        )
      ).status;
    return { ...log, write, close: () => stop().then(log.close) };
  }
  return { made, far, open, send, take, back, trip: async () => back(await take(await send())) };
}

t.test('a disconnected mirror that is the whole quorum', async (t) => {
  const { made, far, open, send, take, back, trip } = await site(t);
  let log = await open();
  t.equal(await log.write('a'), 503, 'no write before it has answered');
  t.match(await trip(), { cosigned: 0, cleared: true });
  t.equal(await log.write('a', 9000), 202);
  const first = await send();
  await log.write('b', 300);

  const bytes = readFileSync(first);
  const flipped = Buffer.from(bytes);
  flipped[bytes.length >> 1] ^= 1;
  for (const spoiled of [flipped, bytes.subarray(0, -1), bytes.subarray(0, 500), Buffer.of()]) {
    await t.rejects(take(fileOf(spoiled)), { code: 'malformed' });
  }
  const firstAnswer = await take(first);
  t.match(await importFile(far.folder, first), { outcome: 'cosigned' }, 'a repeated export');
  const text = readFileSync(firstAnswer, 'utf8');
  await t.rejects(back(fileOf(text.replace('leaves 9000', 'leaves 9001'))), { code: 'bad-signature' });

  await log.close();
  const goBack = keepStore(made);
  log = await open();
  t.match(await back(firstAnswer), { published: 9000, cleared: false }, 'counts after a restart, but is not fresh');
  t.equal(verifyCheckpoint((await log.get('/checkpoint')).text, log.policy).size, 9000);
  const second = await send();
  t.ok(statSync(second).size < bytes.length / 5, 'only what it lacks');
  await take(second);
  t.match(await trip(), { published: 9300, cleared: true }, 'a lost answer costs nothing');
  t.match(await back(firstAnswer), { cosigned: 9000, published: 9300 }, 'a late one takes nothing back');
  t.match(await importFile(far.folder, first), { outcome: 'ahead' });
  await log.write('c');
  await trip();
  await log.close();

  goBack();
  log = await open();
  await t.rejects(trip(), { code: 'stale', message: /far has seen size 9301/ }, 'a witness that is ahead');
  t.equal(log.store.halted.reason.code, 'stale');
  await log.close();
  await back(firstAnswer);
  log = await open();
  t.equal(log.store.halted.reason.code, 'stale', 'neither a restart nor an old answer lifts the halt');
  await log.close();

  const { url } = await serve(t, WITNESS, far.folder);
  t.match(await recoverLog(made.folder, { from: url }), { to: 9301, unheard: [/far: it has no URL/] });
  log = await open();
  t.match(await trip(), { published: 9301, cleared: true }, 'a running witness imports too');
  t.equal(await log.write('d'), 202);
  t.match(await trip(), { published: 9302 });
});

t.test('its cosignature adds to those that a connected witness gave', async (t) => {
  const { made, far, open, take, back, send } = await site(t, { mode: 'checkpoint', connected: true });
  let log = await open();
  const caughtUp = () => until(() => log.log.publisher.progress()[0].lag === 0);
  await whenReady(log);
  await log.write('a', 5);
  await caughtUp();
  const [file, answer] = [newPath(), newPath()];
  await output(anchorlog(['witness-export', made.folder, '--out', file]));
  await log.write('b', 5);
  await caughtUp();
  await log.close();

  t.match(await output(witnessCommand(['import', far.folder, file, '--out', answer])), 'Cosigned size 5');
  t.match(await output(anchorlog(['witness-answer', made.folder, answer])), 'Published: size 5');
  refuses(
    t,
    await anchorlog(['witness-export', made.folder, '--out', newPath(), '--witness', 'x']),
    /no witness called/,
  );
  t.match(await back(await take(await send())), { cosigned: 10, quorate: false, published: 5 }, 'from a stopped log');
  log = await open();
  await until(async () => (await log.size()) === 10, 'the connected witness to add its own');
  t.equal(verifyCheckpoint((await log.get('/checkpoint')).text, log.policy).cosigners.length, 2);
});

t.test('a fork of the same size halts the log', async (t) => {
  const { made, far, open, send, back, trip } = await site(t, { quorum: 'none' });
  const goBack = keepStore(made);
  let log = await open();
  await log.write('a');
  t.match(await trip(), { published: 1 });
  await log.write('b');
  t.match(await trip(), { published: 2 }, 'under no quorum too');
  await log.close();
  goBack();
  log = await open();
  await log.write('other', 2);
  const { answer, outcome } = await importFile(far.folder, await send());
  t.equal(outcome, 'refused');
  await t.rejects(back(fileOf(answer)), { code: 'stale', message: /another tree of size 2/ });
  t.equal(await log.write('c'), 503);
});
