import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { anchorRecords, chainOf, fileOf, refuses, tamperingProxy } from '../../support/cli.js';
import { timeText } from '../../support/clocks.js';
import { ANCHORLOG, anchorlog, output, scratch, serve, until } from '../../support/commands.js';
import { makeLog, makeToken, ORIGIN, policyText, startStack, startWitness, whenReady } from '../../support/servers.js';

async function history({ env }, ...args) {
  const { code, stdout } = await anchorlog(['history', '--json', ...args], { env });
  const report = JSON.parse(stdout);
  return { code, ...report, rows: report.anchors.map((one) => `${one.number} ${one.length} ${one.vouched}`).join() };
}
const auditor = (...policy) => ({ env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policyText(...policy)) } });

t.test('online, as of a time, with the log off, and from a bundle', async (t) => {
  const stack = await startStack(t);
  const records = chainOf('c', 7);
  await anchorRecords(stack, records.slice(0, 5), '--every', 3);
  const { last_witnessed: then } = await history(stack, 'c');
  await until(() => Date.now() / 1000 >= then + 1, 'the next second');
  await anchorRecords(stack, records);
  const whole = { code: 0, complete: true, profile: 'aat-ref-1', rows: '1 3 true,2 5 true,3 7 true' };
  const report = await history(stack, '--chain', 'c');
  t.hasStrict(report, { ...whole, answered: [ORIGIN, 'w'] });
  t.ok(report.first_witnessed <= then && then < report.last_witnessed);
  for (const [index, { leaf_hash }] of report.anchors.entries()) {
    t.match(await output(anchorlog(['proof', 'get', '--hash', leaf_hash], stack)), `\nindex ${index}\n`);
  }
  const last = timeText(report.last_witnessed);
  const table = new RegExp(`^complete\n[^]*Witnessed[^]*\n +3 +7  ${report.anchors[2].leaf_hash}  yes +${last}$`);
  t.match(await output(anchorlog(['history', 'c'], stack)), table);

  const asOf = ['--as-of', new Date(then * 1000).toISOString()];
  t.hasStrict(await history(stack, 'c', ...asOf), { code: 0, as_of: then, rows: '1 3 true,2 5 true' });
  t.hasStrict(await history(stack, 'c', '--as-of', '2001-01-01'), { code: 3, reason: 'not-anchored', rows: '' });
  t.hasStrict(await history(stack, 'other'), { code: 3, reason: 'not-anchored', profile: null, rows: '' });
  refuses(t, await anchorlog(['history'], stack), /one chain is needed/);
  refuses(t, await anchorlog(['history', 'c', '--chain', 'd'], stack), /two chains/);

  const absent = { ...(await startWitness(t, { name: 'absent' })), url: undefined };
  const unvouched = await history(auditor(stack.log, [stack.witness, absent]), 'c');
  t.hasStrict(unvouched, { rows: '1 3 false,2 5 false,3 7 false' });
  t.hasStrict(await history(auditor(stack.log, [stack.witness, absent], 'any'), 'c'), { code: 3, reason: 'no-answer' });
  t.hasStrict(await history(auditor(stack.log, []), 'c'), { code: 3, reason: 'no-witness' });
  t.hasStrict(await history(auditor(stack.log, []), 'c', '--trust-log'), whole);

  await stack.log.takeDown();
  t.hasStrict(await history(stack, 'c'), { ...whole, silent: [ORIGIN] });
  const withhold = (path, forward) => (path.includes('/history/') ? { status: 404 } : forward());
  const url = await tamperingProxy(t, stack.witness.url, withhold);
  const withheld = await history(auditor(stack.log, [{ ...stack.witness, url }]), 'c');
  t.hasStrict(withheld, { code: 3, complete: false, reason: 'no-history', rows: 'null 7 true' });

  const bundle = join(stack.folder, 'bundle');
  await output(anchorlog(['bundle', '--out', bundle], stack));
  await stack.witness.takeDown();
  t.hasStrict(await history(stack, 'c', '--bundle', bundle), whole);
  t.hasStrict(await history(stack, 'c'), { code: 3, reason: 'no-answer', rows: '' });
});

t.test('a split view', async (t) => {
  const log = await makeLog(t);
  const twin = join(scratch(), 'twin');
  cpSync(log.folder, twin, { recursive: true });
  async function startView(folder, name) {
    const witness = await startWitness(t, { name, logs: [log.vkey] });
    writeFileSync(join(folder, 'policy'), policyText(log, [witness]));
    const { url } = await serve(t, ANCHORLOG, folder);
    await whenReady({ url });
    const env = { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: await makeToken({ ...log, url }, 'acme') };
    await anchorRecords({ env }, chainOf('c', 2, { task_id: name }));
    return witness;
  }
  const witnesses = await Promise.all([startView(log.folder, 'a'), startView(twin, 'b')]);
  t.hasStrict(await history(auditor(log, witnesses, 'any'), 'c'), { code: 1, reason: 'split-view', rows: '1 2 false' });
});
