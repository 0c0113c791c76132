import { hash } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../../proofs/errors.js';
import { originHash } from '../../proofs/tlog/checkpoint.js';
import { replaceFile } from '../files/files.js';
import { formatJsonFile } from '../files/json-file.js';
import type { Clock } from '../time/clock.js';
import type { SignedCheckpoint } from '../tree/checkpoints.js';

/**
 * How many files are kept for each log and kind. The limit is by kind because anyone can replay a checkpoint with a
 * wrong proof, and those files must not crowd out the others.
 */
const MAX_KEPT = 16;

export interface Misbehaviour {
  /**
   * `fork` and `bad-leaf` prove that the log misbehaved. Anyone can cause `bad-proof`. `dropped` records that the
   * operator discarded a pending checkpoint. A witness keeps those four, and a log keeps `went-back`, of a witness that
   * named a size below one that it had cosigned.
   */
  kind: 'fork' | 'bad-leaf' | 'bad-proof' | 'dropped' | 'went-back';
  detail: string;
  /** What was refused, with the log's signature, or what was forgotten, with the witness's too. */
  checkpoint: SignedCheckpoint;
  /** The latest checkpoint that the witness had accepted. */
  held?: string;
  /** The entry package that holds the bad leaf, in base64, with its subtree proof under `checkpoint`. */
  package?: { index: number; first: number; leaves: string[]; path: string[] };
}

/** Keeps signed evidence of the first few times that another server misbehaved. */
export interface EvidenceKeeper {
  keep(finding: Misbehaviour): Promise<void>;
}

function evidencePath(folder: string, { kind, checkpoint }: Misbehaviour): string {
  const name = `${kind}-${hash('sha256', checkpoint.text).slice(0, 16)}.json`;
  return join(folder, 'evidence', originHash(checkpoint.origin), name);
}

/** Writes one file of evidence, and returns its path. */
export async function writeEvidence(folder: string, finding: Misbehaviour, time: number): Promise<string> {
  const path = evidencePath(folder, finding);
  const { origin, note } = finding.checkpoint;
  await mkdir(dirname(path), { recursive: true });
  await replaceFile(path, formatJsonFile({ version: 1, time, origin, ...finding, checkpoint: note }));
  return path;
}

/**
 * Returns a keeper that writes to the server's folder. A failure to write is logged, and does not fail the request.
 */
export function evidenceFolder(folder: string, clock: Clock, logger: Logger): EvidenceKeeper {
  const oneAtATime = pLimit(1);

  async function write(finding: Misbehaviour): Promise<void> {
    const { kind, detail, checkpoint } = finding;
    const path = evidencePath(folder, finding);
    await mkdir(dirname(path), { recursive: true });
    const kept = (await readdir(dirname(path))).filter((other) => other.startsWith(kind));
    if (kept.includes(basename(path)) || kept.length >= MAX_KEPT) return;
    await writeEvidence(folder, finding, clock());
    logger.warn({ origin: checkpoint.origin, kind, file: basename(path) }, `kept as evidence: ${detail}`);
  }

  return {
    keep: (finding) =>
      oneAtATime(write, finding).catch((error: unknown) => logger.error(`evidence was not kept: ${messageOf(error)}`)),
  };
}
