import type { Server } from '../../proofs/verdict/inputs.js';
import { isRetired } from './checkpoints.js';
import type { Round, ServedCheckpoint } from './round.js';
import { serverStateIn } from './state.js';

/** The tree size that a server has reached, and the checkpoint that shows it. */
export interface Progress {
  size: number;
  /** The time of the cosignature, or 0 if there is no cosignature or it has no time. */
  time: number;
  note: string;
}

/**
 * Finds how far a server has come. A witness's progress is read from its cosignatures on any server's checkpoint, so it
 * need not serve one itself.
 */
export function findProgress(server: Server, served: Map<Server, ServedCheckpoint>): Progress | undefined {
  if (!server.witness) {
    const seen = served.get(server);
    return seen && { size: seen.size, note: seen.note, time: Math.max(0, ...seen.cosigners.map(({ time }) => time)) };
  }
  const cosigned = [...served.values()].flatMap(({ size, note, cosigners }) =>
    cosigners.filter(({ witness }) => witness === server.witness).map(({ time }) => ({ size, time, note })),
  );
  return cosigned.sort((a, b) => b.size - a.size || b.time - a.time)[0];
}

/**
 * Reports servers that have stalled. Some lag is normal, so a stall is the same lag, the same cosignature or the same
 * unproven checkpoint for longer than `limit` seconds.
 */
export async function findStalls(round: Round, served: Map<Server, ServedCheckpoint>, limit: number): Promise<void> {
  const { client, state, findings } = round;
  const { head } = state;
  const now = round.clock();
  const didLogAnswer = served.has(client.checker.servers[0]!);
  for (const server of client.checker.servers.filter((one) => !isRetired(client.checker.policy, one, served))) {
    const serverState = serverStateIn(state, server);
    const progress = findProgress(server, served);
    const check = async (since: number, what: string, checkpoint = progress?.note ?? null): Promise<void> => {
      if (now - since <= limit) return;
      await findings.stall(server, `for ${now - since} s ${what}`, { since, checkpoint, head: head?.note });
    };

    if (serverState.unproven) {
      const { since, checkpoint } = serverState.unproven;
      await check(since, `no tiles have tied its tree of size ${checkpoint.size} to the others`, checkpoint.note);
    }
    // If the log did not answer, nothing is known about a witness that is seen only through the log's checkpoint.
    if (!head || (!progress && !(server.witness && didLogAnswer))) continue;

    const size = progress?.size ?? -1;
    if (serverState.owed && size >= serverState.owed.size) delete serverState.owed;
    if (size < head.size) serverState.owed ??= { size: head.size, since: now };
    if (serverState.owed) {
      await check(
        serverState.owed.since,
        `it has not ${server.witness ? 'cosigned' : 'published'} size ${serverState.owed.size}`,
      );
    }

    if (!progress?.time) continue;
    const { time } = progress;
    // The cosignature's own time is used only the first time, when the monitor has no observation of its own.
    serverState.cosigned ??= { size, time, since: Math.min(now, time) };
    if (serverState.cosigned.size !== size || serverState.cosigned.time !== time)
      serverState.cosigned = { size, time, since: now };
    await check(
      serverState.cosigned.since,
      server.witness ? 'it has cosigned nothing' : 'it has had no fresh cosignature',
    );
  }
}
