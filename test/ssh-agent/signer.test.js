import { createPublicKey, verify } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { NOTE_KEY } from '../../dist/proofs/tlog/keys.js';
import { agentSigner, keyInAgent } from '../../dist/src/crypto/agent-signer.js';
import { readKeyFile } from '../../dist/src/files/key-file.js';
import { initLog, readLogFolder } from '../../dist/src/log/folder.js';
import { unlessHalted } from '../../dist/src/service/http/view.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { scratch } from '../support/commands.js';
import { sha256 } from '../support/hand-made-log.js';
import { editJson } from '../support/servers.js';
import { agentProxy, NEEDS_AGENT, startAgent, withLastBitFlipped } from './support.js';

await skipFile(t, NEEDS_AGENT);

const agent = await startAgent(t);
const proxy = await agentProxy(t, agent);
const [otherType, fingerprint] = [await agent.addKey('ecdsa'), await agent.addKey()];
const usersSocket = process.env.SSH_AUTH_SOCK;
t.beforeEach(() => {
  process.env.SSH_AUTH_SOCK = proxy.socket;
  proxy.tamper = undefined;
});
t.teardown(() => {
  if (usersSocket === undefined) delete process.env.SSH_AUTH_SOCK;
  else process.env.SSH_AUTH_SOCK = usersSocket;
});

const MESSAGE = Buffer.from('a message\n');
const find = (name = fingerprint) => keyInAgent('example.com/log', NOTE_KEY, name);
const newSigner = async () => agentSigner(await find());
const away = (message) => ({ code: 'signer-away', message });
function string(...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(body.length.toString(16).padStart(8, '0'), 'hex'), body]);
}
function isValid({ key }, signature, message = MESSAGE) {
  const jwk = { kty: 'OKP', crv: 'Ed25519', x: Buffer.from(key.publicKey).toString('base64url') };
  return verify(null, message, createPublicKey({ key: jwk, format: 'jwk' }), signature);
}

t.test("the key that OpenSSH's fingerprint names makes plain Ed25519 signatures", async (t) => {
  process.env.SSH_AUTH_SOCK = agent.socket;
  const signer = await newSigner();
  const messages = [0, 1, 10, 150_000].map((length) => Buffer.alloc(length, 'x'));
  for (const sign of [signer.sign, signer.signForReader]) {
    const signatures = await Promise.all(messages.map(sign));
    t.ok(signatures.every((signature, at) => isValid(signer, signature, messages[at])));
  }
});

t.test('an agent that is locked or gone fails each request, and signs as soon as it is back', async (t) => {
  process.env.SSH_AUTH_SOCK = agent.socket;
  const signer = await newSigner();
  for (const [fail, mend, cause] of [
    [agent.lock, agent.unlock, /may be locked, or lack the key SHA256:/],
    [agent.stop, agent.start, /cannot be reached at SSH_AUTH_SOCK \(ECONNREFUSED\)$/],
    [() => (process.env.SSH_AUTH_SOCK = ''), () => (process.env.SSH_AUTH_SOCK = agent.socket), /is not set/],
  ]) {
    await fail();
    await t.rejects(signer.sign(MESSAGE), away(cause));
    await t.rejects(signer.check(), away(cause));
    await mend();
    t.ok(isValid(signer, await signer.sign(MESSAGE)));
  }
});

t.test('a wrong answer is never taken for a signature', async (t) => {
  const signer = await newSigner();
  const ofOtherMessage = await signer.sign(Buffer.from('another\n'));
  const answerWith = (type, signature) => () => string([14], string(string(type), string(signature)));
  for (const [name, tamper, cause] of [
    ['a flipped bit', withLastBitFlipped, /not valid/],
    ["another message's", answerWith('ssh-ed25519', ofOtherMessage), /not valid/],
    ['another type', (answer) => answerWith('ssh-ed448', answer.subarray(-64))(), /malformed/],
    ['a short one', answerWith('ssh-ed25519', Buffer.alloc(63)), /malformed/],
    ['success alone', () => string([6]), /malformed/],
    ['an empty message', () => string(), /malformed/],
    ['no fields', () => string([14]), /malformed/],
    ['a field that runs past the end', () => string([14, 0, 0, 1, 0, 0]), /malformed/],
    ['a huge length', () => Buffer.from('HTTP/1.1 400'), /malformed/],
    ['half an answer', (answer) => answer.subarray(0, 40), /closed the connection/],
  ]) {
    proxy.tamper = tamper;
    await t.rejects(signer.sign(MESSAGE), away(cause), name);
    await t.rejects(signer.signForReader(MESSAGE), away(cause), `${name}, for a reader`);
  }
});

