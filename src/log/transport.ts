import http from 'node:http';
import https from 'node:https';
import getRawBody from 'raw-body';
import { MAX_NOTE_LENGTH } from '../../proofs/tlog/note.js';

export interface Reply {
  status: number;
  body: string;
}

/** Posts to one route of one witness. */
export type Transport = (route: 'add-checkpoint' | 'add-entries', body: Uint8Array) => Promise<Reply>;

/** Follows no redirect, reads a bounded answer, and gives up after `timeoutMs` or once `stop` is aborted. */
export function httpTransport(prefix: URL, timeoutMs: number, stop: AbortSignal): Transport {
  const protocol = prefix.protocol === 'https:' ? https : http;
  const agent = new protocol.Agent({ keepAlive: true });
  stop.addEventListener('abort', () => agent.destroy());

  return (route, body) =>
    new Promise((resolve, reject) => {
      stop.throwIfAborted();
      const type = route === 'add-entries' ? 'application/octet-stream' : 'text/plain; charset=utf-8';
      const request = protocol.request(new URL(route, prefix), {
        method: 'POST',
        agent,
        headers: { 'Content-Type': type },
      });
      const fail = (error: Error): void => {
        clearTimeout(timer);
        request.destroy();
        reject(error);
      };
      const timer = setTimeout(() => fail(new Error(`no answer to ${route} in ${timeoutMs} ms`)), timeoutMs);
      request.on('error', fail).on('response', (response) => {
        getRawBody(response, { limit: MAX_NOTE_LENGTH }).then((answer) => {
          clearTimeout(timer);
          resolve({ status: response.statusCode!, body: answer.toString() });
        }, fail);
      });
      request.end(body);
    });
}
