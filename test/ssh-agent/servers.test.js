import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { originHash } from '../../dist/proofs/tlog/checkpoint.js';
import { readCustody } from '../../dist/src/evidence/custody.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { anchorRecords, chainOf, refuses, verifyJson } from '../support/cli.js';
import { ANCHORLOG, freePort, output, run, scratch, serve, until, WITNESS } from '../support/commands.js';
import { event, member } from '../support/hosted.js';
import { anchor, api, isProblem, tagOf } from '../support/log-harness.js';
import { inNewSchema, needsPostgres, startPostgres } from '../support/postgres.js';
import { call, confirmTokens, editJson, makeToken, ORIGIN, whenReady } from '../support/servers.js';
import { agentProxy, choose, NEEDS_AGENT, startAgent, withLastBitFlipped } from './support.js';

await skipFile(t, fullOnly || NEEDS_AGENT);

/** A folder with a port. Its commands and its server find the agent by `env`. */
async function site(t, program, env) {
  const [folder, port] = [join(scratch(), 'server'), await freePort()];
  const server = {
    folder,
    url: `http://127.0.0.1:${port}`,
    run: (command, ...args) => run(program, [command, folder, ...args], { env }),
    must: (...args) => output(server.run(...args)),
    start: async (...args) => Object.assign(server, await serve(t, program, folder, { port, env, args })),
  };
  return server;
}

/** A log and its witness, set up with their commands. A server with no `key` gets a key in its folder. */
async function deploy(t, ofLog, ofWitness, { mode = 'mirror', config = {} } = {}) {
  const [log, witness] = [await site(t, ANCHORLOG, ofLog.env), await site(t, WITNESS, ofWitness.env)];
  const options = ({ key }) => (key ? choose(key) : []);
  const vkey = await log.must('init', '--origin', ORIGIN, ...options(ofLog));
  const line = await witness.must(
    'join',
    vkey,
    '--url',
    witness.url,
    '--name',
    'w',
    '--mode',
    mode,
    ...options(ofWitness),
  );
  await log.must('join', line, '--url', log.url);
  editJson(join(log.folder, 'config.json'), config);
  log.operatorToken = readFileSync(join(log.folder, 'operator.token'), 'utf8').trim();
  await witness.start();
  await whenReady(await log.start());
  const token = await makeToken(log, 'acme');
  const env = { ANCHORLOG_TOKEN: token, ANCHORLOG_TENANT: 'acme', ANCHORLOG_POLICY: join(log.folder, 'policy') };
  return { log, witness, token, client: api(log, token), env: { ...env, ANCHORLOG_URL: log.url } };
}

async function withKey(t) {
  const agent = await startAgent(t);
  return { ...agent, key: await agent.addKey() };
}

const whenAway = ({ url }) => until(async () => (await call(`${url}/readyz`)).json?.code === 'signer-away', 'a 503');
const tenantKeyOf = async (log, token) => (await call(`${log.url}/v1/tenant-key`, { token })).json.key;
const hasPrivateKey = (folder, name) => 'seed' in JSON.parse(readFileSync(join(folder, name)));

async function doctorOf(log) {
  const { checks } = JSON.parse((await log.run('doctor', '--json')).stdout);
  return Object.fromEntries(checks.map(({ subject, state, detail }) => [subject, `${state}: ${detail}`]));
}

async function verifiesNewChain(t, stack, chain) {
  const records = chainOf(chain, 3);
  await anchorRecords(stack, records);
  t.match(await verifyJson(stack, records, chain), { code: 0, verdict: 'verified' }, chain);
}

async function endsSound(t, { log, witness }) {
  for (const server of [log, witness]) {
    t.match(await server.stop(), { code: 0 });
    t.match(await server.run('fsck'), { code: 0, stdout: /^sound/ });
  }
  t.notOk(existsSync(join(witness.folder, 'evidence')), 'the witness has seen no fork');
}

