// The callers that do their worst in noisy-rows.js. This file runs as a process of its own, which is given the log and
// the names of its loads. None of them heeds a refusal. It reports the statuses that each got, once it is told to stop.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from './load.js';
import { auditRecord } from './work.js';

const MIB = 1024 * 1024;
/** Replaced in each request, so that the log cannot take it for a retry. */
const MARK = 'MARKMARKMARK';

const list = (count, item) => `[${Array.from({ length: count }, (_, at) => item(at))}]`;
const record = (fields) => JSON.stringify({ ...auditRecord(1), chain_id: undefined, sequence: undefined, ...fields });
const keys = (count) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`k${at}`, 0]));
const base64 = (bytes) => randomBytes(bytes).toString('base64');
const anchor = (chain) => `{"chain":"${chain}","profile":"lines","length":1,"head":"${'ab'.repeat(32)}"}`;
const RECORDS = '/v1/chains/noise/records?wait=stored';

/** Each load is a list of `[connections, how, path, body]`. The paths that it reads are filled by noisy-rows.js. */
export const TENANT_LOADS = {
  'huge bodies': () => [
    [4, ask, RECORDS, list(15, () => record({ text: base64(750_000) }))],
    [2, ask, '/v1/anchors', `"${'\\"'.repeat(8 * MIB - 2)}`],
    [2, ask, '/add', Buffer.alloc(16 * MIB)],
  ],
  'tiny values': () => [
    [2, ask, '/v1/anchors', list(5_000_000, () => '{}')],
    [2, ask, RECORDS, record(keys(900_000))],
    [2, ask, RECORDS, list(10, () => record(keys(49_000)))],
    [16, ask, '/v1/entries', list(5000, () => '{}')],
  ],
  'huge batches': () => [
    [3, ask, RECORDS, list(10_000, () => record({ text: base64(600) }))],
    [3, ask, '/v1/anchors?wait=stored', list(10_000, (at) => anchor(`${MARK}${at}`))],
    [3, ask, '/v1/entries?wait=stored', list(10_000, (at) => `"${MARK}${String(at).padStart(4, '0')}"`)],
  ],
  'large entries': () => [
    [4, ask, '/v1/entries?wait=stored', list(190, () => `"${MARK}${base64(65_520)}"`)],
    [16, ask, '/add', MARK + base64(49_000)],
  ],
  'many small writes': () => [
    [500, ask, '/add', MARK],
    [200, ask, RECORDS, record()],
  ],
  'slow sockets': () => [
    [400, trickle, '/v1/entries', Buffer.alloc(60_000)],
    [12, withhold, '/v1/entries', Buffer.alloc(16 * MIB)],
  ],
  searches: () => [
    [32, ask, '/v1/records?limit=1000'],
    [32, ask, '/v1/records?limit=1000&chain=none'],
  ],
  exports: () => [
    [16, ask, '/v1/chains/small/records'],
    [4, ask, '/v1/chains/large/records'],
  ],
  'answers never taken': () => [
    [50, neverRead, '/v1/chains/large/records'],
    [50, neverRead, '/v1/records?chain=large&task=large'],
  ],
};

export const READER_LOADS = {
  'tiles, histories and statuses': ({ tag }) => [
    [64, ask, '/tile/0/001'],
    [64, ask, `/v1/history/${tag}`],
    [64, ask, `/v1/timeline/${tag}`],
    [64, ask, `/v1/status/${tag}`],
    [64, ask, `/v1/statuses?tags=${tag},${Array.from({ length: 63 }, (_, at) => String(at).padStart(64, '0'))}`],
    [16, ask, '/metrics'],
  ],
  'bundles of 16 MiB': () => [
    [4, ask, '/tile/entries/000'],
    [4, ask, '/tile/entries/001.p/1'],
    [8, neverRead, '/tile/entries/001'],
  ],
  pipelining: () => [
    [64, neverRead, '/tile/0/001'],
    [8, overPipeline, '/checkpoint'],
  ],
  'held connections': () => [[4500, hold, '/checkpoint']],
};

/** Sends one request after another. An answer ends where its length says, or with its last chunk. */
async function ask(socket, bytes, count) {
  const marks = [];
  for (let at = -1; (at = bytes.indexOf(MARK, at + 1)) >= 0;) marks.push(at);
  const own = marks.length > 0 ? Buffer.from(bytes) : bytes;
  let left;
  const send = () => {
    const mark = `A${randomBytes(6).toString('hex').slice(1)}`;
    for (const at of marks) own.latin1Write(mark, at);
    left = undefined;
    socket.write(own);
  };
  socket.on('data', (chunk) => {
    if (left === undefined) {
      const head = chunk.latin1Slice(0, chunk.indexOf('\r\n\r\n') + 4);
      count(head.slice(9, 12));
      left = head.length + Number(/content-length: (\d+)/i.exec(head)?.[1] ?? Infinity);
    }
    left -= chunk.length;
    if (left === Infinity ? !chunk.subarray(-5).equals(Buffer.from('0\r\n\r\n')) : left > 0) return;
    if (socket.writableNeedDrain) socket.once('drain', send);
    else send();
  });
  send();
}

async function trickle(socket, bytes) {
  const start = bytes.indexOf('\r\n\r\n') + 4;
  socket.resume().write(bytes.subarray(0, start));
  for (let at = start; !socket.destroyed; await sleep(1000)) socket.write(bytes.subarray(at, ++at));
}

const withhold = (socket, bytes) => socket.resume().write(bytes.subarray(0, -1));
const neverRead = (socket, bytes) => socket.write(bytes.toString().repeat(30));
const overPipeline = (socket, bytes) => socket.resume().write(bytes.toString().repeat(1000));
const hold = (socket, bytes) => socket.resume().write(bytes.subarray(0, -2));

/** Keeps one connection at its work, and opens another soon after the log closes it. */
async function keepUp(url, how, bytes, count) {
  const { hostname: host, port } = new URL(url);
  for (;;) {
    const socket = connect({ host, port }).on('error', () => {});
    socket.once('connect', () => how(socket, bytes, count));
    await new Promise((resolve) => socket.once('close', resolve));
    count('closed');
    await sleep(how === hold ? 1000 : 100);
  }
}

if (process.argv[1] === import.meta.filename) {
  const [{ url, token, names, ...filled }] = await once(process, 'message');
  const counts = {};
  const starts = names.flatMap((name) => {
    const target = { url, token: name in TENANT_LOADS ? token : undefined };
    const own = (counts[name] = {});
    const count = (status) => (own[status] = (own[status] ?? 0) + 1);
    return (TENANT_LOADS[name] ?? READER_LOADS[name])(filled).flatMap(([connections, how, path, body]) => {
      const plain = request(target, path, body);
      const bytes = body ? plain : Buffer.from(String(plain).replace('\r\n', '\r\nAccept-Encoding: gzip\r\n'));
      return Array(connections).fill(() => keepUp(url, how, bytes, count));
    });
  });
  process.on('disconnect', () => process.exit()).on('message', () => process.send(counts));
  for (const start of starts) start();
  process.send('started');
}
