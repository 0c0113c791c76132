// This folder does the work of a writer who keeps a chain in a file: anchoring it once (start at `anchorFile` here),
// following it as it grows, reading its head for signing, and sending its records to be hosted. An anchor cannot be
// taken back, so a file is synced to disk before anything new in it is anchored. src/client/anchoring/ does the rest.

import { basename } from 'node:path';
import {
  AnchoringPass,
  isConflict,
  requireRecords,
  type AnchorOptions,
  type AnchorResult,
} from '../client/anchoring/pass.js';
import { FileRefusal } from '../client/anchoring/refusal.js';
import { findTarget, type RecordSource } from '../client/anchoring/target.js';
import { Connection } from '../client/connection.js';
import type { ChainFile } from './chain-file.js';
import { Tail } from './tail.js';

/** How often to try after a conflict. Another process may anchor the file after this one has fetched its anchors. */
export const MAX_CONFLICT_ATTEMPTS = 3;

export function sourceOf(file: ChainFile): RecordSource {
  async function* start(): AsyncGenerator<Uint8Array> {
    yield* file.text(file.bytes(0, (await file.stat()).size));
  }
  return { name: basename(file.path), start };
}

/** Checks the whole file against the chain's anchors, and only then anchors what is new. @throws `FileRefusal` */
export async function anchorFile(file: ChainFile, options: AnchorOptions): Promise<AnchorResult> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await checkAndAnchor(file, options);
    } catch (error) {
      if (!isConflict(error)) throw error;
      if (attempt === MAX_CONFLICT_ATTEMPTS) throw new FileRefusal({ reason: error.code, detail: error.message });
    }
  }
}

async function checkAndAnchor(file: ChainFile, options: AnchorOptions): Promise<AnchorResult> {
  const target = await findTarget(sourceOf(file), new Connection(options), options);
  const pass = target && new AnchoringPass(target, options);
  const tail = new Tail(file);
  await pass?.read(file.text(tail.newBytes()));
  const { comparison } = requireRecords(pass, file.path);
  await tail.syncAndCheck();
  return { ...(await pass!.send(true)), unfinishedLine: comparison.unfinishedLine };
}