t.test('a checkpoint does not wait for the readers', async (t) => {
  const signer = await newSigner();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  proxy.tamper = (answer, request) => (request.includes('reader') ? held.then(() => answer) : answer);
  const reads = [1, 2, 3].map(() => signer.signForReader(Buffer.from('reader')));
  t.ok(isValid(signer, await signer.sign(MESSAGE)));
  release();
  t.equal((await Promise.all(reads)).length, 3);
});

t.test(
  'readers who ask for more than a slow key gives are turned away, and stop no checkpoint',
  fullOnly,
  async (t) => {
    const signer = await newSigner();
    proxy.tamper = (answer) => sleep(200, answer);
    const reads = await Promise.allSettled(Array.from({ length: 100 }, () => signer.signForReader(MESSAGE)));
    t.equal(reads[0].status, 'fulfilled');
    t.match(reads.at(-1).reason, away(/too slow/));
    t.ok(isValid(signer, await signer.sign(MESSAGE)));
  },
);

t.test('after a time-out, nothing waits for the agent until a check has passed', fullOnly, async (t) => {
  const signer = await newSigner();
  let requests = 0;
  proxy.tamper = (answer) => (requests++ === 0 ? sleep(3500, answer) : answer);
  for (const sign of [signer.sign, signer.sign, signer.signForReader])
    await t.rejects(sign(MESSAGE), away(/no answer in 3 s/));
  t.equal(requests, 1);
  await signer.check();
  t.ok(isValid(signer, await signer.sign(Buffer.from('next')), Buffer.from('next')));
});

t.test('only an Ed25519 key that the agent holds can be chosen', async (t) => {
  await t.rejects(find('~/.ssh/id_ed25519.pub'), /takes a fingerprint/);
  await t.rejects(find(`SHA256:${'A'.repeat(43)}`), /lacks the key/);
  await t.rejects(find(otherType), /"ecdsa-sha2-nistp256"; a server needs a key of the type ssh-ed25519/);
  const { publicKey } = await find();
  for (const [fields, cause] of [
    [['sk-ssh-ed25519@openssh.com', publicKey, 'ssh:'], /FIDO security key, which cannot make plain Ed25519/],
    [['ssh-ed25519', Buffer.alloc(32)], { code: 'malformed' }],
    [['ssh-ed25519', publicKey.subarray(1)], { code: 'malformed' }],
  ]) {
    const blob = Buffer.concat(fields.map((field) => string(field)));
    proxy.tamper = () => string([12, 0, 0, 0, 1], string(blob), string('a comment'));
    await t.rejects(find(`SHA256:${sha256(blob).toString('base64').slice(0, 43)}`), cause);
  }
});

t.test('the key file names the key, and is checked', async (t) => {
  const folder = scratch();
  let signatures = 0;
  proxy.tamper = (answer) => (answer[4] === 14 && ++signatures === 2 ? string([5]) : answer);
  await t.rejects(initLog(folder, 'example.com/log', fingerprint), away(/refused/));
  t.strictSame(readdirSync(folder), [], 'an agent that fails during init leaves nothing behind');

  const vkey = await initLog(folder, 'example.com/log', fingerprint);
  t.ok(existsSync(join(folder, 'store')));
  const path = join(folder, 'log.key');
  const file = JSON.parse(readFileSync(path));
  t.strictSame(file, { version: 1, vkey, ssh_key: fingerprint, tenant_seed: file.tenant_seed });
  await t.rejects(readKeyFile(path, NOTE_KEY), /is a server's/);
  for (const [change, cause] of [
    [{ ssh_key: otherType }, /ssh_key is not that of its vkey/],
    [{ tenant_seed: undefined }, /has no tenant_seed/],
    [{ ssh_key: undefined }, /either "seed" or "ssh_key"/],
    [{ seed: file.tenant_seed }, /either "seed" or "ssh_key"/],
    [{ vkey: 'nonsense' }, /log\.key: /],
  ]) {
    editJson(path, { seed: undefined, ...file, ...change });
    await t.rejects(readLogFolder(folder), cause);
  }
});

t.test('a signature for a reader is withheld if the server halts while it waits', async (t) => {
  const [signer, halting] = [await newSigner(), new AbortController()];
  proxy.tamper = (answer) => (halting.abort(new Error('halted')), answer);
  const tree = { store: { halted: halting.signal } };
  await t.rejects(
    unlessHalted(tree, () => signer.signForReader(MESSAGE)),
    /halted/,
  );
});
