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

/** A new chain, and the arguments that record into it. `server` is given the file in which to copy its input. */
export function proxySetup({ env }, server, { config, flags = [] } = {}) {
  const [chain, folder] = [`mcp-${++chains}`, scratch()];
  const [file, seenFile] = [join(folder, 'chain.jsonl'), join(folder, 'seen')];
  const configFlags = config ? ['--config', fileOf(JSON.stringify({ version: 1, ...config }))] : [];
  const command = ['env', '-u', 'NODE_OPTIONS', ...server, seenFile];
  return {
    args: ['mcp', '--chain', chain, '--file', file, ...configFlags, ...flags, '--', ...command],
    chain,
    file,
    seen: () => textOf(seenFile),
    records: () => wholeLines(textOf(file)).map((line) => JSON.parse(line)),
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
  const setup = proxySetup(stack, [process.execPath, '-e', prelude + script], options);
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
