import type { Report } from '../../../proofs/report/report.js';
import { describeFinding } from '../../../proofs/report/words.js';
import { h, type Child } from '../dom.js';
import type { ChainResult } from '../jobs/verdicts.js';
import { listSection, section } from '../parts.js';
import { reportFrame, type Inputs } from './frame.js';
import { chainPicture } from './picture.js';
import { voicesTable } from './voices.js';

export function chainReport(result: ChainResult<Report>, inputs: Inputs): Child {
  const { report } = result;
  const { chain, profile, findings } = report;
  const remarks = [profile, inputs.settings.chain === undefined && 'by the file’s own word'].filter(Boolean).join(', ');
  return reportFrame(
    report,
    [result],
    inputs,
    [['Chain', chain && [h('bdi', '', chain), ' ', h('span', 'quiet', remarks)]]],
    section('The chain', chainPicture(result)),
    section('Who vouched, and when', voicesTable(result)),
    listSection('Worth a look', findings.map(describeFinding)),
  );
}
