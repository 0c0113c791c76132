import { once } from 'node:events';
import type { RequestListener, Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { AnchorlogError } from '../../proofs/errors.js';
import { systemCause } from '../files/files.js';
import type { Address } from './config.js';
import { createListener, type ListenerParts } from './http/listener.js';

export interface Service {
  handler: RequestListener;
  /** How long requests that were taken may need to finish. */
  drainMs: number;
  /** Called once the port is ours. */
  start?(): void;
  /** Take no more writes. */
  beginStop(): void | Promise<void>;
  /** Called when no request is left. */
  close(): Promise<void>;
}

/** Serves until SIGTERM or SIGINT, then answers what it took and stops. */
export async function runService(service: Service, address: Address, parts: ListenerParts): Promise<void> {
  const { logger, config } = parts;
  // Node ignores this signal only until write-file-atomic has run. A write past a limit on file size must fail, not kill.
  process.on('SIGXFSZ', () => undefined);
  // Left to itself, V8 lets garbage reach four times what is in use, which is some 100 MB more under batches.
  setFlagsFromString('--heap-growing-percent=50');
  try {
    const stopRequested = whenAskedToStop();
    const server = await createListener(service.handler, parts);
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

/** Also when the `anchorlog dev` that started this process is gone. */
export function whenAskedToStop(): Promise<void> {
  return new Promise((resolve) => {
    for (const event of ['SIGTERM', 'SIGINT', 'disconnect']) process.on(event, () => resolve());
  });
}

async function listen(server: Server, { host, port }: Address): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    throw new AnchorlogError('cannot-listen', `cannot listen on ${host}:${port}: ${systemCause(cause)}`, { cause });
  }
  const bound = server.address() as AddressInfo;
  return `${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
}

async function drain(server: Server, limitMs: number): Promise<void> {
  const closed = once(server.close(), 'close');
  // `close` ends only the connections that are idle at that moment.
  const sweep = setInterval(() => server.closeIdleConnections(), 20);
  const deadline = setTimeout(() => server.closeAllConnections(), limitMs);
  await closed;
  clearInterval(sweep);
  clearTimeout(deadline);
}
