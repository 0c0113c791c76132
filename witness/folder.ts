import { existsSync, statSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { AnchorlogError } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { COSIGNER_KEY, formatVkey, ML_DSA_KEY, NOTE_KEY, parseVkey, type VerifierKey } from '../proofs/tlog/keys.js';
import { createFile, fileError, replaceFile } from '../src/files/files.js';
import { formatJsonFile, readJsonFile, versionOne } from '../src/files/json-file.js';
import { createKeyFile, isChosenKey, requireKeyName, type ServerKey } from '../src/files/key-file.js';
import {
  nextKeyFile,
  readKeys,
  rotateKey,
  type Rotation,
  type RotationOptions,
} from '../src/service/admin/rotation.js';
import { pathVariable, readConfig, refuseMistypedVariables } from '../src/service/environment.js';
import {
  claimFolder,
  CONFIG_FILE,
  createStore,
  isInitialised,
  refuseMountedKey,
  requireInitialised,
  type Owner,
} from '../src/service/folder.js';
import { requireFinished, requireOriginal } from '../src/service/store-mark.js';
import { StoreError, type Store } from '../src/store/store.js';
import { witnessConfigSchema, type WitnessConfig } from './config.js';
import type { Mode } from './modes.js';

const KEY_FILE = 'witness.key';
const LOGS_FOLDER = 'logs';

export const WITNESS_VARIABLES = {
  prefix: 'ANCHORLOG_WITNESS_',
  schema: witnessConfigSchema,
  others: ['KEY_FILE', 'STORE'],
};
const KEY_VARIABLE = 'ANCHORLOG_WITNESS_KEY_FILE';

function keyFile(): string {
  return pathVariable(KEY_VARIABLE) ?? KEY_FILE;
}

const logFileSchema = z.strictObject({
  version: versionOne,
  origin: z.string().min(1),
  vkeys: z.array(z.string()).min(1),
  opaque: z.boolean(),
});

export type LogFile = z.output<typeof logFileSchema>;

/** Creates a witness's folder, with its key, config and store. Returns the witness's vkey. */
export async function initWitness(folder: string, name: string, mode: Mode, sshKey?: string): Promise<string> {
  requireKeyName(name, 'the name');
  const known = hasWitness(folder) ? await readWitnessFolder(folder) : undefined;
  if (known?.signer.key.name === name && known.config.mode === mode && isChosenKey(known.signer, sshKey))
    return formatVkey(known.signer.key);
  refuseMistypedVariables(WITNESS_VARIABLES);
  refuseMountedKey(KEY_VARIABLE);
  await claimFolder(folder, [KEY_FILE, nextKeyFile(KEY_FILE), LOGS_FOLDER]);
  const vkey = formatVkey((await createKeyFile(join(folder, KEY_FILE), name, COSIGNER_KEY, sshKey)).key);
  await createFile(join(folder, CONFIG_FILE), formatJsonFile(witnessConfigSchema.parse({ version: 1, mode })));
  await mkdir(join(folder, LOGS_FOLDER));
  await createStore(folder, { role: mode, vkey });
  return vkey;
}

export function hasWitness(folder: string): boolean {
  return isInitialised(folder, keyFile());
}

export async function readWitnessFolder(folder: string): Promise<{ signer: ServerKey; config: WitnessConfig }> {
  requireWitness(folder);
  return {
    signer: await readKeys(folder, keyFile(), COSIGNER_KEY),
    config: await readConfig(folder, WITNESS_VARIABLES),
  };
}

/** Refuses a store that may have forgotten what the witness cosigned. Whatever signs must call this first. */
export async function requireLatestStore(store: Store): Promise<void> {
  if ((await requireFinished(store)) === 'restored') {
    throw new StoreError(
      'stale',
      'the database has lost commits, and a witness must never go back: it needs a new key',
    );
  }
  requireOriginal(store, 'anchorlog-witness');
}

export function requireWitness(folder: string): void {
  refuseMistypedVariables(WITNESS_VARIABLES);
  requireInitialised(folder, keyFile(), 'anchorlog-witness');
}

export async function rotateWitnessKey(folder: string, options?: RotationOptions): Promise<Rotation> {
  const { config } = await readWitnessFolder(folder);
  return rotateKey(folder, { role: config.mode, keyFile: keyFile(), type: COSIGNER_KEY }, options);
}

// Each followed log has its own file outside the store, so that a log can be added while the witness is running.
function logPath(folder: string, hash: string): string {
  return join(folder, LOGS_FOLDER, `${hash}.json`);
}

export async function listLogHashes(folder: string): Promise<string[]> {
  // With a mounted key and a database, the folder may start empty.
  const names = existsSync(join(folder, LOGS_FOLDER)) ? await readdir(join(folder, LOGS_FOLDER)) : [];
  return names.flatMap((name) => /^[0-9a-f]{64}(?=\.json$)/.exec(name)?.[0] ?? []);
}

/** Returns a string that changes whenever the log's file does. This is far cheaper than reading the file. */
export function logFileStamp(folder: string, hash: string): string | undefined {
  const stats = statSync(logPath(folder, hash), { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.ino}/${stats.size}/${stats.ctimeNs}`;
}

export async function readLogFile(folder: string, hash: string): Promise<LogFile | undefined> {
  const path = logPath(folder, hash);
  try {
    const file = await readJsonFile(path, logFileSchema);
    if (originHash(file.origin) === hash) return file;
    throw new AnchorlogError('bad-config', `${path} is not named after the origin that it holds`);
  } catch (error) {
    if (error instanceof AnchorlogError && error.code === 'no-file') return undefined;
    throw error;
  }
}

export function parseLogKey(vkey: string): VerifierKey {
  return parseVkey(vkey, NOTE_KEY, ML_DSA_KEY);
}

/** Whether the origin is followed, or its file was renamed to end in `.stopped`. */
export function isKnownLog(folder: string, origin: string): boolean {
  const path = logPath(folder, originHash(origin));
  return existsSync(path) || existsSync(`${path}.stopped`);
}

/** Adds a log to follow, or adds another key to a log that is followed already. */
export async function addLog(
  folder: string,
  vkey: string,
  options: { origin?: string; opaque?: boolean },
): Promise<LogFile> {
  requireWitness(folder);
  const key = parseLogKey(vkey);
  const { origin = key.name, opaque = false } = options;
  if (!/^\P{Cc}+$/u.test(origin)) throw new AnchorlogError('bad-argument', 'an origin is one line of text');

  const known = await readLogFile(folder, originHash(origin));
  if (known && known.opaque !== opaque) {
    const how = known.opaque ? 'with' : 'without';
    throw new AnchorlogError('bad-argument', `this log was added ${how} --opaque, and that cannot change`);
  }
  const file: LogFile = { version: 1, origin, vkeys: [...new Set([...(known?.vkeys ?? []), vkey])], opaque };
  const logs = join(folder, LOGS_FOLDER);
  await mkdir(logs, { recursive: true }).catch((cause: unknown) => Promise.reject(fileError('create', logs, cause)));
  await replaceFile(logPath(folder, originHash(origin)), formatJsonFile(file));
  return file;
}

/** Stops accepting one of a log's keys. Repeating this changes nothing. */
export async function removeLogKey(folder: string, vkey: string, options: { origin?: string }): Promise<LogFile> {
  requireWitness(folder);
  const hash = originHash(options.origin ?? parseLogKey(vkey).name);
  const known = await readLogFile(folder, hash);
  if (!known) throw new AnchorlogError('bad-argument', 'this witness does not follow that log');
  const file = { ...known, vkeys: known.vkeys.filter((other) => other !== vkey) };
  if (file.vkeys.length === 0) {
    throw new AnchorlogError('bad-argument', "that is the log's only key here: add its new one first");
  }
  await replaceFile(logPath(folder, hash), formatJsonFile(file));
  return file;
}

export async function witnessOwnerIn(folder: string): Promise<Owner> {
  const { signer, config } = await readWitnessFolder(folder);
  return { role: config.mode, vkey: formatVkey(signer.key) };
}
