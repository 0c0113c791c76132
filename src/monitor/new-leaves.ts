import { messageOf } from '../../proofs/errors.js';
import { leafHash, rootOf } from '../../proofs/merkle/hash.js';
import { readLeaves } from '../../proofs/tlog/leaves.js';
import { TILE_WIDTH } from '../../proofs/tlog/tiles.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import type { Round } from './round.js';
import type { KnownAnchor } from './sample.js';
import { serverStateIn } from './state.js';

/** The time limit on reading in one round. A long log takes several rounds, so its checkpoints are still watched. */
const READING_SECONDS = 60;

/**
 * Reads the new leaves up to the head, from the first server that has them. Each entry bundle is proven
 * to be in the head's tree before it is used.
 */
export async function readNewLeaves(round: Round, take: (leaf: KnownAnchor) => void): Promise<void> {
  const { state, prover } = round;
  const { head } = state;
  if (!head) return;
  const deadline = round.clock() + READING_SECONDS;
  let failure: { server: Server; size: number; cause: string } | undefined;

  for (const [server, size] of prover.sizes) {
    const last = Math.min(size, head.size);
    const keepsLeaves = !server.witness || serverStateIn(state, server).statuses;
    if (state.read >= last || !keepsLeaves) continue;
    try {
      let start = state.read - (state.read % TILE_WIDTH);
      for await (const bundle of readLeaves(round.client.sourceOf(server), [last, size], start)) {
        const leaves = bundle.slice(0, last - start);
        const end = start + leaves.length;
        await prover.prove({ start, end }, head, server, rootOf(leaves.map(leafHash)));
        for (let index = state.read; index < end; index++) take({ index, leaf: leaves[index - start]! });
        state.read = start = end;
        if (end === head.size || round.clock() > deadline || round.stop?.aborted) return;
        if (end === last) break;
      }
    } catch (error) {
      failure ??= { server, size: last, cause: `the leaves from ${state.read} on cannot be had: ${messageOf(error)}` };
    }
  }
  if (failure && state.read < failure.size) round.findings.unreachable(failure.server, failure.cause);
}
