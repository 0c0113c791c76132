import { parseHash, toBase64 } from '../encoding.js';
import { malformed } from '../errors.js';
import { requireUneditedText } from './note.js';

// The layout that proof files and add-checkpoint requests share: header lines, hashes, a blank line, a checkpoint.

export const MAX_PATH_HASHES = 63;

export function formatProofText(header: readonly string[], path: readonly Uint8Array[], checkpoint: string): string {
  return [...header, ...path.map(toBase64), '', checkpoint].join('\n');
}

export function splitProofText(text: string, what: string): { lines: string[]; checkpoint: string } {
  requireUneditedText(text, what);
  if (text.startsWith('\n')) throw malformed(`${what} starts with a blank line`);
  const split = text.indexOf('\n\n');
  if (split < 0) throw malformed(`${what} has no blank line before its checkpoint`);
  const lines = text.slice(0, split).split('\n');
  if (lines[0] !== lines[0]!.trim()) throw malformed(`${what} has spaces added around its lines`);
  return { lines, checkpoint: text.slice(split + 2) };
}

export function parsePath(lines: readonly string[], what: string): Uint8Array[] {
  if (lines.length > MAX_PATH_HASHES) throw malformed(`${what} has more than ${MAX_PATH_HASHES} hashes`);
  return lines.map((line) => parseHash(line, `a hash in ${what}`));
}
