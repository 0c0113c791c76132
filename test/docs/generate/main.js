// `npm run docs` writes the pages of the manual that are made from the code.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generatePages } from './pages.js';

for (const [path, text] of generatePages()) {
  writeFileSync(join(import.meta.dirname, '../../..', path), text);
  console.log(path);
}
