import { parseGeneration } from '../../proofs/anchor/series.js';
import type { FolderReport, MissingChain } from '../../proofs/report/report.js';
import { labelOf } from '../../proofs/report/words.js';

export type FolderChain = FolderReport['chains'][number];

/** One of a tenant's chains, whether or not the folder has a file of it. */
export type Member = { label: string; generation: number } & (
  { kind: 'present'; chain: FolderChain } | { kind: 'missing' | 'expired'; chain: MissingChain }
);

/** A chain, or all the generations of a rotated series, the oldest first. */
export interface Trail {
  name: string;
  members: Member[];
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

export function groupIntoTrails({ chains, missing_chains: missing, expired }: FolderReport): Trail[] {
  const trails = new Map<string, Trail>();
  function add(name: string | null, tag: string, member: Omit<Member, 'label' | 'generation'>): void {
    const label = labelOf({ chain: name, tag });
    const { series, number = 1 } = parseGeneration(label);
    if (!trails.has(series)) trails.set(series, { name: series, members: [] });
    trails.get(series)!.members.push({ ...member, label, generation: number } as Member);
  }
  for (const chain of chains) add(chain.chain, chain.tag, { kind: 'present', chain });
  for (const chain of missing ?? []) add(chain.name, chain.tag, { kind: 'missing', chain });
  for (const chain of expired) add(chain.name, chain.tag, { kind: 'expired', chain });
  for (const trail of trails.values()) {
    trail.members.sort((a, b) => a.generation - b.generation);
    if (trail.members.length === 1) trail.name = trail.members[0]!.label;
  }
  return [...trails.values()].sort((a, b) => byName(a.name, b.name));
}

/** Whether all of a chain that must be here is, or none of it need be. */
export function isSound(member: Member): boolean {
  return member.kind === 'present' ? member.chain.verdict === 'verified' : member.kind === 'expired';
}

/** Splits a trail into runs. Neighbours that are all verified, all missing or all expired form one, and others their own. */
export function runsOf({ members }: Trail): Member[][] {
  const runs: Member[][] = [];
  for (const member of members) {
    const last = runs.at(-1)?.at(-1);
    const follows = last?.kind === member.kind && last.generation + 1 === member.generation;
    if (follows && (member.kind === 'missing' || (isSound(last) && isSound(member)))) runs.at(-1)!.push(member);
    else runs.push([member]);
  }
  return runs;
}

/** The figures of a run of chains that have no file, as if they were one. */
export function joinAbsent(run: readonly Member[]): MissingChain {
  const chains = run.map(({ chain }) => chain as MissingChain);
  const length = chains.reduce((sum, chain) => sum + chain.length, 0);
  return { ...chains[0]!, length, last_witnessed: chains.at(-1)!.last_witnessed };
}

export function nameOfRun(run: readonly Member[]): string {
  return run.length === 1 ? run[0]!.label : `${run[0]!.label} to ${run.at(-1)!.label}`;
}