t.test('a log whose agent fails refuses writes, keeps none of them, and goes on', async (t) => {
  const agent = await withKey(t);
  const proxy = await agentProxy(t, agent);
  const stack = await deploy(t, { env: proxy.env, key: agent.key }, await withKey(t));
  const { log, witness, client, token } = stack;
  t.notOk(hasPrivateKey(log.folder, 'log.key') || hasPrivateKey(witness.folder, 'witness.key'));
  t.match((await readCustody(log.folder, null))[0], { holds: /is in ssh-agent/, file: 'log.key' });
  await verifiesNewChain(t, stack, 'first');
  t.match(await doctorOf(log), { key: /^ok: .*in ssh-agent$/, log: /^ok/, 'witness w': /^ok/ });
  const asCose = { headers: { Accept: 'application/cose' } };
  t.equal((await client.get('/v1/proof/0', asCose)).headers.get('Content-Type'), 'application/cose');
  const host = await member(log);

  let length = 0;
  for (const [fail, mend, cause] of [
    [agent.lock, agent.unlock, /may be locked/],
    [agent.stop, agent.start, /closed the connection/],
    [() => (proxy.tamper = withLastBitFlipped), () => (proxy.tamper = undefined), /not valid/],
    [agent.freeze, agent.thaw, /no answer in 3 s/],
  ]) {
    const size = await client.size();
    await fail();
    // Enough to fill a tile, and with other heads than those that will be kept.
    const dropped = Array.from({ length: 300 }, (_, at) => anchor('a', length + at + 1, { head: 'ab'.repeat(32) }));
    const refused = await client.anchors(dropped);
    isProblem(t, refused, 503, 'signer-away');
    t.match(refused.json.detail, cause);
    isProblem(t, await host.append('hosted', [event()]), 503, 'signer-away');
    isProblem(t, await client.get(`/v1/status/${tagOf('a')}`), 503, 'signer-away');
    await whenAway(log);
    t.equal(await client.metric('anchorlog_signer_away'), 1);
    t.equal(await client.metric('anchorlog_tree_size'), size);
    await until(() => log.logs.some(({ level, msg }) => level === 'error' && cause.test(msg)), 'a line of output');

    await mend();
    await whenReady(log);
    t.equal((await client.anchors([anchor('a', ++length)])).status, 200);
    t.equal((await host.append('hosted', [event()])).status, 200);
  }
  t.equal((await host.records('hosted')).length, length);

  const tenantKey = await tenantKeyOf(log, token);
  await agent.lock();
  await log.stop();
  await log.start();
  await whenAway(log);
  t.ok((await client.size()) > length, 'it starts without the agent, and serves what is signed already');
  t.equal(await tenantKeyOf(log, token), tenantKey);
  t.ok((await client.get(`/v1/tokens/${host.id}`, { method: 'DELETE', token: log.operatorToken })).status < 300);
  isProblem(t, await host.read('hosted'), 401, 'bad-token', 'a token can be revoked');
  t.match(await doctorOf(log), { key: /^failed: .*locked/, policy: /^ok/, log: /^failed: .*cannot sign/ });
  await agent.unlock();
  await whenReady(log);
  await verifiesNewChain(t, stack, 'last');
  await endsSound(t, stack);
});

for (const mode of ['mirror', 'checkpoint']) {
  t.test(`a witness in ${mode} mode cosigns nothing while its agent is gone, and then catches up`, async (t) => {
    const agent = await withKey(t);
    const stack = await deploy(t, { env: agent.env }, agent, { mode, config: { publish_wait_seconds: 1 } });
    const { log, witness, client } = stack;
    const cosigned = async () => (await call(`${witness.url}/${originHash(ORIGIN)}/checkpoint`)).text.split('\n')[1];
    await agent.stop();
    t.equal((await client.anchors(Array.from({ length: 300 }, (_, at) => anchor('a', at + 1)))).status, 202);
    await whenAway(witness);
    t.equal(await cosigned(), '0');
    t.match(await doctorOf(log), { key: /^ok/, 'witness w': /^failed: .*no cosignature/ });
    await agent.start();
    await until(async () => (await client.size()) === 300, 'the checkpoint to be published');
    t.equal(await cosigned(), '300');
    await whenReady(witness);
    await endsSound(t, stack);
  });
}

