// Loaded with --import, to make a process's disk a slow one: its syncs take turns, and each takes a while.
import { open } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const SYNC_MS = 15;

const handle = await open(import.meta.filename);
const FileHandle = Object.getPrototypeOf(handle);
await handle.close();

const { sync } = FileHandle;
let turn = Promise.resolve();
FileHandle.sync = async function () {
  await (turn = turn.then(() => sleep(SYNC_MS)));
  return sync.call(this);
};
