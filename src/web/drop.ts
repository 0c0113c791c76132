import type { ChosenFile } from './jobs/files.js';

const holdsFiles = ({ dataTransfer }: DragEvent): boolean => dataTransfer?.types.includes('Files') ?? false;

type DropHandler = (files: File[], folders: FileSystemDirectoryEntry[]) => void;

/**
 * Calls `handle` with the files and folders dropped on `zone`. If zones are nested, only the innermost gets the drop.
 * @param target the element that is highlighted during a drag.
 */
export function onDrop(zone: HTMLElement, handle: DropHandler, target = zone): void {
  const claim = (event: DragEvent): boolean => {
    if (!holdsFiles(event)) return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  };
  zone.addEventListener('dragover', (event) => target.classList.toggle('over', claim(event)));
  zone.addEventListener('dragleave', () => target.classList.remove('over'));
  zone.addEventListener('drop', (event) => {
    target.classList.remove('over');
    if (!claim(event)) return;
    const { files, items } = event.dataTransfer!;
    const entries = Array.from(items, (item) => item.webkitGetAsEntry());
    handle([...files], entries.filter((entry) => entry?.isDirectory) as FileSystemDirectoryEntry[]);
  });
}

/** Lists every file in a dropped folder and its subfolders. */
export async function listFilesUnder(folder: FileSystemDirectoryEntry, prefix = ''): Promise<ChosenFile[]> {
  const reader = folder.createReader();
  const found: ChosenFile[][] = [];
  // `readEntries` gives about a hundred entries at a time, and an empty list at the end.
  for (let entries; (entries = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader))).length > 0;) {
    for (const entry of entries) {
      const path = prefix + entry.name;
      if (entry.isDirectory) found.push(await listFilesUnder(entry as FileSystemDirectoryEntry, `${path}/`));
      else found.push([{ path, file: await new Promise<File>((entry as FileSystemFileEntry).file.bind(entry)) }]);
    }
  }
  return found.flat();
}
