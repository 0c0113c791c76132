// This folder is the page's Explore tab, which shows a server's checkpoint, a chain's anchors and inclusion proofs.
// Start with `startExplore` below; the other files draw the results of the jobs in ../jobs. Every result must open with
// a banner that says how much of it was checked.

import { hexToBytes } from '../../../proofs/encoding.js';
import { byId } from '../dom.js';
import { asChain, asCount, asTenant, asUrl, readOptional, readRequired } from '../fields.js';
import type { ServerQuery } from '../jobs/server.js';
import type { PolicyPanel } from '../policy-panel.js';
import { Task } from '../task.js';
import { anchorsView } from './anchors.js';
import { checkpointView } from './checkpoint.js';
import { proofView } from './proof.js';

const WAITING = 'Asking the server…';

const asLeaf = (text: string): number | Uint8Array => (/^[0-9a-f]{64}$/i.test(text) ? hexToBytes(text) : asCount(text));

export function startExplore(policy: PolicyPanel): void {
  const checkpoint = new Task('checkpoint-output', 'There is no checkpoint to show');
  const anchors = new Task('anchors-output', 'There are no anchors to show');
  const proof = new Task('proof-output', 'There is no proof to show');
  const server = byId<HTMLInputElement>('server');
  if (location.protocol !== 'file:') server.value = new URL('.', location.href).href;
  server.dispatchEvent(new Event('input'));

  function readServerQuery(): ServerQuery {
    const url = readRequired('server', asUrl, 'Give the address of a log or a witness.');
    const trusted = policy.read();
    return { ...trusted, server: url, origin: trusted.origin ?? readOptional('typed-origin', String) };
  }

  function showProof(): void {
    proof.start(() => ({
      job: 'proof',
      input: { ...readServerQuery(), leaf: readRequired('leaf', asLeaf, 'Give the number of a leaf. The first is 0.') },
      waiting: WAITING,
      render: proofView,
    }));
  }

  function showAnchorProof(hash: string): void {
    byId<HTMLInputElement>('leaf').value = hash;
    showProof();
  }

  function clearAll(): void {
    for (const task of [checkpoint, anchors, proof]) task.clear();
    byId('typed-origin-field').hidden = policy.parsed !== undefined;
  }

  policy.onChange(clearAll);
  listenToForm('checkpoint-form', clearAll, () =>
    checkpoint.start(() => ({ job: 'checkpoint', input: readServerQuery(), waiting: WAITING, render: checkpointView })),
  );
  listenToForm(
    'anchors-form',
    () => [anchors, proof].forEach((task) => task.clear()),
    () =>
      anchors.start(() => ({
        job: 'anchors',
        input: {
          ...readServerQuery(),
          tenant: readRequired('anchors-tenant', asTenant, 'Give the tenant.'),
          chain: readRequired('anchors-chain', asChain, 'Give the chain’s name.'),
        },
        waiting: WAITING,
        render: (list) => anchorsView(list, showAnchorProof),
      })),
  );
  listenToForm('proof-form', () => proof.clear(), showProof);
}

function listenToForm(form: string, onInput: () => void, onSubmit: () => void): void {
  byId(form).addEventListener('input', onInput);
  byId(form).addEventListener('submit', (event) => {
    event.preventDefault();
    onSubmit();
  });
}
