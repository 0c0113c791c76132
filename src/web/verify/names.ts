import { byId, fill } from '../dom.js';
import { onDrop } from '../drop.js';
import { onFilesChosen, readUtf8 } from '../fields.js';

/** The limit on a file of names. A text field that holds much more makes the page slow. */
const MAX_NAMES_BYTES = 2 * 1024 * 1024;

/** Lets the user fill the field of expected chains from a file. */
export function startNamesFile(): void {
  const [field, complaint] = [byId<HTMLTextAreaElement>('expect'), byId('expect-complaint')];
  let latest: File | undefined;

  async function load([file]: File[]): Promise<void> {
    if (!file) return;
    latest = file;
    const isTooLong = file.size > MAX_NAMES_BYTES;
    const text = isTooLong ? undefined : await readUtf8(file).catch(() => undefined);
    if (latest !== file) return;
    field.value = text ?? '';
    field.dispatchEvent(new Event('input', { bubbles: true }));
    const why = isTooLong ? 'is too long for this page. Use the command' : 'cannot be read';
    if (text === undefined) fill(complaint, `The file ${file.name} ${why}.`);
  }

  field.addEventListener('input', () => fill(complaint));
  onFilesChosen('choose-names', (files) => void load(files));
  onDrop(field, (files) => void load(files));
}
