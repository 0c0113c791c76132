// Our log in one quorum of our mirror and litewitness. It needs Go, so `npm test` leaves it out.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parsePolicy, verifyCheckpoint } from '../../dist/proofs/index.js';
import { anchorRecords, chainOf, fileOf, folderOf, reportOf, verifyJson } from '../support/cli.js';
import { ANCHORLOG, anchorlog, freePort, output, scratch, serve, until } from '../support/commands.js';
import { follow, openShell } from '../support/docs.js';
import { api, isProblem, openLog, range } from '../support/log-harness.js';
import { inStore } from '../support/maintenance.js';
import { call, makeLog, makeToken, mockServer, policyText, startWitness, whenReady } from '../support/servers.js';
import { BIN, startLitewitness } from './programs.js';

t.setTimeout(600_000);
const log = await makeLog(t, { config: { heartbeat_seconds: 0.5 } });
const [mirror, lite] = await Promise.all([startWitness(t, { logs: [log.vkey] }), startLitewitness(t, log)]);
writeFileSync(join(log.folder, 'policy'), policyText(log, [mirror, lite]));
await whenReady(await log.start());

const token = await makeToken(log, 'acme');
const { entries } = api(log, token);
const policy = policyText(log, [mirror, lite]);
const env = { ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policy) };
const published = async () => verifyCheckpoint((await call(`${log.url}/checkpoint`)).text, parsePolicy(policy));
const liteTime = ({ cosigners }) => cosigners.find(({ witness }) => witness.name === 'lite').time;

/** The log's folder as it is now. The log must be stopped. */
function copyOfLog(source = log) {
  const folder = join(scratch(), 'log');
  cpSync(source.folder, folder, { recursive: true });
  return { ...log, folder };
}
let oldCopy;

t.test('a chain verifies under the quorum of both', async (t) => {
  t.equal((await published()).size, 0, 'both cosign the empty tree');
  const chain = chainOf('c', 6);
  await anchorRecords({ env }, chain.slice(0, 3));
  t.equal((await entries(range(300, String))).status, 200);
  await anchorRecords({ env }, chain);
  const report = await verifyJson({ env }, chain, 'c');
  t.has(report, { code: 0, verdict: 'verified', covered: 6, answered: [log.origin, 'w', 'lite'] });
  t.has(report.checkpoint, { size: 302, cosigners: ['w', 'lite'] });
  t.has(await verifyJson({ env }, chain.slice(0, 3), 'c'), { code: 1, reason: 'truncated' });
});

t.test('an idle log gets a later cosignature on the same tree', async (t) => {
  const first = await published();
  await until(async () => liteTime(await published()) > liteTime(first), 'a heartbeat');
  t.has(await published(), { size: first.size, root: first.root });
});

t.test('nothing is published while litewitness is down, and all of it afterwards', async (t) => {
  await lite.stop();
  t.equal((await entries(['while it is down'], '?wait=stored')).status, 202);
  t.equal((await published()).size, 302);
  await lite.start();
  t.equal((await entries(['when it is back'])).status, 200);
  t.equal((await published()).size, 304);
});

t.test('a restarted log learns the size that litewitness has', async (t) => {
  await log.stop('SIGKILL');
  oldCopy = copyOfLog();
  await whenReady(await log.start());
  t.equal((await entries(['after the restart'])).status, 200);
  t.equal((await published()).size, 305);
  await log.stop();
});

/** Serves the copy with litewitness as its only witness, so that nobody else can give the alarm.
 * litewitness shows no checkpoint as proof, so the log does not halt, but waits for it. */
async function signsNothing(t, made, message) {
  const copy = await openLog(t, made, { witnesses: [lite] });
  const { size } = copy.log.tree;
  await until(() => copy.log.publisher.claims.length > 0, 'the claim');
  const refusal = await copy.add('more');
  isProblem(t, refusal, 503, 'not-ready');
  t.match(refusal.json.detail, message);
  t.same([copy.log.tree.size, await lite.size()], [size, 305]);
  await copy.close();
}

/** A copy that was served is marked, so each case has its own. */
const spareCopy = () => copyOfLog(oldCopy);

t.test('an old copy takes no write', (t) =>
  signsNothing(t, spareCopy(), /lite says that it has seen size 305, and the store has only 304/),
);

