import type { ChainReport, Report } from '../../../proofs/report/report.js';
import { describeCoverage, describeFinding } from '../../../proofs/report/words.js';
import { count, listSection, section, type Fact } from '../components.js';
import { h, type Child } from '../dom.js';
import type { ChainResult } from '../jobs/verdicts.js';
import type { ReportInputs } from './basis.js';
import { reportFrame } from './frame.js';
import { chainPicture } from './picture.js';
import { serversTable } from './servers.js';
import { witnessedList } from './times.js';

export function chainReport(result: ChainResult<Report>, inputs: ReportInputs): Child {
  const { report } = result;
  const { chain, profile, findings } = report;
  const qualifiers = [profile, inputs.settings.chain === undefined && 'by the file’s own word']
    .filter(Boolean)
    .join(', ');
  const times = witnessedList(result);
  return reportFrame(
    report,
    inputs,
    [['Chain', chain && [h('bdi', '', chain), ' ', h('span', 'quiet', qualifiers)]], ...lengthFacts(report)],
    section('The chain', chainPicture(result)),
    times && section('Witnessed', times),
    section('Who vouched, and when', serversTable(result)),
    listSection('Worth a look', findings.map(describeFinding)),
  );
}

export function lengthFacts(report: ChainReport): Fact[] {
  const { anchored } = report;
  return [
    ['Records', describeCoverage(report)],
    ['Anchored', anchored === null ? 'unknown' : count(anchored, 'record')],
  ];
}
