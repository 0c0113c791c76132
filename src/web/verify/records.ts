import { countWithNoun } from '../../../proofs/report/words.js';
import { isArchive } from '../../packing/files.js';
import { note, size } from '../../view/components.js';
import { h, type Child } from '../../view/markup.js';
import { button, byId, create, fill } from '../dom.js';
import { listFilesUnder, onDrop } from '../drop.js';
import { FieldError, onFilesChosen } from '../fields.js';
import { fileOpener, type ChosenFile } from '../jobs/files.js';
import { otherKindOf, type OtherKind } from './file-kinds.js';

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

function describeRecords({ folder, files }: ChosenRecords): string {
  const bytes = size(files.reduce((sum, { file }) => sum + file.size, 0));
  if (folder !== undefined) return `The folder ${folder} (${countWithNoun(files.length, 'file')}, ${bytes})`;
  return `${files.map(({ path }) => path).join(', then ')} (${bytes})`;
}

type Loaders = Record<OtherKind, (file: File) => Promise<void>>;

const NO_FILES = 'No folder was chosen, or it holds no file.';

/** The control in which the user chooses the files or the folder to check. */
export class RecordsPicker {
  chosen?: ChosenRecords;
  /** Resolves once what was chosen last has been looked at. */
  settled = Promise.resolve();
  readonly #onChange: () => void;
  readonly #loaders: Loaders;
  #selectionId = 0;

  /** @param loaders they take the files that belong in other fields. */
  constructor(onChange: () => void, loaders: Loaders) {
    this.#onChange = onChange;
    this.#loaders = loaders;
    onFilesChosen('choose-files', (files) => void (this.settled = this.#selectFiles(files)));
    onFilesChosen(
      'choose-folder',
      (files) => {
        const [folder] = files[0]!.webkitRelativePath.split('/') as [string];
        const placed = files.map((file) => ({ path: file.webkitRelativePath.slice(folder.length + 1), file }));
        this.#set({ folder, files: inWalkingOrder(placed) });
      },
      () => this.#refuse(NO_FILES),
    );
    // Chromium does not let a page opened from a file list a folder that is dropped on it.
    if (location.protocol === 'file:') fill(byId('records-invitation'), 'Drop files or a zip here, or choose a folder');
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
    if (!folder && files.length > 0) this.settled = this.#selectFiles(files);
    else if (folder && files.length === 1) this.settled = this.#selectFolder(folder);
    else this.#refuse('Drop one folder, or the files of one chain.');
  }

  async #selectFiles(given: File[]): Promise<void> {
    const earlier = this.chosen;
    this.#set(undefined);
    const selectionId = this.#selectionId;
    const kinds = await Promise.all(given.map(otherKindOf));
    const files = given.flatMap((file, at) => (kinds[at] ? [] : { path: file.name, file }));
    // A file that cannot be read gets its error when it is checked.
    const isPacked =
      files.length === 1 && (await isArchive(fileOpener(files, () => undefined)(files[0]!)).catch(() => false));
    if (selectionId !== this.#selectionId) return;
    this.#set(
      files.length > 0 ? { files: files.sort((a, b) => byName(a.path, b.path)), isArchive: isPacked } : earlier,
    );
    const others = given.flatMap((file, at) => (kinds[at] ? this.#setAside(file, kinds[at]) : []));
    fill(byId('records-others'), await Promise.all(others));
  }

  /**
   * A key needs no trust, and is taken at once. A policy is only offered, because one that came with the records would
   * let their owner choose the witnesses.
   */
  async #setAside(file: File, kind: OtherKind): Promise<Child> {
    const load = this.#loaders[kind];
    if (kind === 'key') return load(file).then(() => note(`${file.name} was taken as the tenant key.`));
    const [what, label] = kind === 'policy' ? ['a policy', 'Use it as the policy'] : ['saved settings', 'Load them'];
    const offer = create('p', 'note', `${file.name} is ${what}, and not records. If you trust its source: `);
    offer.append(button(label, () => void (this.settled = load(file).then(() => offer.remove())), { class: 'small' }));
    return offer;
  }

  async #selectFolder(folder: FileSystemDirectoryEntry): Promise<void> {
    this.#set(undefined, note('Listing the folder…'));
    const selectionId = this.#selectionId;
    const files = await listFilesUnder(folder).catch(() => undefined);
    if (selectionId !== this.#selectionId) return;
    if (files?.length === 0) this.#refuse(`The folder ${folder.name} holds no file.`);
    else if (files) this.#set({ folder: folder.name, files: inWalkingOrder(files) });
    else this.#refuse('The browser could not list all of that folder. Try “Choose a folder”.');
  }

  #refuse(why: string): void {
    this.#set(undefined, h('p', 'complaint', why));
  }

  #set(chosen: ChosenRecords | undefined, message?: Child): void {
    this.#selectionId++;
    this.chosen = chosen;
    fill(byId('records-others'));
    fill(byId('records-chosen'), chosen ? this.#describe(chosen) : message);
    this.#onChange();
  }

  #describe(records: ChosenRecords): Child {
    const { folder, files } = records;
    if (records.isArchive) {
      const choice = 'This archive is checked against all of the tenant’s chains, unless you name one.';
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
      note('These are read as one chain, the oldest first. For several chains, give a folder.'),
      h('ol', '', items),
      button('Reverse the order', reverse, { id: 'reverse', class: 'small' }),
    ];
  }
}
