import { hash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { commitToHead } from '../../../dist/proofs/anchor/leaf.js';
import { decodeAnchor, parsePolicy } from '../../../dist/proofs/index.js';
import { PrivateLeaves } from '../../../dist/proofs/private/leaves.js';
import { parseTenantKey } from '../../../dist/proofs/private/scheme.js';
import { anchorChain, Client, verifyChain } from '../../../dist/src/index.js';
import { jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, refuses, reportOf, verifyJson } from '../../support/cli.js';
import { anchorlog, output, scratch, witnessCommand } from '../../support/commands.js';
import { member } from '../../support/hosted.js';
import { isProblem, range } from '../../support/log-harness.js';
import { call, makeToken, mockServer, startStack, whenReady } from '../../support/servers.js';

const stack = await startStack(t);
const { log, witness, token, tenantKey } = stack;
const { ANCHORLOG_POLICY, ANCHORLOG_TENANT } = stack.env;
const auditor = { env: { ANCHORLOG_POLICY, ANCHORLOG_TENANT } };
const withKey = (key = tenantKey) => ({ env: { ...auditor.env, ANCHORLOG_TENANT_KEY: key } });
const sha256 = (...parts) => hash('sha256', Buffer.concat(parts.map((part) => Buffer.from(part))), 'buffer');
const plainHead = (line) => sha256(sha256('anchorlog/lines/v1\n'), sha256(line));

t.test('no guess at a line can be tested against the public tiles', async (t) => {
  const lineOf = (code) => `reset code ${String(code).padStart(4, '0')}`;
  await anchorRecords(stack, `${lineOf(4711)}\n`, '--profile', 'lines', '--chain', 'private');
  const head = plainHead(lineOf(4711)).toString('hex');
  await new Client({ url: log.url, token }).anchor({ chain: 'plain', profile: 'lines', length: 1, head, after: null });

  const { bytes } = await call(`${log.url}/tile/entries/000.p/2`);
  const second = 2 + bytes.readUInt16BE();
  const [secret, open] = [bytes.subarray(2, second), bytes.subarray(second + 2)].map(decodeAnchor);
  const guesses = (anchor, headOf) =>
    range(10_000, Number).filter((code) =>
      Buffer.from(anchor.commitment).equals(commitToHead(anchor.tag, 1, headOf(lineOf(code)))),
    );
  const under = (key) => (line) => new PrivateLeaves(key, secret.tag).add(Buffer.from(line));
  t.same(guesses(open, plainHead), [4711], 'the attack works on a plain anchor');
  t.same(guesses(secret, under(parseTenantKey(tenantKey))), [4711], 'and for one who has the key');

  const other = await member(log, { tenant: 'other' });
  const known = [secret.tag, Buffer.alloc(32), parseTenantKey((await other.ask('/v1/tenant-key')).json.key)];
  for (const headOf of [plainHead, sha256, (line) => sha256([0], line), ...known.map(under)])
    t.same(guesses(secret, headOf), []);
  isProblem(t, await call(`${log.url}/v1/tenant-key`), 401, 'no-token');
  t.equal((await (await member(log, { scopes: ['append', 'proof', 'publish'] })).ask('/v1/tenant-key')).status, 403);
  t.notMatch(JSON.stringify([log.logs, witness.logs]), tenantKey.slice(9));
});

t.test('a chain that began plain goes on so, and needs no key', async (t) => {
  await anchorRecords(stack, 'reset code 4711\nused\n', '--chain', 'plain');
  t.has(await verifyJson(auditor, 'reset code 4711\nused\n', 'plain'), { code: 0, covered: 2 });
  refuses(t, await anchorlog(['anchor', fileOf('x\n'), '--chain', 'plain', '--private'], stack), /is not private/, 1);
});

t.test('without the right key a chain is unconfirmed, but a cut still fails', async (t) => {
  const [whole, cut, edited] = ['a\nb\nc\n', 'a\nb\n', 'a\nB\nc\n'];
  await anchorRecords(stack, cut, '--profile', 'lines', '--chain', 'app');
  await anchorRecords(stack, whole, '--chain', 'app');
  t.has(await verifyJson(withKey(), whole, 'app'), { code: 0, profile: 'lines', private: true, covered: 3 });
  t.has(await verifyJson(withKey(), `\ufeff${whole.replaceAll('\n', '\r\n')}`, 'app'), { code: 0 });
  t.has(await verifyJson(withKey(), edited, 'app'), { reason: 'replaced', divergence: { record: 2, after: 0 } });
  for (const who of [auditor, withKey(`alogkey1_${'0'.repeat(64)}`)]) {
    for (const file of [whole, edited])
      t.has(await verifyJson(who, file, 'app'), { code: 3, reason: 'no-key', covered: 0 });
    t.has(await verifyJson(who, cut, 'app'), { code: 1, reason: 'truncated' });
  }
  const mistaken = await anchorlog(['verify', fileOf(whole), '--chain', 'app'], withKey(token));
  refuses(t, mistaken, /a tenant key is "alogkey1_"/);
  t.notMatch(mistaken.stderr, token);

  const printed = await output(anchorlog(['tenant-key'], stack));
  t.has(await verifyJson(auditor, whole, 'app', '--tenant-key-file', fileOf(`\ufeff${printed}\r\n`)), { code: 0 });
  t.has(
    await verifyJson({ env: { ...auditor.env, ANCHORLOG_TOKEN: token } }, whole, 'app'),
    { code: 0 },
    'the log is asked',
  );
  const bundle = join(scratch(), 'bundle');
  await output(anchorlog(['bundle', '--out', bundle], auditor));
  t.notOk(readFileSync(bundle).includes(tenantKey.slice(9)));
  t.has(await verifyJson(withKey(), whole, 'app', '--bundle', bundle), { code: 0 });
  t.has(await verifyJson(auditor, whole, 'app', '--bundle', bundle), { reason: 'no-key' });
  t.match(await output(anchorlog(['chains', '--json'], stack)), /"profile": ?"lines"/);
});

t.test('a hash chain is private on request', async (t) => {
  const records = chainOf('orders', 5);
  await anchorRecords(stack, records.slice(0, 2), '--private');
  await anchorRecords(stack, records);
  t.has(await verifyJson(withKey(), records, 'orders'), { code: 0, profile: 'aat-ref-1', private: true });
  t.has(await verifyJson(auditor, records, 'orders'), { reason: 'no-key' });
  t.has(await verifyJson(withKey(), chainOf('orders', 5, { task_id: 'other' }), 'orders'), { reason: 'replaced' });
});

t.test('the library anchors and verifies a stream', async (t) => {
  const policy = parsePolicy(stack.policy);
  const anchor = (text) =>
    anchorChain([Buffer.from(text)], { url: log.url, token, policy, chain: 'lib', profile: 'json' });
  t.has(await anchor('{"a":1}'), { added: 1, private: true });
  t.has(await anchor('[{"a":1.0},{"b":2}]'), { added: 1, records: 2 });
  await t.rejects(anchor('{"a":2}{"b":2}'), { code: 'replaced' });
  const verify = (options) =>
    verifyChain([Buffer.from('{"a":1}\n{"b":2}\n')], { policy, tenant: 'acme', chain: 'lib', ...options });
  t.has(await verify({ tenantKey: await new Client({ url: log.url, token }).tenantKey() }), { verdict: 'verified' });
  t.has(await verify(), { reason: 'no-key' });
});

t.test('a signed head stands for all the batches before it', async (t) => {
  const folder = folderOf({ ledger: 'a\nb\nc\n' });
  const run = (...args) => output(anchorlog(args, { env: stack.env, cwd: folder }));
  const vkey = await run('key', 'new', 'writer.key', '--name', 'acme.example/writer');
  await run('key', 'add', 'keys.jsonl', vkey);
  await run('anchor', 'ledger', '--profile', 'lines', '--every', 2);
  await run('sign', 'ledger', '--key', 'writer.key', '--out', 'head', '--publish');
  t.notMatch(readFileSync(join(folder, 'head'), 'utf8'), 'profile lines');
  const args = ['--chain', 'ledger', '--signed-head', 'head', '--keys', 'keys.jsonl', '--signed-by', vkey];
  t.has(await reportOf({ ...withKey(), cwd: folder }, 'verify', 'ledger', ...args), { code: 0 });
  t.has(await reportOf({ ...auditor, cwd: folder }, 'verify', 'ledger', ...args), { code: 3, reason: 'no-key' });
});

t.test('lines are not signed by a guessable head because the log cannot be asked', async (t) => {
  const cwd = folderOf({ ledger: 'a\n', plain: jsonLines(chainOf('plain', 1)) });
  await output(anchorlog(['key', 'new', 'writer.key', '--name', 'acme.example/writer'], { cwd }));
  const sign = (env, ...args) =>
    anchorlog(['sign', ...args, '--key', 'writer.key', '--out', 'head'], { env: { ...stack.env, ...env }, cwd });
  const away = await mockServer(t, (request, response) => response.writeHead(503).end());
  const narrow = await makeToken(log, 'acme', ['publish']);
  for (const env of [{ ANCHORLOG_URL: away }, ...['wrong', narrow, ''].map((one) => ({ ANCHORLOG_TOKEN: one }))]) {
    refuses(
      t,
      await sign(env, 'ledger', '--profile', 'lines'),
      /cannot be asked whether this chain is private: .*--log ""/,
    );
    t.notOk(existsSync(join(cwd, 'head')));
    t.has(await sign(env, 'plain'), { code: 0 });
    rmSync(join(cwd, 'head'));
  }
  t.has(await sign({ ANCHORLOG_URL: away }, 'ledger', '--profile', 'lines', '--log', '', '--policy', ''), { code: 0 });
});

t.test("a tenant's key outlives a recovery with no backup, and each rotation", async (t) => {
  const { log, witness, tenantKey } = await startStack(t);
  async function keyNow() {
    await whenReady(await log.start());
    const writer = await member(log, { scopes: ['anchor', 'publish'] });
    await writer.ask('/add', { body: writer.id });
    return (await writer.ask('/v1/tenant-key')).json.key;
  }
  const backup = join(scratch(), 'backup');
  await output(anchorlog(['backup', log.folder, '--out', backup]));
  await log.stop();
  for (const restore of [false, true]) {
    const vkey = await output(anchorlog(['rotate-key', log.folder]));
    await output(witnessCommand(['add-log', witness.folder, vkey]));
    t.equal(await keyNow(), tenantKey, 'during a rotation');
    await log.stop();
    await output(anchorlog(['rotate-key', log.folder, '--finish']));
    t.equal(await keyNow(), tenantKey);
    await log.stop();
    rmSync(join(log.folder, 'store'), { recursive: true });
    if (restore) await output(anchorlog(['restore', backup, log.folder]));
    await anchorlog(['recover', log.folder, '--from', witness.url]);
    t.equal(await keyNow(), tenantKey);
    await log.stop();
  }
});
