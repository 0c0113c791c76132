import type { Party } from '../../../proofs/verdict/parties.js';
import { isRetired } from './checkpoints.js';
import type { Round, Seen } from './round.js';
import { memoryOf } from './state.js';

/** How far a party has come, and the checkpoint that shows it. */
export interface Progress {
  size: number;
  /** Of the cosignature; 0 if there is none or it has none. */
  time: number;
  note: string;
}

/** A witness is known by its cosignatures wherever they are, so it need serve nothing itself. */
export function progressOf(party: Party, served: Map<Party, Seen>): Progress | undefined {
  if (!party.witness) {
    const seen = served.get(party);
    return seen && { size: seen.size, note: seen.note, time: Math.max(0, ...seen.cosigners.map(({ time }) => time)) };
  }
  const cosigned = [...served.values()].flatMap(({ size, note, cosigners }) =>
    cosigners.filter(({ witness }) => witness === party.witness).map(({ time }) => ({ size, time, note })),
  );
  return cosigned.sort((a, b) => b.size - a.size || b.time - a.time)[0];
}

/** Lagging is normal. A stall is the same lag, or the same cosignature, for longer than `limit` seconds. */
export async function findStalls(round: Round, served: Map<Party, Seen>, limit: number): Promise<void> {
  const { panel, state, findings } = round;
  const { head } = state;
  const now = round.clock();
  const isLogHeard = served.has(panel.parties[0]!);
  for (const party of panel.parties.filter((one) => !isRetired(panel.policy, one, served))) {
    const memory = memoryOf(state, party);
    const progress = progressOf(party, served);
    const check = async (since: number, what: string, checkpoint = progress?.note ?? null): Promise<void> => {
      if (now - since <= limit) return;
      await findings.stall(party, `for ${now - since} s ${what}`, { since, checkpoint, head: head?.note });
    };

    if (memory.unproven) {
      const { since, checkpoint } = memory.unproven;
      await check(since, `no tiles have tied its tree of size ${checkpoint.size} to the others`, checkpoint.note);
    }
    // With the log away, nothing is known of a witness that is seen only through it.
    if (!head || (!progress && !(party.witness && isLogHeard))) continue;

    const size = progress?.size ?? -1;
    if (memory.owed && size >= memory.owed.size) delete memory.owed;
    if (size < head.size) memory.owed ??= { size: head.size, since: now };
    if (memory.owed) {
      await check(memory.owed.since, `it has not ${party.witness ? 'cosigned' : 'published'} size ${memory.owed.size}`);
    }

    if (!progress?.time) continue;
    const { time } = progress;
    // The witness's clock is believed only at first sight, when there is nothing else to go by.
    memory.cosigned ??= { size, time, since: Math.min(now, time) };
    if (memory.cosigned.size !== size || memory.cosigned.time !== time) memory.cosigned = { size, time, since: now };
    await check(memory.cosigned.since, party.witness ? 'it has cosigned nothing' : 'it has had no fresh cosignature');
  }
}
