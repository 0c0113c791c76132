import { meetsQuorum, type Policy, type PolicyWitness } from '../tlog/policy.js';
import type { Server } from './inputs.js';

export function witnessesAmong(servers: readonly Server[]): PolicyWitness[] {
  return servers.flatMap(({ witness }) => witness ?? []);
}

/**
 * Whether the remaining witnesses could not meet the quorum by themselves. If so, every quorum includes one of these
 * servers, so at least one of them cosigned each witnessed anchor. Under `quorum none`, the log must be among them.
 */
export function areComplete(policy: Policy, servers: readonly Server[]): boolean {
  if (policy.quorum === 'none') return servers.some(({ witness }) => !witness);
  const included = witnessesAmong(servers);
  const others = policy.witnesses.filter((witness) => !included.includes(witness));
  return !meetsQuorum(policy, others);
}

/** Whether these servers meet the quorum. Under `quorum none`, any one server does. */
export function areQuorum(policy: Policy, servers: readonly Server[]): boolean {
  return servers.length > 0 && meetsQuorum(policy, witnessesAmong(servers));
}

/**
 * The earliest time by which enough servers had something to meet the quorum, or Infinity if too few have it. One
 * witness with a slow clock therefore cannot back-date it, unless it is a quorum by itself.
 * @param had the time at which each server had it.
 */
export function quorumTime(policy: Policy, had: readonly { server: Server; time: number }[]): number {
  const servers: Server[] = [];
  for (const { server, time } of had.toSorted((a, b) => a.time - b.time)) {
    servers.push(server);
    if (areQuorum(policy, servers)) return time;
  }
  return Infinity;
}

/** Orders answers for fetching a list. The log comes last, because it is the server with a motive to stall. */
export function witnessesFirst<T extends { server: Server }>(answers: readonly T[]): T[] {
  return answers.toSorted((a, b) => Number(!a.server.witness) - Number(!b.server.witness));
}
