import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { chainTag, parsePolicy, verifyCoseReceipt, verifyInclusionProof } from '../../../dist/proofs/index.js';
import { tenantTag } from '../../../dist/proofs/anchor/names.js';
import { beginCheck } from '../../../dist/proofs/options.js';
import { originHash } from '../../../dist/proofs/tlog/checkpoint.js';
import { parseNote } from '../../../dist/proofs/tlog/note.js';
import { requiredLength } from '../../../dist/proofs/verdict/as-of.js';
import { isComplete } from '../../../dist/proofs/verdict/poll.js';
import { queryChain } from '../../../dist/proofs/verdict/query.js';
import { queryRoster } from '../../../dist/proofs/verdict/roster.js';
import { PolicyEditor } from '../../../dist/src/files/policy-editor.js';
import { policyWarnings } from '../../../dist/src/client/policy-warnings.js';
import { fetchInclusionReceipt } from '../../../dist/src/client/proving/cose-receipts.js';
import { httpCollector } from '../../../dist/src/client/verify.js';
import { backUpLog } from '../../../dist/src/log/admin/backup.js';
import { openLogStore, rotateLogKey } from '../../../dist/src/log/folder.js';
import { checkLog } from '../../../dist/src/log/admin/fsck.js';
import { recoverLog } from '../../../dist/src/log/admin/recover.js';
import { restoreLog } from '../../../dist/src/log/admin/restore.js';
import { addLog, removeLogKey, rotateWitnessKey } from '../../../dist/witness/folder.js';
import { checkWitness } from '../../../dist/witness/maintenance.js';
import { fullOnly } from '../../runner/modes.js';
import { fileOf } from '../../support/cli.js';
import { anchorlog, output, scratch, until, witnessCommand } from '../../support/commands.js';
import { anchor, openLog, range } from '../../support/log-harness.js';
import { keepStore } from '../../support/maintenance.js';
import { call, makeLog, mockServer, ORIGIN, policyText, startWitness, whenReady } from '../../support/servers.js';

const idOf = (vkey) => vkey.split('+')[1];
const signersOf = (note, name = ORIGIN) =>
  parseNote(note, 'the note').signatures.flatMap((line) => (line.name === name ? line.keyId : []));
const atMirror = async ({ url }) => (await call(`${url}/${originHash(ORIGIN)}/checkpoint`)).text;

async function open(t, made, options) {
  const log = await openLog(t, made, options);
  await whenReady(log);
  return log;
}

/** Who answers for the chain "c" and for its tenant, and how far the answers go. */
async function hear(text, { url }, asOf) {
  const policy = parsePolicy(text);
  const { context, close } = beginCheck({ policy, asOf }, httpCollector({ policy, log: url }));
  const state = await queryChain(context, chainTag('acme', 'c'));
  const roster = await queryRoster(context, tenantTag('acme')).finally(close);
  const silent = [...state.silent, ...roster.silent].map(({ server }) => server.name);
  const [complete, required] = [isComplete(context.question, state), requiredLength(context.question, state)];
  return { complete, vouched: state.vouched, required, silent: [...new Set(silent)] };
}
const heard = (length, silent = []) => ({ complete: true, vouched: length, required: length, silent });

/** Asserts the sizes of a recovery, and that no witness is still ahead or went unheard. */
function recoversWholly(t, recovery, sizes) {
  t.hasStrict(recovery, sizes);
  t.strictSame([recovery.ahead, recovery.unheard], [[], []]);
}

