import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { formatVkey, parseVkey, type KeyType, type VerifierKey } from '../../../proofs/tlog/keys.js';
import { signersOf, type Signer } from '../../../proofs/write/note.js';
import { fileError, OWNER_ONLY, readSmallFile, replaceFile, syncPath } from '../../files/files.js';
import { isChosenKey, newKeyFile, readServerKey, type ServerKey } from '../../files/key-file.js';
import { StoreError, type Store, type StoreView } from '../../store/store.js';
import { openStore, ownerWrite, pathIn, requireOwner, storedOwner, type Owner } from '../folder.js';

// A rotation has an overlap, during which the server signs with both keys. The store belongs to the old key until the
// overlap ends, and to the new key from then on. Each step runs under the store's lock, so no server signs meanwhile
// and no other command writes a key file.

const MAX_KEY_FILE_BYTES = 1024 * 1024;

export function nextKeyFile(keyFile: string): string {
  return keyFile.replace(/(\.key)?$/, '.next.key');
}

/** Reads the folder's key. During the overlap of a rotation, the new key is included as `next`. */
export async function readKeys(folder: string, keyFile: string, type: KeyType): Promise<ServerKey> {
  const current = await readServerKey(pathIn(folder, keyFile), type);
  const path = pathIn(folder, nextKeyFile(keyFile));
  if (!existsSync(path)) return current;
  const next = await readServerKey(path, type);
  if (next.replaces.at(-1) === formatVkey(current.key)) return { ...current, next };
  throw new AnchorlogError('bad-key', `${path} was not made to follow ${keyFile}`);
}

/** Every key that may have signed something in the store. */
export function keysEverUsed(signer: Signer & Pick<ServerKey, 'replaces'>): VerifierKey[] {
  const retired = signer.replaces.map((vkey) => parseVkey(vkey, signer.key.type));
  return [...retired, ...signersOf(signer).map(({ key }) => key)];
}

/**
 * Opens the folder's store, and checks that it belongs to the current key. A store of a retired key is an old copy, and
 * opens only with `orOlder`. A store of the next key is left by an interrupted `rotate-key --finish`, and opens only
 * with `orFinishing`.
 */
export async function openOwnStore(
  folder: string,
  role: Owner['role'],
  signer: ServerKey,
  { orOlder = false, orFinishing = false, shared = false } = {},
): Promise<Store> {
  const store = await openStore(
    folder,
    { role, vkey: formatVkey(signer.key) },
    keysEverUsed(signer).map(formatVkey),
    shared,
  );
  try {
    await requireCurrentOwner(store, role, signer, { orOlder, orFinishing });
    return store;
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** The check of `openOwnStore`, for a store that is open. */
export async function requireCurrentOwner(
  store: StoreView,
  role: Owner['role'],
  signer: ServerKey,
  { orOlder = false, orFinishing = false } = {},
): Promise<void> {
  await requireOwner(store, { role, vkey: formatVkey(signer.key) }, keysEverUsed(signer).map(formatVkey));
  const { vkey } = (await storedOwner(store))!;
  const isOlder = signer.replaces.includes(vkey);
  if (vkey === formatVkey(signer.key) || (isOlder ? orOlder : orFinishing)) return;
  if (!isOlder) {
    const mounted = 'If it ended in another folder, the key that is mounted or copied here is out of date: replace it';
    throw new StoreError(
      'unfinished',
      `the end of a rotation was interrupted: run "rotate-key --finish". ${mounted}, and remove the next key`,
    );
  }
  const advice = role === 'log' ? 'see "anchorlog recover"' : 'a witness must never go back';
  throw new StoreError('stale', `the store is an old copy, from before the key was rotated; ${advice}`);
}

export interface Rotation {
  /** The new key. */
  vkey: string;
  /** The key that it replaces. */
  old: string;
}

export interface RotationOptions {
  finish?: boolean;
  /** The fingerprint of the new key, if that is in ssh-agent. */
  sshKey?: string;
  beforeFinish?: (next: Signer) => Promise<void>;
}

/** Begins the overlap of a stopped server's keys, or ends it if `finish` is set. Both steps are safe to repeat. */
export async function rotateKey(
  folder: string,
  { role, keyFile, type }: { role: Owner['role']; keyFile: string; type: KeyType },
  { finish = false, sshKey, beforeFinish }: RotationOptions = {},
): Promise<Rotation> {
  const store = await openOwnStore(folder, role, await readKeys(folder, keyFile, type), { orFinishing: finish });
  try {
    // Read the keys again under the lock, because another run may have changed them since the first read.
    const signer = await readKeys(folder, keyFile, type);
    const current = formatVkey(signer.key);
    const nextPath = pathIn(folder, nextKeyFile(keyFile));
    if (!finish && !signer.next) {
      const made = await makeNextKey(signer, type, sshKey);
      await saveKey(nextPath, made.content);
      return { vkey: formatVkey(made.signer.key), old: current };
    }
    if (!signer.next) {
      const old = signer.replaces.at(-1);
      if (old !== undefined) return { vkey: current, old };
      throw new AnchorlogError('bad-argument', 'no rotation was begun: run "rotate-key" without --finish first');
    }

    if (!isChosenKey(signer.next, sshKey))
      throw new AnchorlogError('exists', `a rotation to another key has begun, in ${nextPath}`);
    const vkey = formatVkey(signer.next.key);
    if (finish) {
      // A run that was interrupted after its commit must be able to end.
      if ((await storedOwner(store))!.vkey === current) {
        await signer.next.check?.();
        await beforeFinish?.(signer.next);
      }
      const path = pathIn(folder, keyFile);
      const retiredPath = path.replace(/(\.key)?$/, `.retired-${signer.key.id}.key`);
      await saveKey(retiredPath, await readSmallFile(path, MAX_KEY_FILE_BYTES));
      // After a crash between this commit and the rename, the store opens only for another `rotate-key --finish`.
      await store.commit([ownerWrite({ role, vkey })]);
      await rename(nextPath, path).catch((cause: unknown) => Promise.reject(fileError('rename', nextPath, cause)));
      await syncPath(dirname(path));
    }
    return { vkey, old: current };
  } finally {
    await store.close();
  }
}

async function makeNextKey(old: ServerKey, type: KeyType, sshKey: string | undefined): ReturnType<typeof newKeyFile> {
  if (old.sshKey && sshKey === undefined) {
    const advice = 'name the new one with --ssh-key, or say "--ssh-key none" to have a private key in the folder';
    throw new AnchorlogError('bad-argument', `the key is in ssh-agent: ${advice}`);
  }
  const made = await newKeyFile(old.key.name, type, { sshKey, old });
  if (keysEverUsed(old).map(formatVkey).includes(formatVkey(made.signer.key)))
    throw new AnchorlogError('bad-argument', 'this server has had that key already, and a rotation needs a new one');
  return made;
}

/** Writes a key file atomically. An existing file is accepted only if it has the same content. */
async function saveKey(path: string, content: string | Buffer): Promise<void> {
  if (!existsSync(path)) await replaceFile(path, content, OWNER_ONLY);
  else if (!(await readSmallFile(path, MAX_KEY_FILE_BYTES)).equals(Buffer.from(content))) {
    throw new AnchorlogError('exists', `${path} holds something else, and a key is never overwritten: move it away`);
  }
  await syncPath(dirname(path));
}
