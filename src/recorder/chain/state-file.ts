// `state.json` saves a restart from reading the whole chain, and remembers what is open in files that are gone. It counts
// only once the chain has shown the record that it was saved at. It is packed, so that gzip's checksum shows damage, and
// so that nobody who looks through the folder reads its events as if an audit had checked them.

import { readFile, rm, stat } from 'node:fs/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { STATE_FORMAT, STATE_TEXT } from '../../../proofs/recorder-note.js';
import type { SavedPending } from '../pending-actions.js';
import { writePrivateFile, type RecorderPaths } from './folder.js';
import type { Mark } from './parts.js';

interface FileStamp {
  inode: number;
  size: number;
  changed: number;
}

export interface State {
  /** The chain's profile and name. */
  subject: string;
  last: Mark;
  /** What is open after the record `last`. */
  pending: SavedPending;
  /** A record that the log had, when all its anchors matched the chain. */
  agreed?: Mark;
  /** The live files that the marks point into, by their key in `RecorderPaths`. */
  stamps: [name: 'chain' | 'actions', stamp: FileStamp][];
}

export async function stampOf(path: string): Promise<FileStamp> {
  const { ino, size, ctimeMs } = await stat(path);
  return { inode: ino, size, changed: ctimeMs };
}

/** Whether the live files are as they were when the state was saved, or have grown, as they have after a crash. */
export async function areFilesUntouched(paths: RecorderPaths, { stamps }: State): Promise<boolean> {
  for (const [name, then] of stamps) {
    const { inode, size, changed } = await stampOf(paths[name]);
    if (inode !== then.inode || size < then.size || (size === then.size && changed !== then.changed)) return false;
  }
  return true;
}

/** Reads the state, or returns undefined if it is absent, damaged, of another version or about something else. */
export async function readState(paths: RecorderPaths, subject: string): Promise<State | undefined> {
  try {
    const [, packed] = STATE_TEXT.exec(await readFile(paths.state, 'utf8'))!;
    const state = JSON.parse(gunzipSync(Buffer.from(packed!, 'hex')).toString()) as State;
    return state.subject === subject ? state : undefined;
  } catch {
    return undefined;
  }
}

export async function writeState(paths: RecorderPaths, state: State): Promise<void> {
  const packed = gzipSync(JSON.stringify(state)).toString('hex');
  try {
    await writePrivateFile(paths.state, `${JSON.stringify({ format: STATE_FORMAT, packed })}\n`);
  } catch (error) {
    await rm(`${paths.state}.new`, { force: true });
    throw error;
  }
}
