import { sha256 } from '#hash';
import { parseDecimal, parseHash, toBase64, toHex } from '../encoding.js';
import { malformed } from '../errors.js';
import type { TreeHead } from '../merkle/check.js';
import { parseNote, type Note } from './note.js';

// c2sp.org/tlog-checkpoint

export interface Checkpoint extends TreeHead {
  origin: string;
}

/** A checkpoint with the note that carries it. Its signatures have not been checked. */
export interface CheckpointNote extends Checkpoint, Note {}

export function formatCheckpoint({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${toBase64(root)}\n`;
}

/** Reads the three lines that a checkpoint and a status share. */
export function parseCheckpointLines([origin, size, root]: readonly string[], what: string): Checkpoint {
  if (!origin || !size || !root) throw malformed(`${what} lacks its origin, size or root`);
  return { origin, size: parseDecimal(size, `the size in ${what}`), root: parseHash(root, `the root in ${what}`) };
}

/** Parses a checkpoint, and checks no signature. @throws `malformed` */
export function parseCheckpoint(signed: string): CheckpointNote {
  const note = parseNote(signed, 'the checkpoint');
  const lines = note.text.slice(0, -1).split('\n');
  if (lines.includes('')) throw malformed('the checkpoint has an empty line in its text');
  return { ...parseCheckpointLines(lines, 'the checkpoint'), ...note };
}

/** The path segment under which a witness serves a log. */
export function originHash(origin: string): string {
  return toHex(sha256(origin));
}
