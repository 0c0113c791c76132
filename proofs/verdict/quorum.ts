import { meetsQuorum, type Policy, type PolicyWitness } from '../tlog/policy.js';
import type { Server } from './inputs.js';

export function witnessesAmong(servers: readonly Server[]): PolicyWitness[] {
  return servers.flatMap(({ witness }) => witness ?? []);
}

/**
 * Whether the other witnesses could not meet the quorum by themselves. Every witnessed anchor was then cosigned by one
 * of these servers. Under `quorum none` it takes the log.
 */
export function areComplete(policy: Policy, servers: readonly Server[]): boolean {
  if (policy.quorum === 'none') return servers.some(({ witness }) => !witness);
  const heard = witnessesAmong(servers);
  const others = policy.witnesses.filter((witness) => !heard.includes(witness));
  return !meetsQuorum(policy, others);
}

/** Under `quorum none` it takes any one server. */
export function areQuorum(policy: Policy, servers: readonly Server[]): boolean {
  return servers.length > 0 && meetsQuorum(policy, witnessesAmong(servers));
}

/** The earliest time by which a quorum of these servers had something, so that no one clock can set it back. */
export function quorumTime(policy: Policy, had: readonly { server: Server; time: number }[]): number {
  const servers: Server[] = [];
  for (const { server, time } of had.toSorted((a, b) => a.time - b.time)) {
    servers.push(server);
    if (areQuorum(policy, servers)) return time;
  }
  return Infinity;
}

/** The log is the server with a reason to stall, so it is asked for a list last. */
export function witnessesFirst<T extends { server: Server }>(answers: readonly T[]): T[] {
  return answers.toSorted((a, b) => Number(!a.server.witness) - Number(!b.server.witness));
}
