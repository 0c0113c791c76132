import { chmodSync, existsSync, readFileSync, renameSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { encodeUploadHeader } from '../../../dist/proofs/tlog/witness-protocol.js';
import { keyHolder } from '../../proofs/signing.js';
import { anchorRecords, chainOf, fileOf, refuses, verifyJson } from '../../support/cli.js';
import {
  ANCHORLOG,
  anchorlog,
  freePort,
  output,
  scratch,
  serve,
  WITNESS,
  witnessCommand,
} from '../../support/commands.js';
import { call, editJson, makeLog, makeToken, mockServer, startWitness, whenReady } from '../../support/servers.js';

const cwd = scratch();
const [log, witness, policyFile] = ['log', 'witness', 'log/policy'].map((name) => join(cwd, name));
const ports = [await freePort(), await freePort()];
const [logUrl, witnessUrl] = ports.map((port) => `http://127.0.0.1:${port}`);

// The five commands.
const vkey = await output(anchorlog(['init', log, '--origin', 'example.com/log']));
const joinWitness = (...more) => witnessCommand(['join', witness, `${vkey}\r\n`, '--url', witnessUrl, ...more]);
const text = await output(joinWitness('--name', 'w.example.org'));
await output(anchorlog(['join', log, `${text}\r\n`, '--url', logUrl]));
const runningWitness = await serve(t, WITNESS, witness, { port: ports[1] });
const runningLog = await serve(t, ANCHORLOG, log, { port: ports[0] });
await whenReady(runningLog);
const policy = readFileSync(policyFile, 'utf8');

/** Each check that is not ok, as one line, and the exit code. */
async function doctor(...flags) {
  const { code, stdout } = await anchorlog(['doctor', log, '--json', ...flags]);
  const found = JSON.parse(stdout).checks.filter(({ state }) => !['ok', 'unchecked'].includes(state));
  return [code, ...found.map(({ state, subject, detail, advice }) => `${state} ${subject}: ${detail}. ${advice}`)];
}
async function finds(t, flags, ...wanted) {
  const found = await doctor(...flags);
  t.equal(found.length, wanted.length, found.join('\n'));
  t.match(found, wanted);
}
const withLine = (line) => ['--policy', fileOf(policy.replace('quorum', `${line}\nquorum`))];

t.test("five commands give one policy, which is the log's and the auditor's", async (t) => {
  t.equal(policy, `log ${vkey} ${logUrl}\nwitness w.example.org ${text}\nquorum w.example.org\n`);
  const operatorToken = readFileSync(join(log, 'operator.token'), 'utf8').trim();
  const env = { ANCHORLOG_POLICY: policyFile, ANCHORLOG_TENANT: 'acme' };
  const ANCHORLOG_TOKEN = await makeToken({ url: logUrl, operatorToken }, 'acme');
  await anchorRecords({ env: { ...env, ANCHORLOG_TOKEN } }, chainOf('c', 2));
  t.has(await verifyJson({ env }, chainOf('c', 2), 'c'), { code: 0 });
  t.match(
    await output(anchorlog(['doctor', log])),
    /^ok +witness w.example.org: it is a mirror, and is 0 leaves behind$/m,
  );
});

t.test('joining again changes nothing, and a mistake leaves nothing', async (t) => {
  t.equal(await output(joinWitness()), text);
  await output(anchorlog(['join', log, ...text.split(' ')]));
  refuses(t, await joinWitness('--mode', 'checkpoint'), /never overwrites/);
  const twin = keyHolder('example.com/log').logVkey;
  refuses(t, await witnessCommand(['join', witness, twin, '--url', witnessUrl]), /followed with another key/);
  refuses(t, await anchorlog(['join', log, vkey, witnessUrl]), /is a log's key/);
  refuses(t, await anchorlog(['join', log, text.split(' ')[0]]), /vkey and its URL/);
  refuses(t, await witnessCommand(['join', join(cwd, 'new'), 'rubbish', '--url', witnessUrl]), /verifier key/);
  t.strictSame([readFileSync(policyFile, 'utf8'), existsSync(join(cwd, 'new'))], [policy, false]);
  t.match(await output(anchorlog(['join', log, keyHolder('second').witnessVkey, witnessUrl])), /quorum is unchanged/);
  writeFileSync(policyFile, policy);
});

t.test('each fault of a witness is named, with what to do', async (t) => {
  const [stranger, otherKey] = await Promise.all([startWitness(t), startWitness(t, { name: 'x' })]);
  await output(witnessCommand(['add-log', otherKey.folder, keyHolder('a').logVkey, '--origin', 'example.com/log']));
  const listing = ({ vkey = keyHolder('x').witnessVkey, url }) => withLine(`witness x ${vkey} ${url}`);
  await finds(t, listing(stranger), 1, /^failed witness x: it does not follow this log.*anchorlog-witness join/);
  await finds(t, listing(otherKey), 1, /^failed witness x: it lacks the key/);
  await finds(t, listing({ url: witnessUrl }), 1, /^failed witness x: it signs with another key/);
  const answering = (date) =>
    mockServer(t, ({ method }, response, body) => {
      const status = method === 'GET' ? 404 : body.includes('nobody') ? 403 : 400;
      response.writeHead(status, { Date: date.toUTCString() }).end();
    });
  await finds(
    t,
    listing({ url: await mockServer(t, (_, response) => response.writeHead(400).end()) }),
    1,
    /answered 400/,
  );
  await finds(t, listing({ url: await answering(new Date(Date.now() - 600_000)) }), 3, /clock is 60\d s behind/);
  await finds(t, listing({ url: await answering(new Date()) }), 3, /only checkpoints, but no cosignature/);
});

t.test('a new mirror that is checked takes no checkpoint from it', async (t) => {
  const fresh = await startWitness(t, { name: 'fresh', logs: [vkey] });
  await finds(t, withLine(`witness fresh ${fresh.vkey} ${fresh.url}`), 3, /no cosignature of it was found/);
  const { status, json } = await call(`${fresh.url}/add-entries`, {
    body: encodeUploadHeader('example.com/log', { start: 0, end: 0 }, Buffer.of()),
  });
  t.strictSame([status, json.code], [422, 'no-checkpoint']);
});

t.test('so is each of the policy, the keys, the disk and the backups', async (t) => {
  await finds(t, ['--policy', fileOf(`log ${vkey}\nquorum none\n`)], 3, /quorum is none/, /no URL for the log/);
  await finds(t, ['--policy', fileOf('quorum')], 1, /^failed policy/);
  chmodSync(join(log, 'master.key'), 0o644);
  await finds(t, [], 1, /^failed master key: .*chmod 600/);
  chmodSync(join(log, 'master.key'), 0o600);
  editJson(join(log, 'config.json'), { disk_reserve_bytes: 2 ** 52 });
  await finds(t, [], 1, /^failed disk/);
  editJson(join(log, 'config.json'), { disk_reserve_bytes: 0 });

  editJson(join(log, 'config.json'), { tls: { cert_file: 'none', key_file: 'none' } });
  await finds(t, [], 1, /^failed certificate/);
  editJson(join(log, 'config.json'), { tls: undefined });

  const backups = scratch();
  await output(anchorlog(['backup', (await makeLog(t)).folder, '--out', join(backups, 'of another log')]));
  writeFileSync(join(backups, 'notes'), 'no backup');
  await finds(t, ['--backups', backups], 1, /holds none/);
  await output(anchorlog(['backup', log, '--out', join(backups, 'one')]));
  await finds(t, ['--backups', backups], 0);
  utimesSync(join(backups, 'one'), 0, Date.now() / 1000 - 48.5 * 3600);
  await finds(t, ['--backups', backups], 3, /is 48 h old/);
});

t.test('a log that answers is not said to be stopped', async (t) => {
  const url = await mockServer(t, (_, response) =>
    response
      .writeHead(503, { 'Content-Type': 'application/problem+json' })
      .end(JSON.stringify({ code: 'not-ready', detail: 'it waits' })),
  );
  await finds(t, ['--policy', fileOf(policy.replace(logUrl, url))], 1, /^failed log: .*It is running/);
});

t.test('and of servers that are down', async (t) => {
  await Promise.all([runningWitness.stop(), runningLog.stop()]);
  renameSync(join(log, 'store'), join(cwd, 'store'));
  await finds(t, [], 1, /^failed log: cannot reach/, /cannot be reached/, /^failed quorum/, /^failed disk.*recover/);
});
