import { parseGeneration } from '../../proofs/anchor/series.js';
import type { FolderReport, MissingChain, UnconfirmedChain } from '../../proofs/report/report.js';
import { labelOf } from '../../proofs/report/words.js';

export type FolderChain = FolderReport['chains'][number];

/** One of a tenant's chains, whether or not the folder has a file of it. */
export type Member = { label: string; generation: number } & (
  | { kind: 'present'; chain: FolderChain }
  | { kind: 'missing' | 'expired'; chain: MissingChain }
  | { kind: 'unconfirmed'; chain: UnconfirmedChain }
);

/** A chain, or all the generations of a rotated series, the oldest first. */
export interface Trail {
  name: string;
  members: Member[];
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

export function groupIntoTrails(report: FolderReport): Trail[] {
  const trails = new Map<string, Trail>();
  const seen = new Set<string>();
  function add(name: string | null, member: Pick<Member, 'kind' | 'chain'>): void {
    const { tag, files } = member.chain as FolderChain;
    // A second copy of a chain has a verdict of its own, and so a trail of its own.
    const label = labelOf({ chain: name, tag }) + (seen.has(tag) ? ` (the copy in ${files.join(', ')})` : '');
    const { series, number = 1 } = parseGeneration(label);
    if (!trails.has(series)) trails.set(series, { name: series, members: [] });
    trails.get(series)!.members.push({ ...member, label, generation: number } as Member);
    seen.add(tag);
  }
  const verifiedFirst = report.chains.toSorted((a, b) => Number(a.reason !== null) - Number(b.reason !== null));
  for (const chain of verifiedFirst) add(chain.chain, { kind: 'present', chain });
  for (const chain of report.missing_chains ?? []) add(chain.name, { kind: 'missing', chain });
  for (const chain of report.unconfirmed_chains) add(chain.name, { kind: 'unconfirmed', chain });
  for (const chain of report.expired) add(chain.name, { kind: 'expired', chain });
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

/** Whether the same can be said of two chains. A chain that is here and is not verified has figures of its own. */
function areAlike(one: Member, other: Member): boolean {
  if (one.kind === 'unconfirmed' && other.kind === 'unconfirmed') return one.chain.detail === other.chain.detail;
  return one.kind === other.kind && (one.kind !== 'present' || (isSound(one) && isSound(other)));
}

/** Splits a trail into runs of generations that follow each other and are alike. */
export function runsOf({ members }: Trail): Member[][] {
  const runs: Member[][] = [];
  for (const member of members) {
    const last = runs.at(-1)?.at(-1);
    if (last?.generation === member.generation - 1 && areAlike(last, member)) runs.at(-1)!.push(member);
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
