import { hash } from 'node:crypto';
import { replaceFile } from '../../files/files.js';
import { readPage } from '../../service/http/page.js';
import { print } from '../../terminal/output.js';

export async function savePage({ out }: { out: string }): Promise<void> {
  const page = await readPage();
  await replaceFile(out, page);
  print(`Saved ${out}, with the SHA-256 ${hash('sha256', page)}.`);
}
