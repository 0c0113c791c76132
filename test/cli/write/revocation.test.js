import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { encodeBundleFile, parseBundleFile } from '../../../dist/proofs/bundle/format.js';
import { chainTag } from '../../../dist/proofs/index.js';
import { Client } from '../../../dist/src/client/index.js';
import * as authors from '../../support/authors.js';
import { aatChain, linkAat } from '../../support/chains.js';
import { anchorRecords, fileOf, verifyJson } from '../../support/cli.js';
import { anchorlog, output, until } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';

const { doesNotCount, headFile, headNote, keyChain, newKey, newPath, readJson, readRecords, signRecords } = authors;
const now = () => Math.floor(Date.now() / 1000);
const stack = await startStack(t, { witnesses: [{ name: 'a' }, { name: 'b' }] });
const cli = (...args) => output(anchorlog(args, { env: stack.env }));
const [writer, other] = await Promise.all(['writer', 'other'].map(newKey));
const records = aatChain(3);
const keys = newPath();

async function logged({ log, token }, note) {
  const entry = hash('sha256', `anchorlog/logged-head/v1\n${note}`, 'buffer');
  return headFile(note, (await new Client({ url: log.url, token }).addEntries([entry])).proof);
}
async function bundle(...args) {
  const out = newPath();
  await cli('bundle', '--out', out, ...args);
  return out;
}
function historyOf(content, proofs) {
  const path = fileOf(content);
  if (proofs) writeFileSync(`${path}.proofs`, JSON.stringify({ version: 1, proofs }));
  return path;
}
const verify = (head, history, ...args) =>
  verifyJson(stack, records, 'ach_1', '--signed-head', head, '--keys', history, ...args);

// Leaves: 0 the chain, 1 the key, 2 the early head, 3 the revocation, 4 the late head, 5 another key.
await anchorRecords(stack, records);
await cli('key', 'add', keys, writer.vkey);
const early = await signRecords(stack, writer, records, '--publish');
const oldBundle = await bundle();
const before = now();
await until(() => now() > before);
await cli('key', 'revoke', keys, writer.vkey);
const late = await logged(stack, headNote(writer, records, { time: 1 }));
await cli('key', 'add', keys, other.vkey);
const history = readRecords(keys);
const cut = historyOf(history.slice(0, 1));
const LATE = /revoked at record 2 of the key history, at leaf 3, and the head was logged later, at leaf 4/;

t.test('a revoked key counts only for heads logged before, whatever time they claim', async (t) => {
  t.hasStrict(await verify(early, keys), { code: 0, signed: { index: 2, key_ended: 3 } });
  doesNotCount(t, await verify(late, keys), LATE);
  doesNotCount(t, await verify(headFile(readJson(early).note), keys), /never logged/);
  doesNotCount(t, await verify(headFile(readJson(late).note, readJson(early).proof), keys), /does not lead/);
  const moved = readJson(late).proof.replace('index 4', 'index 2');
  doesNotCount(t, await verify(headFile(readJson(late).note, moved), keys), /does not lead/);
  const unwitnessed = readJson(early).proof.replace(/^— b\.example\.org .*\n/m, '');
  doesNotCount(t, await verify(headFile(readJson(early).note, unwitnessed), keys), /quorum/);
});

t.test('a cut, rebuilt or substitute history hides nothing', async (t) => {
  doesNotCount(t, await verify(late, cut), /key history fails as truncated/);
  doesNotCount(t, await verify(late, cut, '--as-of', new Date(before * 1000).toISOString()), /fails as truncated/);
  const harmless = { ...history[2], sequence: 2 };
  doesNotCount(t, await verify(late, historyOf(linkAat([history[0], harmless]))), /fails as replaced/);
  const substitute = keyChain('keys2', ['key.added', { key: writer.vkey }]);
  await anchorRecords(stack, substitute);
  doesNotCount(t, await verify(late, historyOf(substitute)), /fails as chain-mismatch/);
  doesNotCount(t, await verify(late, historyOf('not records')), /key history cannot be read/);
});

