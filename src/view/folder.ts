import type { FolderReport } from '../../proofs/report/report.js';
import {
  absentAtStart,
  between,
  capitalise,
  countWithNoun,
  describeFinding,
  describeLength,
  describeMissing,
  formatCount,
  labelOf,
} from '../../proofs/report/words.js';
import { lengthFacts } from './chain.js';
import type { Check } from './check.js';
import { bullets, facts, named, note, section } from './components.js';
import { longList } from './lists.js';
import { fold, h, type Child } from './markup.js';
import { overTime } from './over-time.js';
import { chainPicture } from './picture.js';
import { serversTable } from './servers.js';
import { witnessedTime } from './stretches.js';
import { witnessedList } from './times.js';
import { isSound, joinAbsent, nameOfRun, runsOf, type FolderChain, type Member, type Trail } from './trails.js';
import { adviceView, verdictMark } from './verdict.js';

const OPEN_AT_FIRST = 3;

export function folderSections(check: Check, report: FolderReport, trails: readonly Trail[]): Child {
  const { chains, skipped, answered, silent } = report;
  const unverified = ['failed', 'unconfirmed'].flatMap((wanted) => chains.filter(({ verdict }) => verdict === wanted));
  const entry = (chain: FolderChain): Child => chainEntry(check, chain, unverified.length <= OPEN_AT_FIRST);
  const sound = trails.flatMap(runsOf).filter(([member]) => isSound(member!));
  const runs = (kind: Member['kind']): Member[][] => sound.filter(([member]) => member!.kind === kind);
  const findings = chains.flatMap((chain) => chain.findings.map((finding) => ({ chain, finding })));
  const files = (isPassedOver: boolean): FolderReport['skipped'] =>
    skipped.filter(({ passed_over }) => passed_over === isPassedOver);
  // The reason for passing a file over is fixed text, which may name a flag, so it is reworded. Other reasons may quote
  // a file's name, and are left as they are.
  const fileEntry = ({ file, reason, passed_over }: FolderReport['skipped'][number]): Child => [
    [named(file), ': '],
    (passed_over && check.reword?.(reason)) || reason,
  ];
  return [
    overTime(check, report, trails),
    part('Whole and unaltered', runs('present'), describeVerified, 'chains'),
    missingSection(report),
    unverified.length > 0 && section('Not verified', longList(unverified, entry, 'chains', { className: 'chains' })),
    part('Unchecked files', files(false), fileEntry, 'files'),
    part('Expired', runs('expired'), describeExpired, 'chains'),
    part(
      'Worth a look',
      findings,
      ({ chain, finding }) => [named(labelOf(chain)), `: ${describeFinding(finding)}`],
      'findings',
    ),
    section(
      'Who answered for the tenant',
      facts([
        ['Answered', answered.join(', ') || 'nobody'],
        ['Silent', silent.join(', ')],
      ]),
    ),
    part('Passed over', files(true), fileEntry, 'files'),
  ];
}

function part<T>(title: string, items: readonly T[], render: (item: T) => Child, plural: string): Child {
  return items.length > 0 && section(title, longList(items, render, plural));
}

const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);

const when = (start: number | null, end: number | null): string =>
  start === null || end === null ? '' : `, witnessed ${between(start, end)}`;

function describeVerified(run: readonly Member[]): Child {
  const chains = run.map(({ chain }) => chain as FolderChain);
  const [first, last] = [chains[0]!, chains.at(-1)!];
  const [records, covered] = [sum(chains.map((it) => it.records)), sum(chains.map((it) => it.covered))];
  const absent = absentAtStart(first);
  const dates = when(witnessedTime(first, absent + 1), witnessedTime(last, absentAtStart(last) + last.covered));
  const files = chains.flatMap((chain) => chain.files);
  return [
    named(nameOfRun(run)),
    `: ${countWithNoun(covered, 'record')}${absent > 0 ? ` from record ${formatCount(absent + 1)} on` : ''}`,
    covered > 0 && dates,
    covered < records && `. No anchor covers ${formatCount(records - covered)} more, which was allowed.`,
    h(
      'div',
      'quiet',
      files.length > 2
        ? `${countWithNoun(files.length, 'file')}, from ${files[0]} to ${files.at(-1)}`
        : files.join(', then '),
    ),
  ];
}

function describeExpired(run: readonly Member[]): Child {
  return [named(nameOfRun(run)), `: ${describeLength(joinAbsent(run))}`];
}

function missingSection({ missing_chains: missing, missing_complete: isComplete }: FolderReport): Child {
  if (!missing?.length) return false;
  return section(
    'Missing chains',
    longList(missing, (chain) => capitalise(describeMissing(chain)), 'chains'),
    missing.some(({ name }) => name === null) &&
      note('The witnesses know a chain by a tag, which does not give away its name.'),
    !isComplete && note('The answers do not rule out that more are missing.'),
  );
}

function chainEntry(check: Check, report: FolderChain, isOpen: boolean): Child {
  const { records, covered, files, detail, advice, not_checked } = report;
  const result = { report, details: check.details.get(report.tag) };
  const figures = countWithNoun(records, 'record') + (covered < records ? `, ${formatCount(covered)} covered` : '');
  const summary = [named(labelOf(report)), ' ', verdictMark(report), ' ', h('span', 'quiet', figures)];
  const own = not_checked.filter((item) => !check.report.not_checked.includes(item));
  return fold({ open: isOpen ? '' : undefined }, summary, () => {
    const times = witnessedList(result);
    return [
      h('p', '', detail),
      adviceView(check, advice),
      facts([['Files', files.join(', then ')], ...lengthFacts(report)]),
      chainPicture(result),
      times && [h('h4', '', 'Witnessed'), times],
      serversTable(result),
      own.length > 0 && [h('h4', '', 'Not checked in this chain'), bullets(own)],
    ];
  });
}
