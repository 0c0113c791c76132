// The rows that have another log as their baseline.
//
// For the manual's figures the peer was a small server on the POSIX storage of Tessera 1.0.4, unchanged, with
// checkpoints every 100 ms, deduplication in memory and no witness.
// Its batches were of 256 entries for `--peer`, 1 for `--peer-receipt` and 64 for `--peer-receipts`.
// Our receipts are cosigned by a mirror.
//
// The rows on batches send 5,000 entries or 2,500 anchors at a time on each of four connections. Their baseline, from
// `--peer-library`, was Tessera's library in one process, with no HTTP or deduplication. It was fed 524,288 entries
// without a pause, in batches of 1,024, which was its best size from 256 to 16,384.
import { exec } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { drive, request } from './load.js';
import { numberIn, published, sizeIn, sizeOf } from './size.js';
import { atRest, bytesOnDisk, Stack } from './stack.js';
import { inTurns, median, quantile, warmInTurns } from './table.js';
import { Chains, entry, entryBatch } from './work.js';

const LANES = 4;

const rateOf = ({ rate }) => rate;
/** Each step adds one leaf. */
const write = (log, shape, step) => published(log, () => drive(log, shape, step));

function add(target, shape) {
  return write(target, shape, (connection) => connection.send(request(target, '/add', entry())));
}

/** A peer's receipt is an index under its published checkpoint. One that answers sooner is polled until then. */
function peerReceipts(url, shape) {
  const [peer, look] = [{ url }, request({ url }, '/checkpoint')];
  let covered = 0;
  return write(peer, shape, async (connection) => {
    const index = numberIn(await connection.send(request(peer, '/add', entry())), "the peer's index");
    for (let polls = 0; covered <= index; polls++) {
      if (polls > 0) await sleep(5);
      const size = sizeIn(await connection.send(look));
      covered = Math.max(covered, size);
    }
  });
}

export async function* single(run) {
  const { peer, peerFolder, rounds, seconds } = run;
  const stack = await Stack.start({ witnessed: false });
  const shape = { connections: 256, seconds };
  const [ours, theirs] = await warmInTurns(rounds, [
    atRest(() => add(stack.log, shape), run),
    peer && atRest(() => add({ url: peer }, shape), run),
  ]);
  const work = 'Durable `POST /add`, 256 connections';
  yield { work, ours: ours.map(rateOf), baseline: theirs.map(rateOf), unit: '/s', atLeast: 1.2 };

  run.found.peerBytes = peerFolder && bytesOnDisk(peerFolder) / (await sizeOf({ url: peer }));
  yield await diskRow(stack, run);
}

/** Stops the log. Until it is large, much of its store is what LevelDB has yet to merge. */
async function diskRow(stack, { found }) {
  const size = await sizeOf(stack.log);
  await stack.stop();
  const work = `Disk for each 100-byte entry, with indexes, at ${size.toLocaleString('en-US')} entries`;
  const ours = bytesOnDisk(join(stack.log.folder, 'store')) / size;
  return { work, ours, baseline: found.peerBytes, unit: ' B', atMost: 1.3 };
}

/** Stops the servers. A chain's name, tip and roster row count too. */
export async function anchorDiskRow(stack, where) {
  const size = await sizeOf(stack.log);
  await stack.stop();
  const ours = bytesOnDisk(join(stack.log.folder, 'store')) / size;
  const work = `Disk for each of ${size.toLocaleString('en-US')} anchors, ${where}`;
  return { work, ours, baseline: 200, unit: ' B', atMost: 1 };
}

export async function* receipts(run) {
  const { peer, peerReceipt = peer, peerReceipts: peerOf64 = peer, rounds, seconds } = run;
  const stack = await Stack.start({ witnessed: true });
  const chains = new Chains('receipts');
  const anchor = (shape) =>
    write(stack.log, shape, (connection, lane) =>
      connection.send(request(stack.log, '/v1/anchors', chains.next(lane))),
    );

  const beside = (url, shape) =>
    warmInTurns(rounds, [atRest(() => anchor(shape), run), url && atRest(() => peerReceipts(url, shape), run)]);

  const rates = await beside(peerOf64, { connections: 64, seconds });
  const runs = await beside(peerReceipt, { connections: 1, seconds });
  const [ours, theirs] = runs.map((own) => own.flatMap(({ times }) => times));
  const timing = { baseline: median(theirs), unit: ' ms' };
  yield { work: 'Time to a receipt, one client', ours: median(ours), ...timing, atMost: 1 / 20 };
  yield { work: "Its 99th percentile, against the peer's median", ours: quantile(ours, 0.99), ...timing, atMost: 1 };
  const [ourRate, baseline] = rates.map((own) => own.map(rateOf));
  yield { work: 'Receipts, 64 connections', ours: ourRate, baseline, unit: '/s', atLeast: 8 };
  await stack.stop();
}

/** Items a second. The bodies are made first, as a writer on another machine would have them. */
export async function sendBatches(targets, path, { turns, items }, body) {
  const lanes = Array.from({ length: LANES }, (_, lane) => {
    const target = targets[lane % targets.length];
    return { target, bodies: Array.from({ length: turns }, () => request(target, path(lane), body(lane))) };
  });
  const { steps, seconds } = await published(targets[0], async () => {
    const start = performance.now();
    await Promise.all(
      lanes.map(({ target, bodies }) =>
        drive(target, { connections: 1, turns }, ({ send }, _, turn) => send(bodies[turn])),
      ),
    );
    return { steps: LANES * turns * items, seconds: (performance.now() - start) / 1000 };
  });
  return steps / seconds;
}

export function entryRate(logs, { scaled }) {
  const shape = { turns: 25, items: scaled(5000) };
  return sendBatches(
    logs,
    () => '/v1/entries',
    shape,
    () => entryBatch(shape.items),
  );
}

/** Over 10,000 chains, of which each connection has its own. */
export function anchorRate(logs, chains, { scaled }) {
  const shape = { turns: 20, items: scaled(10_000 / LANES) };
  return sendBatches(
    logs,
    () => '/v1/anchors',
    shape,
    (lane) => chains.batch(lane * shape.items, shape.items),
  );
}

export async function* batches(run) {
  const [plain, witnessed] = [await Stack.start({ witnessed: false }), await Stack.start({ witnessed: true })];
  const chains = new Chains('batches');
  const library = async () => numberIn((await promisify(exec)(run.peerLibrary)).stdout, 'what --peer-library printed');
  const [entries, anchors, baseline] = await inTurns(run.rounds, [
    atRest(() => entryRate([plain.log], run), run),
    atRest(() => anchorRate([witnessed.log], chains, run), run),
    run.peerLibrary && atRest(library, run),
  ]);
  run.found.anchors = median(anchors);
  yield { work: '`/v1/entries` in batches', ours: entries, baseline, unit: '/s', atLeast: 1.2 };
  yield { work: '`/v1/anchors` in batches, cosigned', ours: anchors, baseline, unit: '/s', atLeast: 0.5 };
  yield await diskRow(plain, run);
  yield await anchorDiskRow(witnessed, 'in 10,000 chains');
}
