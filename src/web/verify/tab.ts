// This folder is the page's Verify tab: the form in which the user gives records, a policy and options. Start with
// `startVerify` below, which runs `verify` for files and `audit` for a folder. Any change of input must clear the
// report, so that a verdict is never shown beside inputs that it was not made from.

import { MAX_BUNDLE_BYTES } from '../../../proofs/bundle/format.js';
import { toHex } from '../../../proofs/encoding.js';
import { MAX_DESCRIPTION_BYTES } from '../../../proofs/formats/description.js';
import { printableJson } from '../../../proofs/printable.js';
import type { Call, Result } from '../../view/check.js';
import { size } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { workingPaper } from '../../view/paper.js';
import { reportView } from '../../view/report.js';
import { button, byId, download, fill } from '../dom.js';
import { onDrop } from '../drop.js';
import { FieldError, isTicked, onFilesChosen } from '../fields.js';
import type { Settings } from '../jobs/verdicts.js';
import type { PolicyPanel } from '../policy-panel.js';
import { describeProvenance } from '../provenance.js';
import { Task } from '../task.js';
import { TextFileField } from '../text-file.js';
import { rewordForPage } from './advice.js';
import { RecordsPicker, type ChosenRecords } from './records.js';
import { loadSettings, startSavedSettings } from './saved-settings.js';
import { listSetOptions, readSettings } from './settings.js';

/** A text field that holds much more makes the page slow. */
const MAX_NAMES_BYTES = 2 * 1024 * 1024;
const MAX_KEY_BYTES = 4096;

export function startVerify(policy: PolicyPanel): void {
  const form = byId<HTMLFormElement>('verify-form');
  const task = new Task('verify-output', 'There is no verdict');
  const key = new TextFileField('tenant-key', MAX_KEY_BYTES);
  const names = new TextFileField('expect', MAX_NAMES_BYTES);
  const format = new TextFileField('format', MAX_DESCRIPTION_BYTES);
  const picker = new RecordsPicker(onInputChanged, {
    key: (file) => key.load(file),
    policy: (file) => policy.load(file),
    settings: loadSettings,
  });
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
    byId('chain-optional').hidden = !picker.chosen?.isArchive;
    form.dataset.answers = isTicked('from-bundle') ? 'bundle' : 'live';
    const set = listSetOptions();
    fill(byId('options-set'), set.length > 0 && `Set: ${set.join(', ')}`);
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

  /** Text that was typed in is named as the file that the command would need. */
  function describeCall({ folder, files }: ChosenRecords, settings: Settings, bundle: File | undefined): Call {
    const { source, advice, isWarning } = describeProvenance(settings.policy);
    return {
      paths: folder === undefined ? files.map(({ path }) => path) : [folder],
      settings,
      files: {
        policy: settings.policy && (policy.fileName ?? 'policy'),
        'tenant-key-file': key.fileName,
        bundle: bundle?.name,
        format: settings.format && (format.fileName ?? 'format.json'),
        expect: settings.expect?.length ? (names.fileName ?? 'names.txt') : undefined,
      },
      hasReadTokens: Object.keys(settings.readTokens ?? {}).length > 0,
      program: `The page of anchorlog ${byId('version').textContent}, from ${source}`,
      warning: isWarning ? advice : undefined,
    };
  }

  function check(): void {
    task.start<'verify' | 'audit'>(() => {
      const records = picker.read();
      const settings = readSettings(policy.read(), isAudit());
      const bundle = readBundle();
      const call = describeCall(records, settings, bundle);
      return {
        job: isAudit() ? 'audit' : 'verify',
        input: { ...records, settings, bundle },
        waiting: bundle || !settings.policy ? 'Reading…' : 'Asking the log and its witnesses…',
        render: (result: Result) => reportView({ ...result, call, reword: rewordForPage }, actions(result, call)),
      };
    });
  }

  form.addEventListener('input', onInputChanged);
  policy.onChange(onInputChanged);
  onFilesChosen('choose-bundle', selectBundle);
  onDrop(byId('bundle'), selectBundle);
  startSavedSettings();
  byId('new-nonce').addEventListener('click', () => {
    byId<HTMLInputElement>('nonce').value = toHex(crypto.getRandomValues(new Uint8Array(16)));
    onInputChanged();
  });
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void picker.settled.then(check);
  });
  onInputChanged();
}

function actions(result: Result, call: Call): Child {
  const style = document.querySelector('style')!.textContent;
  return h(
    'div',
    'actions',
    button('Save a working paper', () =>
      download('anchorlog-paper.html', workingPaper(result, call, style), 'text/html'),
    ),
    button('Print', () => print()),
    button('Download as JSON', () =>
      download('anchorlog-report.json', printableJson(result.report), 'application/json'),
    ),
  );
}
