import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { AnchorlogError, malformed } from '../../../proofs/errors.js';
import { createFile, fileError, OWNER_ONLY, syncPath } from '../../files/files.js';
import { readPolicy } from '../../files/policy-file.js';
import type { FsckResult } from '../../service/admin/fsck.js';
import { DATABASE_FILE, STORE_FOLDER } from '../../service/engine.js';
import { CONFIG_FILE, ownerWrite } from '../../service/folder.js';
import { copyWrite, markWrite } from '../../service/store-mark.js';
import { readNumber } from '../../store/keys.js';
import { LevelStore } from '../../store/level.js';
import type { Write } from '../../store/store.js';
import { systemClock } from '../../time/clock.js';
import { logFilePath, KEY_FILE, NEXT_KEY_FILE, openLogStore, ownerOf, POLICY_FILE, readLogConfig } from '../folder.js';
import { LOG_LAYOUT } from '../log.js';
import { readBackup } from './backup-file.js';
import { BACKED_UP_FILES, KEY_FILES } from './backup.js';
import { checkLog } from './fsck.js';
import { recoveryHistoryWrite } from './recovery-history.js';

const STAGING_FOLDER = 'restoring';
const COMMIT_BYTES = 4 * 1024 * 1024;

export interface RestoreOptions {
  /** The log's key file, if neither the folder nor the backup has it. */
  key?: string;
  /** The file of the log's current policy, if the folder has none. */
  policy?: string;
  /** The operator declares that no witness was added since the backup. */
  policyUnchanged?: boolean;
  /** The operator declares that the key has signed nothing since the backup. */
  nothingSignedSince?: boolean;
}

/**
 * Unpacks a backup into a staging folder, checks it, and moves it into place only if it is sound. It never overwrites.
 */
export async function restoreLog(backup: string, folder: string, options: RestoreOptions): Promise<FsckResult> {
  const taken = [STORE_FOLDER, DATABASE_FILE].find((name) => existsSync(join(folder, name)));
  if (taken) {
    throw new AnchorlogError(
      'exists',
      `${join(folder, taken)} exists, and its store may be newer than the backup: move it away first`,
    );
  }
  const staging = join(folder, STAGING_FOLDER);
  await rm(staging, { recursive: true, force: true });
  await mkdir(staging, { recursive: true, mode: 0o700 }).catch((cause: unknown) => {
    throw fileError('create', folder, cause);
  });
  try {
    const files = await unpack(backup, staging, markWrite(options.nothingSignedSince ? undefined : 'restored'));
    // If the key in use is not the backup's, it may be the one that ended the backup's rotation. So the backup's next
    // key is dropped.
    const key = existsSync(logFilePath(folder, KEY_FILE)) ? logFilePath(folder, KEY_FILE) : options.key;
    const keyText = key === undefined ? undefined : await readText(key);
    if (keyText !== undefined && keyText !== files.get(KEY_FILE)) files.delete(NEXT_KEY_FILE);
    for (const name of BACKED_UP_FILES) {
      const given = existsSync(logFilePath(folder, name))
        ? logFilePath(folder, name)
        : { [KEY_FILE]: options.key, [POLICY_FILE]: options.policy }[name];
      const content = given === undefined ? files.get(name) : await readText(given);
      if (content !== undefined)
        await createFile(join(staging, name), content, KEY_FILES.includes(name) ? OWNER_ONLY : undefined);
      else if (name === KEY_FILE)
        throw new AnchorlogError('no-file', "the backup does not hold the log's key: give its file with --key");
    }

    if (!existsSync(join(staging, CONFIG_FILE))) await requireSettings(staging, folder);
    if (options.nothingSignedSince && (await readPolicy(logFilePath(staging, POLICY_FILE))).quorum !== 'none')
      throw new AnchorlogError(
        'bad-argument',
        'this log has a quorum, so its witnesses say what it has signed: leave out --nothing-signed-since',
      );

    const health = await checkLog(staging, {});
    if (health.state === 'damaged') throw malformed(`the store was damaged when it was backed up: ${health.damage}`);
    // The backup may be from before a rotation, so make the current key the store's owner.
    const { store, signer } = await openLogStore(staging, { orOlder: true });
    await store.commit([ownerWrite(ownerOf(signer))]).finally(() => store.close());
    if (!(
      existsSync(logFilePath(folder, POLICY_FILE)) ||
      options.policy ||
      options.policyUnchanged ||
      options.nothingSignedSince
    )) {
      const risk = 'a witness that was added since the backup would never be asked, and the log could fork';
      throw new AnchorlogError(
        'bad-argument',
        `give the log's latest policy with --policy, or say --policy-unchanged: ${risk}`,
      );
    }
    // The store is moved last, so that a restore which crashes here can be run again.
    for (const name of [...BACKED_UP_FILES, STORE_FOLDER]) {
      if (existsSync(join(staging, name)) && !existsSync(logFilePath(folder, name)))
        await rename(join(staging, name), join(folder, name));
    }
    await syncPath(folder);
    return health;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

/** Defaults cannot stand in for the settings of a log that had them in variables: a private one would turn public. */
async function requireSettings(staging: string, folder: string): Promise<void> {
  await readLogConfig(staging).catch((error: AnchorlogError) => {
    if (error.code !== 'no-file') throw error;
    const advice = `set ANCHORLOG_LOG_OPERATOR_TOKEN_FILE and its other ANCHORLOG_LOG_ settings, or put a ${CONFIG_FILE} into ${folder}`;
    throw new AnchorlogError(
      'no-file',
      `the backup has no ${CONFIG_FILE}, since its log ran from variables: ${advice}`,
    );
  });
}

function readText(path: string): Promise<string> {
  return readFile(path, 'utf8').catch((cause: unknown) => Promise.reject(fileError('read', path, cause)));
}

/** Writes the backup's entries and the mark to a new store in `staging`. Returns the backup's files by name. */
async function unpack(backup: string, staging: string, mark: Write): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const store = await LevelStore.open(join(staging, STORE_FOLDER), { create: true });
  try {
    const writes: Write[] = [];
    let bytes = 0;
    for await (const { kind, key, value } of readBackup(backup)) {
      if (kind === 'file' && BACKED_UP_FILES.includes(key.toString())) files.set(key.toString(), value.toString());
      if (kind === 'entry') writes.push({ key, value });
      bytes += key.length + value.length;
      if (bytes < COMMIT_BYTES) continue;
      await store.commit(writes.splice(0));
      bytes = 0;
    }
    await store.commit([...writes, mark, copyWrite()]);
    if (!mark.value) return files;
    // The backup may be of any version, and a head starts with the size in all of them.
    const head = await store.get(LOG_LAYOUT.head());
    const size = head && head.length >= 8 ? readNumber(head, 0) : 0;
    await store.commit([await recoveryHistoryWrite(store, { time: systemClock(), from: size, to: size })]);
    return files;
  } finally {
    await store.close();
  }
}
