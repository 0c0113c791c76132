import type { Server } from '../../proofs/verdict/inputs.js';
import { isRetired } from './checkpoints.js';
import type { Round, Seen } from './round.js';
import { memoryOf } from './state.js';

/** How far a server has come, and the checkpoint that shows it. */
export interface Progress {
  size: number;
  /** Of the cosignature; 0 if there is none or it has none. */
  time: number;
  note: string;
}

/** A witness is known by its cosignatures wherever they are, so it need serve nothing itself. */
export function progressOf(server: Server, served: Map<Server, Seen>): Progress | undefined {
  if (!server.witness) {
    const seen = served.get(server);
    return seen && { size: seen.size, note: seen.note, time: Math.max(0, ...seen.cosigners.map(({ time }) => time)) };
  }
  const cosigned = [...served.values()].flatMap(({ size, note, cosigners }) =>
    cosigners.filter(({ witness }) => witness === server.witness).map(({ time }) => ({ size, time, note })),
  );
  return cosigned.sort((a, b) => b.size - a.size || b.time - a.time)[0];
}

/** Lagging is normal. A stall is the same lag, or the same cosignature, for longer than `limit` seconds. */
export async function findStalls(round: Round, served: Map<Server, Seen>, limit: number): Promise<void> {
  const { client, state, findings } = round;
  const { head } = state;
  const now = round.clock();
  const isLogHeard = served.has(client.checker.servers[0]!);
  for (const server of client.checker.servers.filter((one) => !isRetired(client.checker.policy, one, served))) {
    const memory = memoryOf(state, server);
    const progress = progressOf(server, served);
    const check = async (since: number, what: string, checkpoint = progress?.note ?? null): Promise<void> => {
      if (now - since <= limit) return;
      await findings.stall(server, `for ${now - since} s ${what}`, { since, checkpoint, head: head?.note });
    };

    if (memory.unproven) {
      const { since, checkpoint } = memory.unproven;
      await check(since, `no tiles have tied its tree of size ${checkpoint.size} to the others`, checkpoint.note);
    }
    // With the log away, nothing is known of a witness that is seen only through it.
    if (!head || (!progress && !(server.witness && isLogHeard))) continue;

    const size = progress?.size ?? -1;
    if (memory.owed && size >= memory.owed.size) delete memory.owed;
    if (size < head.size) memory.owed ??= { size: head.size, since: now };
    if (memory.owed) {
      await check(
        memory.owed.since,
        `it has not ${server.witness ? 'cosigned' : 'published'} size ${memory.owed.size}`,
      );
    }

    if (!progress?.time) continue;
    const { time } = progress;
    // The witness's clock is believed only at first sight, when there is nothing else to go by.
    memory.cosigned ??= { size, time, since: Math.min(now, time) };
    if (memory.cosigned.size !== size || memory.cosigned.time !== time) memory.cosigned = { size, time, since: now };
    await check(memory.cosigned.since, server.witness ? 'it has cosigned nothing' : 'it has had no fresh cosignature');
  }
}