t.test("both servers move to an agent, and the tenants' keys outlive rotations and a lost folder", async (t) => {
  const agent = await startAgent(t);
  const [first, second, ofWitness] = [await agent.addKey(), await agent.addKey(), await agent.addKey()];
  const stack = await deploy(t, agent, agent);
  const { log, witness, token } = stack;
  const [policy, backup] = [join(log.folder, 'policy'), join(scratch(), 'backup')];
  const tenantKey = await tenantKeyOf(log, token);
  async function whileStopped(work) {
    await log.stop();
    await work();
    await whenReady(await log.start());
    t.equal(await tenantKeyOf(await confirmTokens(log), token), tenantKey);
  }
  const beginRotation = async (...args) => witness.must('add-log', await log.must('rotate-key', ...args));
  await verifiesNewChain(t, stack, 'before');
  await log.must('backup', '--out', backup);

  await whileStopped(async () => {
    await beginRotation(...choose(first));
    refuses(t, await log.run('rotate-key', ...choose(second)), /a rotation to another key has begun/);
    await witness.stop();
    const vkey = await witness.must('rotate-key', ...choose(ofWitness));
    await output(run(ANCHORLOG, ['policy', 'rotate-witness', policy, 'w', vkey]));
    await witness.start();
  });
  await verifiesNewChain(t, stack, 'overlap');

  await whileStopped(async () => {
    await witness.stop();
    await agent.lock();
    for (const server of [log, witness]) refuses(t, await server.run('rotate-key', '--finish'), /may be locked/);
    await agent.unlock();
    await witness.must('rotate-key', '--finish');
    await witness.start();
    await log.must('rotate-key', '--finish');
    refuses(t, await log.run('rotate-key'), /the key is in ssh-agent/);
    refuses(t, await log.run('rotate-key', ...choose(first)), /has had that key already/);
  });
  t.notOk(hasPrivateKey(log.folder, 'log.key') || hasPrivateKey(witness.folder, 'witness.key'));

  // A key that is lost for good can be replaced, since no step of a rotation needs its signature.
  await whileStopped(async () => {
    await agent.removeKey(first);
    await beginRotation(...choose(second));
    await log.must('rotate-key', '--finish');
  });
  await verifiesNewChain(t, stack, 'replaced');

  await whileStopped(async () => {
    const kept = scratch();
    for (const name of ['log.key', 'policy', 'master.key']) cpSync(join(log.folder, name), join(kept, name));
    rmSync(log.folder, { recursive: true });
    const restore = ['restore', backup, log.folder, '--key', join(kept, 'log.key'), '--policy', join(kept, 'policy')];
    await output(run(ANCHORLOG, restore, { env: agent.env }));
    cpSync(join(kept, 'master.key'), join(log.folder, 'master.key'));
    await agent.lock();
    refuses(t, await log.run('recover', '--from', witness.url), /may be locked/);
    refuses(t, await log.run('serve'), /recover/);
    await agent.unlock();
    await log.must('recover', '--from', witness.url);
  });
  await verifiesNewChain(t, stack, 'recovered');

  await whileStopped(async () => {
    await beginRotation('--ssh-key', 'none');
    await log.must('rotate-key', '--finish');
  });
  t.ok(hasPrivateKey(log.folder, 'log.key'));
  await endsSound(t, stack);
});

t.test('init takes a key only if it is said to be unused, and never in the place of another', async (t) => {
  const agent = await withKey(t);
  for (const [program, ...name] of [
    [ANCHORLOG, '--origin', ORIGIN],
    [WITNESS, '--name', 'w'],
  ]) {
    const [server, plain] = [await site(t, program, agent.env), await site(t, program, agent.env)];
    refuses(t, await server.run('init', ...name, '--ssh-key', agent.key), /second history.*--never-used/);
    refuses(t, await server.run('init', ...name, '--never-used'), /goes with --ssh-key/);
    refuses(t, await server.run('init', ...name, ...choose(`SHA256:${'A'.repeat(43)}`)), /lacks the key/);
    t.strictSame(readdirSync(server.folder), []);
    const vkey = await server.must('init', ...name, ...choose(agent.key));
    t.equal(await server.must('init', ...name, ...choose(agent.key)), vkey);
    await plain.must('init', ...name);
    refuses(t, await plain.run('init', ...name, ...choose(agent.key)), /init never overwrites/);
  }
});

t.test('on PostgreSQL, a process whose agent hangs does not stop another', needsPostgres, async (t) => {
  const [agent, postgres] = [await withKey(t), await startPostgres(t)];
  const proxy = await agentProxy(t, agent);
  const stack = await deploy(t, agent, { env: agent.env });
  const { log, client, token } = stack;
  await log.stop();
  await log.must('migrate', '--to', inNewSchema(postgres.url));
  const twin = await site(t, ANCHORLOG, proxy.env);
  cpSync(log.folder, twin.folder, { recursive: true });
  for (const server of [log, twin]) await whenReady(await server.start());
  t.equal(await tenantKeyOf(twin, token), await tenantKeyOf(log, token));

  let release, isAsked;
  const held = new Promise((resolve) => (release = resolve));
  proxy.tamper = (answer, request) => ((isAsked ||= request.includes(ORIGIN)), held.then(() => answer));
  const refused = api(twin, token).anchors([anchor('a', 1, { head: 'ab'.repeat(32) })]);
  await until(() => isAsked, 'the checkpoint to reach the agent');
  t.equal((await client.anchors([anchor('a', 1)])).status, 200, 'another tree of that size is signed');
  isProblem(t, await refused, 503, 'signer-away');
  release();
  await until(async () => (await api(twin, token).anchors([anchor('a', 2)])).status === 200, 'the twin to write');
  await twin.stop();
  await endsSound(t, stack);
});
