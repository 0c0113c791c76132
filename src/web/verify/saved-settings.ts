import { malformed, messageOf } from '../../../proofs/errors.js';
import { isJsonObject, parseStrictJson } from '../../../proofs/json/strict.js';
import { printableJson } from '../../../proofs/printable.js';
import { MAX_POLICY_BYTES } from '../../../proofs/tlog/policy-text.js';
import { note, sentence } from '../../view/components.js';
import { h } from '../../view/markup.js';
import { byId, download, fill } from '../dom.js';
import { onFilesChosen } from '../fields.js';
import { readText, typeInto } from '../text-file.js';

// The file of docs/guides/check-in-a-browser.md#keep-the-settings. It never holds a key or a token.

const FORMAT = 'anchorlog/page-settings/v1';
export const MAX_SETTINGS_BYTES = 2 * MAX_POLICY_BYTES;
/** The ID of the field for each of the file's members. The policy comes first, since it makes the list of origins. */
const FIELDS = { policy: 'policy', origin: 'origin', tenant: 'tenant', since: 'since', as_of: 'as-of' };

/** @throws `malformed` */
export function parseSettings(text: string): Record<keyof typeof FIELDS, string> {
  let saved: unknown;
  try {
    saved = parseStrictJson(text, 'the settings');
  } catch {
    // The next check gives the message.
  }
  if (!isJsonObject(saved) || typeof saved.format !== 'string' || !saved.format.startsWith('anchorlog/page-settings/'))
    throw malformed('that is not a file of settings that this page saved');
  if (saved.format !== FORMAT) throw malformed('those settings were saved by a later release');
  const values = Object.keys(FIELDS).map((name) => [name, saved[name] ?? '']);
  const [wrong] = values.find(([, value]) => typeof value !== 'string') ?? [];
  if (wrong) throw malformed(`"${wrong as string}" in those settings is not text`);
  return Object.fromEntries(values) as Record<keyof typeof FIELDS, string>;
}

export async function loadSettings(file: File): Promise<void> {
  const status = byId('settings-status');
  try {
    const saved = parseSettings(await readText(file, MAX_SETTINGS_BYTES));
    for (const [name, id] of Object.entries(FIELDS)) typeInto(id, saved[name as keyof typeof FIELDS]);
    fill(status, note(`The policy, the tenant and the period are those of ${file.name}.`));
  } catch (error) {
    fill(status, h('p', 'complaint', `${sentence(messageOf(error))} Nothing was changed.`));
  }
}

export function startSavedSettings(): void {
  byId('save-settings').addEventListener('click', () => {
    const values = Object.entries(FIELDS).map(([name, id]) => [name, byId<HTMLInputElement>(id).value] as const);
    const saved = { format: FORMAT, ...Object.fromEntries(values) };
    download('anchorlog-settings.json', printableJson(saved), 'application/json');
  });
  onFilesChosen('load-settings', ([file]) => void loadSettings(file!));
  byId('verify-form').addEventListener('input', () => void fill(byId('settings-status')));
}
