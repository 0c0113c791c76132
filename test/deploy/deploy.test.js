// Follows docs/guides/deploy.md line by line, with the stand-ins of this folder in place of the runtimes.
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly, skipFile } from '../runner/modes.js';
import { fileOf } from '../support/cli.js';
import { anchorlog, freePort, output, ROOT, scratch, until } from '../support/commands.js';
import { blocks, openShell } from '../support/docs.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';
import { call } from '../support/servers.js';
import { compose } from './compose.js';
import { buildImage } from './image.js';
import { kubernetes } from './kubernetes.js';
import { NO_NAMESPACES, runIn } from './root.js';
import { systemd } from './systemd.js';

await skipFile(t, { skip: fullOnly.skip || (!process.env.ANCHORLOG_TEST_DEPLOY && NO_NAMESPACES) });

const [BUILD, COMPOSE, KUBERNETES, BACKUP, SYSTEMD] = blocks('docs/guides/deploy.md', 'sh');
const image = await buildImage(/--file (\S+)/.exec(BUILD)[1]);

async function newSite() {
  const shell = openShell();
  symlinkSync(join(ROOT, 'deploy'), join(shell.cwd, 'deploy'));
  return { image, shell, cwd: shell.cwd, servers: {}, ports: { log: await freePort(), witness: await freePort() } };
}

/** The shell expands each line. Then it runs it, unless `standIns` has its program. */
async function follow({ shell, cwd, ports }, block, standIns) {
  const script = block
    .replaceAll('https://audit.example.com', `http://127.0.0.1:${ports.log}`)
    .replaceAll('https://witness.example.org', `http://127.0.0.1:${ports.witness}`);
  for (const line of script.trim().split('\n')) {
    if (/^(export|anchorlog) /.test(line)) {
      await output(shell(line));
      continue;
    }
    const [command, file] = line.split(' > ');
    const [program, ...args] = (await output(shell(`printf '%s\\n' ${command}`))).split('\n');
    const result = await standIns[program](args);
    const printed = result && (await output(result));
    if (file) writeFileSync(join(cwd, file), printed);
  }
}

/** Checks what every deployment promises. Gives the environment of a writer. */
async function checkSite(t, { servers }, { policy, operatorToken }) {
  const whenHealthy = () => Promise.all(Object.values(servers).map(({ isHealthy }) => until(isHealthy, 'the probes')));
  await whenHealthy();
  for (const [name, { exec, pid }] of Object.entries(servers)) {
    t.match(
      readFileSync(`/proc/${pid}/status`, 'utf8'),
      /^Name:\s+(node|MainThread)[^]*^Uid:\s+[1-9]/m,
      `${name}: not root`,
    );
    t.match((await exec(['touch', '/file'])).stderr, /Read-only file system/, `${name}: its root is read-only`);
  }
  const operator = { ANCHORLOG_POLICY: fileOf(policy), ANCHORLOG_TENANT: 'acme', ANCHORLOG_TOKEN: operatorToken };
  const token = await output(anchorlog(['token', 'create', '--scopes', 'anchor'], { env: operator }));
  const env = { ...operator, ANCHORLOG_TOKEN: token };
  const chain = ['--chain', 'app', '--profile', 'lines'];
  const verdict = async (text) => (await anchorlog(['verify', fileOf(text), '--chain', 'app'], { env })).stdout;
  await output(anchorlog(['anchor', fileOf('1\n2\n'), ...chain], { env }));
  t.match(await verdict('1\n2\n'), /^verified/);

  for (const name of ['log', 'witness']) t.match(await servers[name].stop(), { code: 0 }, `${name}: SIGTERM`);
  t.notOk(await servers.log.isHealthy().catch(() => false), 'a stopped log fails its probe');
  for (const name of ['witness', 'log']) await servers[name].restart();
  await whenHealthy();
  await output(anchorlog(['anchor', fileOf('1\n2\n3\n'), ...chain], { env }));
  t.match(await verdict('1\n2\n3\n'), /^verified/, 'after a restart');
  t.match(await verdict('1\n2\n'), /^failed: truncated/);
  return env;
}

async function filesOfLog({ servers }) {
  const read = (name) => output(servers.log.exec(['cat', `/var/lib/anchorlog/${name}`]));
  return { policy: `${await read('policy')}\n`, operatorToken: await read('operator.token') };
}

