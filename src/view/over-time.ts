import type { FolderReport } from '../../proofs/report/report.js';
import { between, capitalise, formatCount, range } from '../../proofs/report/words.js';
import { formatTime } from '../../proofs/time.js';
import { makeAxis, type Axis } from './axis.js';
import type { Check } from './check.js';
import { bullets, mark, named, note, section, table, type Tone } from './components.js';
import { longList } from './lists.js';
import { EXTRA, fold, h, type Child, type Markup } from './markup.js';
import { problemsOf, problemView } from './problems.js';
import { splitIntoStretches, STATES, type State, type Stretch } from './stretches.js';
import { isSound, type Trail } from './trails.js';

const ROWS_SHOWN = 50;

/** Each state has a pattern and a word as well as a colour. The patterns are those of a single chain's picture. */
const LOOKS: Record<State, { pattern: string; tone: Tone; meaning: string }> = {
  altered: { pattern: 'wrong', tone: 'bad', meaning: 'changed or damaged' },
  missing: { pattern: 'missing', tone: 'bad', meaning: 'anchored, but not here' },
  late: { pattern: 'late', tone: 'doubt', meaning: 'may be back-dated' },
  unanchored: { pattern: 'uncovered', tone: 'doubt', meaning: 'here, but never anchored' },
  unconfirmed: { pattern: 'unseen', tone: 'doubt', meaning: 'could not be checked' },
  verified: { pattern: 'covered', tone: 'good', meaning: 'here, and unaltered since it was witnessed' },
  expired: { pattern: 'expired', tone: 'plain', meaning: 'from before the period, so not needed' },
};

const isFault = (state: State): boolean => state !== 'verified' && state !== 'expired';

interface Row {
  trail: Trail;
  stretches: Stretch[];
  /** The states that it has, the worst first. */
  states: State[];
}

/** Draws one row for each chain or series along a date axis. A row opens to say the same in words. */
export function overTime(check: Check, report: FolderReport, trails: readonly Trail[]): Child {
  const { since, as_of: asOf } = report;
  const rows = trails.map((trail): Row => {
    const stretches = splitIntoStretches(trail, check.details);
    const has = (state: State): boolean => stretches.some((one) => one.state === state);
    // A chain of which no record was read or anchored has nothing to draw, but must not look sound.
    const isUnexplained = !trail.members.every(isSound) && !STATES.some((state) => isFault(state) && has(state));
    return {
      trail,
      stretches,
      states: STATES.filter((state) => has(state) || (isUnexplained && state === 'unconfirmed')),
    };
  });
  if (rows.length === 0) return false;
  const rank = ({ states }: Row): number => STATES.indexOf(states[0] ?? 'expired');
  rows.sort((a, b) => rank(a) - rank(b));

  const until = asOf ?? check.report.checked_at;
  const times = rows.flatMap(({ stretches }) => stretches.flatMap(({ start, end }) => [start ?? until, end ?? until]));
  const axis = makeAxis(
    times.reduce((a, b) => Math.min(a, b), until),
    since,
    times.reduce((a, b) => Math.max(a, b), until),
  );
  const period = { '--since': since === null ? 0 : axis.place(since), '--until': axis.place(until) };
  const from = since === null ? 'the first record' : formatTime(since);
  return section(
    'Over time',
    note(
      `The period, between the two upright lines, is from ${from} to ${formatTime(until)}. `,
      'Records are drawn up to the time at which they were witnessed, and a row ends with its last. ',
      report.chains.some(({ tag }) => check.details.get(tag)?.isExactlyDated === false) &&
        'Too few dates were given, so some records may be drawn later than they were witnessed. ',
      !report.missing_complete && 'The answers do not rule out that more is missing. ',
      h('span', 'on-screen', 'Open a row for the records’ numbers.'),
    ),
    legend(STATES.filter((state) => rows.some(({ states }) => states.includes(state)))),
    h(
      'div',
      { class: 'over-time', ...period },
      axisView(axis),
      longList(rows, (row) => rowView(check, row, axis), 'rows', { shown: ROWS_SHOWN, className: 'rows' }),
    ),
  );
}

function legend(states: readonly State[]): Child {
  const entries = states.map((state) => [
    h('span', `swatch stretch ${LOOKS[state].pattern}`),
    h('span', '', h('strong', '', capitalise(state)), `: ${LOOKS[state].meaning}`),
  ]);
  return bullets(entries, 'legend');
}

function axisView({ ticks, place }: Axis): Markup {
  const labels = ticks.map(({ time, label }) => h('span', { '--at': place(time) }, label));
  return h('div', { class: 'axis', 'aria-hidden': 'true' }, h('div', 'ticks', labels));
}

function rowView(check: Check, { trail, stretches, states }: Row, { place, end }: Axis): Child {
  // A record was written at some time after the anchor before it, so each stretch is drawn from there.
  const bars = stretches.map((stretch, at) => {
    const before = stretches[at - 1];
    // One with no date of its own must not be drawn over the dated ones that follow it.
    const to = stretch.end ?? stretches.slice(at + 1).find(({ start }) => start !== null)?.start ?? end;
    const from = Math.min(before?.end ?? Infinity, stretch.start ?? to);
    return h('span', { class: `stretch ${LOOKS[stretch.state].pattern}`, '--from': place(from), '--to': place(to) });
  });
  const faults = states.filter(isFault);
  const marks = (faults.length > 0 ? faults : states.slice(0, 1)).map(stateMark);
  const summary = [named(trail.name), ' ', h('span', 'track', bars), h('span', 'marks', marks)];
  return fold(EXTRA, summary, () => [
    table(['Records', 'Witnessed', 'State'], stretches.map(stretchRow)),
    problemsOf(trail, check.report).map((problem) => h('div', 'problem-entry', problemView(check, problem))),
  ]);
}

const stateMark = (state: State): Child => [mark(LOOKS[state].tone, state), ' '];

function stretchRow({ state, meaning, first, last, start, end }: Stretch): Child[] {
  const [from, to] = [first, last].map(({ record }) => formatCount(record));
  const records =
    first.chain === last.chain
      ? [`${capitalise(range(first.record, last.record))} of `, h('bdi', '', first.chain)]
      : [`Record ${from} of `, h('bdi', '', first.chain), ` to record ${to} of `, h('bdi', '', last.chain)];
  const when =
    start === null || end === null
      ? 'at no known time'
      : between(start, end)
          .split(/(?<=Z) /)
          .map((half) => h('div', 'time', half));
  return [records, when, [stateMark(state), h('div', 'quiet', meaning)]];
}
