import type { Report } from '../../proofs/report/report.js';
import { mark, note, section, table } from '../view/components.js';
import { h, type Child } from '../view/markup.js';
import { chainPicture } from '../view/picture.js';
import { TONES, verdictMark, verdictTitle } from '../view/verdict.js';
import { button, byId, create, fill } from './dom.js';
import type { VerifiedSample } from './jobs/samples.js';
import { changesTable } from './sample-changes.js';
import { Task } from './task.js';

const CHANGES = [
  ['Untouched', 'original', 'The six records, as they were anchored after the second, the fourth and the sixth.'],
  ['Edit', '1-edit-a-field', 'The denied export in record 3 now reads as allowed.'],
  ['Delete', '2-delete-a-record', 'Record 3, the denied export, is taken out.'],
  ['Insert', '3-insert-a-record', 'A forged record with a valid hash is put in as the third, and the rest renumbered.'],
  ['Reorder', '4-reorder-two-records', 'Records 3 and 4 change places.'],
  ['Truncate', '5-truncate-the-tail', 'The last two records are cut off. What is left is a perfect chain.'],
  ['Replace', '6-replace-the-chain', 'Another agent is named in every record, and every hash is made anew.'],
  [
    'Never record it',
    '7-omit-an-event',
    'The writer left the denied export out from the start. No log can show that.',
    'ach_2',
  ],
].map(([label, name, description, chain = 'ach_1']) => ({
  label: label!,
  file: `${name}.jsonl`,
  story: description!,
  chain,
}));

/** Sets up the Sample tab. @returns the function to call when the tab is shown, which verifies the samples once. */
export function startSample(): () => void {
  const task = new Task('sample-output', 'The sample could not be checked');
  let isRendered = false;
  const render = (samples: VerifiedSample[]): Child => {
    isRendered = true;
    return sampleView(samples);
  };
  const run = { job: 'samples', input: CHANGES, waiting: 'Checking the samples…', render } as const;
  const open = (): void => void (isRendered || task.start(() => run, { takesFocus: false }));
  byId('check-samples').addEventListener('click', open);
  return open;
}

function sampleView(samples: VerifiedSample[]): Child {
  const [file, verdicts] = [create('div', 'card'), create('div', { class: 'card', 'aria-live': 'polite' })];
  const buttons = CHANGES.map(({ label }, at) => button(label, () => show(at)));
  function show(chosen: number): void {
    buttons.forEach((one, at) => (one.ariaPressed = String(at === chosen)));
    const { text, alone, witnessed } = samples[chosen]!;
    fill(file, section('The file', h('p', '', CHANGES[chosen]!.story), changesTable(text, samples[0]!.text)));
    fill(
      verdicts,
      section('From the file alone', outcome(alone)),
      section('With the witness', outcome(witnessed.report), chainPicture(witnessed)),
    );
  }
  show(0);

  const detectionMark = ({ verdict }: Report): Child =>
    verdict === 'failed' ? mark('good', 'Shows it') : mark('plain', 'Misses it');
  const rows = samples.map(({ alone, witnessed }, at) => [
    CHANGES[at]!.label,
    detectionMark(alone),
    detectionMark(witnessed.report),
  ]);
  return [
    h('div', { class: 'choices', role: 'group', 'aria-label': 'Change the sample' }, buttons),
    h('div', 'pair', file, verdicts),
    h(
      'div',
      'card overview',
      section(
        'What reveals each change',
        table(['Change', 'The file alone', 'With the witness'], rows.slice(1)),
        note('Each verdict was reached just now, in your browser, from the sample witness’s signed answers.'),
      ),
    ),
  ];
}

function outcome(report: Report): Child {
  const title = h('p', 'title', verdictTitle(report));
  return h('div', `outcome ${TONES[report.verdict]}`, verdictMark(report), title, h('p', '', report.detail));
}