t.test("the log's key", async (t) => {
  const made = await makeLog(t);
  const witness = await startWitness(t, { logs: [made.vkey] });
  const policyOf = (vkey) => policyText({ vkey }, [witness]);
  const policyFile = join(made.folder, 'policy');
  writeFileSync(policyFile, policyOf(made.vkey));
  const reopen = () => open(t, made, { policy: readFileSync(policyFile, 'utf8') });
  const oldKey = readFileSync(join(made.folder, 'log.key'), 'utf8');

  let log = await reopen();
  const oldProof = (await log.anchors(anchor('c', 1))).json.proof;
  await t.rejects(rotateLogKey(made.folder), { code: 'locked' }, 'not while it runs');
  await log.close();
  await t.rejects(rotateLogKey(made.folder, { finish: true }), /no rotation was begun/);
  const [before, during] = ['before', 'during'].map((name) => join(scratch(), name));
  await backUpLog(made.folder, before);
  const goBack = keepStore(made);

  const vkey = await output(anchorlog(['rotate-key', made.folder]));
  const both = [made.vkey, vkey].map(idOf);
  t.same(await rotateLogKey(made.folder), { vkey, old: made.vkey }, 'beginning again makes no third key');
  t.equal(statSync(join(made.folder, 'log.next.key')).mode & 0o777, 0o600);

  await witness.stop();
  log = await openLog(t, made, { policy: readFileSync(policyFile, 'utf8') });
  const { text } = await log.get('/checkpoint');
  t.same(signersOf(text), both, 'the published checkpoint bears both at once');
  t.equal(signersOf(text, 'w.example.org').length, 1, 'and keeps its cosignature');
  await witness.start();
  await whenReady(log);
  await log.anchors(anchor('c', 2));
  t.same(signersOf(await atMirror(witness)), [both[0]], 'the witness keeps only the key that it knows');
  await addLog(witness.folder, vkey, {});
  const { proof } = (await log.anchors(anchor('c', 3))).json;
  for (const one of [made.vkey, vkey]) {
    const policy = parsePolicy(policyOf(one));
    t.equal(verifyInclusionProof(proof, policy).index, 2);
    t.same(await hear(policyOf(one), log), heard(3), 'either key hears everyone');
    const receipt = await fetchInclusionReceipt({ url: log.url, policy }, 2);
    t.equal(verifyCoseReceipt(receipt.proof, policy, { entry: receipt.leaf, trustLog: true }).origin, ORIGIN);
  }
  await log.close();
  t.match(await checkLog(made.folder, {}), { state: 'sound', size: 3 });
  await backUpLog(made.folder, during, { withKey: true });
  const spare = scratch();
  await restoreLog(during, spare, { policyUnchanged: true });
  recoversWholly(t, await recoverLog(spare, { from: witness.url }), { to: 3 });
  t.same(await rotateLogKey(spare), { vkey, old: made.vkey }, 'a backup of the overlap is in the overlap');

  const retired = join(made.folder, `log.retired-${both[0]}.key`);
  writeFileSync(retired, 'something else');
  await t.rejects(rotateLogKey(made.folder, { finish: true }), /never overwritten/);
  rmSync(retired);
  await rotateLogKey(made.folder, { finish: true });
  // As after a crash between the store's commit and the renaming.
  renameSync(join(made.folder, 'log.key'), join(made.folder, 'log.next.key'));
  cpSync(retired, join(made.folder, 'log.key'));
  await t.rejects(openLogStore(made.folder), { code: 'unfinished' });
  for (const time of ['once', 'again']) {
    t.same(await rotateLogKey(made.folder, { finish: true }), { vkey, old: made.vkey }, `finished ${time}`);
  }
  t.equal(readFileSync(retired, 'utf8'), oldKey);
  t.match(await checkLog(made.folder, {}), { state: 'sound' });

  await output(witnessCommand(['remove-key', witness.folder, made.vkey]));
  await t.rejects(removeLogKey(witness.folder, vkey, {}), /only key/);
  const offered = await call(`${witness.url}/add-checkpoint`, {
    body: `old 0\n\n${oldProof.slice(oldProof.indexOf('\n\n') + 2)}`,
  });
  t.equal(offered.status, 403, 'the witness has dropped the old key');
  log = await reopen();
  t.same(signersOf((await log.get('/checkpoint')).text), [both[1]]);
  t.same(signersOf((await log.anchors(anchor('c', 4))).json.checkpoint), [both[1]]);
  t.same(await hear(policyOf(vkey), log), heard(4));
  t.match(await hear(policyOf(made.vkey), log), { complete: false });
  t.equal(verifyInclusionProof(oldProof, parsePolicy(readFileSync(policyFile, 'utf8'))).index, 0, 'an old proof');
  await log.close();

  const withOldKey = scratch();
  cpSync(made.folder, withOldKey, { recursive: true });
  cpSync(retired, join(withOldKey, 'log.key'));
  await t.rejects(openLogStore(withOldKey), { code: 'foreign' }, "the old key does not open today's store");

  for (const backup of [before, during]) {
    const folder = scratch();
    await restoreLog(backup, folder, { key: join(made.folder, 'log.key'), policyUnchanged: true });
    t.notOk(existsSync(join(folder, 'log.next.key')));
    recoversWholly(t, await recoverLog(folder, { from: witness.url }), { to: 4 });
  }

  goBack();
  await t.rejects(openLogStore(made.folder), { code: 'stale', message: /anchorlog recover/ });
  recoversWholly(t, await recoverLog(made.folder, { from: witness.url }), { from: 1, to: 4 });
  log = await reopen();
  t.equal((await log.anchors(anchor('c', 5))).status, 200, 'an old store is brought forward');
  await log.close();

  const third = await rotateLogKey(made.folder);
  await rotateLogKey(made.folder, { finish: true });
  t.equal(third.old, vkey);
  t.equal(readdirSync(made.folder).filter((name) => /^log.*\.key$/.test(name)).length, 3, 'no key is lost');
  t.match(
    await restoreLog(before, scratch(), { key: join(made.folder, 'log.key'), policyUnchanged: true }),
    { size: 1 },
    'two keys later',
  );
});

