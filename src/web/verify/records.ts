import { isArchive } from '../../packing/files.js';
import { count, note, size } from '../components.js';
import { button, byId, fill, h, type Child } from '../dom.js';
import { listFilesUnder, onDrop } from '../drop.js';
import { FieldError, onFilesChosen } from '../fields.js';
import { fileOpener, type ChosenFile } from '../jobs/files.js';

export interface ChosenRecords {
  /** The folder's name. Without one, the files are one chain, the oldest first. */
  folder?: string;
  files: ChosenFile[];
  /** Whether the one file is an archive, which may hold one chain or a folder of them. */
  isArchive?: boolean;
}

const byName = new Intl.Collator('en', { numeric: true }).compare;

/**
 * Sorts files in the order in which the command walks a folder, since that decides between two files that claim the
 * same name.
 */
function inWalkingOrder(files: ChosenFile[]): ChosenFile[] {
  const key = ({ path }: ChosenFile): string => path.replaceAll('/', '\0');
  return files.sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

export function describeRecords({ folder, files }: ChosenRecords): string {
  const bytes = size(files.reduce((sum, { file }) => sum + file.size, 0));
  if (folder !== undefined) return `The folder ${folder} (${count(files.length, 'file')}, ${bytes})`;
  return `${files.map(({ path }) => path).join(', then ')} (${bytes})`;
}

/** The control in which the user chooses the files or the folder to check. */
export class RecordsPicker {
  chosen?: ChosenRecords;
  readonly #onChange: () => void;
  #selectionId = 0;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
    onFilesChosen('choose-files', (files) => this.#selectFiles(files));
    onFilesChosen('choose-folder', (files) => {
      const [folder] = files[0]!.webkitRelativePath.split('/') as [string];
      const placed = files.map((file) => ({ path: file.webkitRelativePath.slice(folder.length + 1), file }));
      this.#set({ folder, files: inWalkingOrder(placed) });
    });
    // Chromium does not let a page opened from a file list a folder that is dropped on it.
    if (location.protocol === 'file:')
      fill(byId('records-invitation'), 'Drop a chain’s file or an archive, or choose a folder');
    // Accept a drop anywhere on the page. Otherwise a file that missed the zone would seem to have the verdict of the
    // previous one.
    onDrop(document.documentElement, (files, folders) => this.#handleDrop(files, folders), byId('records'));
  }

  /** @throws `FieldError` */
  read(): ChosenRecords {
    if (!this.chosen) throw new FieldError('choose-files', 'Choose a file or a folder to check.');
    return this.chosen;
  }

  #handleDrop(files: File[], [folder]: FileSystemDirectoryEntry[]): void {
    location.hash = 'verify';
    if (!folder && files.length > 0) this.#selectFiles(files);
    else if (folder && files.length === 1) void this.#selectFolder(folder);
    else this.#refuse('Drop one folder, or the files of one chain.');
  }

  #selectFiles(files: File[]): void {
    this.#set({ files: files.map((file) => ({ path: file.name, file })).sort((a, b) => byName(a.path, b.path)) });
    if (files.length === 1) void this.#noticeArchive(this.chosen!);
  }

  async #noticeArchive(chosen: ChosenRecords): Promise<void> {
    const file = fileOpener(chosen.files, () => undefined)(chosen.files[0]!);
    // A file that cannot be read gets its error when it is checked.
    if ((await isArchive(file).catch(() => false)) && this.chosen === chosen) this.#set({ ...chosen, isArchive: true });
  }

  async #selectFolder(folder: FileSystemDirectoryEntry): Promise<void> {
    this.#set(undefined, note('Listing the folder…'));
    const selectionId = this.#selectionId;
    const files = await listFilesUnder(folder).catch(() => undefined);
    if (selectionId !== this.#selectionId) return;
    if (files) this.#set({ folder: folder.name, files: inWalkingOrder(files) });
    else this.#refuse('The browser could not list all of that folder. Try “Choose a folder”.');
  }

  #refuse(why: string): void {
    this.#set(undefined, h('p', 'complaint', why));
  }

  #set(chosen: ChosenRecords | undefined, message?: Child): void {
    this.#selectionId++;
    this.chosen = chosen;
    fill(byId('records-chosen'), chosen ? this.#describe(chosen) : message);
    this.#onChange();
  }

  #describe(records: ChosenRecords): Child {
    const { folder, files } = records;
    if (records.isArchive) {
      const choice =
        'Name a chain to verify this archive as that chain’s files. Without one, it is audited as a folder.';
      return [h('p', 'chosen', describeRecords(records)), note(choice)];
    }
    if (folder !== undefined || files.length === 1) return h('p', 'chosen', describeRecords(records));
    const moveUp = (at: number): void => {
      this.#set({ files: files.with(at - 1, files[at]!).with(at, files[at - 1]!) });
      byId(`earlier-${Math.max(1, at - 1)}`).focus();
    };
    // The user may need to reverse the order, because rotated logs count backwards: app.log.2 is older than app.log.1.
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
