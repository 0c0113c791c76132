import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import { AnchorlogError } from '../../../proofs/errors.js';
import { formatVkey, parseVkey, type KeyType, type VerifierKey } from '../../../proofs/tlog/keys.js';
import { signersOf } from '../../../proofs/write/note.js';
import { fileError, OWNER_ONLY, readSmallFile, replaceFile, syncPath } from '../../files/files.js';
import { newKeyFile, readKeyFile, type ServerKey } from '../../files/key-file.js';
import { StoreError, type Store } from '../../store/store.js';
import { openStore, ownerWrite, storedOwner, type Owner } from '../folder.js';

// A store belongs to the old key until the overlap ends, and to the new one from then on. Each step runs under the
// store's lock, so no server signs meanwhile and no other command writes a key file.

const MAX_KEY_FILE_BYTES = 1024 * 1024;

export function nextKeyFile(keyFile: string): string {
  return keyFile.replace(/\.key$/, '.next.key');
}

/** The folder's key, with the one that is to follow it as `next`. */
export async function readKeys(folder: string, keyFile: string, type: KeyType): Promise<ServerKey> {
  const current = await readKeyFile(join(folder, keyFile), type);
  const path = join(folder, nextKeyFile(keyFile));
  if (!existsSync(path)) return current;
  const next = await readKeyFile(path, type);
  if (next.replaces.at(-1) === formatVkey(current.key)) return { ...current, next };
  throw new AnchorlogError('bad-key', `${path} was not made to follow ${keyFile}`);
}

/** Every key that may have signed something in the store. */
export function keysEverUsed(signer: ServerKey): VerifierKey[] {
  const retired = signer.replaces.map((vkey) => parseVkey(vkey, signer.key.type));
  return [...retired, ...signersOf(signer).map(({ key }) => key)];
}

/** A store of a key that was since retired is an old copy, and opens only with `orOlder`. */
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
  const { vkey } = (await storedOwner(store))!;
  const isOlder = signer.replaces.includes(vkey);
  if (vkey === formatVkey(signer.key) || (isOlder ? orOlder : orFinishing)) return store;
  await store.close();
  if (!isOlder) throw new StoreError('unfinished', 'the end of a rotation was interrupted: run "rotate-key --finish"');
  const advice = role === 'log' ? 'see "anchorlog recover"' : 'a witness must never go back';
  throw new StoreError('stale', `the store is an old copy, from before the key was rotated; ${advice}`);
}

export interface Rotation {
  /** The new key. */
  vkey: string;
  /** The one that it replaces. */
  old: string;
}

/** Begins the overlap of a stopped server, or with `finish` ends it. Either can be run again. */
export async function rotateKey(
  folder: string,
  { role, keyFile, type }: { role: Owner['role']; keyFile: string; type: KeyType },
  { finish = false } = {},
): Promise<Rotation> {
  const store = await openOwnStore(folder, role, await readKeys(folder, keyFile, type), { orFinishing: finish });
  try {
    // Another run may have come between the first reading and the lock.
    const signer = await readKeys(folder, keyFile, type);
    const current = formatVkey(signer.key);
    const nextPath = join(folder, nextKeyFile(keyFile));
    if (!finish && !signer.next) {
      const made = newKeyFile(signer.key.name, type, [...signer.replaces, current]);
      await saveKey(folder, nextPath, made.content);
      return { vkey: formatVkey(made.signer.key), old: current };
    }
    if (!signer.next) {
      const old = signer.replaces.at(-1);
      if (old !== undefined) return { vkey: current, old };
      throw new AnchorlogError('bad-argument', 'no rotation was begun: run "rotate-key" without --finish first');
    }

    const vkey = formatVkey(signer.next.key);
    if (finish) {
      const path = join(folder, keyFile);
      const retiredPath = path.replace(/\.key$/, `.retired-${signer.key.id}.key`);
      await saveKey(folder, retiredPath, await readSmallFile(path, MAX_KEY_FILE_BYTES));
      await store.commit([ownerWrite({ role, vkey })]);
      await rename(nextPath, path).catch((cause: unknown) => Promise.reject(fileError('rename', nextPath, cause)));
      await syncPath(folder);
    }
    return { vkey, old: current };
  } finally {
    await store.close();
  }
}

/** A crash leaves the whole file or none. */
async function saveKey(folder: string, path: string, content: string | Buffer): Promise<void> {
  if (!existsSync(path)) await replaceFile(path, content, OWNER_ONLY);
  else if (!(await readSmallFile(path, MAX_KEY_FILE_BYTES)).equals(Buffer.from(content))) {
    throw new AnchorlogError('exists', `${path} holds something else, and a key is never overwritten: move it away`);
  }
  await syncPath(folder);
}