t.test("a witness's key", async (t) => {
  const made = await makeLog(t);
  const witness = await startWitness(t, { logs: [made.vkey] });
  const oldPolicy = policyText(made, [witness]);
  let log = await open(t, made, { policy: oldPolicy });
  await log.anchors(anchor('c', 1));
  await Promise.all([log.close(), witness.stop()]);
  const goBack = keepStore(witness);

  const vkey = await output(witnessCommand(['rotate-key', witness.folder]));
  const file = fileOf(oldPolicy);
  await output(anchorlog(['policy', 'rotate-witness', file, 'w', vkey, '--offline']));
  const editor = await PolicyEditor.open(file);
  editor.rotateWitness('w', vkey);
  editor.setQuorum('any', []);
  t.match(await editor.save(), { witnesses: { length: 2 }, groups: [{ members: { length: 1, 0: 'w' } }] });
  const policy = readFileSync(file, 'utf8');
  t.same(await policyWarnings(parsePolicy(policy), true), []);

  await witness.start();
  log = await open(t, made, { policy });
  const { proof } = (await log.anchors(anchor('c', 2))).json;
  for (const text of [oldPolicy, policy]) {
    t.equal(verifyInclusionProof(proof, parsePolicy(text)).index, 1);
    t.same(await hear(text, log), heard(2), 'either key works in the overlap');
  }

  await witness.stop();
  await rotateWitnessKey(witness.folder, { finish: true });
  t.match(await checkWitness(witness.folder, {}), [{ state: 'sound', size: 2 }]);
  await witness.start();
  t.same(signersOf((await log.anchors(anchor('c', 3))).json.checkpoint, 'w.example.org'), [idOf(vkey)]);
  t.same(await hear(policy, log), heard(3, [`w-retired-${idOf(witness.vkey)}`]), 'the retired key harms no verdict');

  const either = policyText(made, [witness, { ...witness, name: 'new', vkey }], 'any');
  t.match(await hear(either, log), { complete: false }, 'in the quorum it would');
  t.match(await policyWarnings(parsePolicy(either), true), [/two keys of one witness/]);

  await witness.stop();
  goBack();
  await t.rejects(witness.start(), /must never go back/);
});

t.test('a new mirror catches up with a large log while writes go on', fullOnly, async (t) => {
  const made = await makeLog(t);
  const [first, second] = await Promise.all(['w', 'new'].map((name) => startWitness(t, { name, logs: [made.vkey] })));
  let log = await open(t, made, { witnesses: [first] });
  await log.anchors(anchor('c', 1));
  for (const batch of range(2)) await log.entries(range(10_000, (index) => `${batch}/${index}`));
  await log.close();
  const before = Math.floor(Date.now() / 1000);
  await until(() => Date.now() / 1000 >= before + 1);

  // Before each part of the upload gets through, a write must be published without the new mirror.
  const statuses = [];
  let length = 1;
  const url = await mockServer(t, async (request, response, body) => {
    if (request.url === '/add-entries' && statuses.length < 3) {
      await whenReady(log);
      statuses.push((await log.anchors(anchor('c', ++length))).status);
    }
    const { status, bytes } = await call(second.url + request.url, { body });
    response.writeHead(status).end(bytes);
  });
  log = await openLog(t, made, { witnesses: [first, { ...second, url }], quorum: 'w' });
  await until(() => length === 4 && log.log.publisher.progress().every(({ lag }) => lag === 0), 'the catching up');
  t.same(statuses, [200, 200, 200]);
  await log.close();

  log = await open(t, made, { witnesses: [first, second] });
  t.equal((await log.anchors(anchor('c', 5))).status, 200);
  const policy = policyText(made, [first, second]);
  t.same(await hear(policy, log), heard(5));
  t.match(await hear(policy, {}, before), { required: 1 }, 'the old mirror dates the past');
  t.match(await hear(policyText(made, [second]), {}, before), { required: 0 }, 'the new one cannot');
});
