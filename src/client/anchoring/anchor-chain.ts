import { peek } from '../../../proofs/profiles/peek.js';
import type { ByteStream } from '../../../proofs/profiles/profile.js';
import { Connection } from '../connection.js';
import { AnchoringPass, isConflict, requireRecords, type AnchorOptions, type AnchorResult } from './pass.js';
import { FileRefusal } from './refusal.js';
import { findTarget } from './target.js';

/**
 * Checks a chain's records, from the first, against its anchors, and anchors those that are new. The records must be
 * stored for good already: one that is anchored and then lost fails the chain.
 * @throws an error whose `code` is the reason for which `verify` would fail the records, or that of a conflict with
 * another writer, in which case the call can be repeated.
 */
export async function anchorChain(records: ByteStream, options: AnchorOptions): Promise<AnchorResult> {
  const [target, again] = await peek(records, (start) =>
    findTarget({ start: () => start }, new Connection(options), options),
  );
  const pass = target && new AnchoringPass(target, options);
  await pass?.read(again);
  const result = await requireRecords(pass, 'the input')
    .send(true)
    .catch((error: unknown) => {
      throw isConflict(error) ? new FileRefusal({ reason: error.code, detail: error.message }) : error;
    });
  return { ...result, unfinishedLine: pass!.comparison.unfinishedLine };
}
