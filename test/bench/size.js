// A rate counts only if the log's checkpoint grew by what it acknowledged.
import { setTimeout as sleep } from 'node:timers/promises';
import { open, request } from './load.js';

const PUBLICATION_WAIT_MS = 30_000;

/** A number that another program printed. */
export function numberIn(text, what) {
  if (/^\d+(\.\d+)?$/.test(String(text).trim())) return Number(text);
  throw new Error(`${what} is not a number: ${JSON.stringify(String(text).slice(0, 80))}`);
}

export const sizeIn = (checkpoint) => numberIn(checkpoint.toString().split('\n')[1], "the checkpoint's size");

export async function sizeOf(log) {
  const { send, close } = await open(log);
  return sizeIn(await send(request(log, '/checkpoint')).finally(close));
}

/** Gives what `write` gives, once the log has published the `steps` leaves that it names. */
export async function published(log, write, waitMs = PUBLICATION_WAIT_MS) {
  const before = await sizeOf(log);
  const result = await write();
  const deadline = performance.now() + waitMs;
  for (let grown; (grown = (await sizeOf(log)) - before) < result.steps; await sleep(20)) {
    if (performance.now() > deadline) throw new Error(`${log.url} took ${result.steps} writes, and grew by ${grown}`);
  }
  return result;
}
