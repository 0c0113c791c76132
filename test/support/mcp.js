import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileOf } from './cli.js';
import { ANCHORLOG, anchorlog, launch, scratch, until } from './commands.js';

let chains = 0;

export const callLine = (id, name = 'pay', args = {}) =>
  `${JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params: { name, arguments: args } })}\n`;

const textOf = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '');
const wholeLines = (text) => text.split('\n').slice(0, -1);

/** The process that last wrote a chain file, if it still runs. One that has ended may linger until it is reaped. */
export function gatewayOf(file) {
  const { pid } = JSON.parse(textOf(`${file}.recorder/owner.json`) || '{}');
  try {
    return process.kill(pid, 0) && !/\) Z /.test(textOf(`/proc/${pid}/stat`)) && pid;
  } catch {
    return false;
  }
}

/**
 * A new chain, or that of `on`, and the arguments that record into it. `server` is a URL, or a command that is given
 * the file in which to copy its input. The test does not end until the chain's gateway has stopped by itself.
 */
export function proxySetup(t, { env }, server, { config, flags = [], on } = {}) {
  const folder = scratch();
  const { chain, file } = on ?? { chain: `mcp-${++chains}`, file: join(folder, 'chain.jsonl') };
  const seenFile = join(folder, 'seen');
  const configFlags = config ? ['--config', fileOf(JSON.stringify({ version: 1, ...config }))] : [];
  const target = Array.isArray(server)
    ? ['--', 'env', '-u', 'NODE_OPTIONS', ...server, seenFile]
    : ['--url', server, '--listen', '127.0.0.1:0'];
  // Teardowns run last to first, so this comes after those that end the proxies.
  if (!on) t.teardown(() => until(() => !gatewayOf(file), 'the gateway to stop'));
  const parsed = (path) => wholeLines(textOf(path)).map((line) => JSON.parse(line));
  const records = () => parsed(file);
  return {
    args: ['mcp', '--chain', chain, '--file', file, ...configFlags, ...flags, ...target],
    chain,
    file,
    seen: () => textOf(seenFile),
    records,
    of: (tool) => records().filter(({ action }) => action.tool === tool),
    /** A tool's actions, each as the types of its events and the reason of the last. */
    actions(tool) {
      const actions = new Map();
      for (const { action_id: id, event_type: type, outcome } of this.of(tool)) {
        const word = [type.replace('action.', ''), outcome.error?.code ?? outcome.reason].filter(Boolean).join(':');
        actions.set(id, [...(actions.get(id) ?? []), word]);
      }
      return [...actions.values()].map((words) => words.join(' '));
    },
    /** Whether a record's digest of its `parameters`, `input` or `result` is that of this text. */
    isDigestOf(record, what, text) {
      const { salts } = parsed(`${file}.recorder/actions.jsonl`).find(({ position }) => position === record.sequence);
      const digest = createHash('sha256').update(Buffer.from(salts[what], 'hex')).update(text).digest('hex');
      return { ...record.action, ...record.outcome }[`${what}_digest`].endsWith(digest);
    },
    verdict: async () => (await anchorlog(['verify', file, '--chain', chain], { env })).code,
  };
}

/** A proxy that the test writes bytes to, before a server that runs `script` with `onLine` for each line. */
export function rawProxy(t, stack, script, options) {
  const prelude = `
    const say = (value) => process.stdout.write(JSON.stringify({ jsonrpc: '2.0', ...value }) + '\\n');
    const listen = (onMessage) => {
      process.stdin.on('data', (chunk) => fs.appendFileSync(process.argv[1], chunk));
      readline.createInterface(process.stdin).on('line', (line) => line.trim() && onMessage(JSON.parse(line)));
    };`;
  return startProxy(t, stack, [process.execPath, '-e', prelude + script], options);
}

/** A proxy before a Streamable HTTP server, once it has printed its `url`. */
export async function httpProxy(t, stack, upstream, options) {
  const proxy = startProxy(t, stack, upstream, options);
  await until(() => proxy.stdout.endsWith('\n') || proxy.child.exitCode !== null, 'the URL');
  if (!proxy.stdout) throw new Error(`the proxy ended: ${proxy.stderr}`);
  return Object.assign(proxy, { url: proxy.stdout.trim(), stop: () => proxy.child.kill() && proxy.ended });
}

function startProxy(t, stack, server, options) {
  const setup = proxySetup(t, stack, server, options);
  const child = launch(ANCHORLOG, setup.args, { env: stack.env });
  t.teardown(() => child.kill('SIGKILL'));
  child.stdin.on('error', () => {});
  const proxy = {
    ...setup,
    child,
    stdout: '',
    stderr: '',
    ended: once(child, 'close').then(([code]) => code),
    send: (bytes) => child.stdin.write(bytes),
    answers: () => wholeLines(proxy.stdout).map((line) => JSON.parse(line)),
    answer: (id) => until(() => proxy.answers().find((answer) => answer.id === id), `the answer to ${id}`),
    end(bytes) {
      child.stdin.end(bytes);
      return proxy.ended;
    },
  };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (proxy[name] += text));
  return proxy;
}
