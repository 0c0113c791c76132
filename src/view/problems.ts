import { quote } from '../../proofs/errors.js';
import { GIVE_PERIOD } from '../../proofs/report/start.js';
import type { FolderReport, Summary } from '../../proofs/report/report.js';
import { countWithNoun, describeLength, firstFew, headline } from '../../proofs/report/words.js';
import { verdictOf } from '../../proofs/verdict/reasons.js';
import type { Check } from './check.js';
import { named } from './components.js';
import { longList } from './lists.js';
import { h, type Child, type Markup } from './markup.js';
import { joinAbsent, nameOfRun, runsOf, type Member, type Trail } from './trails.js';
import { adviceView, banner, TONES, verdictMark } from './verdict.js';

const PROBLEMS_SHOWN = 6;

/** One thing that is wrong with a folder, with its own figures and what to ask for. */
export interface Problem extends Pick<Summary, 'verdict' | 'reason' | 'detail' | 'advice'> {
  /** The chains or files of which the very same can be said. */
  names: string[];
}

export function problemsOf(trail: Trail, { since }: Pick<Summary, 'since'>): Problem[] {
  const runs = runsOf(trail);
  return runs.flatMap((run, at): Problem[] => {
    const member = run[0]!;
    if (member.kind === 'missing') {
      const detail = `No file holds ${run.length === 1 ? 'it' : 'them'}: ${describeLength(joinAbsent(run))}.`;
      const ask =
        trail.members.length === 1
          ? `Ask the owner for ${member.chain.name === null ? 'the chain with that tag' : `the chain ${quote(member.label)}`}.`
          : askForGenerations(trail.name, run, runs[at - 1]?.at(-1), runs[at + 1]?.[0]);
      const advice = since === null && at === 0 && runs.length > 1 ? [ask, GIVE_PERIOD] : [ask];
      return [{ names: [nameOfRun(run)], verdict: 'failed', reason: 'missing-chain', detail, advice }];
    }
    if (member.kind === 'unconfirmed') {
      const { reason, advice } = member.chain;
      const figures = member.chain.length > 0 && trail.members.length > 1 ? `: ${describeLength(joinAbsent(run))}` : '';
      const detail = `No file could be matched${figures}. ${member.chain.detail}`;
      return [{ names: [nameOfRun(run)], verdict: verdictOf({ reason }), reason, detail, advice }];
    }
    if (member.kind !== 'present' || member.chain.verdict === 'verified') return [];
    const { verdict, reason, detail, advice, files } = member.chain;
    const where = files.length === 1 && !member.label.includes(files[0]!) ? ` (in ${files[0]})` : '';
    return [{ names: [member.label + where], verdict, reason, detail, advice }];
  });
}

/** The owner knows generations only as files, so they are described by the files on either side of them. */
function askForGenerations(series: string, run: readonly Member[], before?: Member, after?: Member): string {
  const sides = [
    before?.kind === 'present' && `after ${before.chain.files.at(-1)}`,
    after?.kind === 'present' && `before ${after.chain.files[0]}`,
  ].filter(Boolean);
  const [which, come] = run.length === 1 ? ['file', 'comes'] : [countWithNoun(run.length, 'file'), 'come'];
  const place = sides.length > 0 ? `, which ${come} ${sides.join(' and ')}` : '';
  const time = run.every(({ chain }) => chain.first_witnessed !== null) ? ' from that time' : '';
  return `Ask the owner for the ${which} of ${series}${time}${place}.`;
}

/** Lists all that is wrong with a folder, the failures first. */
export function listProblems(report: FolderReport, trails: readonly Trail[]): Problem[] {
  const alike = new Map<string, Problem>();
  for (const problem of trails.flatMap((trail) => problemsOf(trail, report))) {
    // Chains that lack answers, or a key, all have the same words. Missing ones are each asked for.
    const key = JSON.stringify([problem.detail, problem.advice, problem.reason === 'missing-chain' && problem.names]);
    if (alike.has(key)) alike.get(key)!.names.push(...problem.names);
    else alike.set(key, problem);
  }
  const problems = [...alike.values()];
  const { verdict, reason, detail, advice } = report;
  // The folder's own reason may come from its list of chains or from its other files, and so be that of no chain.
  const isOwn = reason !== null && !problems.some((one) => one.reason === reason);
  if (isOwn) problems.unshift({ names: [], verdict, reason, detail, advice });
  const unchecked = report.skipped.filter(({ passed_over }) => !passed_over).map(({ file }) => file);
  if (unchecked.length > 0 && !(isOwn && reason === 'unchecked-files')) {
    const detail = `${countWithNoun(unchecked.length, 'file was', 'files were')} not checked, and may hold anything.`;
    const first =
      report.unconfirmed_chains.length > 0 ? 'If that is still so once every chain has its file, ask' : 'Ask';
    const advice = [`${first} the owner about ${unchecked.length === 1 ? 'it' : 'them'}.`];
    problems.push({ names: unchecked, verdict: 'unconfirmed', reason: 'unchecked-files', detail, advice });
  }
  return problems.sort((a, b) => Number(b.verdict === 'failed') - Number(a.verdict === 'failed'));
}

export function problemView(check: Check, problem: Problem): Child {
  return [
    h('p', '', problem.names.length > 0 && [named(firstFew(problem.names)), ' '], verdictMark(problem)),
    h('p', '', problem.detail),
    adviceView(check, problem.advice),
  ];
}

/** The banner of a folder that has several problems. */
export function problemsBanner(
  check: Check,
  problems: readonly Problem[],
  extra: Child,
  advice: readonly string[],
): Markup {
  const { report } = check;
  const given = new Set(problems.flatMap((problem) => problem.advice));
  const options = { shown: PROBLEMS_SHOWN, className: 'problems' };
  return banner(
    TONES[report.verdict],
    headline(report),
    `${countWithNoun(problems.length, 'problem')} were found`,
    longList(problems, (problem) => problemView(check, problem), 'problems', options),
    extra,
    adviceView(
      check,
      advice.filter((step) => !given.has(step)),
    ),
  );
}
