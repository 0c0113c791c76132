import { list, sentence, type Tone } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { banner } from '../../view/verdict.js';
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
export function trustBanner(
  title: string,
  trust: CheckpointTrust,
  { more, warning }: { more?: Child; warning?: string },
): Child {
  const [tone, label, text] = describe(trust);
  const body = [warning && h('p', '', h('strong', '', warning)), h('p', '', text), more];
  return banner(warning && tone !== 'bad' ? 'doubt' : tone, label, title, body);
}
