// Loaded into a command with --import, and so into its workers too. It holds the main thread until a worker is ready,
// so that the worker is used however busy the machine is. The worker adds a line to WORKER_NOTES for each answer, and
// in place of its third it fails as WORKER_FAULT says.
import { appendFileSync, existsSync } from 'node:fs';
import { isMainThread, workerData as port } from 'node:worker_threads';

const { WORKER_NOTES, WORKER_FAULT } = process.env;

const FAULTS = {
  exit: () => process.exit(0),
  error() {
    throw new Error('a bug');
  },
  memory() {
    for (const kept = []; ;) kept.push(new Array(10_000).fill(0.5));
  },
};

if (isMainThread) {
  const never = new Int32Array(new SharedArrayBuffer(4));
  process.on('worker', () => {
    for (let tries = 0; tries < 6000 && !existsSync(WORKER_NOTES); tries++) Atomics.wait(never, 0, 0, 10);
  });
} else {
  const post = port.postMessage.bind(port);
  let answers = 0;
  port.postMessage = (message) => {
    if (answers++ === 3) FAULTS[WORKER_FAULT]?.();
    post(message);
    appendFileSync(WORKER_NOTES, `${message.results?.length ?? 0}\n`);
  };
}
