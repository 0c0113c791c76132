import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileOf } from '../support/cli.js';
import { ANCHORLOG, anchorlog, launch, scratch } from '../support/commands.js';

export const TOKEN = 'the-token-of-the-gateway';
let chains = 0;

/** Each action's event in a word, with its reason if it has one. */
export const storyOf = (records) =>
  records
    .filter(({ event_type }) => event_type.startsWith('action.'))
    .map(({ event_type, outcome }) => [event_type.split('.')[1], outcome.reason ?? []].flat().join(' '));

/** A new chain of a running log, with the flags that name it. */
export function newChain({ env }, { config, flags = [] } = {}) {
  const [chain, file] = [`agent-${++chains}`, join(scratch(), 'chain.jsonl')];
  const configFlags = config ? ['--config', fileOf(JSON.stringify({ version: 1, ...config }))] : [];
  const text = () => (existsSync(file) ? readFileSync(file, 'utf8') : '');
  const lines = () => text().split('\n').slice(0, -1);
  return {
    chain,
    file,
    flags: ['--chain', chain, '--file', file, ...configFlags, ...flags],
    text,
    records: () => lines().map((line) => JSON.parse(line)),
    verdict: async () => (await anchorlog(['verify', file, '--chain', chain], { env })).code,
  };
}

/** A real `anchorlog gateway`, on a new chain unless `on` gives one. Its `env` is what its callers need. */
export async function startGateway(t, stack, { on, token = TOKEN, ...options } = {}) {
  const chain = on ?? newChain(stack, options);
  const child = launch(ANCHORLOG, ['gateway', ...chain.flags, '--listen', '127.0.0.1:0'], {
    env: { ...stack.env, ANCHORLOG_GATEWAY_TOKEN: token },
  });
  let [stdout, stderr] = ['', ''];
  child.stdout.on('data', (chunk) => (stdout += chunk));
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, stderr }));
  const stop = (signal = 'SIGTERM') => (child.kill(signal), ended);
  t.teardown(() => stop('SIGKILL'));
  const first = await Promise.race([once(createInterface(child.stdout), 'line'), ended]);
  if (!Array.isArray(first)) throw new Error(`the gateway ended: ${stderr}`);
  const url = first[0].split('=')[1];
  const post = (path, body, { headers, ...more } = {}) =>
    fetch(url + path, {
      method: 'POST',
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
      ...more,
    });
  const env = { ANCHORLOG_GATEWAY_URL: url, ANCHORLOG_GATEWAY_TOKEN: TOKEN };
  return { ...chain, url, env, pid: child.pid, post, stop, printed: () => stdout };
}