t.test('only the first anchor over the revocation says when it was', async (t) => {
  const later = newPath();
  await cli('proof', 'get', '--chain', 'keys', '--out', later);
  const [right] = readJson(`${keys}.proofs`).proofs;
  for (const proofs of [undefined, [readFileSync(later, 'utf8')], [right.replace('index 3', 'index 5')]]) {
    doesNotCount(t, await verify(late, historyOf(history, proofs)), /no proof shows where/);
  }
  doesNotCount(t, await verify(early, historyOf(history)), /is absent, and "anchorlog key proofs" fetches it/);
});

t.test("another log's proofs say nothing, even if the policy lists it", async (t) => {
  const second = await startStack(t, { origin: 'example.com/second', witnesses: [] });
  const { note } = readJson(late);
  const elsewhere = await logged(second, note);
  for (let count = 0; count < 5; count++) await logged(second, `filler ${count}`);
  const copy = historyOf(history);
  await anchorRecords(second, history, '--every', 1);
  await output(anchorlog(['key', 'proofs', copy], { env: second.env }));
  t.match(readJson(`${copy}.proofs`).proofs[0], /^index 7$/m);

  const both = ['--policy', fileOf(`log ${second.log.vkey}\n${stack.policy}`), '--origin', stack.log.origin];
  doesNotCount(t, await verify(elsewhere, keys, ...both), /of another log/);
  doesNotCount(t, await verify(late, copy, ...both), /no proof shows where/);
});

t.test('with the log off, mirrors give the proofs; with all off, a bundle gives the same verdicts', async (t) => {
  const [plain, asOf] = [await bundle(), await bundle('--as-of', new Date(before * 1000).toISOString())];
  const [narrow, nonce] = [await bundle('--chain', 'ach_1'), parseBundleFile(readFileSync(oldBundle)).nonce];
  const fresh = parseBundleFile(readFileSync(await bundle('--nonce', nonce)));
  await stack.log.stop();
  const copy = historyOf(history);
  await cli('key', 'proofs', copy);
  const { proofs } = readJson(`${copy}.proofs`);
  t.equal(proofs.length, 2, 'one from each mirror');
  t.equal((await verify(early, copy)).verdict, 'verified');
  doesNotCount(t, await verify(early, historyOf(history, [proofs[0], proofs[0]])), /no proof shows where/);

  await Promise.all(stack.witnesses.map((witness) => witness.stop()));
  t.hasStrict(await verify(early, keys), { code: 3, reason: 'no-answer' });
  for (const file of [plain, asOf]) {
    t.equal((await verify(early, keys, '--bundle', file)).verdict, 'verified');
    doesNotCount(t, await verify(late, keys, '--bundle', file), LATE);
    doesNotCount(t, await verify(late, cut, '--bundle', file), /fails as truncated/);
  }
  t.match(await verify(late, cut, '--bundle', narrow), { code: 3, reason: 'no-answer', detail: /^The key history/ });
  t.match(await verify(late, cut, '--bundle', oldBundle), { code: 3, reason: 'stale', detail: /before the head/ });

  const old = parseBundleFile(readFileSync(oldBundle));
  const isOfKeys = ({ subject }) => Buffer.from(subject).equals(chainTag('acme', 'keys'));
  const answers = [...old.answers.filter(isOfKeys), ...fresh.answers.filter((answer) => !isOfKeys(answer))];
  const spliced = fileOf(encodeBundleFile({ ...fresh, answers }));
  t.equal((await verify(late, cut, '--bundle', spliced)).reason, 'stale');
  const unlogged = await verify(headFile(readJson(late).note), cut, '--bundle', spliced);
  t.ok(unlogged.as_of <= before, 'the verdict is as of the oldest answers that it needs');
  t.match(unlogged.not_checked.join('\n'), /Whether the key was revoked after/);
});

t.test('a scan reads the key history too', async (t) => {
  const scanned = await startStack(t, { witnesses: [{ mode: 'checkpoint' }] });
  const path = newPath();
  const key = (action) => output(anchorlog(['key', action, path, writer.vkey], { env: scanned.env }));
  await anchorRecords(scanned, records);
  await key('add');
  const head = await signRecords(scanned, writer, records, '--publish');
  await key('revoke');
  const scan = (file) => verifyJson(scanned, records, 'ach_1', '--scan', '--signed-head', head, '--keys', file);
  t.hasStrict(await scan(path), { code: 0, signed: { index: 2, key_ended: 3 } });
  doesNotCount(t, await scan(historyOf(readRecords(path).slice(0, 1))), /fails as truncated/);
});
