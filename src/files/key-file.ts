import { createHmac, randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { AnchorlogError } from '../../proofs/errors.js';
import { formatVkey, isKeyName, NOTE_KEY, parseVkey, type KeyType } from '../../proofs/tlog/keys.js';
import type { LocalSigner, Signer } from '../../proofs/write/note.js';
import { agentSigner, keyInAgent, type AgentSigner } from '../crypto/agent-signer.js';
import { signerFromSeed } from '../crypto/ed25519.js';
import { fingerprintOf } from '../crypto/ssh-agent.js';
import { createFile, OWNER_ONLY, withPathInErrors } from './files.js';
import { formatJsonFile, readJsonFile, versionOne } from './json-file.js';

const MAX_NAME_BYTES = 255;
/** The value of `--ssh-key` that asks for a key in the folder. */
const NO_SSH_KEY = 'none';

const secret = z.string().regex(/^[A-Za-z0-9+/]{43}=$/, 'expected 32 bytes in base64');
const keyFileSchema = z
  .strictObject({
    version: versionOne,
    vkey: z.string(),
    seed: secret.optional(),
    ssh_key: z.string().optional(),
    replaces: z.array(z.string()).default([]),
    tenant_seed: secret.optional(),
  })
  .refine(
    ({ seed, ssh_key }) => (seed === undefined) !== (ssh_key === undefined),
    'expected either "seed" or "ssh_key"',
  );

type KeyFile = z.output<typeof keyFileSchema>;

export interface ServerKey extends Signer {
  /** The fingerprint, if the private key is in ssh-agent. */
  sshKey?: string;
  check?: AgentSigner['check'];
  /** The vkeys that the server had before this one, oldest first. */
  replaces: string[];
  /** The secret from which a log derives its tenants' keys. Every log has one, and a rotation carries it over. */
  tenantSeed?: Buffer;
  next?: ServerKey;
}

export function requireKeyName(name: string, what: string): void {
  if (isKeyName(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES) return;
  const rule = `1 to ${MAX_NAME_BYTES} bytes with no space, "+" or control character, such as example.com/audit`;
  throw new AnchorlogError('bad-argument', `${what} must be ${rule}`);
}

/** Whether the key is the one that `--ssh-key` asks for, if that is given. */
export function isChosenKey({ sshKey }: ServerKey, chosen: string | undefined): boolean {
  return chosen === undefined || chosen === (sshKey ?? NO_SSH_KEY);
}

/** Makes a trial signature with each of the keys that is in ssh-agent. @throws `signer-away` */
export async function checkSigning({ check, next }: ServerKey): Promise<void> {
  await Promise.all([check?.(), next?.check?.()]);
}

/**
 * Makes the text of a key's file, without writing anything.
 * @param sshKey the fingerprint of a key in ssh-agent. Without one, a key is generated.
 * @param old the key that this one is to replace.
 */
export async function newKeyFile(
  name: string,
  type: KeyType,
  { sshKey = NO_SSH_KEY, old }: { sshKey?: string; old?: ServerKey } = {},
): Promise<{ signer: Signer; content: string }> {
  const seed = sshKey === NO_SSH_KEY ? randomBytes(32) : undefined;
  const signer = seed ? signerFromSeed(name, type, seed) : await workingAgentSigner(name, type, sshKey);
  // With no seed to derive it from, a new log's tenant seed is random. A signature could stand in for the seed, but
  // some signers randomise theirs, and the tenants' keys would then change unnoticed.
  const tenantSeed = old?.tenantSeed ?? (seed ? undefined : randomBytes(32));
  const content = formatJsonFile({
    version: 1,
    vkey: formatVkey(signer.key),
    ...(seed ? { seed: seed.toString('base64') } : { ssh_key: sshKey }),
    replaces: old && [...old.replaces, formatVkey(old.key)],
    tenant_seed: type === NOTE_KEY ? tenantSeed?.toString('base64') : undefined,
  });
  return { signer, content };
}

async function workingAgentSigner(name: string, type: KeyType, fingerprint: string): Promise<Signer> {
  const signer = agentSigner(await keyInAgent(name, type, fingerprint));
  await signer.check();
  return signer;
}

export async function createKeyFile(path: string, name: string, type: KeyType, sshKey?: string): Promise<Signer> {
  const { signer, content } = await newKeyFile(name, type, { sshKey });
  await createFile(path, content, OWNER_ONLY);
  return signer;
}

/** A mounted secret belongs to root, so its group may read it. */
export function isOpenToOthers(mode: number): boolean {
  return (mode & 0o037) !== 0;
}

export async function requireOwnerOnly(path: string): Promise<void> {
  // Windows has no Unix permission bits.
  if (process.platform === 'win32' || !isOpenToOthers((await stat(path)).mode)) return;
  throw new AnchorlogError('bad-key', `${path} is open to other users; run chmod 600 on it`);
}

/**
 * Reads a writer's private key.
 * @throws `bad-key` if other users can access the file, or if its seed does not match its vkey.
 */
export async function readKeyFile(path: string, type: KeyType): Promise<LocalSigner> {
  return localSigner(path, type, await readPrivately(path));
}

/** Reads a server's key, which may be in ssh-agent. It does not contact the agent. @throws `bad-key` */
export async function readServerKey(path: string, type: KeyType): Promise<ServerKey> {
  const file = await readPrivately(path);
  const { vkey, seed, ssh_key: sshKey, replaces } = file;
  const carried = file.tenant_seed === undefined ? undefined : Buffer.from(file.tenant_seed, 'base64');
  if (seed !== undefined) {
    const own = createHmac('sha256', Buffer.from(seed, 'base64')).update('anchorlog/tenant-seed/v1\n').digest();
    return { ...localSigner(path, type, file), replaces, tenantSeed: carried ?? own };
  }
  const key = withPathInErrors(path, () => parseVkey(vkey, type));
  if (fingerprintOf(key.publicKey) !== sshKey) throw damaged(path, 'its ssh_key is not that of its vkey');
  if (type === NOTE_KEY && !carried) throw damaged(path, 'it has no tenant_seed');
  return { ...agentSigner(key), sshKey, replaces, tenantSeed: carried };
}

async function readPrivately(path: string): Promise<KeyFile> {
  const file = await readJsonFile(path, keyFileSchema);
  await requireOwnerOnly(path);
  return file;
}

function localSigner(path: string, type: KeyType, { vkey, seed }: KeyFile): LocalSigner {
  if (seed === undefined) throw new AnchorlogError('bad-key', `${path} is a server's, and its key is in ssh-agent`);
  const signer = signerFromSeed(vkey.split('+')[0]!, type, Buffer.from(seed, 'base64'));
  if (formatVkey(signer.key) !== vkey) throw damaged(path, 'its seed does not give its vkey');
  return signer;
}

function damaged(path: string, why: string): AnchorlogError {
  return new AnchorlogError('bad-key', `${path} is damaged or another server's: ${why}`);
}
