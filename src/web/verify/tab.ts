// This folder is the page's Verify tab: the form in which the user gives records, a policy and options. Start with
// `startVerify` below, which runs `verify` for files and `audit` for a folder. Any change of input must clear the
// report, so that a verdict is never shown beside inputs that it was not made from.

import { MAX_BUNDLE_BYTES } from '../../../proofs/bundle/format.js';
import { toHex } from '../../../proofs/encoding.js';
import { size } from '../components.js';
import { byId, fill, h } from '../dom.js';
import { onDrop } from '../drop.js';
import { FieldError, isTicked, onFilesChosen } from '../fields.js';
import type { JobResult } from '../jobs/worker.js';
import type { PolicyPanel } from '../policy-panel.js';
import { chainReport } from '../report/chain.js';
import { folderReport } from '../report/folder.js';
import { Task } from '../task.js';
import { startNamesFile } from './names.js';
import { RecordsPicker } from './records.js';
import { readSettings } from './settings.js';

export function startVerify(policy: PolicyPanel): void {
  const form = byId<HTMLFormElement>('verify-form');
  const task = new Task('verify-output', 'There is no verdict');
  const picker = new RecordsPicker(onInputChanged);
  let chosenBundle: File | undefined;

  function isAudit(): boolean {
    const { folder, isArchive = false } = picker.chosen ?? {};
    return folder !== undefined || (isArchive && byId<HTMLInputElement>('chain').value.trim() === '');
  }

  function onInputChanged(): void {
    task.clear();
    form.dataset.records = isAudit() ? 'folder' : 'chain';
    // For an archive the chain's field stays in view, since it chooses between the two.
    byId('chain').parentElement!.classList.toggle('for-chain', !picker.chosen?.isArchive);
    form.dataset.answers = isTicked('from-bundle') ? 'bundle' : 'live';
  }

  function selectBundle([file]: File[]): void {
    chosenBundle = file;
    fill(byId('bundle-chosen'), file && h('p', 'chosen', `${file.name} (${size(file.size)})`));
    onInputChanged();
  }

  function readBundle(): File | undefined {
    if (!isTicked('from-bundle')) return undefined;
    if (!chosenBundle) throw new FieldError('choose-bundle', 'Choose the bundle.');
    if (chosenBundle.size > MAX_BUNDLE_BYTES) throw new FieldError('choose-bundle', 'That is too long to be a bundle.');
    return chosenBundle;
  }

  form.addEventListener('input', onInputChanged);
  policy.onChange(onInputChanged);
  onFilesChosen('choose-bundle', selectBundle);
  onDrop(byId('bundle'), selectBundle);
  startNamesFile();
  byId('new-nonce').addEventListener('click', () => {
    byId<HTMLInputElement>('nonce').value = toHex(crypto.getRandomValues(new Uint8Array(16)));
    onInputChanged();
  });
  onInputChanged();

  form.addEventListener('submit', (event) => {
    event.preventDefault();
    task.start<'verify' | 'audit'>(() => {
      const records = picker.read();
      const settings = readSettings(policy.read(), isAudit());
      const bundle = readBundle();
      const inputs = { records, settings, bundle };
      return {
        job: isAudit() ? 'audit' : 'verify',
        input: { ...records, settings, bundle },
        waiting: bundle || !settings.policy ? 'Reading…' : 'Asking the log and its witnesses…',
        render: (result: JobResult<'verify' | 'audit'>) =>
          'detailsByChain' in result ? folderReport(result, inputs) : chainReport(result, inputs),
      };
    });
  });
}
