import { rmSync } from 'node:fs';
import { realpath, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { KeyHistory } from '../../../proofs/authorship/key-history.js';
import { AnchorlogError } from '../../../proofs/errors.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { fileError, replaceFile, syncPath } from '../../files/files.js';
import { readInput } from '../../files/records-input.js';
import { FileRefusal } from '../../client/anchoring/refusal.js';

const LOCK_WAIT_MS = 30_000;
const INTERRUPTS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface HistoryFile {
  history: KeyHistory;
  /** The records of the file. Appending to `history` adds to this list. */
  records: JsonObject[];
}

export function emptyHistory(): HistoryFile {
  const records: JsonObject[] = [];
  return { history: new KeyHistory((record) => records.push(record)), records };
}

/** Reads a key history, and checks the file alone, without asking any server. @throws `FileRefusal` */
export async function readHistory(path: string, names: { tenant?: string; chain?: string }): Promise<HistoryFile> {
  const file = emptyHistory();
  const comparison = new Comparison(names);
  await comparison.read(file.history.reader, readInput(path));
  const failure = findFailure(comparison);
  if (failure) throw new FileRefusal(failure);
  if (comparison.unfinishedLine === undefined) return file;
  const detail = `The record at line ${comparison.unfinishedLine} is unfinished.`;
  throw new FileRefusal({ reason: 'schema', detail });
}

/** Replaces the whole file atomically, so that a crash cannot leave half a record. */
export async function writeHistory(path: string, { records }: HistoryFile): Promise<void> {
  await replaceFile(path, records.map((record) => `${JSON.stringify(record)}\n`).join(''));
  await syncPath(dirname(await realpath(path)));
}

/**
 * Runs `action` while holding the lock file `PATH.lock`. An old lock is never taken over, because its holder may only
 * be slow.
 */
export async function withLock<T>(path: string, action: () => Promise<T>): Promise<T> {
  const lock = `${await realpath(path).catch(() => path)}.lock`;
  for (const deadline = Date.now() + LOCK_WAIT_MS; ; await sleep(50)) {
    try {
      await writeFile(lock, '', { flag: 'wx' });
      break;
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== 'EEXIST') throw fileError('create', lock, cause);
      if (Date.now() < deadline) continue;
      throw new AnchorlogError('locked', `another command is changing ${path}; if none is running, remove ${lock}`);
    }
  }
  const release = (): void => {
    for (const signal of INTERRUPTS) process.off(signal, interrupt);
    rmSync(lock, { force: true });
  };
  // On a signal, remove the lock and raise the signal again, so that the process ends as it would have.
  const interrupt = (signal: NodeJS.Signals): void => {
    release();
    process.kill(process.pid, signal);
  };
  for (const signal of INTERRUPTS) process.on(signal, interrupt);
  return action().finally(release);
}
