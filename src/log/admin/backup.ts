// This folder has an operator's commands for a log's store: backup (start here), restore.ts, recover.ts and fsck.ts. A
// store that was restored or recovered may be older than what the key has signed, and serving it could fork the log. So
// it is marked `restored` until every witness agrees with it, unless the operator declares that nothing was signed
// since.

import { randomBytes } from 'node:crypto';
import { createWriteStream, existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Router } from 'express';
import { AnchorlogError } from '../../../proofs/errors.js';
import { fileError, OWNER_ONLY, readSmallFile, syncPath } from '../../files/files.js';
import { callControl, unlessLocked } from '../../service/admin/control.js';
import { CONFIG_FILE } from '../../service/folder.js';
import { strictRouter } from '../../service/http/app.js';
import { requireFinished } from '../../service/store-mark.js';
import type { Store } from '../../store/store.js';
import { logFilePath, KEY_FILE, NEXT_KEY_FILE, openLogStore, POLICY_FILE } from '../folder.js';
import { backupBytes, storeFrames } from './backup-file.js';

const MAX_SETTINGS_BYTES = 1024 * 1024;

export const KEY_FILES = [KEY_FILE, NEXT_KEY_FILE];
export const BACKED_UP_FILES = [CONFIG_FILE, POLICY_FILE, ...KEY_FILES];

/** The control route through which a running log streams its store to `backUpLog`. */
export function backupRoute(store: Store): Router {
  return strictRouter().post('/backup', (_request, response) => pipeline(storeFrames(store), response));
}

/** Saves a snapshot of the store, whether or not the log is running. It never overwrites a file. */
export async function backUpLog(folder: string, out: string, { withKey = false } = {}): Promise<void> {
  if (existsSync(out)) throw new AnchorlogError('exists', `${out} exists already, and a backup never overwrites`);
  const opened = await unlessLocked(openLogStore(folder));
  try {
    if (opened) await requireFinished(opened.store);
    const names = BACKED_UP_FILES.filter(
      (name) => (withKey || !KEY_FILES.includes(name)) && existsSync(logFilePath(folder, name)),
    );
    const files = await Promise.all(
      names.map(async (name) => ({
        key: Buffer.from(name),
        value: await readSmallFile(logFilePath(folder, name), MAX_SETTINGS_BYTES),
      })),
    );
    const frames = opened
      ? storeFrames(opened.store)
      : ((await callControl(folder, 'backup')).body as AsyncIterable<Uint8Array>);
    await streamToFileAtomically(out, backupBytes(files, frames));
  } finally {
    await opened?.store.close();
  }
}

/**
 * Streams bytes to a temporary file and renames it into place, so that a crash never leaves part of a file at `path`.
 */
export async function streamToFileAtomically(path: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  const partial = `${path}.${randomBytes(4).toString('hex')}.partial`;
  try {
    await pipeline(bytes, createWriteStream(partial, { flags: 'wx', mode: OWNER_ONLY, flush: true }));
    await rename(partial, path);
    await syncPath(dirname(path));
  } catch (cause) {
    await rm(partial, { force: true });
    throw fileError('finish', path, cause);
  }
}
