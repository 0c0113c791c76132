import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { chainTag } from '../../../dist/proofs/index.js';
import { aatChain } from '../../support/chains.js';
import { anchorRecords, chainOf, fileOf, tamperingProxy, verifyJson } from '../../support/cli.js';
import { ANCHORLOG, scratch, serve } from '../../support/commands.js';
import { makeLog, makeToken, ORIGIN, policyText, startStack, startWitness, whenReady } from '../../support/servers.js';

const records = aatChain(6);
const cut = records.slice(0, 2);
const tagOf = (chain) => Buffer.from(chainTag('acme', chain)).toString('hex');

t.test('a witness that lies', async (t) => {
  const stack = await startStack(t);
  /** A verifier who reaches the witness only through `tamper`, and the log only if `logUrl` is given. */
  async function through(tamper, logUrl) {
    const url = await tamperingProxy(t, stack.witness.url, tamper);
    const policy = policyText({ ...stack.log, url: logUrl }, [{ ...stack.witness, url }]);
    return { env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policy) } };
  }
  function isSilent(t, report, cause) {
    t.hasStrict(report, { code: 3, verdict: 'unconfirmed', reason: 'no-answer', silent: [ORIGIN, 'w'] });
    t.match(report.not_checked.join('\n'), cause);
  }

  await t.test('by replaying a status from before the chain grew', async (t) => {
    await anchorRecords(stack, cut);
    let recorded;
    const replay = async (path, forward) => (path.includes('/status/') ? (recorded ??= await forward()) : forward());
    const verifier = await through(replay);
    t.hasStrict(await verifyJson(verifier, cut, 'ach_1'), { code: 0 }, 'it was true the first time');
    await anchorRecords(stack, records, '--every', 2);
    isSilent(t, await verifyJson(verifier, cut, 'ach_1'), /nonce/);
    t.hasStrict(await verifyJson(await through(replay, stack.log.url), cut, 'ach_1'), { code: 1, reason: 'truncated' });
  });

  await t.test("by giving another chain's status", async (t) => {
    await anchorRecords(stack, chainOf('ach_2', 2));
    const verifier = await through((path, forward) => forward(path.replace(tagOf('ach_1'), tagOf('ach_2'))));
    isSilent(t, await verifyJson(verifier, cut, 'ach_1'), /another chain/);
  });

  await t.test('by answering for an earlier time', async (t) => {
    const verifier = await through((path, forward) => forward(`${path}&as_of=1`));
    isSilent(t, await verifyJson(verifier, cut, 'ach_1'), /another time/);
  });

  await t.test('by leaving an anchor out of the history', async (t) => {
    async function withGap(path, forward) {
      const answer = await forward();
      if (!/\/history\/.*after=0$/.test(path)) return answer;
      const end = (start) => start + 2 + answer.bytes.readUInt16BE(start);
      return { bytes: Buffer.concat([answer.bytes.subarray(0, end(0)), answer.bytes.subarray(end(end(0)))]) };
    }
    const verifier = await through(withGap);
    t.hasStrict(await verifyJson(verifier, records, 'ach_1'), { code: 3, reason: 'no-history' });
    t.hasStrict(await verifyJson(verifier, cut, 'ach_1'), { code: 1, reason: 'truncated' });
    const withLog = await through(withGap, stack.log.url);
    t.hasStrict(await verifyJson(withLog, records, 'ach_1'), { code: 0 }, 'one honest history is enough');
  });
});

t.test('one log key that shows two mirrors two views', async (t) => {
  const log = await makeLog(t);
  const twin = join(scratch(), 'twin');
  cpSync(log.folder, twin, { recursive: true });
  const rewritten = aatChain(8, { task_id: 'other' });

  async function startView(folder, name, chain) {
    const witness = await startWitness(t, { name, logs: [log.vkey] });
    writeFileSync(join(folder, 'policy'), policyText(log, [witness]));
    const { url } = await serve(t, ANCHORLOG, folder);
    await whenReady({ url });
    const env = { ANCHORLOG_URL: url, ANCHORLOG_TOKEN: await makeToken({ ...log, url }, 'acme') };
    await anchorRecords({ env }, chain);
    return { witness, env };
  }
  const views = await Promise.all([startView(log.folder, 'a', records), startView(twin, 'b', rewritten.slice(0, 6))]);
  const policy = policyText(log, [views[0].witness, views[1].witness], 'any');
  const verifier = { env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policy) } };
  const split = { code: 1, verdict: 'failed', reason: 'split-view', covered: 0 };
  t.hasStrict(await verifyJson(verifier, records, 'ach_1'), split, 'trees of one size');

  await anchorRecords(views[1], rewritten);
  t.hasStrict(await verifyJson(verifier, rewritten, 'ach_1'), split, 'trees of different sizes');
  await views[0].witness.takeDown();
  t.hasStrict(await verifyJson(verifier, rewritten, 'ach_1'), { code: 3, reason: 'no-answer' }, 'one view silenced');
});
