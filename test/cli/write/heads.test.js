import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { verifyOffline } from '../../../dist/proofs/index.js';
import { parsePolicy, verifyChain } from '../../../dist/src/client/index.js';
import * as authors from '../../support/authors.js';
import { aatChain, aatRecord, jsonLines, linkAat, nheChain } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, refuses, verifyJson } from '../../support/cli.js';
import { anchorlog, output } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';

const { doesNotCount, headFile, headNote, newKey, newPath, readJson, signRecords } = authors;
const stack = await startStack(t);
const cli = (...args) => anchorlog(args, { env: stack.env });
const [writer, limited, stranger] = await Promise.all(['writer', 'limited', 'stranger'].map(newKey));
const keys = newPath();
const records = aatChain(6);
await output(cli('key', 'add', keys, writer.vkey));
await output(cli('key', 'add', keys, limited.vkey, '--only', 'app.log'));
await anchorRecords(stack, records);
const head = await signRecords(stack, writer, records.slice(0, 4), '--publish');
const verify = (file, ...args) => verifyJson(stack, records, 'ach_1', '--signed-head', file, '--keys', keys, ...args);

t.test('the report says who signed what, and what is left', async (t) => {
  const report = await verify(head);
  t.hasStrict(report, { code: 0, signed: { key: writer.vkey, records: 4, index: 3, key_ended: null } });
  t.ok(report.checked.includes(`That the key ${writer.vkey} signed records 1 to 4.`));
  t.ok(report.not_checked.includes('Who wrote records 5 to 6.'));
  t.match(report.detail, /Records 1 to 4 are signed, and records 5 to 6 are not\.$/);
  t.notOk(report.not_checked.includes('Who wrote the records.'));
  t.match(report.not_checked.join('\n'), /anyone with the tenant's token/);

  const { note, proof } = readJson(head);
  t.equal(note, headNote(writer, records.slice(0, 4), { time: report.signed.time }), 'the documented bytes');
  t.equal(proof.split('\n')[1], `extra ${hash('sha256', `anchorlog/logged-head/v1\n${note}`, 'base64')}`);

  const subject = { policy: parsePolicy(stack.policy), tenant: 'acme', chain: 'ach_1' };
  const options = { ...subject, signedHead: readFileSync(head, 'utf8'), keys: [readFileSync(keys)] };
  const input = [Buffer.from(jsonLines(records))];
  t.same((await verifyChain(input, options)).signed, report.signed, 'the library');
  await t.rejects(verifyChain(input, { ...options, keys: undefined }), { code: 'bad-argument' });
});

t.test('a head that was not logged counts while its key stands, in every profile', async (t) => {
  const entries = nheChain(3);
  for (const [content, chain, key, ...args] of [
    [entries, entries[0].subject_id, writer],
    ['a\nb\nc\n', 'app.log', limited, '--profile', 'lines', '--chain', 'app.log'],
  ]) {
    await anchorRecords(stack, content, ...args);
    const signed = ['--signed-head', await signRecords(stack, key, content, ...args), '--keys', keys];
    t.hasStrict(await verifyJson(stack, content, chain, ...signed), { code: 0, signed: { records: 3, index: null } });
  }
});

t.test('a signed file of lines is not blamed when nobody answers', async (t) => {
  const signedHead = readFileSync(
    await signRecords(stack, writer, 'a\n', '--profile', 'lines', '--chain', 'x'),
    'utf8',
  );
  const options = { policy: parsePolicy(stack.policy), tenant: 'acme', chain: 'x', keys: [readFileSync(keys)] };
  t.equal((await verifyOffline([Buffer.from('a\n')], { ...options, signedHead })).reason, 'no-answer');
});

t.test('a head of anything else, or by anyone else, does not count', async (t) => {
  const good = headNote(writer, records);
  for (const [note, cause, proof] of [
    [headNote(writer, records, { tenant: 'other' }), /for the tenant "other"/],
    [headNote(writer, records, { chain: 'ach_2' }), /for the chain "ach_2"/],
    [headNote(writer, records, { profile: 'lines' }), /for the profile "lines"/],
    [headNote(writer, records, { length: 5 }), /first 5 records are not those/],
    [headNote(writer, aatChain(7)), /for 7 records, and the file has 6/],
    [headNote(stranger, records), /not in the key history/],
    [headNote(stranger, records, { key: writer.vkey }), /by the key that it names/],
    [headNote(limited, records), /may sign only other chains/],
    [good.replace('time 1', 'time 2'), /signature of "writer" is not valid/],
    [good, /does not show that it was logged/, readJson(head).proof],
  ]) {
    doesNotCount(t, await verify(headFile(note, proof)), cause);
  }
  doesNotCount(t, await verify(head, '--signed-by', stranger.vkey), /nor a successor/);
  doesNotCount(t, await verify(fileOf('{"version": 2}')), /not of version 1/);
  doesNotCount(t, await verify(fileOf(Buffer.from(readFileSync(head, 'utf8'), 'utf16le'))), /UTF-16/);
  t.equal((await verify(fileOf(`\ufeff${readFileSync(head, 'utf8').replaceAll('\n', '\r\n')}`))).code, 0);
});

t.test('bad-signature comes after the other failures, and before anything unconfirmed', async (t) => {
  const bad = ['--signed-head', headFile(headNote(stranger, records)), '--keys', keys];
  t.equal((await verifyJson(stack, records.slice(0, 5), 'ach_1', ...bad)).reason, 'truncated');
  t.equal((await verifyJson(stack, aatChain(7), 'ach_1', ...bad)).reason, 'bad-signature');
  const alone = await verifyJson({ env: {} }, records, 'ach_1', '--signed-head', head, '--keys', keys);
  t.same([alone.reason, alone.signed], ['no-policy', undefined]);
});

t.test('sign refuses a broken file, and overwrites only a signed head', async (t) => {
  const sign = (file, out, ...args) => cli('sign', file, '--key', writer.file, '--out', out, ...args);
  const file = fileOf(records);
  refuses(t, await sign(fileOf(records.toSpliced(1, 1)), newPath()), /sequence-mismatch/, 1);
  refuses(t, await sign(fileOf(''), newPath()), /nothing to sign/);
  refuses(t, await sign(fileOf('a\n'), newPath()), /expected\. To sign it line by line, give --profile lines/);
  refuses(t, await sign(file, newPath(), '--profile', 'lines', '--chain', 'a\nlength 9'), /a chain name is/);
  for (const out of [file, writer.file, keys]) refuses(t, await sign(file, out), /would overwrite/);
  const again = newPath();
  writeFileSync(again, readFileSync(head));
  await output(sign(file, again));
  t.match(readJson(again).note, /^length 6$/m);
  refuses(t, await cli('verify', file, '--chain', 'ach_1', '--signed-head', head), /go together/);
});

t.test('open gives the fields of a first record', async (t) => {
  const fields = JSON.parse(await output(cli('open', '--key', writer.file, '--chain', 'opened')));
  const opened = linkAat(
    [aatRecord(1, { chain_id: 'opened', ...fields }), chainOf('opened', 2)[1]],
    fields.previous_hash,
  );
  await anchorRecords(stack, opened);
  t.equal((await verifyJson(stack, opened, 'opened', '--opened-by', writer.vkey)).verdict, 'verified');
  t.equal((await verifyJson(stack, opened, 'opened', '--opened-by', stranger.vkey)).reason, 'genesis-mismatch');
});
