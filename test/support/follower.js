import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { ANCHORLOG, start, until } from './commands.js';

/** Runs `anchor --follow --json`. `lines` are what it has printed, and `ended` gives `{code, stderr}`. */
export function startFollower(t, { env, fresh, preload }, file, ...args) {
  const child = start(ANCHORLOG, ['anchor', file, '--follow', '--json', ...args], { env, fresh, preload });
  let hasEnded = false;
  child.once('close', () => (hasEnded = true));
  const follower = {
    lines: [],
    stderr: '',
    ended: once(child, 'close').then(([code]) => ({ code, stderr: follower.stderr })),
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return follower.ended;
    },
    says: (pattern) => whileRunning(() => pattern.test(follower.stderr), pattern),
    has: (chain, records) =>
      whileRunning(
        () => follower.lines.some((line) => line.chain === chain && line.records === records),
        `${records} records of ${chain}`,
      ),
    reaches: (records, published = true) =>
      whileRunning(
        () => follower.lines.find((line) => line.records === records && line.published === published),
        `${records} records`,
      ),
  };
  const whileRunning = (condition, what) =>
    until(() => {
      if (!condition() && hasEnded) throw new Error(`it ended before ${what}: ${follower.stderr}`);
      return condition();
    }, what);
  createInterface(child.stdout).on('line', (line) => follower.lines.push(JSON.parse(line)));
  child.stderr.on('data', (chunk) => (follower.stderr += chunk));
  t.teardown(() => follower.stop('SIGKILL'));
  return follower;
}
