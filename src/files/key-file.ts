import { createHmac, randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { AnchorlogError } from '../../proofs/errors.js';
import { formatVkey, isKeyName, NOTE_KEY, type KeyType } from '../../proofs/tlog/keys.js';
import type { LocalSigner } from '../../proofs/write/note.js';
import { signerFromSeed } from '../crypto/ed25519.js';
import { createFile, OWNER_ONLY } from './files.js';
import { formatJsonFile, readJsonFile, versionOne } from './json-file.js';

const MAX_NAME_BYTES = 255;

const secret = z.string().regex(/^[A-Za-z0-9+/]{43}=$/, 'expected 32 bytes in base64');
const keyFileSchema = z.strictObject({
  version: versionOne,
  vkey: z.string(),
  seed: secret,
  replaces: z.array(z.string()).default([]),
  tenant_seed: secret.optional(),
});

export interface ServerKey extends LocalSigner {
  /** The vkeys that the server had before this one, oldest first. */
  replaces: string[];
  /** The secret from which a log derives its tenants' keys. A rotation carries it into the new key's file. */
  tenantSeed: Buffer;
  next?: ServerKey;
}

export function requireKeyName(name: string, what: string): void {
  if (isKeyName(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return;
  const rule = `1 to ${MAX_NAME_BYTES} bytes with no space, "+" or control character, such as example.com/audit`;
  throw new AnchorlogError('bad-argument', `${what} must be ${rule}`);
}

/** Generates a key and the text of its file, without writing anything. */
export function newKeyFile(name: string, type: KeyType, old?: ServerKey): { signer: LocalSigner; content: string } {
  const seed = randomBytes(32);
  const signer = signerFromSeed(name, type, seed);
  const inherited = old && {
    replaces: [...old.replaces, formatVkey(old.key)],
    tenant_seed: type === NOTE_KEY ? old.tenantSeed.toString('base64') : undefined,
  };
  const content = formatJsonFile({
    version: 1,
    vkey: formatVkey(signer.key),
    seed: seed.toString('base64'),
    ...inherited,
  });
  return { signer, content };
}

export async function createKeyFile(path: string, name: string, type: KeyType): Promise<LocalSigner> {
  const { signer, content } = newKeyFile(name, type);
  await createFile(path, content, OWNER_ONLY);
  return signer;
}

export async function requireOwnerOnly(path: string): Promise<void> {
  // A mounted secret belongs to root, and its group may read it. Windows has no Unix permission bits.
  if (process.platform === 'win32' || ((await stat(path)).mode & 0o037) === 0) return;
  throw new AnchorlogError('bad-key', `${path} is open to other users; run chmod 600 on it`);
}

/**
 * Reads a private key.
 * @throws `bad-key` if other users can access the file, or if its seed does not match its vkey.
 */
export async function readKeyFile(path: string, type: KeyType): Promise<ServerKey> {
  const { vkey, seed, replaces, tenant_seed: carried } = await readJsonFile(path, keyFileSchema);
  await requireOwnerOnly(path);
  const signer = signerFromSeed(vkey.split('+')[0]!, type, Buffer.from(seed, 'base64'));
  if (formatVkey(signer.key) !== vkey) {
    throw new AnchorlogError('bad-key', `${path} is damaged or another server's: its seed does not give its vkey`);
  }
  const own = createHmac('sha256', Buffer.from(seed, 'base64')).update('anchorlog/tenant-seed/v1\n').digest();
  return {
    key: signer.key,
    sign: (message) => signer.sign(message),
    replaces,
    tenantSeed: carried ? Buffer.from(carried, 'base64') : own,
  };
}
