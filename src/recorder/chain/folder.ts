import { mkdir, open, readFile, realpath, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { AnchorlogError, messageOf } from '../../../proofs/errors.js';

const FORMAT = 'anchorlog/recorder/v1';
const OWNER_ONLY = 0o600;

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  chain: z.string(),
  profile: z.enum(['aat-ref-1', 'nhe-1']),
  hosted: z.boolean(),
});

/** How the chain was last recorded. */
export type Manifest = Omit<z.infer<typeof manifestSchema>, 'format'>;

export interface Paths {
  chain: string;
  folder: string;
  manifest: string;
  actions: string;
  reasoning: string;
  queue: string;
  lock: string;
  owner: string;
}

/** By the file's real name, so that a link to it leads to the same lock. */
export async function pathsOf(file: string): Promise<Paths> {
  const chain = await realpath(file);
  const folder = `${chain}.recorder`;
  const [manifest, actions, reasoning, queue, lock] = [
    'recorder.json',
    'actions.jsonl',
    'reasoning.jsonl',
    'queue',
    'lock',
  ].map((name) => join(folder, name)) as [string, string, string, string, string];
  return { chain, folder, manifest, actions, reasoning, queue, lock, owner: join(folder, 'owner.json') };
}

export async function createPaths(file: string): Promise<Paths> {
  await mkdir(dirname(file), { recursive: true });
  await (await open(file, 'a', OWNER_ONLY)).close();
  const paths = await pathsOf(file);
  await mkdir(paths.queue, { recursive: true, mode: 0o700 });
  await syncFolder(dirname(paths.chain));
  return paths;
}

export async function syncFolder(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

/** The file and its name are on disk when this returns. */
export async function writePrivate(path: string, content: string | Buffer): Promise<void> {
  // Not write-file-atomic, which would put signal handlers into the agent's process.
  await writeFile(`${path}.new`, content, { mode: OWNER_ONLY, flush: true });
  await rename(`${path}.new`, path);
  await syncFolder(dirname(path));
}

export function isMissing(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'ENOENT';
}

/** Undefined if no recorder has had the file. @throws `malformed` */
export async function readManifest(paths: Paths): Promise<Manifest | undefined> {
  try {
    return manifestSchema.parse(JSON.parse((await readFile(paths.manifest, 'utf8')).trim()));
  } catch (cause) {
    if (isMissing(cause)) return undefined;
    throw new AnchorlogError('malformed', `${paths.manifest} cannot be read as ${FORMAT}`, { cause });
  }
}

export function writeManifest(paths: Paths, manifest: Manifest): Promise<void> {
  return writePrivate(paths.manifest, `${JSON.stringify({ format: FORMAT, ...manifest })}\n`);
}

export function asFileError(cause: unknown): AnchorlogError {
  if (cause instanceof AnchorlogError) return cause;
  return new AnchorlogError('file-error', `cannot use the recorder's files: ${messageOf(cause)}`, { cause });
}
