// `npm run decision-size` prints the files and lines of ours that the decision on one chain imports, and what wraps it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT } from '../support/commands.js';

const DECISION = ['statements', 'chain-state', 'decide'].map((name) => `proofs/verdict/${name}.ts`);
const WRAPPERS = {
  'Reading a policy and a bundle': ['proofs/tlog/policy-text.ts', 'proofs/options.ts'],
  'A scan or a roster in place of a status': 'proofs/verdict/query.ts',
  'A signed head': 'proofs/authorship/check.ts',
  'A folder': 'proofs/verdict/folder/audit.ts',
};

/** An import of types alone brings no code, and is left out. `#hash` and `#ml-dsa` count as in a browser. */
async function importsOf(...entryPoints) {
  const alias = { '#hash': './proofs/portable-hash.ts', '#ml-dsa': './proofs/portable-ml-dsa.ts' };
  const ours = {
    name: 'ours',
    setup: (bundler) => bundler.onResolve({ filter: /^#/ }, ({ path }) => ({ path: join(ROOT, alias[path]) })),
  };
  const options = {
    absWorkingDir: ROOT,
    bundle: true,
    write: false,
    metafile: true,
    packages: 'external',
    plugins: [ours],
  };
  return Object.keys((await build({ ...options, entryPoints, outdir: 'unwritten' })).metafile.inputs).sort();
}

const linesOf = (path) => readFileSync(join(ROOT, path), 'utf8').split('\n').length - 1;
const sizeOf = (paths) => `${paths.length} files, ${paths.reduce((sum, path) => sum + linesOf(path), 0)} lines`;

const core = await importsOf(...DECISION);
for (const path of core) console.log(`${String(linesOf(path)).padStart(5)}  ${path}`);
const rules = core.filter((path) => path.startsWith('proofs/verdict/'));
console.log(`\nOne chain: ${sizeOf(core)}, of which proofs/verdict has ${sizeOf(rules)}`);
const seen = new Set(core);
for (const [name, entry] of Object.entries(WRAPPERS)) {
  const added = (await importsOf(...[entry].flat())).filter((path) => !seen.has(path));
  for (const path of added) seen.add(path);
  console.log(`${name} adds ${sizeOf(added)}`);
}
