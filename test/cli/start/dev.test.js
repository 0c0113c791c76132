import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../../runner/modes.js';
import { refuses } from '../../support/cli.js';
import { ANCHORLOG, anchorlog, launch, output, ROOT, run, scratch, until } from '../../support/commands.js';
import { mockServer } from '../../support/servers.js';

const cwd = join(scratch(), "Ann's folder");
mkdirSync(cwd);
const inDir = (name) => join(cwd, '.anchorlog', name);
const SAMPLE = join(ROOT, 'vectors/sample.jsonl');

async function startDev(t) {
  const child = launch(ANCHORLOG, ['dev', '--port', 0], { cwd });
  const dev = { child, text: '', ended: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (dev.text += chunk));
  t.teardown(() => (child.kill(), dev.ended));
  await until(() => dev.text.includes('Ctrl-C') || child.exitCode !== null, 'dev to start');
  const [log, witness] = Array.from(dev.text.matchAll(/\(pid (\d+)\)/g), ([, pid]) => Number(pid));
  if (!witness) throw new Error(`dev did not start: ${dev.text}`);
  return Object.assign(dev, { log, witness });
}

function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // An orphan that has ended stays listed until something reaps it.
    return !existsSync('/proc/self') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

const inShell = (script) => run('sh', ['-ec', script], { cwd, env: { NODE: process.execPath, MAIN: ANCHORLOG } });
const ALIAS = 'anchorlog() { "$NODE" "$MAIN" "$@"; }';

t.test('on the first start, what it says to try works, and the witness outlives the log', async (t) => {
  const dev = await startDev(t);
  t.equal(statSync(inDir('env')).mode & 0o777, 0o600);
  t.notMatch(dev.text, readFileSync(inDir('token'), 'utf8').trim());
  const { code, stdout } = await inShell([ALIAS, ...dev.text.match(/^ {2}.+$/gm)].join('\n'));
  t.equal(code, 1);
  t.match(stdout, /^Anchored 12 records[^]*^verified$[^]*^c2sp\.org\/tlog-proof[^]*^failed: truncated$/m);
  await until(() => dev.text.includes('The log has stopped'), 'the notice');
  t.same([dev.log, dev.witness].map(isRunning), [false, true]);
});

t.test('a second start keeps the anchors and the token, and SIGTERM leaves no process', fullOnly, async (t) => {
  const token = readFileSync(inDir('token'), 'utf8');
  const dev = await startDev(t);
  t.equal(readFileSync(inDir('token'), 'utf8'), token);
  refuses(t, await anchorlog(['dev', '--port', 0], { cwd }), /in use|locked|another process/);
  const again = `${ALIAS}; . ./.anchorlog/env; anchorlog anchor '${SAMPLE}'`;
  t.match(await output(inShell(again)), /^Already anchored/);
  dev.child.kill('SIGTERM');
  t.same(await dev.ended, [0, null]);
  t.same([dev.log, dev.witness].map(isRunning), [false, false]);
  t.notOk(existsSync(inDir('log.pid')));
});

t.test('SIGKILL leaves no process either', fullOnly, async (t) => {
  const dev = await startDev(t);
  dev.child.kill('SIGKILL');
  await t.resolves(until(() => !isRunning(dev.log) && !isRunning(dev.witness), 'both servers to end'));
});

t.test('a port in use is named, and the folder stays usable', fullOnly, async (t) => {
  const port = Number(new URL(await mockServer(t, () => {})).port);
  // The port after the log's is the witness's, and may by chance be taken too.
  refuses(t, await anchorlog(['dev', '--port', port], { cwd }), new RegExp(`:(${port}|${port + 1}): .*in use`));
  refuses(t, await anchorlog(['dev', '--port', port - 1], { cwd }), new RegExp(`witness: .*:${port}: .*in use`));
  t.ok(isRunning((await startDev(t)).log));
});
