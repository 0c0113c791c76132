import type { AuditReport, MissingChain, UnconfirmedChain } from '../../../proofs/report/report.js';
import {
  capitalise,
  describeDivergence,
  describeMissing,
  firstFew,
  headline,
  labelOf,
} from '../../../proofs/report/words.js';
import { verdictOf } from '../../../proofs/verdict/reasons.js';
import { section, tableLines } from '../../terminal/table.js';

type ChainReport = AuditReport['chains'][number];

const COLUMNS = ['CHAIN', 'VERDICT', 'PROFILE', 'RECORDS', 'COVERED', 'FINDINGS', 'FILES'];

function chainRow(report: ChainReport): string[] {
  const { profile, records, covered, findings, files } = report;
  return [
    labelOf(report),
    headline(report),
    profile ?? '-',
    ...[records, covered, findings.length].map(String),
    files.join(', '),
  ];
}

function missingRow({ tag, name }: MissingChain): string[] {
  return [labelOf({ chain: name, tag }), 'failed: missing-chain'];
}

function unconfirmedRow({ tag, name, reason }: UnconfirmedChain): string[] {
  return [labelOf({ chain: name, tag }), headline({ verdict: verdictOf({ reason }), reason })];
}

/** Chains that lack a key or an answer all have the same words, which are printed once. */
function groupUnconfirmed(chains: readonly UnconfirmedChain[]): string[] {
  const labels = new Map<string, string[]>();
  for (const { tag, name, detail, advice } of chains) {
    const words = [detail, ...advice].join(' ');
    if (!labels.has(words)) labels.set(words, []);
    labels.get(words)!.push(labelOf({ chain: name, tag }));
  }
  return Array.from(labels, ([words, alike]) => `${firstFew(alike)}: ${words}`);
}

function describeUnverified({ chain, tag, reason, detail, divergence, gap, advice }: ChainReport): string {
  const place = divergence && !gap ? [`Divergence: ${describeDivergence(divergence, reason)}.`] : [];
  return [`${labelOf({ chain, tag })}: ${detail}`, ...place, ...advice].join(' ');
}

type Chains = Pick<AuditReport, 'chains'> &
  Partial<Pick<AuditReport, 'missing_chains' | 'unconfirmed_chains' | 'skipped'>>;

/**
 * The part of a report that lists several chains: those of a tenant, or the generations of a series.
 * @param facts what follows the table.
 */
export function chainLines(report: Chains, facts: readonly string[] = []): string[] {
  const { chains, missing_chains, unconfirmed_chains: unconfirmed = [], skipped = [] } = report;
  const missing = missing_chains ?? [];
  const rows = [...chains.map(chainRow), ...missing.map(missingRow), ...unconfirmed.map(unconfirmedRow)];
  const unverified = chains.filter(({ verdict }) => verdict !== 'verified');
  const files = (isPassedOver: boolean): string[] =>
    skipped.filter(({ passed_over }) => passed_over === isPassedOver).map(({ file, reason }) => `${file}: ${reason}`);
  return [
    ...(rows.length > 0 ? ['', ...tableLines([COLUMNS, ...rows])] : []),
    ...facts,
    ...section('Missing', missing.map(describeMissing).map(capitalise)),
    ...section('Not verified', unverified.map(describeUnverified)),
    ...section('Matched to no file', groupUnconfirmed(unconfirmed)),
    ...section('Unchecked files', files(false)),
    ...section('Passed over', files(true)),
  ];
}
