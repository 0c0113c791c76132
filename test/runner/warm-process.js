// Runs calls of the two commands, one at a time, each as if it had the process to itself. See warm-pool.js.
import { fstatSync, readdirSync, readFileSync } from 'node:fs';
import { Socket } from 'node:net';
import perfHooks from 'node:perf_hooks';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { anchorlogProgram } from '../../dist/src/cli/program.js';
import { runProgram } from '../../dist/src/terminal/program.js';
import { witnessProgram } from '../../dist/witness/program.js';

const PROGRAMS = { anchorlog: anchorlogProgram, witness: witnessProgram };
const realNow = Date.now;
const undoing = [];

// A server's metrics start these monitors and never stop them. Left running, they would add up.
const { monitorEventLoopDelay, PerformanceObserver } = perfHooks;
perfHooks.monitorEventLoopDelay = (options) => {
  const monitor = monitorEventLoopDelay(options);
  undoing.push(() => monitor.disable());
  return monitor;
};
perfHooks.PerformanceObserver = class extends PerformanceObserver {
  observe(options) {
    undoing.push(() => this.disconnect());
    super.observe(options);
  }
};

function removeNewListenersLater(emitter) {
  const before = new Set(emitter.eventNames().flatMap((event) => emitter.rawListeners(event)));
  undoing.push(() => {
    for (const event of emitter.eventNames()) {
      for (const listener of emitter.rawListeners(event)) if (!before.has(listener)) emitter.off(event, listener);
    }
  });
}

function countOpenFiles() {
  return readdirSync('/dev/fd').filter((descriptor) => {
    try {
      return fstatSync(Number(descriptor)).isFile();
    } catch {
      // This one listed the folder, and is closed by now.
      return false;
    }
  }).length;
}

function begin({ program, args, env, cwd, input, clockFile, endMark }) {
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  const stdin = Readable.from(input ? [Buffer.from(input, 'base64')] : [], { objectMode: false });
  Object.defineProperty(process, 'stdin', { value: stdin, configurable: true });
  Date.now = clockFile ? () => realNow() + Number(readFileSync(clockFile, 'utf8')) : realNow;
  for (const emitter of [process, process.stdout, process.stderr]) removeNewListenersLater(emitter);

  const openFiles = countOpenFiles();
  let hasReturned = false;
  // A call ends when its own process would have: once the event loop has nothing left to do.
  calls.unref();
  process.once('beforeExit', () => {
    // 13 is Node's code for an `await` that never settled.
    if (!hasReturned) process.exit(13);
    // Only the end of the process releases a store that was left open.
    if (countOpenFiles() > openFiles) return;
    const code = process.exitCode ?? 0;
    process.exitCode = undefined;
    for (const undo of undoing.splice(0)) undo();
    for (const stream of [process.stdout, process.stderr]) stream.write(`${endMark}${code}\n`);
    calls.ref();
  });
  runProgram(PROGRAMS[program](), args).then(() => (hasReturned = true));
}

const calls = new Socket({ fd: 3 });
// The test process is gone or done, so no server may stay.
calls.on('close', () => process.exit());
createInterface(calls).on('line', (line) => begin(JSON.parse(line)));
