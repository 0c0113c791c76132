import { size } from '../view/components.js';
import { byId, fill } from './dom.js';
import { onDrop } from './drop.js';
import { onFilesChosen } from './fields.js';

/** Reads a file as UTF-8. `File.text` is avoided because browsers differ in whether it also reads UTF-16. */
export async function readText(file: File, limit: number): Promise<string> {
  if (file.size > limit) throw new Error(`The file ${file.name} is too long: the limit here is ${size(limit)}.`);
  const bytes = await file
    .arrayBuffer()
    .catch(() => Promise.reject(new Error(`The file ${file.name} cannot be read.`)));
  return new TextDecoder().decode(bytes);
}

/** Sets a field as if the user had typed into it. */
export function typeInto(id: string, text: string): void {
  Object.assign(byId(id), { value: text }).dispatchEvent(new Event('input', { bubbles: true }));
}

/** A field whose text can also come from a file, which is chosen with the button `choose-ID` or dropped on the field. */
export class TextFileField {
  /** The name of the file that the text came from, unless it was changed since. */
  fileName?: string;
  readonly #id: string;
  readonly #limit: number;
  #latest?: File;

  constructor(id: string, limit: number) {
    [this.#id, this.#limit] = [id, limit];
    byId(id).addEventListener('input', () => {
      this.fileName = this.#latest = undefined;
      fill(byId(`${id}-complaint`));
    });
    onFilesChosen(`choose-${id}`, ([file]) => void this.load(file!));
    onDrop(byId(id).closest('.field')!, ([file]) => file && void this.load(file));
  }

  async load(file: File): Promise<void> {
    typeInto(this.#id, '');
    this.#latest = file;
    const text = await readText(file, this.#limit).catch((error: Error) => error);
    if (this.#latest !== file) return;
    if (typeof text !== 'string') return void fill(byId(`${this.#id}-complaint`), text.message);
    typeInto(this.#id, text);
    this.fileName = file.name;
  }
}
