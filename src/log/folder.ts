import { join } from 'node:path';
import { EMPTY_ROOT } from '../../proofs/merkle/hash.js';
import { formatVkey, NOTE_KEY } from '../../proofs/tlog/keys.js';
import type { Signer } from '../../proofs/write/note.js';
import { createFile, OWNER_ONLY } from '../files/files.js';
import { formatJsonFile } from '../files/json-file.js';
import { newKeyFile, requireKeyName, type ServerKey } from '../files/key-file.js';
import { nextKeyFile, openOwnStore, readKeys, rotateKey, type Rotation } from '../service/admin/rotation.js';
import { openEngine, readDatabaseUrl } from '../service/engine.js';
import { pathVariable, readConfig, refuseMistypedVariables, type Environment } from '../service/environment.js';
import {
  claimFolder,
  CONFIG_FILE,
  createStore,
  ownerWrite,
  isInitialised,
  MASTER_CHECK_KEY,
  pathIn,
  requireInitialised,
  type Owner,
} from '../service/folder.js';
import { markWrite } from '../service/store-mark.js';
import { StoreError, type Store } from '../store/store.js';
import { checkpointWrite } from '../tree/checkpoints.js';
import { hashToken, newToken } from './auth/tokens.js';
import { logConfigSchema, type LogConfig } from './config.js';
import { LOG_LAYOUT } from './log.js';
import { signCheckpoint } from './sequence/sequencer.js';

export const KEY_FILE = 'log.key';
export const NEXT_KEY_FILE = nextKeyFile(KEY_FILE);
export const POLICY_FILE = 'policy';
export const OPERATOR_TOKEN_FILE = 'operator.token';

export const LOG_VARIABLES = {
  prefix: 'ANCHORLOG_LOG_',
  schema: logConfigSchema,
  others: ['KEY_FILE', 'POLICY_FILE', 'STORE'],
};
export const KEY_VARIABLE = 'ANCHORLOG_LOG_KEY_FILE';

function keyFile(env?: Environment): string {
  return pathVariable(KEY_VARIABLE, env) ?? KEY_FILE;
}

/** The path of one of the log's files. Variables can put the keys and the policy outside the folder. */
export function logFilePath(folder: string, name: string): string {
  if (name === KEY_FILE) return pathIn(folder, keyFile());
  if (name === NEXT_KEY_FILE) return pathIn(folder, nextKeyFile(keyFile()));
  if (name === POLICY_FILE) return pathIn(folder, pathVariable('ANCHORLOG_LOG_POLICY_FILE') ?? name);
  return join(folder, name);
}

/** Creates a log's folder, with its key, config, policy, operator token and store. Returns the log's vkey. */
export async function initLog(folder: string, origin: string, sshKey?: string): Promise<string> {
  requireKeyName(origin, 'the origin');
  await claimFolder(folder, [KEY_FILE, NEXT_KEY_FILE, POLICY_FILE, OPERATOR_TOKEN_FILE]);
  const { signer, content } = await newKeyFile(origin, NOTE_KEY, { sshKey });
  // Sign before writing anything, so that an agent which fails leaves no half-made folder.
  const empty = await signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
  await createFile(join(folder, KEY_FILE), content, OWNER_ONLY);
  const vkey = formatVkey(signer.key);
  const token = newToken();
  const config = logConfigSchema.parse({ version: 1, operator_token_sha256: hashToken(token) });
  await createFile(join(folder, OPERATOR_TOKEN_FILE), `${token}\n`, OWNER_ONLY);
  await createFile(join(folder, CONFIG_FILE), formatJsonFile(config));
  await createFile(join(folder, POLICY_FILE), `log ${vkey}\nquorum none\n`);
  await createStore(folder, ownerOf(signer), [checkpointWrite(LOG_LAYOUT.latestCheckpoint(), empty)]);
  return vkey;
}

export function hasLog(folder: string): boolean {
  return isInitialised(folder, keyFile());
}

export function readLogConfig(folder: string, env?: Environment): Promise<LogConfig> {
  return readConfig(folder, LOG_VARIABLES, env);
}

export async function readLogFolder(
  folder: string,
  env?: Environment,
): Promise<{ signer: ServerKey; config: LogConfig }> {
  refuseMistypedVariables(LOG_VARIABLES, env);
  requireInitialised(folder, keyFile(env), 'anchorlog');
  return { signer: await readKeys(folder, keyFile(env), NOTE_KEY), config: await readLogConfig(folder, env) };
}

export async function openLogStore(
  folder: string,
  options?: { orOlder?: boolean; shared?: boolean },
): Promise<{ signer: ServerKey; config: LogConfig; store: Store }> {
  const { signer, config } = await readLogFolder(folder);
  return { signer, config, store: await openOwnStore(folder, 'log', signer, options) };
}

export function rotateLogKey(folder: string, options?: Parameters<typeof rotateKey>[2]): Promise<Rotation> {
  requireInitialised(folder, keyFile(), 'anchorlog');
  return rotateKey(folder, { role: 'log', keyFile: keyFile(), type: NOTE_KEY }, options);
}

/**
 * Opens the store for `recover`. If the folder has none, or only the unused one from another `init`, this makes one.
 * The new store is marked in its first commit, so that it cannot be served before the recovery ends.
 */
export async function openLogStoreToRecover(folder: string, signer: ServerKey): Promise<Store> {
  try {
    return await openOwnStore(folder, 'log', signer, { orOlder: true });
  } catch (error) {
    if (!(error instanceof StoreError && ['missing', 'foreign'].includes(error.code))) throw error;
    const store = await openEngine(folder, await readDatabaseUrl(folder), { create: true });
    const writes = [
      ownerWrite(ownerOf(signer)),
      markWrite('recover'),
      checkpointWrite(LOG_LAYOUT.publishedCheckpoint(), undefined),
      // The other `init` made another master key.
      { key: MASTER_CHECK_KEY, value: undefined },
    ];
    const rows = await store.scan({ gte: Buffer.of(0), lt: Buffer.of(0xff), limit: 5 });
    const keys = rows.map(({ key }) => key).filter((key) => !key.equals(MASTER_CHECK_KEY));
    const unusedStoreKeys = [LOG_LAYOUT.latestCheckpoint(), ...writes.map(({ key }) => key)];
    if (keys.every((key) => unusedStoreKeys.some((other) => other.equals(key))) && keys.length < 4)
      return store.commit(writes).then(() => store);
    await store.close();
    throw error;
  }
}

export function ownerOf({ key }: Signer): Owner {
  return { role: 'log', vkey: formatVkey(key) };
}

export async function logOwnerIn(folder: string): Promise<Owner> {
  return ownerOf((await readLogFolder(folder)).signer);
}
