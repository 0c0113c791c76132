import { AnchorlogError, quote } from '../errors.js';
import type { VerifierKey } from './keys.js';

// A policy of c2sp.org/tlog-policy, once it is parsed.

export interface PolicyLog {
  key: VerifierKey;
  /** Set by `withOrigin`. Otherwise the log's origin is its key's name, as the specification requires. */
  origin?: string;
  url?: string;
}

export interface PolicyWitness {
  name: string;
  key: VerifierKey;
  url?: string;
}

export interface PolicyGroup {
  name: string;
  threshold: number;
  members: string[];
}

export interface Policy {
  logs: PolicyLog[];
  witnesses: PolicyWitness[];
  /** A group's members are always defined before it, so `meetsQuorum` needs only one pass. */
  groups: PolicyGroup[];
  /** The name of a witness or a group, or `none`. */
  quorum: string;
}

/** Whether these witnesses meet the quorum. Under `quorum none` every set does, even an empty one. */
export function meetsQuorum(policy: Policy, witnesses: Iterable<PolicyWitness>): boolean {
  const met = new Set(['none', ...Array.from(witnesses, ({ name }) => name)]);
  for (const { name, threshold, members } of policy.groups) {
    if (members.filter((member) => met.has(member)).length >= threshold) met.add(name);
  }
  return met.has(policy.quorum);
}

export function originOf({ key, origin }: PolicyLog): string {
  return origin ?? key.name;
}

/**
 * Narrows a policy to the log whose checkpoints start with `origin`. tlog-checkpoint lets a log's key have another name
 * than its origin, but a policy file cannot say so. So if the policy lists one log, its keys are taken to sign `origin`.
 * @throws `bad-argument` if it lists several and none has that origin, since one log must not sign for another.
 */
export function withOrigin(policy: Policy, origin: string | undefined): Policy {
  if (origin === undefined) return policy;
  if (!/^\P{Cc}+$/u.test(origin)) throw new AnchorlogError('bad-argument', 'an origin is one line of text');
  const isOneLog = new Set(policy.logs.map(originOf)).size === 1;
  if (isOneLog) return { ...policy, logs: policy.logs.map((log) => ({ ...log, origin })) };
  const chosen = chooseOrigin(policy, origin);
  return { ...policy, logs: policy.logs.filter((log) => originOf(log) === chosen) };
}

/** Picks the log to check: `wanted`, or the policy's only origin. @throws `bad-argument` if there is no such log. */
export function chooseOrigin(policy: Policy, wanted?: string): string {
  const origins = [...new Set(policy.logs.map(originOf))];
  const matching = origins.filter((origin) => wanted === undefined || origin === wanted);
  if (matching.length === 1) return matching[0]!;
  if (origins.length === 0) throw new AnchorlogError('bad-argument', 'the policy lists no log');
  const problem = wanted === undefined ? 'choose an origin' : `the origin ${quote(wanted)} is not in the policy`;
  throw new AnchorlogError('bad-argument', `${problem}: it lists ${origins.join(', ')}`);
}

export function logKeys(policy: Policy, origin: string): VerifierKey[] {
  return policy.logs.filter((log) => originOf(log) === origin).map(({ key }) => key);
}
