import { AnchorlogError } from '../../../proofs/errors.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import { parseCheckpoint, type Checkpoint } from '../../../proofs/tlog/checkpoint.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { checkLogSignature } from '../../../proofs/tlog/trust.js';
import { startBar } from '../../terminal/progress.js';
import { checkTiles } from '../../tree/check-tiles.js';
import type { FsckResult } from './fsck.js';
import { logAtUrl, logInFolder } from './published-log.js';

/** Checks any tlog-tiles log, at a URL or in a folder, using only what it publishes to readers. */
export async function checkPublished(
  target: string,
  isUrl: boolean,
  policy: Policy | undefined,
  readTokens?: ReadTokens,
): Promise<FsckResult> {
  const log = isUrl ? logAtUrl(target, readTokens) : logInFolder(target);
  const note = await log.checkpoint();
  let checkpoint: Checkpoint;
  try {
    checkpoint = policy ? checkLogSignature(parseCheckpoint(note), policy) : parseCheckpoint(note);
  } catch (error) {
    if (!(error instanceof AnchorlogError) || error.code === 'unknown-log') throw error;
    return { origin: target, size: 0, state: 'damaged', damage: error.message, advice: null };
  }

  const { origin, size } = checkpoint;
  const bar = startBar(size, 'checked');
  const damage = (await checkTiles(log, checkpoint, (done) => bar.update(done)).finally(() => bar.stop())) ?? null;
  const advice = policy ? null : "With no policy, the checkpoint's signature was not checked.";
  return { origin, size, state: damage ? 'damaged' : 'sound', damage, advice };
}
