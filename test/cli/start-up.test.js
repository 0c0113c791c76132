// Start-up time follows from what is loaded. `npm run bench -- --only commands` measures the time itself.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ANCHORLOG, ROOT, run, scratch, WITNESS } from '../support/commands.js';

/** The files of ours and the packages that a call loads, as V8's coverage lists them. */
async function loadedBy(program, ...args) {
  const folder = scratch();
  await run(program, args, { env: { NODE_V8_COVERAGE: folder } });
  const { result } = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0]), 'utf8'));
  const urls = result.map(({ url }) => url).filter((url) => url.startsWith('file:'));
  const packages = new Set(urls.flatMap((url) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(url)?.[1] ?? []));
  const files = urls.filter((url) => !url.includes('node_modules')).map((url) => url.split('/dist/')[1]);
  return { packages: [...packages], files };
}

t.test('the version and the help load no library but the parser of arguments', async (t) => {
  for (const call of [
    [ANCHORLOG, '--version'],
    [ANCHORLOG, 'verify', '--help'],
    [WITNESS, '--help'],
  ]) {
    const { packages, files } = await loadedBy(...call);
    t.strictSame(packages, ['commander']);
    t.ok(files.length <= 25, `${files.length} files of ours`);
  }
});

t.test('a command loads no other, and no server', async (t) => {
  const { packages, files } = await loadedBy(ANCHORLOG, 'verify', join(ROOT, 'vectors/sample.jsonl'));
  t.ok(files.includes('src/cli/check/verify.js'));
  t.strictSame(
    files.filter((file) => /^src\/(log|service\/http|writer|recorder\/recorder|cli\/check\/audit)\b/.test(file)),
    [],
  );
  t.strictSame(
    packages.filter((name) => ['express', 'level', 'zod', 'pino', 'pg', 'pako'].includes(name)),
    [],
  );
});
