import { hash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { writeFiles } from '../../../dist/src/evidence/folder.js';
import { runTests } from '../../../dist/src/evidence/test-runner.js';
import { fullOnly } from '../../runner/modes.js';
import { fileOf, refuses } from '../../support/cli.js';
import { ANCHORLOG, anchorlog, launch, output, ROOT, run, scratch, until } from '../../support/commands.js';
import { entry, member } from '../../support/hosted.js';
import { call, startStack } from '../../support/servers.js';

async function evidence(args = [], { program = ANCHORLOG, env } = {}) {
  const [folder, temporary] = [join(scratch(), 'a package'), scratch()];
  const ended = await run(program, ['evidence', folder, ...args], { env: { ...env, TMPDIR: temporary } });
  const read = (path) => readFileSync(join(folder, path), 'utf8');
  const json = JSON.parse(read('evidence.json'));
  const tests = [...json.tests.negative, ...json.tests.cross_tenant];
  const idsOf = (wanted) => tests.filter(({ status }) => status === wanted).map(({ id }) => id);
  return { ...ended, folder, read, json, tests, idsOf, leftBehind: readdirSync(temporary) };
}

/** A copy of the built package, to be broken. */
function copyOfRelease() {
  const root = scratch();
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  function edit(path, sound, broken) {
    const code = readFileSync(join(root, 'dist', path), 'utf8');
    if (!code.includes(sound)) throw new Error(`${path} no longer has ${sound}`);
    writeFileSync(join(root, 'dist', path), code.replace(sound, broken));
  }
  return { root, edit, program: join(root, 'dist/src/cli/main.js') };
}

let soundDigest;

t.test('a package for a running log', async (t) => {
  const stack = await startStack(t);
  const { log } = stack;
  const writer = await member(log, { scopes: ['append', 'admin'] });
  await writer.appendNhe('secret-chain', entry({ content: 'secret reasoning' }));
  await writer.settings({ content_retention_seconds: 90 * 86_400 });
  const config = fileOf(JSON.stringify({ version: 1, tools: { pay: { consequence: 'transfer' } } }));
  const coverage = await output(anchorlog(['mcp', '--chain', 'tools', '--config', config, '--coverage']));
  const treeOf = async () => (await call(`${log.url}/checkpoint`)).text.split('\n\n')[0];
  const before = await treeOf();

  const args = ['--log-dir', log.folder, '--tenant', 'acme', '--coverage', fileOf(coverage), '--json'];
  const made = await evidence(args, { env: stack.env });
  const { folder, json, read, tests } = made;
  soundDigest = json.release.code_sha256;
  t.same([made.code, made.stderr, made.leftBehind, JSON.parse(made.stdout)], [0, '', [], json]);
  t.equal(await treeOf(), before, 'the real log got nothing, though the environment names it');
  t.hasStrict(json, { format: 'anchorlog/evidence/v1', summary: { result: 'passed', passed: 22 } });
  t.same([json.tests.negative.length, json.gaps, json.coverage], [8, [], [JSON.parse(coverage)]]);
  for (const { id, checks } of tests) t.same(new Set(checks.map(({ role }) => role)).size, 2, `${id} has a control`);
  for (const words of ['All 22 tests passed', 'claims no compliance', log.vkey, '| 90 days |', '| `pay` |']) {
    t.match(read('index.md'), words);
  }

  const paths = readdirSync(folder, { recursive: true }).filter((path) => /\.|policy|SUMS/.test(path));
  await t.test('has no secret and no record of that log', async (t) => {
    const field = (file, name) => JSON.parse(readFileSync(join(log.folder, file), 'utf8'))[name];
    const all = paths.map(read).join('\n');
    const secrets = [field('log.key', 'seed'), field('master.key', 'key'), field('control.json', 'secret')];
    secrets.push(field('config.json', 'operator_token_sha256'), 'alog1_', 'secret-chain', 'secret reason', log.folder);
    for (const secret of secrets) t.notOk(all.includes(secret), secret.slice(0, 6));
  });

  await t.test('lists the digest of each file, and of the code', async (t) => {
    const sums = Object.fromEntries(paths.map((path) => [path, hash('sha256', readFileSync(join(folder, path)))]));
    const listed = (names) => names.map((name) => `${sums[name]}  ${name}`).sort();
    const others = paths.filter((path) => path !== 'SHA256SUMS');
    t.same(read('SHA256SUMS').trim().split('\n').sort(), listed(others));
    t.same(
      Object.entries(json.files)
        .map(([name, digest]) => `${digest}  ${name}`)
        .sort(),
      listed(others.filter((path) => path !== 'evidence.json')),
    );
    t.equal(json.release.code_sha256, sums['release/code.sha256']);
    const verifier = 'dist/proofs/verdict/decide.js';
    t.match(read('release/code.sha256'), `${hash('sha256', readFileSync(join(ROOT, verifier)))}  ${verifier}\n`);
    for (const [name, direct] of Object.entries({ level: true, 'classic-level': false })) {
      const { version } = JSON.parse(readFileSync(join(ROOT, 'node_modules', name, 'package.json'), 'utf8'));
      t.same(
        json.release.dependencies.find((one) => one.name === name),
        { name, version, direct },
      );
    }
    const example = JSON.parse(read('schemas/aat-ref-1.example.json'));
    t.equal(hash('sha512', read('schemas/aat-ref-1.example.hashed')), example.hash);
  });

  await t.test('has commands that give its reports again, and links that lead somewhere', async (t) => {
    const checks = tests.flatMap((test) => test.checks).filter(({ command }) => command);
    const reports = new Map(checks.map(({ command, report }) => [command, report]));
    t.equal(reports.size, 17);
    for (const [command, report] of reports) {
      t.match(read('tests.md'), `\n${command}\n`);
      const { stdout } = await anchorlog(command.split(' ').slice(1), { cwd: folder });
      const [again, saved] = [JSON.parse(stdout), JSON.parse(read(report))];
      t.ok(saved.checked_at <= again.checked_at);
      t.same({ ...again, checked_at: saved.checked_at }, saved, command);
    }
    for (const [, path] of (read('index.md') + read('tests.md')).matchAll(/\]\(([^)#]*)/g)) {
      t.ok(existsSync(join(folder, path)), path);
    }
  });
});

t.test('a release with holes in it fails, each in its own test', fullOnly, async (t) => {
  const { edit, program } = copyOfRelease();
  edit('proofs/profiles/aat.js', "this.#fail('digest-mismatch',", 'void (');
  edit(
    'src/records/http/content-routes.js',
    'getPublishedChain(host, grant.tenant,',
    "getPublishedChain(host, 'owner',",
  );
  edit('src/log/auth/tokens.js', 'if (grant.revoked_at)', 'if (false)');
  const { code, stdout, json, read, idsOf } = await evidence([], { program });
  t.equal(code, 1);
  t.same(idsOf('failed'), ['1-edit-a-field', 'read-content', 'revoked-reviewer']);
  t.same(json.summary, { result: 'failed', passed: 19, failed: 3, not_run: 0 });
  t.match(stdout, /^FAILED: of 22 tests, 3 failed.*\n {2}failed: 1-edit-a-field\n/);
  t.match(read('index.md'), /^\*\*FAILED: of 22 tests, 3 failed/m);
  t.match(
    read('index.md'),
    /^\| \[Edit a field\].* \*\*FAILED\*\* .*expected .*digest-mismatch.* saw .*link-mismatch/m,
  );
  t.not(json.release.code_sha256, soundDigest);
});

t.test('with a witness that cannot start, no test is shown as passed', fullOnly, async (t) => {
  const { root, program } = copyOfRelease();
  rmSync(join(root, 'dist/witness/serve.js'));
  const { code, json, read, tests, idsOf, leftBehind } = await evidence([], { program });
  t.same([code, idsOf('not-run').length, leftBehind], [3, 22, []]);
  t.same(json.summary, { result: 'incomplete', passed: 0, failed: 0, not_run: 22 });
  t.match(tests[0].cause, /^the witness: /);
  t.notMatch(read('index.md') + read('tests.md'), /\| passed|: passed|tests passed/);
  t.equal(read('index.md').match(/\| \*\*NOT RUN\*\* \|/g).length, 22);
  t.match(read('index.md'), 'No sample export could be made');
  t.match(json, { deployment: null, gaps: [{ why: /^Not given/ }, { what: /coverage map/, why: /^Not given/ }] });
});

t.test('a test passes only if it has run to its end, with a control and an attack', async (t) => {
  const [good, bad] = [true, false].map((ok) => (role) => (trial) => trial[role]('x', { ok: true }, { ok }));
  const stop = () => Promise.reject(new Error('gone'));
  for (const [steps, status] of [
    [[good('control'), good('attack')], 'passed'],
    [[bad('control'), good('attack')], 'failed'],
    [[good('control'), bad('attack'), stop], 'failed'],
    [[good('control'), good('attack'), stop], 'not-run'],
    [[good('attack')], 'not-run'],
    [[], 'not-run'],
  ]) {
    const test = { run: (trial) => Promise.all(steps.map((step) => step(trial))) };
    t.match(await runTests([test], Promise.resolve()), [{ status }]);
  }
});

t.test('a wrong call writes nothing', async (t) => {
  const [taken, fresh] = [scratch(), join(scratch(), 'new')];
  writeFileSync(join(taken, '.hidden'), 'mine');
  for (const [args, cause] of [
    [[taken], /is not an empty folder/],
    [[fileOf('mine')], /cannot make the folder/],
    [[fresh, '--log-dir', taken], /cannot find a log's log\.key/],
    [[fresh, '--tenant', 'acme'], /go with --log-dir/],
    [
      [fresh, '--coverage', fileOf('{"version": 1, "tools": {}}')],
      /"format" in the file is wrong: expected "anchorlog/,
    ],
  ]) {
    refuses(t, await anchorlog(['evidence', ...args]), cause);
  }
  t.same([readdirSync(taken), existsSync(fresh)], [['.hidden'], false]);
});

t.test('half a package is not left behind', async (t) => {
  const folder = join(scratch(), 'out');
  const files = new Map(['a/b/c', 'd', 'x'.repeat(300)].map((name) => [name, 'text']));
  await t.rejects(writeFiles(folder, files), /cannot write .*name too long/);
  t.same(readdirSync(folder), []);
});

t.test('Ctrl-C leaves no package and no scratch log', fullOnly, async (t) => {
  const [folder, temporary] = [join(scratch(), 'out'), scratch()];
  mkdirSync(folder);
  const child = launch(ANCHORLOG, ['evidence', folder], { env: { TMPDIR: temporary } });
  const ended = new Promise((resolve) => child.on('close', resolve));
  await until(() => readdirSync(temporary).length > 0, 'the scratch folder');
  child.kill('SIGINT');
  t.same([await ended, readdirSync(folder), readdirSync(temporary)], [2, [], []]);
});
