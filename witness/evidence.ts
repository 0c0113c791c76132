import { hash } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import { replaceFile } from '../src/files/files.js';
import { formatJsonFile } from '../src/files/json-file.js';
import type { Clock } from '../src/time/clock.js';
import type { SignedCheckpoint } from '../src/tree/checkpoints.js';

/** For each log and kind. Anyone can replay a checkpoint with a wrong proof, and must not crowd out the other kinds. */
const MAX_KEPT = 16;

export interface Refusal {
  /** `fork` and `bad-leaf` prove that the log misbehaved; `bad-proof` may be anyone's doing. */
  kind: 'fork' | 'bad-leaf' | 'bad-proof' | 'dropped';
  detail: string;
  /** What was refused, with the log's signature. */
  checkpoint: SignedCheckpoint;
  /** The latest checkpoint that the witness had accepted. */
  held?: string;
  /** The entry package that holds the bad leaf, in base64, with its subtree proof under `checkpoint`. */
  package?: { index: number; first: number; leaves: string[]; path: string[] };
}

/** Keeps, as files, the first few validly signed things that the witness had to refuse. */
export interface EvidenceKeeper {
  keep(refusal: Refusal): Promise<void>;
}

function pathOf(folder: string, { kind, checkpoint }: Refusal): string {
  const name = `${kind}-${hash('sha256', checkpoint.text).slice(0, 16)}.json`;
  return join(folder, 'evidence', originHash(checkpoint.origin), name);
}

/** @returns the file's path. */
export async function writeEvidence(folder: string, refusal: Refusal, time: number): Promise<string> {
  const path = pathOf(folder, refusal);
  const { origin, note } = refusal.checkpoint;
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, formatJsonFile({ version: 1, time, origin, ...refusal, checkpoint: note }));
  return path;
}

export function evidenceFolder(folder: string, clock: Clock, logger: Logger): EvidenceKeeper {
  const oneAtATime = pLimit(1);

  async function write(refusal: Refusal): Promise<void> {
    const { kind, detail, checkpoint } = refusal;
    const path = pathOf(folder, refusal);
    await mkdir(dirname(path), { recursive: true });
    const kept = (await readdir(dirname(path))).filter((other) => other.startsWith(kind));
    if (kept.includes(basename(path)) || kept.length >= MAX_KEPT) return;
    await writeEvidence(folder, refusal, clock());
    logger.warn({ origin: checkpoint.origin, kind, file: basename(path) }, `refused, and kept as evidence: ${detail}`);
  }

  return {
    keep: (refusal) =>
      oneAtATime(write, refusal).catch((error: unknown) => logger.error(`evidence was not kept: ${messageOf(error)}`)),
  };
}
