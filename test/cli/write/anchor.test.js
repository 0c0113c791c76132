import { existsSync, linkSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../../runner/modes.js';
import { jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, refuses, verifyJson } from '../../support/cli.js';
import { anchorlog, until } from '../../support/commands.js';
import { call, makeLog, makeToken, policyText, startStack } from '../../support/servers.js';

const stack = await startStack(t);
const anchor = (content, ...args) => anchorlog(['anchor', fileOf(content), ...args], { env: stack.env });
const anchorJson = async (...args) => JSON.parse(await anchorRecords(stack, ...args, '--json'));
const logSize = async () => Number((await call(`${stack.log.url}/checkpoint`)).text.split('\n')[1]);

t.test('--every, a repeat and growth', async (t) => {
  const records = chainOf('grows', 12);
  const first = { tenant: 'acme', chain: 'grows', profile: 'aat-ref-1', records: 7, published: true, index: 2 };
  t.hasStrict(await anchorJson(records.slice(0, 7), '--every', 3), { ...first, added: 3 });
  t.hasStrict(await anchorJson(records.slice(0, 7), '--every', 1), { ...first, added: 0 });
  t.hasStrict(await anchorJson(records, '--every', 3), { records: 12, added: 2, index: 4 });
  t.equal(await anchorRecords(stack, records), 'Already anchored: 12 records of grows (tenant acme), at leaf 4.');
  t.equal(await logSize(), 5);
});

t.test('a broken, cut or rewritten file is refused, and nothing is logged', async (t) => {
  const records = chainOf('guarded', 6);
  await anchorRecords(stack, records.slice(0, 4));
  const size = await logSize();
  refuses(t, await anchor(records.with(5, { ...records[5], task_id: 'x' }), '--every', 1), /digest-mismatch/, 1);
  refuses(t, await anchor(records.slice(0, 3)), /truncated/, 1);
  refuses(t, await anchor('', '--chain', 'guarded'), /truncated/, 1);
  refuses(t, await anchor(records, '--chain', 'other'), /chain-mismatch/, 1);
  const rewritten = await anchor(chainOf('guarded', 6, { task_id: 'x' }), '--json');
  refuses(t, rewritten, /replaced/, 1);
  t.hasStrict(JSON.parse(rewritten.stdout), { reason: 'replaced', divergence: { record: 4, after: 0 } });
  refuses(t, await anchor(''), /nothing to anchor/);
  t.equal(await logSize(), size);
});

t.test('an unfinished last record is left out until it is whole', async (t) => {
  const text = jsonLines(chainOf('open', 3));
  const { code, stdout, stderr } = await anchor(text.slice(0, -20));
  t.equal(code, 0);
  t.match(stdout, /^Anchored 2 records/);
  t.match(stderr, /line 3 is unfinished/);
  t.hasStrict(await anchorJson(text), { records: 3, added: 1 });
});

t.test('a wrong token, tenant or log exits 2, and nothing is logged', async (t) => {
  const records = chainOf('denied', 2);
  const size = await logSize();
  const wrong = await anchor(records, '--token-file', fileOf('not-the-token'));
  refuses(t, wrong, /401/);
  t.notMatch(wrong.stderr, 'not-the-token');
  refuses(t, await anchor(records, '--tenant', 'other'), /tenant "acme", not "other"/);
  refuses(t, await anchor(records, '--token-file', fileOf(stack.log.operatorToken)), /operator/);
  refuses(t, await anchor(records, '--token-file', fileOf(await makeToken(stack.log, 'acme', ['publish']))), /403/);
  refuses(t, await anchor(records, '--origin', 'example.com/other'), /example\.com\/other/);
  t.equal(await logSize(), size);
});

t.test('a receipt from another log than --origin names is refused', async (t) => {
  const other = await makeLog(t, { origin: 'example.com/other' });
  const policy = fileOf(`log ${other.vkey}\n${policyText(stack.log, stack.witnesses)}`);
  refuses(t, await anchor(chainOf('astray', 1), '--policy', policy, '--origin', other.origin), /example\.com\/log/);
});

t.test('--receipt never overwrites the chain', async (t) => {
  const records = chainOf('precious', 2);
  const file = fileOf(records);
  linkSync(file, `${file}.link`);
  for (const receipt of [file, `${file}.link`]) {
    refuses(t, await anchorlog(['anchor', file, '--receipt', receipt], { env: stack.env }), /overwrite/);
    t.equal(readFileSync(receipt, 'utf8'), jsonLines(records));
  }
});

t.test('more anchors than one request takes', fullOnly, async (t) => {
  const records = chainOf('long', 10_003);
  const size = await logSize();
  // A busy witness may need longer than the log waits.
  t.ok([0, 3].includes((await anchor(records, '--every', 1)).code));
  await until(async () => (await logSize()) === size + 10_003, 'every anchor to be published');
  t.hasStrict(await verifyJson(stack, records, 'long'), { code: 0, covered: 10_003 });
});

t.test('with the witness down it exits 3, and the grown file anchors later', async (t) => {
  const stack = await startStack(t, { config: { publish_wait_seconds: 0.2 } });
  const records = chainOf('late', 5);
  const receipt = join(stack.folder, 'receipt');
  const anchor = (list) => anchorlog(['anchor', fileOf(list), '--receipt', receipt], { env: stack.env });
  await stack.witness.takeDown();
  t.match(await anchor(records.slice(0, 3)), { code: 3, stdout: /not yet witnessed/ });
  t.notOk(existsSync(receipt));
  refuses(t, await anchor(records.slice(0, 2)), /truncated/, 1);

  await stack.witness.start();
  const { code } = await until(async () => {
    const result = await anchor(records);
    return result.code !== 3 && result;
  }, 'a receipt');
  t.equal(code, 0);
  t.match(await anchorlog(['proof', 'verify', receipt], { env: stack.env }), { code: 0, stdout: /leaf 1 / });
  t.hasStrict(await verifyJson(stack, records, 'late'), { code: 0, covered: 5 });
});
