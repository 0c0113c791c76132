// A folder as one file, which no checkout can change and no ignore rule can thin out.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';

export function pack(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return gzipSync(JSON.stringify(paths.sort().map((path) => [path, readFileSync(join(folder, path), 'base64')])));
}

export function unpack(packed, folder) {
  for (const [path, content] of JSON.parse(gunzipSync(packed))) {
    mkdirSync(dirname(join(folder, path)), { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, path), content, { encoding: 'base64', mode: 0o600 });
  }
}
