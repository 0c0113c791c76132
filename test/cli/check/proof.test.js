import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { Client } from '../../../dist/src/client/index.js';
import { aatChain } from '../../support/chains.js';
import { anchorRecords, fileOf, refuses } from '../../support/cli.js';
import { anchorlog } from '../../support/commands.js';
import { hashLeaf } from '../../support/merkle.js';
import { startStack } from '../../support/servers.js';

const stack = await startStack(t);
const entries = ['zero', 'one', 'two'].map((text) => Buffer.from(text));
const early = await new Client({ url: stack.log.url, token: stack.token }).addEntries(entries);
await anchorRecords(stack, aatChain(4), '--every', 2);

const get = (...args) => anchorlog(['proof', 'get', ...args], { env: stack.env });
const verify = (text, ...args) => anchorlog(['proof', 'verify', fileOf(text), ...args], { env: stack.env });
const { stdout: inclusion } = await get('--index', 1);
const { stdout: consistency } = await get('--from', fileOf(early.proof));

t.test('an inclusion proof holds for its own entry, and says that it is not completeness', async (t) => {
  t.match(await verify(inclusion), { code: 0, stdout: /^valid: .* leaf 1 [^]*Inclusion is not completeness/ });
  const bare = inclusion.replace(/^extra .*\n/m, '');
  t.match(await verify(bare, '--entry', fileOf('one')), { code: 0, stdout: /^valid: the entry is leaf 1/ });
  t.match(await verify(inclusion, '--entry', fileOf('two')), { code: 1, stdout: /^invalid/ });
  t.match(await verify(inclusion, '--entry', fileOf('')), { code: 1, stdout: /^invalid/ });
});

t.test('a leaf is found by its hash or its chain', async (t) => {
  t.match((await get('--hash', hashLeaf(entries[2]).toString('hex'))).stdout, /^index 2$/m);
  t.match((await get('--chain', 'ach_1')).stdout, /^index 4$/m);
});

t.test('a damaged proof exits 1', async (t) => {
  const zeroHash = (text) => text.replace(/(^index .*\n|\n)[\w+/]{43}=\n(?=[\w+/]{43}=\n)/m, `$1${'A'.repeat(43)}=\n`);
  const damaged = {
    'another index': inclusion.replace('index 1', 'index 0'),
    'another leaf': inclusion.replace(btoa('one'), btoa('two')),
    'another hash': zeroHash(inclusion),
    'another valid checkpoint': `${inclusion.split('\n\n')[0]}\n\n${early.checkpoint}`,
    'no cosignature': inclusion.replace(/^— w\.example\.org .*\n/m, ''),
    'no signature of the log': inclusion.replace(/^— example\.com\/log .*\n/m, ''),
    'cut short': inclusion.slice(0, -20),
    empty: '',
    'another hash in a consistency proof': zeroHash(consistency),
  };
  for (const [name, text] of Object.entries(damaged)) {
    t.match(await verify(text), { code: 1, stdout: /^invalid: .+\n$/, stderr: /^$/ }, name);
  }
});

t.test('a wrong call exits 2', async (t) => {
  refuses(t, await get('--index', 1, '--chain', 'ach_1'), /give one of/);
  refuses(t, await get('--index', 5), /404/);
  refuses(t, await get('--chain', 'unknown'), /has no anchor/);
  refuses(t, await get('--index', 0, '--witness', 'nobody'), /it has one for: w/);
  refuses(t, await verify(consistency, '--entry', fileOf('one')), /--entry does not go/);
  refuses(t, await anchorlog(['proof', 'verify', fileOf(inclusion)]), /policy is needed/);
});

t.test('with the log killed, the witness gives both kinds of proof', async (t) => {
  const extended = { code: 0, stdout: /^valid: the log at size 5 .* at size 3\n/ };
  t.match(await verify(consistency), extended);
  await stack.log.takeDown();
  const out = join(stack.folder, 'proof');
  t.same(await get('--chain', 'ach_1', '--witness', 'w', '--out', out), { code: 0, stdout: '', stderr: '' });
  t.match(await verify(readFileSync(out)), { code: 0, stdout: /leaf 4 [^]*Cosigned by w at/ });
  t.match(await verify((await get('--from', fileOf(early.checkpoint), '--witness', 'w')).stdout), extended);
});
