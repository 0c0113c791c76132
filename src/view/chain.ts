import type { ChainReport } from '../../proofs/report/report.js';
import { countWithNoun, describeCoverage, describeFinding } from '../../proofs/report/words.js';
import type { Call, ChainResult } from './check.js';
import { listSection, section, type Fact } from './components.js';
import { h, type Child } from './markup.js';
import { chainPicture } from './picture.js';
import { serversTable } from './servers.js';
import { witnessedList } from './times.js';

export function chainFacts(report: ChainReport, { settings }: Call): Fact[] {
  const { chain, profile } = report;
  const qualifiers = [profile, settings.chain === undefined && 'by the file’s own word'].filter(Boolean).join(', ');
  return [['Chain', chain && [h('bdi', '', chain), ' ', h('span', 'quiet', qualifiers)]], ...lengthFacts(report)];
}

export function lengthFacts(report: ChainReport): Fact[] {
  const { anchored } = report;
  return [
    ['Records', describeCoverage(report)],
    ['Anchored', anchored === null ? 'unknown' : countWithNoun(anchored, 'record')],
  ];
}

export function chainSections(result: ChainResult): Child {
  const times = witnessedList(result);
  return [
    section('The chain', chainPicture(result)),
    times && section('Witnessed', times),
    section('Who vouched, and when', serversTable(result)),
    listSection('Worth a look', result.report.findings.map(describeFinding)),
  ];
}
