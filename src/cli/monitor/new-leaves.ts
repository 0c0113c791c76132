import { messageOf } from '../../../proofs/errors.js';
import { leafHash, rootOf } from '../../../proofs/merkle/hash.js';
import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { readLeaves } from '../../../proofs/verdict/leaves.js';
import { sourceOf, type Party } from '../../../proofs/verdict/parties.js';
import type { Round } from './round.js';
import type { Sample } from './sample.js';
import { memoryOf } from './state.js';

/** A long log is read over several rounds, so that its checkpoints are still watched meanwhile. */
const READING_SECONDS = 60;

/** Takes the leaves up to the head from the first party that has them, each bundle proven to be in the head. */
export async function readNewLeaves(round: Round, sample: Sample): Promise<void> {
  const { state, prover } = round;
  const { head } = state;
  if (!head) return;
  const deadline = round.clock() + READING_SECONDS;
  let failure: { party: Party; size: number; cause: string } | undefined;

  for (const [party, size] of prover.sizes) {
    const last = Math.min(size, head.size);
    const keepsLeaves = !party.witness || memoryOf(state, party).statuses;
    if (state.read >= last || !keepsLeaves) continue;
    try {
      let start = state.read - (state.read % TILE_WIDTH);
      for await (const bundle of readLeaves(sourceOf(party), [last, size], start)) {
        const leaves = bundle.slice(0, last - start);
        const end = start + leaves.length;
        await prover.prove({ start, end }, head, party, rootOf(leaves.map(leafHash)));
        for (let index = state.read; index < end; index++) sample.add({ index, leaf: leaves[index - start]! });
        state.read = start = end;
        if (end === head.size || round.clock() > deadline || round.stop?.aborted) return;
        if (end === last) break;
      }
    } catch (error) {
      failure ??= { party, size: last, cause: `the leaves from ${state.read} on cannot be had: ${messageOf(error)}` };
    }
  }
  if (failure && state.read < failure.size) round.findings.unreachable(failure.party, failure.cause);
}
