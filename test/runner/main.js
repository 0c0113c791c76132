// This folder runs the tests: `node test/runner/main.js [FILE or FOLDER]...`. Each test file is an ordinary tap file,
// which `node FILE` also runs.
//
// Starting Node and loading modules costs far more than most tests do. So a few workers each run many files in turn,
// and commands and servers run in processes that are used again. A file must therefore undo what it does to globals.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { IS_FRESH } from './modes.js';

const ROOT = join(import.meta.dirname, '../..');
/** One more than the cores, since tests also wait. Each worker has its own warm processes, so many do not pay. */
const WORKERS = Math.min(availableParallelism() + 1, 4);

function testFilesIn(path) {
  if (!statSync(path).isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true }).filter((name) => name.endsWith('.test.js'));
  return names.sort().map((name) => join(path, name));
}

function startWorker() {
  // No test needs extra certificates, and every new process would read them again.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, TAP_TIMEOUT: '900' };
  const stdio = ['pipe', 'pipe', 'inherit'];
  const child = spawn(process.execPath, [join(import.meta.dirname, 'worker.js')], { cwd: ROOT, env, stdio });
  const closed = once(child, 'close');
  const output = createInterface(child.stdout)[Symbol.asyncIterator]();
  child.stdin.on('error', () => {});

  /** The lines of TAP up to the first that `isLast` accepts, or up to the worker's end. */
  async function read(isLast) {
    const lines = [];
    for (let next = await output.next(); !next.done; next = await output.next()) {
      lines.push(next.value);
      if (isLast(next.value)) break;
    }
    return lines;
  }
  return {
    async run(file) {
      child.stdin.write(`${file}\n`);
      const lines = await read((line) => /^(not )?ok /.test(line));
      return { lines, ok: lines.at(-1)?.startsWith('ok ') ?? false };
    },
    async end() {
      child.stdin.end();
      // A test that has left a server or a timer behind would keep the worker alive for ever.
      const limit = setTimeout(() => child.kill('SIGKILL'), 60_000);
      const [lines, [code]] = await Promise.all([read(() => false), closed]);
      clearTimeout(limit);
      return { lines, ok: code === 0 };
    },
  };
}

const totals = { assertions: 0, failed: [], skipped: new Map() };

function report(name, { lines, ok }, seconds) {
  // The line that closes a subtest has its time, and is no assertion.
  const passed = lines.filter((line) => /^ +ok \d+/.test(line) && !/ # (time=|SKIP)/.test(line)).length;
  totals.assertions += passed;
  if (!ok) totals.failed.push(name);
  console.log(`${ok ? 'ok  ' : 'FAIL'} ${name} (${passed} assertions, ${seconds.toFixed(1)} s)`);
  if (!ok) console.log(lines.filter((line) => !/^ *(ok \d+|1\.\.\d+$|$)/.test(line)).join('\n'));
  for (const line of lines) {
    const [, title, reason] = /^ *ok \d+ - (.*) # SKIP (.*)/.exec(line) ?? [];
    if (!reason) continue;
    console.log(`       skipped: ${title}`);
    totals.skipped.set(reason, (totals.skipped.get(reason) ?? 0) + 1);
  }
}

async function work(queue) {
  while (queue.length > 0) {
    const worker = startWorker();
    let result;
    // What a failed file leaves behind must not fail the next one.
    do {
      const [file, start] = [queue.shift(), performance.now()];
      result = await worker.run(file);
      report(file, result, (performance.now() - start) / 1000);
    } while (result.ok && !IS_FRESH && queue.length > 0);
    const ending = await worker.end();
    if (result.ok && !ending.ok) report('a worker, after its last file', ending, 0);
  }
}

const paths = process.argv.length > 2 ? process.argv.slice(2) : [join(ROOT, 'test')];
const files = [...new Set(paths.flatMap((path) => testFilesIn(resolve(path))))].map((file) => relative(ROOT, file));
const queue = [...files];
await Promise.all(Array.from({ length: WORKERS }, () => work(queue)));

console.log(`\n${totals.assertions} assertions passed in ${files.length} files, in ${Math.round(process.uptime())} s.`);
for (const [reason, count] of totals.skipped) console.log(`${count} skipped: ${reason}`);
for (const name of totals.failed) console.log(`FAILED: ${name}`);
process.exitCode = totals.failed.length > 0 || files.length === 0 ? 1 : 0;
