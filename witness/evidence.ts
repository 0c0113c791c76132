import { hash } from 'node:crypto';
import { mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { messageOf } from '../proofs/errors.js';
import { originHash } from '../proofs/tlog/checkpoint.js';
import type { Clock } from '../src/service/clock.js';
import { replaceFile } from '../src/service/files.js';
import { formatJsonFile } from '../src/service/json-file.js';
import type { SignedCheckpoint } from '../src/tree/checkpoints.js';

/** For each log and kind. Anyone can replay a checkpoint with a wrong proof, and must not crowd out the other kinds. */
const MAX_KEPT = 16;

export interface Refusal {
  /** `fork` and `bad-leaf` prove that the log misbehaved; `bad-proof` may be anyone's doing. */
  kind: 'fork' | 'bad-leaf' | 'bad-proof';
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

export function evidenceFolder(folder: string, clock: Clock, logger: Logger): EvidenceKeeper {
  const oneAtATime = pLimit(1);

  async function write({ checkpoint, ...refusal }: Refusal): Promise<void> {
    const { origin, text, note } = checkpoint;
    const place = join(folder, 'evidence', originHash(origin));
    const name = `${refusal.kind}-${hash('sha256', text).slice(0, 16)}.json`;
    await mkdir(place, { recursive: true });
    const kept = (await readdir(place)).filter((other) => other.startsWith(refusal.kind));
    if (kept.includes(name) || kept.length >= MAX_KEPT) return;
    await replaceFile(
      join(place, name),
      formatJsonFile({ version: 1, time: clock(), origin, ...refusal, checkpoint: note }),
    );
    logger.warn({ origin, kind: refusal.kind, file: name }, `refused, and kept as evidence: ${refusal.detail}`);
  }

  return {
    keep: (refusal) =>
      oneAtATime(write, refusal).catch((error: unknown) => logger.error(`evidence was not kept: ${messageOf(error)}`)),
  };
}
