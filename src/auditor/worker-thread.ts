// What each thread of `WorkerPool` runs. It answers its requests in order.

import { workerData, type MessagePort } from 'node:worker_threads';
import { prepareChunk } from '../../proofs/parallel/prepare.js';
import type { Task } from '../../proofs/parallel/workers.js';

const port = workerData as MessagePort;

port.on('message', ({ task, chunk }: { task: Task; chunk: Uint8Array }) => {
  // A Buffer finds a line end much faster than a Uint8Array does.
  port.postMessage(prepareChunk(task, Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length)));
});
port.postMessage('ready');
