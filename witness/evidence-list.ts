import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { parseUtf8 } from '../proofs/encoding.js';
import { messageOf } from '../proofs/errors.js';
import { parseStrictJson } from '../proofs/json/strict.js';
import { formatTime } from '../proofs/time.js';
import { parseCheckpoint } from '../proofs/tlog/checkpoint.js';
import { fileError, readSmallFile, withPathInErrors } from '../src/files/files.js';
import { versionOne } from '../src/files/json-file.js';
import { parseWith } from '../src/files/schema.js';
import { print, printJson, printStderr } from '../src/terminal/output.js';
import { EXIT } from '../src/terminal/program.js';
import { requireWitness } from './folder.js';

/** Enough for a whole entry package of the longest leaves, in base64, and two checkpoints. */
const MAX_FILE_BYTES = 32 * 1024 * 1024;

const fileSchema = z.object({
  version: versionOne,
  time: z.int(),
  origin: z.string(),
  kind: z.string(),
  detail: z.string(),
  checkpoint: z.string(),
});

interface EvidenceSummary {
  time: number;
  origin: string;
  kind: string;
  size: number;
  detail: string;
  file: string;
}

async function evidenceFiles(folder: string): Promise<string[]> {
  const root = join(folder, 'evidence');
  const names = await readdir(root, { recursive: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return [];
    throw fileError('read', root, error);
  });
  // A file that is still being written has a different extension, so it is skipped.
  return names.filter((name) => name.endsWith('.json')).map((name) => join(root, name));
}

async function readEvidence(file: string): Promise<EvidenceSummary> {
  const bytes = await readSmallFile(file, MAX_FILE_BYTES);
  return withPathInErrors(file, () => {
    const json = parseStrictJson(parseUtf8(bytes, 'the file').replace(/^\ufeff/, ''), 'the file');
    const { time, origin, kind, detail, checkpoint } = parseWith(fileSchema, json, 'the file');
    return { time, origin, kind, size: parseCheckpoint(checkpoint).size, detail, file };
  });
}

/**
 * Lists the evidence that the witness has kept. It opens neither the store nor the key, so it works while the witness
 * is running. A damaged file is reported, and the others are still listed.
 */
export async function printEvidence(folder: string, { json }: { json?: boolean }): Promise<void> {
  requireWitness(folder);
  const files = await evidenceFiles(folder);
  const listed: EvidenceSummary[] = [];
  const errors: string[] = [];
  for (const file of files.sort()) {
    try {
      listed.push(await readEvidence(file));
    } catch (error) {
      errors.push(messageOf(error));
      printStderr(messageOf(error));
      process.exitCode = EXIT.wrongCall;
    }
  }
  listed.sort((a, b) => a.time - b.time);
  if (json) return printJson(errors.length > 0 ? { error: errors.join('; '), evidence: listed } : listed);
  if (files.length === 0) print('This witness has kept no evidence.');
  for (const { time, origin, kind, size, detail, file } of listed) {
    print(`${formatTime(time)}  ${kind}  ${origin} at size ${size}: ${detail}`, `  ${file}`);
  }
}
