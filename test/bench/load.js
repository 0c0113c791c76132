// The load generator shares the cores with the servers, so it speaks just enough HTTP/1.1 and does little else.
import { once } from 'node:events';
import { connect } from 'node:net';

const HEADERS_END = Buffer.from('\r\n\r\n');

export function request(target, path, body) {
  const { host, pathname } = new URL(target.url);
  const head =
    `${body === undefined ? 'GET' : 'POST'} ${pathname.replace(/\/$/, '')}${path} HTTP/1.1\r\nHost: ${host}\r\n` +
    (target.token ? `Authorization: Bearer ${target.token}\r\n` : '') +
    `Content-Length: ${body === undefined ? 0 : Buffer.byteLength(body)}\r\n\r\n`;
  return Buffer.isBuffer(body) ? Buffer.concat([Buffer.from(head), body]) : Buffer.from(head + (body ?? ''));
}

/** One kept-alive connection. `send` gives the body of a 200, and throws at anything else. */
export async function open({ url }) {
  const { hostname, port } = new URL(url);
  const socket = connect({ host: hostname, port, noDelay: true });
  await once(socket, 'connect');
  let [chunks, received, total, start, waiting] = [[], 0];
  socket.on('error', (error) => waiting?.reject(error));
  socket.on('close', () => waiting?.reject(new Error(`${url} closed the connection`)));
  socket.on('data', (chunk) => {
    chunks.push(chunk);
    received += chunk.length;
    if (received < total) return;
    const bytes = chunks.length === 1 ? chunk : Buffer.concat(chunks);
    if (total === undefined) {
      start = bytes.indexOf(HEADERS_END) + HEADERS_END.length;
      if (start < HEADERS_END.length) return;
      const [, length] = /\r\ncontent-length: (\d+)/i.exec(bytes.latin1Slice(0, start)) ?? [];
      if (length === undefined) return waiting.reject(new Error(`${url} answered with no Content-Length`));
      total = start + Number(length);
      if (received < total) return;
    }
    [chunks, received, total] = [[], 0, undefined];
    if (bytes.latin1Slice(9, 12) === '200') waiting.resolve(bytes.subarray(start));
    else
      waiting.reject(new Error(`${url} answered ${bytes.latin1Slice(9, 12)}: ${bytes.subarray(start, start + 300)}`));
  });
  return {
    send: (bytes) =>
      new Promise((resolve, reject) => {
        waiting = { resolve, reject };
        if (socket.destroyed) reject(new Error(`${url} closed the connection`));
        socket.write(bytes);
      }),
    close: () => socket.destroy(),
  };
}

/**
 * Runs `step(connection, lane, turn)` over and over on each connection, for `seconds` or `turns` times.
 * Gives how many steps ended, in how many seconds, and the milliseconds of each.
 */
export async function drive(target, { connections, seconds = Infinity, turns = Infinity }, step) {
  const opened = await Promise.all(Array.from({ length: connections }, () => open(target)));
  const [start, times] = [performance.now(), []];
  const loop = async (connection, lane) => {
    for (let turn = 0, now = start; turn < turns && now < start + seconds * 1000; turn++) {
      await step(connection, lane, turn);
      times.push(-now + (now = performance.now()));
    }
  };
  await Promise.all(opened.map(loop)).finally(() => opened.forEach(({ close }) => close()));
  const elapsed = (performance.now() - start) / 1000;
  return { steps: times.length, seconds: elapsed, rate: times.length / elapsed, times };
}
