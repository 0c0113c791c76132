import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { formatVkey, parseVkey, verifierKey } from '../../../dist/proofs/tlog/keys.js';
import * as authors from '../../support/authors.js';
import { aatChain, linkAat } from '../../support/chains.js';
import { anchorRecords, fileOf, refuses, verifyJson } from '../../support/cli.js';
import { anchorlog, output } from '../../support/commands.js';
import { startStack } from '../../support/servers.js';

const { doesNotCount, headFile, headNote, keyChain, newKey, newPath, noteBy, readRecords, signRecords } = authors;
const stack = await startStack(t);
const key = (...args) => anchorlog(['key', ...args], { env: stack.env });
const [first, second, third] = await Promise.all(['first', 'second', 'third'].map(newKey));
const records = aatChain(3);
await anchorRecords(stack, records);
const verify = (head, keys, chain, ...args) =>
  verifyJson(stack, records, 'ach_1', '--signed-head', head, '--keys', keys, '--keys-chain', chain, ...args);
const headBy = (signer) => headFile(headNote(signer, records));
const added = ({ vkey }) => ['key.added', { key: vkey }];

t.test('a rotation ends the old key, and hands on its limits and its line', async (t) => {
  const keys = newPath();
  const early = await signRecords(stack, first, records, '--publish');
  // Signed again within the same second, the head would be the same leaf.
  await sleep(1010);
  await output(key('add', keys, first.vkey, '--only', 'ach_1'));
  for (let run = 0; run < 2; run++) await output(key('rotate', keys, second.vkey, '--key', first.file));
  t.same(JSON.parse(await output(key('list', keys, '--json'))), [
    { key: first.vkey, state: 'rotated out', added: 1, ended: 2, chains: ['ach_1'] },
    { key: second.vkey, state: 'current', added: 2, ended: null, chains: ['ach_1'] },
  ]);
  t.equal((await verify(early, keys, 'keys')).code, 0, 'a head logged before its key was added');
  doesNotCount(t, await verify(await signRecords(stack, first, records, '--publish'), keys, 'keys'), /logged later/);
  t.equal((await verify(headBy(second), keys, 'keys', '--signed-by', first.vkey)).code, 0);
  doesNotCount(t, await verify(early, keys, 'keys', '--signed-by', second.vkey), /nor a successor/);
  const asChain = await verifyJson(stack, readRecords(keys), 'keys');
  t.strictSame([asChain.code, asChain.findings], [0, []], 'an ordinary chain');

  const content = readFileSync(keys, 'utf8');
  refuses(t, await key('add', keys, first.vkey), /no key comes in twice/);
  refuses(t, await key('rotate', keys, third.vkey, '--key', first.file), /was rotated out/);
  refuses(t, await key('revoke', keys, third.vkey), /not in the history/);
  t.same([readFileSync(keys, 'utf8'), existsSync(`${keys}.lock`)], [content, false]);
});

t.test('an anchored history with an event that is not understood fails closed', async (t) => {
  const renamed = formatVkey(verifierKey('renamed', 1, parseVkey(second.vkey, 1).publicKey));
  const revoked = ['key.revoked', { key: second.vkey }];
  const rotated = (chain, signer, previous = keyChain(chain, added(first), added(second))[1].hash) => {
    const lines = `tenant acme\nchain ${chain}\nprevious ${previous}\nkey ${second.vkey}\nsuccessor ${third.vkey}\n`;
    const consent = noteBy(signer, `anchorlog/key-rotation/v1\n${lines}`);
    return ['key.rotated', { key: second.vkey, successor: third.vkey, consent }];
  };
  for (const [chain, cause, ...events] of [
    ['sound', undefined, rotated('sound', second)],
    ['forged', /did not sign this rotation/, rotated('forged', third)],
    ['replayed', /did not sign this rotation/, rotated('sound', second)],
    ['unknown', /its event is not/, ['key.suspended', { key: first.vkey }]],
    ['field', /unknown field "until"/, ['key.added', { key: third.vkey, until: 5 }]],
    ['version', /not of "anchorlog/, ['key.added', { key: third.vkey, version: 2 }]],
    ['back', /no key comes in twice/, revoked, added(second)],
    ['renamed', /no key comes in twice/, revoked, added({ vkey: renamed })],
  ]) {
    const history = keyChain(chain, added(first), added(second), ...events);
    await anchorRecords(stack, history);
    const report = await verify(headBy(first), fileOf(history), chain);
    if (cause) doesNotCount(t, report, cause);
    else t.equal(report.verdict, 'verified');
  }
});

t.test('a key that no anchor covers is not confirmed, and does not ride on the next change', async (t) => {
  const history = keyChain('tail', added(first), added(second));
  const keys = fileOf(history);
  t.hasStrict(await verify(headBy(second), keys, 'tail'), { code: 3, reason: 'not-anchored' });
  await anchorRecords(stack, history.slice(0, 1));
  const report = await verify(headBy(second), keys, 'tail', '--allow-tail', 5);
  t.same([report.reason, report.signed], ['unanchored-tail', undefined]);
  for (const { vkey } of [first, third]) {
    refuses(t, await key('add', keys, vkey, '--keys-chain', 'tail'), /from 2 on were never anchored/, 1);
  }
  await output(key('add', keys, second.vkey, '--keys-chain', 'tail'));
  t.equal((await verify(headBy(second), keys, 'tail')).code, 0, 'the same change again finishes it');
});

t.test('writers at once lose nothing, and a copy that is behind or differs is left alone', async (t) => {
  const keys = newPath();
  const add = (path, { vkey }) => key('add', path, vkey, '--keys-chain', 'busy');
  await Promise.all([first, second, third].map((one) => output(add(keys, one))));
  const history = readRecords(keys);
  t.same(history.map(({ action }) => action.key).sort(), [first.vkey, second.vkey, third.vkey]);
  t.equal(new Set(history.map(({ nonce }) => /^[0-9a-f]{32}$/.exec(nonce)[0])).size, 3);

  const fourth = await newKey('fourth');
  refuses(t, await add(newPath(), fourth), /truncated/, 1);
  const differing = fileOf(linkAat(history.map((record) => ({ ...record, nonce: '' }))));
  refuses(t, await add(differing, fourth), /replaced/, 1);
  t.equal(readRecords(differing).length, 3);
  await output(add(fileOf(`\ufeff${JSON.stringify(history, null, 2).replaceAll('\n', '\r\n')}`), fourth));
  refuses(t, await key('new', first.file, '--name', 'again'), /already exists/);
});
