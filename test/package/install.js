// Installs the package as its users do. It needs a package registry, so `npm test` leaves it out: run it with `node`.
import { execFile } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { jsonLines } from '../support/chains.js';
import { output, ROOT, run, scratch } from '../support/commands.js';
import { largeChain, runWatched } from '../cli/check/workers.js';

const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

/** Unlike `run`, this keeps the caller's npm settings. */
const tool = async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd })).stdout.trim();

const CONSUMER = `
import { AnchorlogError, Client, verifyChain, type Receipt, type Report } from 'anchorlog';
import { AnchorlogError as ProofsError, leafHash } from 'anchorlog/proofs';

export function anchor(client: Client, head: string): Promise<Receipt> {
  // @ts-expect-error This would pass if the types had decayed to "any".
  void client.anchor({ chain: 'c', profile: 'lines', length: '1', head, after: null });
  return client.anchor({ chain: 'c', profile: 'lines', length: 1, head, after: null });
}

const report: Report = await verifyChain([], {});
const hash: Uint8Array = leafHash(new Uint8Array());
console.log(report.reason, hash.length, AnchorlogError === ProofsError);
`;
const compilerOptions = { strict: true, module: 'nodenext', target: 'es2022', types: [], skipLibCheck: false };

const SOURCES = {
  async 'npm pack'() {
    const folder = scratch();
    await tool(ROOT, 'npm', 'pack', '--pack-destination', folder);
    return join(folder, `anchorlog-${version}.tgz`);
  },
  'a git URL': async () => `git+${pathToFileURL(ROOT)}#${await tool(ROOT, 'git', 'rev-parse', 'HEAD')}`,
};

t.setTimeout(0);
for (const [name, source] of Object.entries(SOURCES)) {
  t.test(`installed from ${name}`, { timeout: 600_000 }, async (t) => {
    const cwd = scratch();
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
    await tool(cwd, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', await source());
    t.notOk(existsSync(join(cwd, 'node_modules/anchorlog/test')), 'the tests are left out');

    const command = (bin, ...args) => output(run(join(cwd, 'node_modules/.bin', bin), args, { cwd }));
    t.equal(await command('anchorlog', '--version'), version);
    t.match(await command('anchorlog', 'demo'), /verified[^]*failed: truncated[^]*failed: replaced/);
    t.match(await command('anchorlog-witness', 'init', 'w', '--name', 'w.example.org'), /^w\.example\.org\+/);

    writeFileSync(join(cwd, 'large.jsonl'), jsonLines(largeChain()));
    const large = await runWatched('node_modules/.bin/anchorlog', ['verify', 'large.jsonl', '--threads', 2], { cwd });
    t.match(large, { code: 3, stdout: /1,200 read/ });
    t.ok(large.prepared > 0, 'its worker threads start');

    t.match(await command('anchorlog', 'evidence', 'evidence'), /^All \d+ tests passed/);
    const { release } = JSON.parse(readFileSync(join(cwd, 'evidence/evidence.json'), 'utf8'));
    const zod = JSON.parse(readFileSync(join(cwd, 'node_modules/zod/package.json'), 'utf8'));
    t.match(
      release.dependencies.find(({ name }) => name === 'zod'),
      { version: zod.version, direct: true },
    );
    const check = ['--check', '--strict', '--quiet', join(cwd, 'evidence/release/code.sha256')];
    t.equal(await tool(join(cwd, 'node_modules/anchorlog'), 'sha256sum', ...check), '', 'it names the installed code');

    writeFileSync(join(cwd, 'consumer.ts'), CONSUMER);
    writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['consumer.ts'] }));
    t.same(await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }), { code: 0, stdout: '', stderr: '' });
    t.equal(await output(run(join(cwd, 'consumer.js'), [], { cwd })), 'no-policy 32 true');
  });
}
