import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { aatRecord, linkAat } from '../../support/chains.js';
import { run, scratch } from '../../support/commands.js';

/** 12 MB, which is enough to start a worker. Gzip cannot shrink it to one read, in which no worker would get ready. */
export const largeChain = () =>
  linkAat(Array.from({ length: 1200 }, (_, at) => aatRecord(at + 1, { note: randomBytes(5000).toString('hex') })));

/** Runs a command's script. Its result also has `prepared`: how many lines workers prepared, or null if none started. */
export async function runWatched(script, args, { env, fault = '', cwd } = {}) {
  const notes = join(scratch(), 'notes');
  const preload = ['--import', new URL('watch-workers.js', import.meta.url).href];
  const options = { cwd, env: { ...env, WORKER_NOTES: notes, WORKER_FAULT: fault } };
  const result = await run(process.execPath, [...preload, script, ...args], options);
  const counts = existsSync(notes) ? readFileSync(notes, 'utf8').split('\n').map(Number) : undefined;
  return { ...result, prepared: counts?.reduce((sum, count) => sum + count) ?? null };
}
