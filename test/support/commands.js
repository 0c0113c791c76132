import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { IS_FRESH } from '../runner/modes.js';
import { launchWarm, launchWarmInTurn } from '../runner/warm-pool.js';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));
export const ANCHORLOG = join(ROOT, 'dist/src/cli/main.js');
export const WITNESS = join(ROOT, 'dist/witness/main.js');

/** A new folder that is removed when the test process ends, after every server in it has stopped. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'anchorlog-test-'));
  folders.push(folder);
  return folder;
}
const folders = [];
process.on('exit', () => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** For a program that cannot take port 0. */
export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

let cache;

/** The environment of a user who has set only `env`. */
function environment(env) {
  const isOurs = (name) => /^(ANCHORLOG_|npm_|NODE_EXTRA_CA|NODE_OPTIONS)/.test(name);
  const others = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isOurs(name)));
  return { ...others, XDG_CACHE_HOME: (cache ??= scratch()), ...env };
}

/** Starts a program in a new process, as a user would: without tap's loaders. `clock`: see clocks.js. */
export function launch(program, args, { env, cwd, clock, preload } = {}) {
  const modules = [clock && new URL('shift-clock.js', import.meta.url), preload].filter(Boolean);
  const imports = modules.flatMap(({ href }) => ['--import', href]);
  const command = program.endsWith('.js') ? [process.execPath, ...imports, program] : [program];
  // tap puts NODE_OPTIONS back into whatever is spawned, so `env` takes it out. It execs, so the pid is the program's.
  return spawn('env', ['-u', 'NODE_OPTIONS', ...command, ...args.map(String)], {
    cwd,
    env: { ...environment(env), ...(clock && { CLOCK_SHIFT_FILE: clock.file }) },
  });
}

const WARM_PROGRAMS = { [ANCHORLOG]: 'anchorlog', [WITNESS]: 'witness' };
const ABOUT_THE_PROCESS = ['dev', 'mcp'];
/** The benchmark and the other scripts that use this file measure or describe real processes. */
const IS_TEST = /(\.test|\/runner\/worker)\.js$/.test(process.argv[1]);

/** The parameters of `launchWarm`, unless the call needs a new process. A test asks for one with `fresh`. */
function warmCall(program, args, { fresh = IS_FRESH || !IS_TEST, env = {}, ...options }) {
  // Node reads these variables only as it starts.
  const setsUpNode = options.preload || Object.keys(env).some((name) => /^(NODE_|UV_|TZ$|LANG$|LC_)/.test(name));
  if (fresh || setsUpNode || !WARM_PROGRAMS[program] || ABOUT_THE_PROCESS.includes(args[0])) return undefined;
  return [WARM_PROGRAMS[program], args.map(String), { ...options, env: environment(env) }];
}

/** Starts a command that runs until it is stopped, in a warm process if it can. It gets no standard input. */
export function start(program, args, options = {}) {
  const warm = warmCall(program, args, options);
  return warm ? launchWarm(...warm) : launch(program, args, options);
}

/** Runs a program to its end. Gives `{code, stdout, stderr}`. */
export async function run(program, args, options = {}) {
  const warm = warmCall(program, args, options);
  const child = warm ? await launchWarmInTurn(...warm) : launch(program, args, options);
  child.stdin?.on('error', () => {}).end(options.input ?? '');
  const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

export const anchorlog = (args, options) => run(ANCHORLOG, args, options);
export const witnessCommand = (args, options) => run(WITNESS, args, options);

/** What a command that must succeed printed, trimmed. */
export async function output(running) {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(`the command exited ${code}: ${stderr}${stdout}`);
  return stdout.trim();
}

/** Polls until `condition` gives something true, and gives that. The limit only keeps a broken test from hanging. */
export async function until(condition, what = 'a condition') {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

const GRACE_MS = 5000;

/**
 * Follows a started server. Gives `{url, port, pid, logs, ended, stop, takeDown}` once it listens; `t` ends it.
 * `stop` sends a signal. `takeDown` is for a test that needs the server gone and does not mind how.
 */
export async function whenListening(t, child) {
  const logs = [];
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, stderr }));
  const stop = (signal = 'SIGTERM') => {
    child.kill(signal);
    return ended;
  };
  const takeDown = () => {
    if (!child.isWarm) return stop('SIGKILL');
    // A warm process can be used again only if its server stops in good order.
    const limit = setTimeout(stop, GRACE_MS, 'SIGKILL');
    return stop().finally(() => clearTimeout(limit));
  };
  t.teardown(takeDown);
  const url = await new Promise((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      logs.push(JSON.parse(line));
      if (logs.at(-1).msg === 'listening') resolve(logs.at(-1).url);
    });
    ended.then(() => reject(new Error(`the server ended: ${stderr}`)));
  });
  return { url, port: Number(new URL(url).port), pid: child.pid, logs, ended, stop, takeDown };
}

export function serve(t, program, folder, { port = 0, args = [], ...options } = {}) {
  return whenListening(t, start(program, ['serve', folder, '--listen', `127.0.0.1:${port}`, ...args], options));
}
