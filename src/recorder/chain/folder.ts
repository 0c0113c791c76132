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
  /** The position of the live file's first record, once the chain has been rolled. */
  first: z.int().min(1).optional(),
});

/** The contents of `recorder.json`: the settings with which the chain was last recorded. */
export type Manifest = Omit<z.infer<typeof manifestSchema>, 'format'>;

/** Whether the log takes over the texts beside the records. Only `nhe-1` entries have any. */
export function handsOver({ hosted, profile }: Manifest): boolean {
  return hosted && profile === 'nhe-1';
}

/** The chain file, its `.recorder` folder, and the files in that folder. */
export interface RecorderPaths {
  chain: string;
  folder: string;
  manifest: string;
  actions: string;
  reasoning: string;
  salts: string;
  state: string;
  queue: string;
  content: string;
  lock: string;
  owner: string;
}

/** Finds the recorder's paths from the file's real name, so that a symbolic link to it leads to the same lock. */
export async function resolvePaths(file: string): Promise<RecorderPaths> {
  return pathsOf(await realpath(file));
}

export function pathsOf(chain: string): RecorderPaths {
  const folder = `${chain}.recorder`;
  return {
    chain,
    folder,
    manifest: join(folder, 'recorder.json'),
    actions: join(folder, 'actions.jsonl'),
    reasoning: join(folder, 'reasoning.jsonl'),
    salts: join(folder, 'salts.jsonl'),
    state: join(folder, 'state.json'),
    queue: join(folder, 'queue'),
    content: join(folder, 'content'),
    lock: join(folder, 'lock'),
    owner: join(folder, 'owner.json'),
  };
}

/** Creates the chain file and the recorder's folder if they are missing. */
export async function createPaths(file: string): Promise<RecorderPaths> {
  await mkdir(dirname(file), { recursive: true });
  await (await open(file, 'a', OWNER_ONLY)).close();
  const paths = await resolvePaths(file);
  await mkdir(paths.queue, { recursive: true, mode: 0o700 });
  await syncFolder(dirname(paths.chain));
  return paths;
}

export async function syncFolder(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

/** Atomically writes a file that only its owner can read. Both the file and its name are synced when this returns. */
export async function writePrivateFile(path: string, content: string | Buffer): Promise<void> {
  // The package write-file-atomic is not used, because it would install signal handlers in the agent's process.
  await writeFile(`${path}.new`, content, { mode: OWNER_ONLY, flush: true });
  await rename(`${path}.new`, path);
  await syncFolder(dirname(path));
}

export function isMissing(error: unknown): boolean {
  return (error as NodeJS.ErrnoException).code === 'ENOENT';
}

/** Reads `recorder.json`, or returns undefined if no recorder has opened the chain file. @throws `malformed` */
export async function readManifest(paths: RecorderPaths): Promise<Manifest | undefined> {
  try {
    return manifestSchema.parse(JSON.parse((await readFile(paths.manifest, 'utf8')).trim()));
  } catch (cause) {
    if (isMissing(cause)) return undefined;
    throw new AnchorlogError('malformed', `${paths.manifest} cannot be read as ${FORMAT}`, { cause });
  }
}

export function writeManifest(paths: RecorderPaths, manifest: Manifest): Promise<void> {
  return writePrivateFile(paths.manifest, `${JSON.stringify({ format: FORMAT, ...manifest })}\n`);
}

export function asFileError(cause: unknown): AnchorlogError {
  if (cause instanceof AnchorlogError) return cause;
  return new AnchorlogError('file-error', `cannot use the recorder's files: ${messageOf(cause)}`, { cause });
}
