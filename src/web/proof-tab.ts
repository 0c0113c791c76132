import type { ProofReport, Row } from '../../proofs/report/proof.js';
import { code, facts, listSection, section, sentence, size } from '../view/components.js';
import { h, type Child } from '../view/markup.js';
import { banner } from '../view/verdict.js';
import { byId, fill } from './dom.js';
import { onDrop } from './drop.js';
import { asChain, asTenant, FieldError, onFilesChosen, readOptional } from './fields.js';
import type { JobResult } from './jobs/worker.js';
import type { PolicyPanel } from './policy-panel.js';
import { Task } from './task.js';

/** Sets up the tab that does what `anchorlog proof verify` does. */
export function startProofTab(policy: PolicyPanel): void {
  const form = byId('check-proof-form');
  const task = new Task('check-proof-output', 'The proof could not be checked');
  let chosen: File | undefined;

  function select([file]: File[]): void {
    chosen = file;
    fill(byId('proof-chosen'), file && h('p', 'chosen', `${file.name} (${size(file.size)})`));
    task.clear();
  }

  onFilesChosen('choose-proof', select);
  onDrop(byId('proof-tab'), select, byId('proof-file'));
  policy.onChange(() => task.clear());
  form.addEventListener('input', () => task.clear());
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    task.start(() => {
      if (!chosen) throw new FieldError('choose-proof', 'Choose the proof’s file.');
      const { policy: parsed, origin } = policy.read();
      if (!parsed) throw new FieldError('policy', 'A proof is checked against a policy. Give one.');
      const expected = { tenant: readOptional('proof-tenant', asTenant), chain: readOptional('proof-chain', asChain) };
      const input = { file: chosen, policy: parsed, origin, ...expected };
      return { job: 'checkProof', input, waiting: 'Reading…', render: checkedProofView };
    });
  });
}

function checkedProofView(result: JobResult<'checkProof'>): Child {
  const body =
    'invalid' in result
      ? banner(
          'bad',
          'invalid',
          'This proof does not show what was asked',
          h('p', '', sentence(result.invalid)),
          h('p', 'steps', ADVICE),
        )
      : validParts(result);
  return h('article', { class: 'card report', 'aria-label': 'Proof' }, body);
}

const ADVICE =
  'Check the policy, and any tenant or chain that you gave. If they are right, ask the owner for a new proof.';

function validParts({ statement, rows, records = [], notes }: ProofReport): Child {
  const contentView = (content: string | Row[]): Child =>
    typeof content === 'string'
      ? h('p', '', code(content))
      : facts(content.map(([name, value]) => [name, code(value)]));
  const limits = notes.map((text) => text.replace('run "anchorlog verify"', 'use “Verify”'));
  return [
    banner('good', 'valid', `The proof holds: ${statement}`),
    h('div', 'part', facts(rows)),
    records.map(({ title, content }) => section(title, contentView(content))),
    listSection('What this does not show', limits),
  ];
}
