import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { digestList, sha256Hex, type Files } from './folder.js';

export const CODE_LIST_PATH = 'release/code.sha256';

const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
/** What the compiler leaves for its own use, and for editors. */
const NEVER_RUN = /\.(d\.ts|map|tsbuildinfo)$/;

interface Manifest {
  name: string;
  version: string;
  dependencies?: object;
  optionalDependencies?: object;
  peerDependencies?: object;
}

export interface Release {
  name: string;
  version: string;
  /** Of the list of digests at `CODE_LIST_PATH`. */
  code_sha256: string;
  node: string;
  openssl: string;
  platform: string;
  /** As installed, and not as asked for. `direct` is false for a dependency's own. */
  dependencies: { name: string; version: string; direct: boolean }[];
}

async function manifestIn(folder: string): Promise<Manifest> {
  return JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')) as Manifest;
}

async function installedCode(): Promise<Files> {
  const entries = await readdir(join(ROOT, 'dist'), { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => !entry.isDirectory() && !NEVER_RUN.test(entry.name))
    .map(({ parentPath, name }) => join(parentPath, name));
  const code: Files = new Map();
  for (const path of [join(ROOT, 'package.json'), ...paths]) {
    code.set(relative(ROOT, path).replaceAll(sep, '/'), await readFile(path));
  }
  return code;
}

/** Where Node would find it. A package need not export its package.json, so that cannot be resolved. */
async function packageFolder(name: string, from: string): Promise<string | undefined> {
  // With the suffix, a package that is named like one of Node's modules is looked for too.
  const places = createRequire(join(from, 'package.json')).resolve.paths(`${name}/package.json`) ?? [];
  const folder = places.map((place) => join(place, name)).find((path) => existsSync(join(path, 'package.json')));
  return folder && realpath(folder);
}

async function installedDependencies(): Promise<Release['dependencies']> {
  const found = new Map<string, Release['dependencies'][number]>();
  // The loop also visits what is added to the set meanwhile, and the direct ones first.
  const folders = new Set([ROOT]);
  for (const from of folders) {
    const { dependencies, optionalDependencies, peerDependencies } = await manifestIn(from);
    for (const wanted of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      const folder = await packageFolder(wanted, from);
      if (!folder || folders.has(folder)) continue;
      folders.add(folder);
      const { name, version } = await manifestIn(folder);
      const key = `${name} ${version}`;
      if (!found.has(key)) found.set(key, { name, version, direct: from === ROOT });
    }
  }
  return [...found.keys()].sort().map((key) => found.get(key)!);
}

export async function describeRelease(files: Files): Promise<Release> {
  const { name, version } = await manifestIn(ROOT);
  const list = digestList(await installedCode());
  files.set(CODE_LIST_PATH, list);
  return {
    ...{ name, version, code_sha256: sha256Hex(list) },
    ...{ node: process.versions.node, openssl: process.versions.openssl },
    platform: `${process.platform} ${process.arch}`,
    dependencies: await installedDependencies(),
  };
}
