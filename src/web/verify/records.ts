import { button, byId, fill, h, type Child } from '../dom.js';
import { filesUnder, onDrop } from '../drop.js';
import { FieldError, onChosen } from '../fields.js';
import type { PlacedFile } from '../jobs/files.js';
import { count, note, size } from '../parts.js';

export interface Records {
  /** The folder's name. Without one, the files are one chain, the oldest first. */
  folder?: string;
  files: PlacedFile[];
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

/** The order in which the command walks a folder, which decides between two files that claim one name. */
function inWalkingOrder(files: PlacedFile[]): PlacedFile[] {
  const key = ({ path }: PlacedFile): string => path.replaceAll('/', '\0');
  return files.sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

export function describeRecords({ folder, files }: Records): string {
  const bytes = size(files.reduce((sum, { file }) => sum + file.size, 0));
  if (folder !== undefined) return `The folder ${folder} (${count(files.length, 'file')}, ${bytes})`;
  return `${files.map(({ path }) => path).join(', then ')} (${bytes})`;
}

/** The files or the folder to check. */
export class RecordsPicker {
  chosen?: Records;
  readonly #onChange: () => void;
  #turn = 0;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
    onChosen('choose-files', (files) => this.#takeFiles(files));
    onChosen('choose-folder', (files) => {
      const [folder] = files[0]!.webkitRelativePath.split('/') as [string];
      const placed = files.map((file) => ({ path: file.webkitRelativePath.slice(folder.length + 1), file }));
      this.#set({ folder, files: inWalkingOrder(placed) });
    });
    // Chromium does not let a page on a disk list a folder that is dropped on it.
    if (location.protocol === 'file:') fill(byId('records-invitation'), 'Drop a chain’s file, or choose a folder');
    // Anywhere on the page, or a file that missed the zone would seem to have the last one's verdict.
    onDrop(document.documentElement, (files, folders) => this.#takeDrop(files, folders), byId('records'));
  }

  /** @throws `FieldError` */
  read(): Records {
    if (!this.chosen) throw new FieldError('choose-files', 'Choose a file or a folder to check.');
    return this.chosen;
  }

  #takeDrop(files: File[], [folder]: FileSystemDirectoryEntry[]): void {
    location.hash = 'verify';
    if (!folder && files.length > 0) this.#takeFiles(files);
    else if (folder && files.length === 1) void this.#takeFolder(folder);
    else this.#refuse('Drop one folder, or the files of one chain.');
  }

  #takeFiles(files: File[]): void {
    this.#set({ files: files.map((file) => ({ path: file.name, file })).sort((a, b) => byName(a.path, b.path)) });
  }

  async #takeFolder(folder: FileSystemDirectoryEntry): Promise<void> {
    this.#set(undefined, note('Listing the folder…'));
    const turn = this.#turn;
    const files = await filesUnder(folder).catch(() => undefined);
    if (turn !== this.#turn) return;
    if (files) this.#set({ folder: folder.name, files: inWalkingOrder(files) });
    else this.#refuse('The browser could not list all of that folder. Try “Choose a folder”.');
  }

  #refuse(why: string): void {
    this.#set(undefined, h('p', 'complaint', why));
  }

  #set(chosen: Records | undefined, instead?: Child): void {
    this.#turn++;
    this.chosen = chosen;
    fill(byId('records-chosen'), chosen ? this.#describe(chosen) : instead);
    this.#onChange();
  }

  #describe(records: Records): Child {
    const { folder, files } = records;
    if (folder !== undefined || files.length === 1) return h('p', 'chosen', describeRecords(records));
    const moveUp = (at: number): void => {
      this.#set({ files: files.with(at - 1, files[at]!).with(at, files[at - 1]!) });
      byId(`earlier-${Math.max(1, at - 1)}`).focus();
    };
    // Rotated logs count backwards: app.log.2 is older than app.log.1.
    const reverse = (): void => {
      this.#set({ files: files.toReversed() });
      byId('reverse').focus();
    };
    const items = files.map(({ path }, at) => {
      const attributes = { id: `earlier-${at}`, class: 'small', 'aria-label': `Earlier: ${path}` };
      return h('li', '', h('span', 'chosen', path), at > 0 && button('Earlier', () => moveUp(at), attributes));
    });
    return [
      note(
        'These are read as one chain, the oldest first. For several chains, give a folder. A policy and a bundle go in their own fields.',
      ),
      h('ol', '', items),
      button('Reverse the order', reverse, { id: 'reverse', class: 'small' }),
    ];
  }
}
