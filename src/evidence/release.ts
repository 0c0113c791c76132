import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { digestList, sha256Hex, type PackageFiles } from './folder.js';

export const CODE_LIST_PATH = 'release/code.sha256';

const ROOT = fileURLToPath(new URL('../../../', import.meta.url));
/** Files that the compiler writes for itself and for editors. They never run, so the digest leaves them out. */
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
  /** The SHA-256 of the list of digests at `CODE_LIST_PATH`. */
  code_sha256: string;
  node: string;
  openssl: string;
  platform: string;
  /** The versions that are installed, not the ranges in package.json. `direct` is false for a transitive dependency. */
  dependencies: { name: string; version: string; direct: boolean }[];
}

async function readManifest(folder: string): Promise<Manifest> {
  return JSON.parse(await readFile(join(folder, 'package.json'), 'utf8')) as Manifest;
}

async function readInstalledCode(): Promise<PackageFiles> {
  const entries = await readdir(join(ROOT, 'dist'), { recursive: true, withFileTypes: true });
  const paths = entries
    .filter((entry) => !entry.isDirectory() && !NEVER_RUN.test(entry.name))
    .map(({ parentPath, name }) => join(parentPath, name));
  const code: PackageFiles = new Map();
  for (const path of [join(ROOT, 'package.json'), ...paths]) {
    code.set(relative(ROOT, path).replaceAll(sep, '/'), await readFile(path));
  }
  return code;
}

/**
 * Finds a package's folder along Node's search paths. `require.resolve` would not do, because a package need not export
 * its package.json.
 */
async function findPackageFolder(name: string, from: string): Promise<string | undefined> {
  // Without the suffix, a package with the name of a built-in module would get no search paths.
  const searchPaths = createRequire(join(from, 'package.json')).resolve.paths(`${name}/package.json`) ?? [];
  const folder = searchPaths.map((place) => join(place, name)).find((path) => existsSync(join(path, 'package.json')));
  return folder && realpath(folder);
}

async function installedDependencies(): Promise<Release['dependencies']> {
  const found = new Map<string, Release['dependencies'][number]>();
  // This is a breadth-first search: the loop also visits the folders that are added to the set while it runs.
  const folders = new Set([ROOT]);
  for (const from of folders) {
    const { dependencies, optionalDependencies, peerDependencies } = await readManifest(from);
    for (const wanted of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      const folder = await findPackageFolder(wanted, from);
      if (!folder || folders.has(folder)) continue;
      folders.add(folder);
      const { name, version } = await readManifest(folder);
      const key = `${name} ${version}`;
      if (!found.has(key)) found.set(key, { name, version, direct: from === ROOT });
    }
  }
  return [...found.keys()].sort().map((key) => found.get(key)!);
}

export async function describeRelease(files: PackageFiles): Promise<Release> {
  const { name, version } = await readManifest(ROOT);
  const list = digestList(await readInstalledCode());
  files.set(CODE_LIST_PATH, list);
  return {
    name,
    version,
    code_sha256: sha256Hex(list),
    node: process.versions.node,
    openssl: process.versions.openssl,
    platform: `${process.platform} ${process.arch}`,
    dependencies: await installedDependencies(),
  };
}
