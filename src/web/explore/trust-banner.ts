import { list, mark, sentence, type Tone } from '../components.js';
import { h, type Child } from '../dom.js';
import type { CheckpointTrust } from '../jobs/checkpoint-trust.js';

function describe(trust: CheckpointTrust): [tone: Tone, label: string, text: string] {
  if (trust.kind === 'unchecked') {
    return ['plain', 'Only shown', 'With no policy, no signature was checked. This is the server’s word.'];
  }
  if (trust.kind === 'refused') return ['bad', 'Fails your policy', sentence(trust.why)];
  const names = list(trust.cosigners) || 'no witness of your policy';
  const signed = `The log signed the checkpoint. It, or a later one that holds it, was cosigned by ${names}.`;
  if (trust.kind === 'witnessed') return ['good', 'Checked against your policy', `${signed} That meets your quorum.`];
  return ['doubt', 'Signed, with no quorum', `${signed} That is no quorum of witnesses.`];
}

/**
 * The banner over each result. It says what was checked, so that a server's word is never taken for a checked result.
 */
export function trustBanner(title: string, trust: CheckpointTrust, ...more: Child[]): HTMLElement {
  const [tone, label, text] = describe(trust);
  return h(
    'div',
    { class: `verdict ${tone}`, tabindex: -1 },
    mark(tone, label),
    h('h2', '', title),
    h('p', '', text),
    more,
  );
}