t.test('the image has the S3 client, and by default runs a log that makes no key', async (t) => {
  const load = "await import('/opt/anchorlog/dist/src/log/bucket/s3.js')";
  await output(runIn(image, ['node', '--input-type=module', '-e', load]));
  t.match(await runIn({ ...image, readOnly: true }, image.command), { code: 2, stderr: /has no log\.key/ });
});

t.test('Compose', async (t) => {
  const site = await newSite();
  const runCompose = compose(t, site, /COMPOSE_FILE=(\S+)/.exec(COMPOSE)[1]);
  await follow(site, COMPOSE, { docker: (args) => runCompose(args.slice(1)) });
  await checkSite(t, site, await filesOfLog(site));
  t.equal((await call(site.servers.log.url)).status, 200, 'the page is in the image');
});

t.test('systemd', async (t) => {
  const site = await newSite();
  const host = systemd(t, site, {
    '/etc/anchorlog/log.env': `ANCHORLOG_LOG_LISTEN=127.0.0.1:${site.ports.log}`,
    '/etc/anchorlog/witness.env': `ANCHORLOG_WITNESS_LISTEN=127.0.0.1:${site.ports.witness}`,
  });
  const [useradd, init, joinWitness, enable] = SYSTEMD.split('\n');
  const joinLog = init.replace(
    /init (\S+).*/,
    'join $1 "$(cat log.vkey)" --url https://witness.example.org > witness.txt',
  );
  const forWitness = [useradd, joinLog, enable].map((line) => line.replaceAll('anchorlog', 'anchorlog-witness'));
  await follow(site, [useradd, init, ...forWitness, joinWitness, enable].join('\n'), host);
  await checkSite(t, site, await filesOfLog(site));
});

t.test('Kubernetes', needsPostgres, async (t) => {
  const [site, postgres] = await Promise.all([newSite(), startPostgres(t)]);
  const password = 'a p@ss/word&?';
  await postgres.sql(`CREATE ROLE anchorlog LOGIN PASSWORD '${password}'`);
  await postgres.sql('CREATE DATABASE audit OWNER anchorlog');
  const rules = await postgres.sql('SHOW hba_file');
  writeFileSync(rules, `host all anchorlog all scram-sha-256\n${readFileSync(rules, 'utf8')}`);
  await postgres.sql('SELECT pg_reload_conf()');
  writeFileSync(join(site.cwd, 'database.password'), `${password}\r\n`, { mode: 0o600 });

  const kubectl = kubernetes(t, site);
  await follow(site, KUBERNETES.replace('db.example.com', `127.0.0.1:${postgres.port}`), { kubectl });
  const read = (name) => readFileSync(join(site.cwd, 'log', name), 'utf8');
  const env = await checkSite(t, site, { policy: read('policy'), operatorToken: read('operator.token').trim() });

  const { log } = site.servers;
  const second = kubectl.pods['anchorlog-log-1'];
  await until(second.isHealthy, 'the second replica');
  await output(
    anchorlog(['anchor', fileOf('a\n'), '--chain', 'b', '--profile', 'lines', '--log', second.url], { env }),
  );
  t.equal(await output(log.exec(['stat', '-Lc', '%a %u', '/etc/anchorlog/secrets/log.key'])), '440 0');
  t.match(await log.exec(['grep', '-rlE', 'p(@|%40)ss|"seed"|"key"', '.']), { code: 1 }, 'no secret is in the folder');
  t.match((await log.exec(['anchorlog', 'doctor', '.'])).stdout, /ok +master key[^]*ok +policy/);
  await follow(site, BACKUP, { kubectl });
  t.match(readFileSync(join(site.cwd, 'log.backup'), 'latin1'), /^anchorlog\/backup/);

  await Promise.all([log.stop(), second.stop()]);
  await postgres.sql('DROP DATABASE audit WITH (FORCE)');
  await postgres.sql('CREATE DATABASE audit OWNER anchorlog');
  const refusal = /used key must not start on an empty one/;
  await t.rejects(log.restart(), refusal, 'an emptied database');
  await t.rejects(log.restart({ folder: scratch() }), refusal, 'and an empty volume too');
  await site.shell(KUBERNETES.split('\n')[1]);
  await t.rejects(log.restart(), refusal, 'and after init was run again');
});
