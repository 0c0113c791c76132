// This folder draws the report on a chain or on a folder, for the web page and for the working paper that the page and
// the command save. Start with `reportView` below. It makes markup as plain data, and so runs with or without a
// browser. It only displays a verdict and never decides one, and its wording must not claim more than the report does.

import { askForMissing } from '../../proofs/report/folder-words.js';
import type { FolderReport, Report } from '../../proofs/report/report.js';
import { anchoredLater, countWithNoun, describeCounts } from '../../proofs/report/words.js';
import { basisSections, questionFacts } from './basis.js';
import { chainFacts, chainSections } from './chain.js';
import type { Check } from './check.js';
import { facts, listSection, type Fact } from './components.js';
import { folderSections } from './folder.js';
import { h, type Child, type Markup } from './markup.js';
import { listProblems, problemsBanner } from './problems.js';
import { lateList } from './times.js';
import { groupIntoTrails } from './trails.js';
import { step, verdictBanner } from './verdict.js';

/** @param actions buttons to put beside the summary. */
export function reportView(check: Check, actions?: Child): Markup {
  const { report } = check;
  const folder = 'chains' in report ? report : seriesAsFolder(report);
  const { banner, summary, body } = folder ? folderParts(check, folder) : chainParts(check, report as Report);
  return h(
    'article',
    { class: 'card report', 'aria-label': 'Report' },
    banner,
    h('div', 'part summary', facts([...questionFacts(check), ...summary]), actions),
    body,
    listSection('Not checked', report.not_checked),
    listSection('Checked', report.checked),
    basisSections(check),
  );
}

interface Parts {
  banner: Child;
  summary: Fact[];
  body: Child;
}

function chainParts(check: Check, report: Report): Parts {
  const [details] = check.details.values();
  const late = report.reason === 'witnessed-late' && lateList([report]);
  return {
    banner: verdictBanner(check, [late, caveats(check, anchoredLater(report))]),
    summary: chainFacts(report, check.call),
    body: chainSections({ report, details }),
  };
}

function folderParts(check: Check, report: FolderReport): Parts {
  const trails = groupIntoTrails(report);
  const problems = listProblems(report, trails);
  const late = report.reason === 'witnessed-late' && lateList(report.chains);
  // The problems say more exactly which missing chains to ask for.
  const general = report.advice.filter((step) => step !== askForMissing(report.missing.length));
  const advice = [
    ...new Set([...(report.reason === 'missing-chain' ? problems[0]!.advice.slice(0, 1) : []), ...general]),
  ];
  const series = trails.find(({ members }) => members.at(-1)!.generation > 1 && members.length > 1);
  return {
    banner:
      problems.length > 1
        ? problemsBanner(check, problems, late, general)
        : verdictBanner(check, [late, caveats(check, report.anchored_later)], advice),
    summary: [['Chains', [describeCounts(report), series && h('div', 'quiet', describeSeries(series.name))]]],
    body: folderSections(check, report, trails),
  };
}

const describeSeries = (name: string): string =>
  `Each file of a rotated log is a chain of its own, numbered from the oldest: ${name}, ${name}#2 and so on.`;

/** A rotated series is shown as a folder is, with its generations as the chains. */
function seriesAsFolder(report: Report): FolderReport | undefined {
  const {
    generations: chains,
    tenant,
    missing_chains = null,
    skipped = [],
    anchored_later = 0,
    unconfirmed_chains = [],
  } = report;
  const missing = { missing: missing_chains?.map(({ tag }) => tag) ?? [], missing_complete: report.anchored !== null };
  return (
    chains && {
      ...report,
      ...missing,
      tenant: tenant!,
      chains,
      missing_chains,
      skipped,
      anchored_later,
      unconfirmed_chains,
    }
  );
}

/** The limits of a verdict that go in its banner, because a reader may look no further. */
function caveats({ report, call }: Check, later: number): Child {
  if (report.verdict !== 'verified') return false;
  return step('Take note.', [
    call.settings.policy?.quorum === 'none' && 'This rests on the log’s word alone: your policy asks for no witness.',
    later > 0 && `Anchored after the as-of time, and not here: ${countWithNoun(later, 'record')}.`,
  ]);
}
