import { h, type Child } from '../dom.js';
import type { Standing } from '../jobs/standing.js';
import { list, mark, sentence, type Tone } from '../parts.js';

function describe(standing: Standing): [tone: Tone, label: string, text: string] {
  if (standing.kind === 'unchecked') {
    return ['plain', 'Only shown', 'With no policy, no signature was checked. This is the server’s word.'];
  }
  if (standing.kind === 'refused') return ['bad', 'Fails your policy', sentence(standing.why)];
  const names = list(standing.cosigners) || 'no witness of your policy';
  const signed = `The log signed the checkpoint. It, or a later one that holds it, was cosigned by ${names}.`;
  if (standing.kind === 'witnessed')
    return ['good', 'Checked against your policy', `${signed} That meets your quorum.`];
  return ['doubt', 'Signed, with no quorum', `${signed} That is no quorum of witnesses.`];
}

/** Heads each result, so that what was checked is never taken for what is only shown. */
export function standingBanner(title: string, standing: Standing, ...more: Child[]): HTMLElement {
  const [tone, label, text] = describe(standing);
  return h(
    'div',
    { class: `verdict ${tone}`, tabindex: -1 },
    mark(tone, label),
    h('h2', '', title),
    h('p', '', text),
    more,
  );
}
