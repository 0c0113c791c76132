import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { jsonLines } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, folderOf, refuses, reportOf, verifyJson } from '../../support/cli.js';
import { anchorlog, output, ROOT } from '../../support/commands.js';
import { range } from '../../support/log-harness.js';
import { startStack } from '../../support/servers.js';

const sample = (name) => readFileSync(join(ROOT, 'vectors/descriptions', name), 'utf8');
const audit = (stack, files, ...args) => reportOf(stack, 'audit', folderOf(files), ...args);
const linesOf = (from, to, word = 'line') => range(to - from + 1, (at) => `${word} ${from + at}\n`).join('');
const LINES = ['--profile', 'lines'];

t.test("other people's formats", async (t) => {
  const stack = await startStack(t);
  const [format, array] = ['json', 'sample.json'].map((end) => sample(`governance-toolkit-plugin.${end}`));
  const [records, withFormat] = [JSON.parse(array), ['--format', fileOf(format)]];
  const first = JSON.stringify(records.slice(0, -1));
  const anchor = (text, ...args) => anchorlog(['anchor', fileOf(text), ...args], stack);

  await t.test('an array that grows, in any spacing', async (t) => {
    await output(anchor(first, '--chain', 'plain', '--profile', 'json'));
    await output(anchor(array, '--chain', 'plain'));
    t.has(await verifyJson(stack, jsonLines(records), 'plain'), { code: 0, profile: 'json' });
    t.has(await verifyJson(stack, first, 'plain'), { reason: 'truncated' });
    const added = records.with(0, { ...records[0], note: 'x' });
    t.has(await verifyJson(stack, jsonLines(added), 'plain'), { reason: 'replaced' });
  });

  await t.test('a description checks its links, and cannot be swapped', async (t) => {
    refuses(
      t,
      await anchor(JSON.stringify(records.toSpliced(1, 1)), '--chain', 'own', ...withFormat),
      /link-mismatch/,
      1,
    );
    await output(anchor(array, '--chain', 'own', ...withFormat));
    t.has(await verifyJson(stack, array, 'own', ...withFormat), { code: 0 });
    t.has(await verifyJson(stack, array, 'own', '--format', fileOf(JSON.stringify(JSON.parse(format)))), { code: 0 });
    t.has(
      await reportOf(stack, 'verify', fileOf(format), fileOf(array), '--chain', 'own'),
      { code: 0 },
      'it may travel',
    );
    t.has(await verifyJson(stack, array, 'own'), { code: 3, reason: 'no-format' });
    t.has(await verifyJson(stack, array, 'own', '--format', fileOf('{"format":"anchorlog/format/v1"}')), {
      reason: 'no-format',
    });
    refuses(t, await anchor(array, '--chain', 'own'), /give it with --format/);
    const mistaken = fileOf(JSON.stringify({ ...JSON.parse(format), prefix: 'oops' }));
    refuses(t, await anchor(array, '--chain', 'new', '--format', mistaken), /oops\{/, 1);
  });

  const built = Object.fromEntries(
    ['agent-receipts', 'ietf-aat'].map((name) => [name, sample(`${name}.sample.jsonl`)]),
  );
  await t.test('the built-in ones are recognised, and name their chains', async (t) => {
    for (const [profile, text] of Object.entries(built)) {
      const { chain } = await reportOf(stack, 'anchor', fileOf(text));
      t.has(await verifyJson(stack, text, chain), { code: 0, profile });
      t.has(await verifyJson(stack, text.replace(/.*\n$/, ''), chain), { reason: 'truncated' });
    }
  });

  await t.test('an audit needs no option, and no name', async (t) => {
    const files = { ...built, x: array, y: jsonLines(records), z: format };
    t.has(await audit(stack, { ...built, plain: array, own: array, z: format }), { code: 0 });
    t.has(await audit(stack, files), { code: 0 });
    t.has(await audit(stack, { ...built, x: array, y: array }), { code: 3, reason: 'no-format' });
    t.has(await audit(stack, { ...built, x: array, z: format }), { code: 1, reason: 'missing-chain' });
  });
});

t.test('standard input', async (t) => {
  const { env } = await startStack(t);
  const piped = (input, ...args) => anchorlog(args, { env, input });
  refuses(t, await piped('a\n', 'anchor', '-', ...LINES), /give --chain/);
  refuses(t, await piped('', 'anchor', '-', '--chain', 'c', ...LINES), /no whole record/);
  await output(piped('{"a":1}\n', 'anchor', '-', '--chain', 'c', '--profile', 'json'));
  t.match(await output(piped('{"a":1}\n{"a":2}\n{"a"', 'anchor', '-', '--chain', 'c')), /2 records/);
  refuses(t, await piped('', 'anchor', '-', '--chain', 'c'), /truncated/, 1);
  t.match(await piped('{"a":1}\n{"a":2}\n', 'verify', '-', '--chain', 'c'), { code: 0 });
  t.match(await output(piped(jsonLines(chainOf('own', 2)), 'anchor', '-')), /2 records of own/);
});

t.test('files are put in order, and matched to chains, by their content', async (t) => {
  const stack = await startStack(t);
  await anchorRecords(stack, linesOf(1, 9), ...LINES, '--chain', 'jobs', '--every', 4);
  await anchorRecords(stack, linesOf(1, 3, 'GET'), ...LINES, '--chain', 'access.log');
  const [early, middle, late, access] = [linesOf(1, 2), linesOf(3, 6), linesOf(7, 9), linesOf(1, 3, 'GET')];
  const verify = (...parts) => reportOf(stack, 'verify', ...parts.map(fileOf), '--chain', 'jobs');
  t.has(await verify(late, early, middle), { code: 0, covered: 9 });
  t.has(await verify(late, early), { code: 1 });
  t.has(await verify(late, early, middle, 'line 10\n'), { reason: 'unanchored-tail' });

  const whole = early + middle + late;
  for (const [reason, files] of [
    [null, { 'jobs.log': whole, 'access.log': access }],
    [null, { x: whole, y: access }],
    [null, { 'jobs.log.2': early, 'jobs.log.1': middle, 'jobs.log': late, 'access.log': access }],
    ['truncated', { 'jobs.log': early + middle, 'access.log': access }],
    ['replaced', { 'jobs.log': whole.replace('line 6', 'line 0'), 'access.log': access }],
    ['replaced', { 'jobs.log': whole, 'access.log': 'forged\n'.repeat(3) }],
    ['missing-chain', { x: whole }],
    ['unchecked-files', { x: whole, y: access, z: 'more\n' }],
    ['unchecked-files', { x: whole, y: access, z: access }],
    ['unchecked-files', { 'access.log': whole, jobs: access }],
    ['unchecked-files', { x: whole, README: access }],
    ['unchecked-files', { x: whole, 'access.log.xz': Buffer.from('fd377a585a000004e6d6', 'hex') }],
    ['unchecked-files', { x: whole, 'access.log': Buffer.from(`\ufeff${access}`, 'utf16le') }],
  ])
    t.equal((await audit(stack, files)).reason, reason, Object.keys(files).join(' '));
  t.not(
    (await audit(stack, { x: whole, 'access.log': 'forged\n'.repeat(3), y: access })).code,
    0,
    'a forgery under its name',
  );
  const keyless = { env: { ANCHORLOG_POLICY: stack.policyFile, ANCHORLOG_TENANT: 'acme' } };
  t.has(await audit(keyless, { x: whole, y: access }), { reason: 'no-key' });

  const second = join(folderOf({ 'access.log': 'another service\n'.repeat(4) }), 'access.log');
  refuses(t, await anchorlog(['anchor', second], stack), /give it a chain of its own with --chain/, 1);
});

t.test('parts and chains that start alike', async (t) => {
  const stack = await startStack(t);
  const [old, current] = ['started\na\nb\n', 'started\nc\nd\n'];
  await anchorRecords(stack, old, ...LINES, '--chain', 'app.log');
  await anchorRecords(stack, old + current, '--chain', 'app.log');
  await anchorRecords(stack, 'started\n', ...LINES, '--chain', 'short');
  await anchorRecords(stack, 'started\nlonger\n', ...LINES, '--chain', 'long');
  const others = { x: 'started\nlonger\n', y: 'started\n' };
  t.has(await audit(stack, { ...others, 'app.log.1': old, 'app.log': current }), { code: 0 });
  t.has(await audit(stack, { ...others, b: old, a: current }), { code: 0 });
  t.has(await audit(stack, { ...others, 'app.log.2': old, 'app.log.1': current, 'app.log': '' }), { code: 0 });
  t.has(await audit(stack, { ...others, 'app.log.1': old }), { reason: 'truncated' });

  await anchorRecords(stack, 'started\n', ...LINES, '--chain', 'csv');
  await anchorRecords(stack, old + current, '--chain', 'csv');
  t.has(await reportOf(stack, 'verify', fileOf(current), fileOf(old), '--chain', 'csv'), { code: 0 });
});

t.test("a chain's parts are found among those of others", async (t) => {
  const stack = await startStack(t);
  const files = {};
  for (const chain of ['a', 'b', 'c']) {
    await anchorRecords(stack, linesOf(1, 3, chain), ...LINES, '--chain', chain);
    for (const day of [1, 2, 3]) files[`day${day}-${chain}.txt`] = linesOf(day, day, chain);
  }
  t.has(await audit(stack, files), { code: 0 });
});

t.test('records cannot hide in a description, a README or a list of checksums', async (t) => {
  const stack = await startStack(t);
  const [rows, log] = [range(8, (at) => `{"n":${at + 1}}\n`), linesOf(1, 2)];
  const format = '{"format":"anchorlog/format/v1","sequence":"n"}';
  await anchorRecords(stack, rows.join(''), '--format', fileOf(format), '--chain', 'rows');
  await anchorRecords(stack, log, ...LINES, '--chain', 'log');
  const honest = { rows: rows.join(''), log, format, README: 'Read me.\n', SHA256SUMS: `${'a'.repeat(64)}  rows\n` };
  t.has(await audit(stack, honest), { code: 0 });
  const carrier = '{"format":"anchorlog/format/v1","hash":"h","add":{"records":[{"n":9}]}}';
  for (const more of [
    { more: carrier },
    { README: 'Also:\n{"n":9}\n' },
    { README: '{"":0,"n":9}' },
    { 'more.json': '{"verdict":"verified","checked":[],"not_checked":[],"records":[{"n":9}]}' },
    { README: linesOf(1, 3) },
    { SHA256SUMS: `${honest.SHA256SUMS}line 3\n` },
  ])
    t.has(await audit(stack, { ...honest, ...more }), { reason: 'unchecked-files' }, JSON.stringify(more));

  const verify = (...files) => reportOf(stack, 'verify', ...files.map(fileOf), '--chain', 'rows');
  const inAdd = '{"format":"anchorlog/format/v1","hash":"h","add":{"row":9}}';
  t.has(await verify(format, honest.rows, inAdd), { code: 1, reason: 'schema' });
  const shuffled = [5, 2, 7, 0, 4, 1, 6, 3].map((at) => rows[at]);
  t.has(await verify(format, ...shuffled), { code: 0, inputs: { length: 9 } }, 'a counter orders any number of parts');
});

t.test('a chain that was wrapped or reversed gets its cause, and no verdict', async (t) => {
  const stack = await startStack(t);
  const records = chainOf('orders', 3);
  await anchorRecords(stack, records);
  const rows = range(3, (n) => ({ n }));
  await anchorRecords(stack, rows, '--profile', 'json', '--chain', 'rows');
  for (const [text, cause] of [
    [JSON.stringify({ rows }), /take them out of "rows"/],
    [rows.map((_source) => ({ _source })), /take them out of "_source"/],
    [rows.toReversed(), /oldest first/],
  ])
    refuses(t, await anchorlog(['verify', fileOf(text), '--chain', 'rows'], stack), cause);
  for (const [text, cause] of [
    [JSON.stringify({ records }), /jq -c '.records\[\]'/],
    [jsonLines(records.map((one) => ({ _id: 1, _source: one }))), /jq -c '._source'/],
    [jsonLines(records.toReversed()), /newest first/],
  ])
    refuses(t, await anchorlog(['verify', fileOf(text), '--chain', 'orders'], stack), cause);
});
