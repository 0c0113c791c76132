// This folder runs the files of deploy/. It has a stand-in for each runtime, which reads those files and does what they
// say. This file gives them what they share: a root folder of its own for a process, in a private mount namespace.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, whenListening } from '../support/commands.js';

export const NO_NAMESPACES =
  (process.getuid?.() !== 0 || spawnSync('unshare', ['--mount', 'true']).status !== 0) &&
  'needs root on Linux, and unshare';

const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

/** A root with the host's programs and this Node, where a base image would have its own. */
export function newRoot() {
  const [path, local] = [scratch(), scratch()];
  for (const folder of [path, local]) chmodSync(folder, 0o755);
  for (const folder of [join(path, 'dev'), join(local, 'bin')]) mkdirSync(folder);
  for (const file of [join(path, 'dev/null'), join(local, 'bin/node')]) writeFileSync(file, '');
  for (const name of ['bin', 'lib', 'lib64', 'sbin']) symlinkSync(`usr/${name}`, join(path, name));
  const mounts = [
    { from: '/usr', to: '/usr', readOnly: true },
    { from: local, to: '/usr/local', isOwn: true },
    { from: process.execPath, to: '/usr/local/bin/node', readOnly: true },
    { from: '/dev/null', to: '/dev/null' },
  ];
  return { path, mounts };
}

const quoted = (word) => `'${String(word).replaceAll("'", "'\\''")}'`;

/** Every step replaces the one before it, so the child is the command itself, and gets its signals. */
function launchIn({ root, readOnly, mounts = [], user = '0:0', cwd = '/', env = {}, umask = '022' }, command) {
  const [uid, gid] = user.split(':');
  const steps = [['mount', '--bind', root.path, root.path]];
  for (const mount of [...root.mounts, ...mounts]) {
    const mode = mount.readOnly || (mount.isOwn && readOnly) ? 'ro' : 'rw';
    steps.push(['mount', '-o', `bind,${mode},X-mount.mkdir`, mount.from, join(root.path, mount.to)]);
  }
  if (readOnly) steps.push(['mount', '-o', 'remount,bind,ro', root.path]);
  const variables = Object.entries({ PATH, ...env }).map((pair) => pair.join('='));
  const asUser = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--no-new-privs'];
  const inRoot = ['unshare', `--root=${root.path}`, `--wd=${cwd}`];
  steps.push(['umask', umask], ['exec', ...inRoot, ...asUser, 'env', '-i', ...variables, ...command]);
  const script = steps.map((words) => words.map(quoted).join(' ')).join(' && ');
  return spawn('unshare', ['--mount', '--propagation', 'private', 'sh', '-c', script], { env: { PATH } });
}

/** Runs a command to its end. Gives `{code, stdout, stderr}`. */
export async function runIn(container, command) {
  const child = launchIn(container, command);
  const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** Starts a server, as `whenListening` gives it. `exec` runs a further command in its container. */
export async function serveIn(t, container, command) {
  const server = await whenListening(t, launchIn(container, command));
  return { ...server, exec: (other) => runIn(container, other) };
}

/**
 * Stands in for a container's network: the server that would listen on every address at `inner` listens on loopback at
 * `outer` instead.
 */
export function publish(env, inner, outer) {
  const names = Object.keys(env).filter((name) => env[name] === `0.0.0.0:${inner}`);
  if (names.length !== 1) throw new Error(`nothing would listen on port ${inner}`);
  const others = Object.entries(env).filter(([name]) => !name.endsWith('_LISTEN'));
  return { ...Object.fromEntries(others), [names[0]]: `127.0.0.1:${outer}` };
}
