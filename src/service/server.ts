// This folder has what the log and the witness share as servers: their folders and stores, config, telemetry, and the
// files that are carried between them. Start with `runService` below for a server's life, and folder.ts for how its
// store is opened. A key must only ever sign on its own store, so the store's owner and mark are checked before it is
// served.

import { once } from 'node:events';
import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { AnchorlogError } from '../../proofs/errors.js';
import { systemCause } from '../files/files.js';
import type { Address } from './config.js';
import { createListener, type ListenerOptions } from './http/listener.js';

/** How many connections may wait to be accepted. With Node's 511, one client's burst makes the system reset others. */
const BACKLOG = 4096;

/** A server as `runService` runs it. */
export interface Service {
  handler: RequestListener;
  /** Wraps `handler`, to act on every request before it does. */
  wrap?(handler: RequestListener): RequestListener;
  /** How long accepted requests may take to finish at shutdown. */
  drainMs: number;
  /** Called once the server is listening. */
  start?(): void;
  /** Called first at shutdown. The service should stop taking writes. */
  beginStop(): void | Promise<void>;
  /** Called when no request is left. */
  close(): Promise<void>;
}

/** Serves until SIGTERM or SIGINT, then finishes the requests that it has accepted and stops. */
export async function runService(service: Service, address: Address, options: ListenerOptions): Promise<void> {
  const { logger, config } = options;
  // A write past a limit on file size must fail instead of killing the process. Node ignores this signal by default,
  // but only until write-file-atomic has run.
  process.on('SIGXFSZ', () => undefined);
  // By default V8 lets the heap grow to four times what is in use, which costs some 100 MB more under batched writes.
  setFlagsFromString('--heap-growing-percent=50');
  try {
    const stopRequested = whenAskedToStop();
    const server = await createListener(service.wrap?.(service.handler) ?? service.handler, options);
    const url = `${config.tls ? 'https' : 'http'}://${await listen(server, address)}`;
    logger.info({ url }, 'listening');
    service.start?.();
    process.send?.({ url });

    await stopRequested;
    logger.info('stopping');
    await service.beginStop();
    await drain(server, service.drainMs);
  } finally {
    await service.close();
    if (process.connected) process.disconnect();
  }
  logger.info('stopped');
}

/** Resolves on SIGTERM or SIGINT, or when the `anchorlog dev` that started this process is gone. */
export function whenAskedToStop(): Promise<void> {
  return new Promise((resolve) => {
    for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => resolve());
  });
}

async function listen(server: Server, { host, port }: Address): Promise<string> {
  try {
    await once(server.listen({ port, host, backlog: BACKLOG }), 'listening');
  } catch (cause) {
    throw new AnchorlogError('cannot-listen', `cannot listen on ${host}:${port}: ${systemCause(cause)}`, { cause });
  }
  const bound = server.address() as AddressInfo;
  return `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

async function drain(server: Server, limitMs: number): Promise<void> {
  const closed = once(server.close(), 'close');
  // `close` ends only the connections that are idle at that moment, so keep closing others as they become idle.
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const deadline = setTimeout(() => server.closeAllConnections(), limitMs);
  await closed;
  clearInterval(sweep);
  clearTimeout(deadline);
}
