import { hexToBytes } from '../../proofs/encoding.js';
import type { Policy } from '../../proofs/tlog/policy.js';
import type { Server } from '../../proofs/verdict/inputs.js';
import { areComplete, areQuorum, quorumTime } from '../../proofs/verdict/quorum.js';
import type { StatusAnswer } from '../../proofs/verdict/statuses.js';
import type { Round } from './round.js';

/** A witnessed anchor: its leaf index, and when it was made. */
export interface DatedAnchor {
  index: number;
  time: number;
}

/**
 * Asks when a chain was last anchored. Only mirrors are asked, so that the log's clock cannot hide a silence. Under
 * `quorum none` only the log is.
 */
export class AnchorDates {
  readonly #round: Round;
  /** One whose request fails is dropped for the rest of the round. */
  readonly #servers: Set<Server>;

  /** @param answering the servers that give statuses in this round. */
  constructor(round: Round, answering: Iterable<Server>) {
    const trustsLog = round.client.checker.policy.quorum === 'none';
    this.#round = round;
    this.#servers = new Set([...answering].filter(({ witness }) => !witness === trustsLog));
  }

  /** Whether enough servers still answer to date an anchor. */
  get areEnough(): boolean {
    const { policy } = this.#round.client.checker;
    return areQuorum(policy, [...this.#servers]) || areComplete(policy, [...this.#servers]);
  }

  /** The chain's latest witnessed anchor. Undefined if it has none, or if too few servers answer. */
  async latest(tag: string): Promise<DatedAnchor | undefined> {
    const { client, findings, stop } = this.#round;
    if (stop?.aborted || !this.areEnough) return undefined;
    const answers = await Promise.all(
      [...this.#servers].map((server) =>
        client.askStatus(server, hexToBytes(tag)).catch((error: unknown) => {
          this.#servers.delete(server);
          findings.unreachable(server, error);
          return [];
        }),
      ),
    );
    return this.areEnough ? dateLatest(client.checker.policy, answers.flat()) : undefined;
  }
}

/**
 * Finds the latest anchor that a quorum has, and a time that a quorum says is not after it. So a mirror with a fast
 * clock, or one that caught up late, cannot make an old anchor look new.
 */
function dateLatest(policy: Policy, answers: readonly StatusAnswer[]): DatedAnchor | undefined {
  const held = answers.map(({ server, latest, times }) => ({
    server,
    index: latest?.index ?? -1,
    time: times?.last ?? 0,
  }));
  const largestOfQuorum = (claims: typeof held, key: 'index' | 'time'): number => {
    const sorted = claims.toSorted((a, b) => b[key] - a[key]);
    const servers = sorted.map(({ server }) => server);
    // If the quorum also needs witnesses that give no statuses, all these mirrors must agree.
    return (sorted.find((_, at) => areQuorum(policy, servers.slice(0, at + 1))) ?? sorted.at(-1)!)[key];
  };
  const index = largestOfQuorum(held, 'index');
  if (index < 0) return undefined;
  const holders = held.filter((one) => one.index >= index);
  // The first time is the earlier one where either half of the mirrors is a quorum.
  return { index, time: Math.min(quorumTime(policy, holders), largestOfQuorum(holders, 'time')) };
}
