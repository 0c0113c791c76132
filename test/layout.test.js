// The rules of docs/internals/architecture.md that ESLint, which sees one file at a time, cannot check.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import t from 'tap';
import ts from 'typescript';
import { ROOT } from './support/commands.js';

const filesIn = (...folders) =>
  folders
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(ROOT, join(parentPath, name)))
    .filter((file) => !/\/(__pycache__|\.mypy_cache|\.ruff_cache|\.venv)\//.test(file));
const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const SOURCE = filesIn('proofs', 'src', 'witness').filter((file) => file.endsWith('.ts'));
const PYTHON = filesIn('src').filter((file) => file.endsWith('.py'));

function byFolder(files) {
  const folders = new Map(files.map((file) => [dirname(file), []]));
  for (const file of files) folders.get(dirname(file)).push(file);
  return [...folders];
}

/** The first circle that it finds, as a list of files. Imports of types count too. */
function findCircle(files, importsOf) {
  const cleared = new Set();
  function visit(file, path) {
    if (path.includes(file)) return path.slice(path.indexOf(file));
    if (cleared.has(file)) return undefined;
    for (const next of importsOf(file)) {
      const circle = visit(next, [...path, file]);
      if (circle) return circle;
    }
    cleared.add(file);
  }
  return files.map((file) => visit(file, [])).find(Boolean);
}

t.test('no files import each other in a circle', async (t) => {
  const importsOf = (file) =>
    ts
      .preProcessFile(read(file))
      .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
      .map(({ fileName }) => join(dirname(file), fileName).replace(/\.js$/, '.ts'));
  t.equal(findCircle(SOURCE, importsOf), undefined);
  const withCircle = (file) => (file === 'proofs/errors.ts' ? ['proofs/index.ts'] : importsOf(file));
  t.ok(findCircle(SOURCE, withCircle).includes('proofs/errors.ts'), 'one would be found');
});

t.test('no folder has more than 25 files', async (t) => {
  const files = filesIn('proofs', 'src', 'witness', 'test', 'docs');
  t.strictSame(
    byFolder(files).flatMap(([folder, { length }]) => (length > 25 ? folder : [])),
    [],
  );
});

t.test('one file in each folder says what the folder does', async (t) => {
  const mainFiles = (files) => files.filter((file) => /^(\/\/|#) This folder /m.test(read(file)));
  t.strictSame(
    byFolder([...SOURCE, ...PYTHON]).flatMap(([folder, files]) => (mainFiles(files).length === 1 ? [] : folder)),
    [],
  );
});
