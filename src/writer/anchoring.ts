// This folder does the work of a writer who keeps chains in files: anchoring them (follow/ has that), reading a head for
// signing, and sending records to be hosted. An anchor cannot be taken back, so a file is synced to disk before anything
// new in it is anchored. src/client/anchoring/ does the rest.

import { chainNameOfFile } from '../../proofs/profiles/identify.js';
import { anchorChain } from '../client/anchoring/anchor-chain.js';
import type { AnchorOptions, AnchorResult } from '../client/anchoring/pass.js';
import type { RecordSource } from '../client/anchoring/target.js';
import type { ChainFile } from './chain-file.js';

/** @param name what the chain is called if the records do not say. */
export function sourceOf(file: ChainFile, name = chainNameOfFile(file.path)): RecordSource {
  return { name, start: () => file.wholeText() };
}

/** Anchors a file that nothing else writes to or rotates. @throws `FileRefusal` */
export async function anchorFile(file: ChainFile, options: AnchorOptions): Promise<AnchorResult> {
  await file.sync();
  return anchorChain(file.wholeText(), options);
}
