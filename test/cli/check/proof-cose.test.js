import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fileOf, refuses } from '../../support/cli.js';
import { anchorlog } from '../../support/commands.js';
import { api } from '../../support/log-harness.js';
import { needsVectors, vectorFile, vectorJson } from '../../support/outside-vectors.js';
import { call, mockServer, policyText, startStack } from '../../support/servers.js';

const stack = await startStack(t);
const log = api(stack.log, stack.token);
const early = (await log.entries(['zero', 'one', 'two'])).json;
const late = (await log.entries(['three', 'four'])).json;

const proof = (...args) => anchorlog(['proof', ...args], { env: stack.env });
const [inclusion, consistency, entry] = ['inclusion', 'consistency', 'entry'].map((name) => join(stack.folder, name));
const fetched = await proof('get', '--cose', '--index', 1, '--out', inclusion, '--entry-out', entry);
await proof('get', '--cose', '--from', fileOf(early.proof), '--out', consistency);

t.test("a receipt is the log's word, and passes only where that is enough", async (t) => {
  t.match(fetched, { code: 0, stderr: /no cosignature.* not the size/ });
  t.equal(readFileSync(entry, 'utf8'), 'one');
  const verify = (...args) => proof('verify', inclusion, '--entry', entry, ...args);
  t.match(await verify(), { code: 3, stdout: /^unconfirmed: [^]*--trust-log/ });
  const valid = {
    code: 0,
    stdout: /^valid: on the log's word alone[^]*Not signed {2}size 5, index 1[^]*no cosignature/,
  };
  t.match(await verify('--trust-log'), valid);
  t.match(await verify('--policy', fileOf(policyText(stack.log, []))), valid);
  t.match(await proof('verify', inclusion, '--entry', fileOf('two')), { code: 1, stdout: /^invalid: .+\n$/ });
});

t.test('consistency is from a checkpoint that the log signed', async (t) => {
  const verify = (older, ...args) => proof('verify', consistency, '--from', fileOf(older), ...args);
  t.match(await verify(early.proof), { code: 3, stdout: /^unconfirmed/ });
  t.match(await verify(early.checkpoint, '--trust-log'), { code: 0, stdout: /^valid: .* at size 3\n/ });
  for (const older of [late.checkpoint, early.checkpoint.replace(/^— example\.com\/log .*\n/m, '')]) {
    t.match(await verify(older, '--trust-log'), { code: 1, stdout: /^invalid/ });
  }
});

t.test('a receipt for another leaf is not saved', async (t) => {
  const url = await mockServer(t, async ({ headers: { accept } }, response) => {
    const index = accept === 'application/cose' ? 2 : 1;
    response.end((await call(`${stack.log.url}/v1/proof/${index}`, { headers: { accept } })).bytes);
  });
  const out = join(stack.folder, 'wrong');
  refuses(t, await proof('get', '--cose', '--index', 1, '--log', url, '--out', out), /does not lead from this entry/);
  t.notOk(existsSync(out));
});

t.test('a wrong call exits 2', async (t) => {
  refuses(t, await proof('get', '--cose', '--index', 1, '--witness', 'w'), /cannot be used with/);
  refuses(t, await proof('verify', inclusion), /needs one of --entry/);
  refuses(t, await proof('verify', consistency, '--from', inclusion), /holds no checkpoint/);
  refuses(t, await proof('verify', fileOf(early.proof), '--trust-log'), /go with a COSE receipt/);
  refuses(t, await proof('verify', inclusion, '--key', entry), /not one Ed25519/);
  refuses(t, await proof('verify', inclusion, '--key', entry, '--policy', stack.policyFile), /one of --key and/);
});

t.test("another implementation's receipt, with its PEM key", needsVectors, async (t) => {
  const [receipt, key] = ['receipt.cose', 'log-key.pub'].map((name) => fileOf(vectorFile(`cose/${name}`)));
  const leaf = fileOf(Buffer.from(vectorJson('cose/expected.json').leaf_entry, 'hex'));
  t.match(await proof('verify', receipt, '--key', key, '--entry', leaf), { code: 0, stdout: /size 8, index 2/ });
});
