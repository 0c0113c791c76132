// Keeps processes that have the product loaded, and hands each one call at a time. Their pipes, signals and file locks
// are real. One that is killed, or that exits, is simply not used again.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';

/** More commands at once would mostly start new processes, which is what the pool is there to avoid. */
const COMMANDS_AT_ONCE = 2;
/** The running commands may be waiting for one in the queue, so the queue moves at least this often. */
const LONGEST_WAIT_MS = 5000;
const END_MARK = `end of call ${randomUUID()} `;

const idle = new Set();

function keepAlive(child, isNeeded) {
  for (const handle of [child, ...child.stdio.slice(1)]) isNeeded ? handle.ref() : handle.unref();
}

function startProcess() {
  const script = join(import.meta.dirname, 'warm-process.js');
  // tap puts NODE_OPTIONS into whatever is spawned, so `env` takes it out.
  const command = ['-u', 'NODE_OPTIONS', '-u', 'NODE_EXTRA_CA_CERTS', process.execPath, script];
  const child = spawn('env', command, { stdio: ['ignore', 'pipe', 'pipe', 'pipe'] });
  child.stdio[3].on('error', () => {}).resume();
  return child.on('exit', () => idle.delete(child));
}

/** Prefers the process that last did the same kind of work, since it has that code loaded and compiled. */
function take(kind) {
  const child = [...idle].findLast((one) => one.kind === kind) ?? [...idle].at(-1) ?? startProcess();
  idle.delete(child);
  keepAlive(child, true);
  return Object.assign(child, { kind });
}

process.on('beforeExit', () => {
  for (const child of idle) {
    keepAlive(child, true);
    child.stdio[3].end();
  }
  idle.clear();
});

/** Passes on what one call prints. Gives the exit code that follows the end mark, or nothing if the process ends. */
function forward(source, target) {
  return new Promise((resolve) => {
    let held = Buffer.of();
    const finish = (text, code) => {
      source.off('data', onData).off('close', onClose);
      target.end(text);
      resolve(code);
    };
    const onClose = () => finish(held);
    // The mark ends its line, so holding back an unfinished line keeps the mark in one piece.
    const onData = (chunk) => {
      held = Buffer.concat([held, chunk]);
      const [mark, end] = [held.indexOf(END_MARK), held.lastIndexOf('\n') + 1];
      if (mark >= 0 && end > mark) {
        return finish(held.subarray(0, mark), Number(held.subarray(mark + END_MARK.length)));
      }
      target.write(held.subarray(0, end));
      held = held.subarray(end);
    };
    source.on('data', onData).on('close', onClose);
  });
}

/** Starts a call. Gives as much of a `ChildProcess` as tests use: `pid`, `stdout`, `stderr`, `kill` and `close`. */
export function launchWarm(program, args, { env, cwd = process.cwd(), clock, input = '' }) {
  const child = take(args[0] === 'serve' ? program : 'command');
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  let [isRunning, wasSignalled] = [true, false];
  const kill = (signal) => isRunning && (wasSignalled = child.kill(signal));
  const call = Object.assign(new EventEmitter(), { pid: child.pid, stdout, stderr, kill, isWarm: true });

  const request = { program, args, env, cwd, clockFile: clock?.file, endMark: END_MARK };
  child.stdio[3].write(`${JSON.stringify({ ...request, input: Buffer.from(input).toString('base64') })}\n`);
  const read = Promise.all([once(stdout, 'end'), once(stderr, 'end')]);
  Promise.all([forward(child.stdout, stdout), forward(child.stderr, stderr)]).then(async ([code]) => {
    isRunning = false;
    if (code === undefined) {
      if (child.exitCode === null && child.signalCode === null) await once(child, 'exit');
    } else if (wasSignalled && code !== 0) {
      // The call ended by itself, so the signal may still be on its way.
      child.kill('SIGKILL');
    } else {
      keepAlive(child, false);
      idle.add(child);
    }
    const ending = code === undefined ? [child.exitCode, child.signalCode] : [code, null];
    await read;
    call.emit('close', ...ending);
  });
  return call;
}

const running = new Set();
let queue = Promise.resolve();

async function whenThereIsRoom() {
  if (running.size < COMMANDS_AT_ONCE) return;
  let timer;
  await Promise.race([...running, new Promise((resolve) => (timer = setTimeout(resolve, LONGEST_WAIT_MS)))]);
  clearTimeout(timer);
}

/** Like `launchWarm`, for a call that ends by itself. It waits until few others are running. */
export function launchWarmInTurn(...parameters) {
  return (queue = queue.then(whenThereIsRoom).then(() => {
    const call = launchWarm(...parameters);
    const ended = once(call, 'close').then(() => running.delete(ended));
    running.add(ended);
    return call;
  }));
}
