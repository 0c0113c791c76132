import type { PlacedFile } from './jobs/files.js';

const holdsFiles = ({ dataTransfer }: DragEvent): boolean => dataTransfer?.types.includes('Files') ?? false;

type Taker = (files: File[], folders: FileSystemDirectoryEntry[]) => void;

/** The innermost zone takes a drop. @param target what lights up. */
export function onDrop(zone: HTMLElement, take: Taker, target = zone): void {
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
    take([...files], entries.filter((entry) => entry?.isDirectory) as FileSystemDirectoryEntry[]);
  });
}

/** Every file in a dropped folder and below it. */
export async function filesUnder(folder: FileSystemDirectoryEntry, prefix = ''): Promise<PlacedFile[]> {
  const reader = folder.createReader();
  const found: PlacedFile[][] = [];
  // The entries come a hundred or so at a time.
  for (let entries; (entries = await new Promise<FileSystemEntry[]>(reader.readEntries.bind(reader))).length > 0;) {
    for (const entry of entries) {
      const path = prefix + entry.name;
      if (entry.isDirectory) found.push(await filesUnder(entry as FileSystemDirectoryEntry, `${path}/`));
      else found.push([{ path, file: await new Promise<File>((entry as FileSystemFileEntry).file.bind(entry)) }]);
    }
  }
  return found.flat();
}