const FORKS = { "at litewitness's size": ['a fork'], 'and a longer tree': ['a fork', 'more of it'] };
for (const [name, added] of Object.entries(FORKS)) {
  t.test(`a copy with another root ${name} takes no write`, async (t) => {
    const made = spareCopy();
    await inStore(made, (store) => store.copy.accept([]));
    const unwitnessed = await openLog(t, made);
    await unwitnessed.entries(added);
    await unwitnessed.close();
    await signsNothing(t, made, /lite says that it holds another tree of size 305/);
  });
}

t.test('litewitness alone is enough for an auditor who has only the policy', async (t) => {
  const log = await makeLog(t);
  const lite = await startLitewitness(t, log);
  writeFileSync(join(log.folder, 'policy'), policyText(log, [lite]));
  await whenReady(await log.start());
  const auditor = { env: { ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: fileOf(policyText(log, [lite])) } };
  const writer = { env: { ...auditor.env, ANCHORLOG_TOKEN: await makeToken(log, 'acme') } };
  const [one, two] = [chainOf('one', 6), chainOf('two', 2)];
  await anchorRecords(writer, one.slice(0, 3));
  const early = (await call(`${log.url}/checkpoint`)).text;
  await anchorRecords(writer, one);
  await anchorRecords(writer, two);

  const audit = (files, ...flags) => reportOf(auditor, 'audit', folderOf(files), ...flags);
  t.match(await verifyJson(auditor, one, 'one'), { code: 0, covered: 6, last_witnessed: Number });
  t.has(await audit({ one, two }), { code: 0 });
  t.has(await audit({ one: one.slice(0, 3), two }), { code: 1, reason: 'truncated' });
  t.has(await audit({ one }), { code: 1, reason: 'missing-chain' });

  /** A log that gives no status or roster, and shows `checkpoint` if one is given. */
  const hiding = (checkpoint) =>
    mockServer(t, async ({ url }, response) => {
      if (/status|roster/.test(url)) return void response.writeHead(404).end();
      const { status, bytes } = await call(log.url + url);
      response.writeHead(status).end(url === '/checkpoint' ? (checkpoint ?? bytes) : bytes);
    });
  t.has(await audit({ one }, '--log', await hiding()), { code: 1, reason: 'missing-chain' });
  for (const flags of [[], ['--max-age', '1h']]) {
    const report = await audit({ one: one.slice(0, 3) }, '--log', await hiding(early), ...flags);
    t.match(report, { code: 3, reason: 'no-answer' }, 'an earlier checkpoint hides nothing');
    t.match(report.not_checked.join(), /it has seen the log at size 3/);
  }
  t.equal(await lite.size(), 3);

  writeFileSync(join(log.folder, 'policy'), policyText(log, [lite]));
  t.match((await anchorlog(['doctor', log.folder])).stdout, /^ok +witness lite: it keeps only checkpoints/m);
  await log.stop();
  await output(anchorlog(['rotate-key', log.folder]));
  t.match(await anchorlog(['rotate-key', log.folder, '--finish']), { code: 2, stderr: /lite lacks the key/ });
});

t.test('the guide leads from nothing to an audit that catches a cut and a withheld chain', async (t) => {
  const plain = openShell();
  const ports = { 7300: await freePort(), 7380: await freePort() };
  const shell = (script) => plain(script.replace(/(?<=:)73[08]0\b/g, (port) => ports[port]));
  await shell(`export PATH="${BIN}:$PATH" XDG_CACHE_HOME="$PWD/cache" SSH_AGENT_PID= WITNESS_PID=`);
  t.teardown(() => shell('kill $SSH_AGENT_PID $WITNESS_PID'));
  await follow(t, shell, 'use-public-witnesses', {
    async 'litewitness -name'(runBlock, script) {
      await runBlock(`${script.trim()} > /dev/null &\nexport WITNESS_PID=$!`);
      const said = join(plain.cwd, 'witness.out');
      await until(() => existsSync(said) && readFileSync(said, 'utf8').includes('msg=listening'), 'litewitness');
    },
    'serve ./log': () => serve(t, ANCHORLOG, join(plain.cwd, 'log'), { port: ports[7300] }).then(whenReady),
  });
});
