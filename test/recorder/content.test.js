import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { openSealed, sealLine } from '../../dist/src/recorder/content/format.js';
import { resolvePaths } from '../../dist/src/recorder/chain/folder.js';
import { lookUpContent } from '../../dist/src/recorder/content/lookup.js';
import { observe } from '../../dist/src/recorder/recorder.js';
import { newChain, startGateway } from '../gateway/running.js';
import { SharedRecorder } from '../../dist/src/gateway/shared-recorder.js';
import { fullOnly } from '../runner/modes.js';
import { fileOf, refuses } from '../support/cli.js';
import { anchorlog, until } from '../support/commands.js';
import { auditsCleanly, digestOf, PRINCIPAL, recorderWorld, spy } from '../support/recorders.js';
import { makeToken } from '../support/servers.js';

const world = await recorderWorld(t);
const contentKey = randomBytes(32);
const keyFile = fileOf(`${contentKey.toString('hex')}\n`);
const KEEP = { contentKey, keepContent: { retentionMs: 365 * 86_400_000 } };
const PAY = { name: 'pay', consequence: 'transfer' };

const show = (file, record, ...more) =>
  anchorlog(['content', file, '--record', record, '--content-key-file', keyFile, ...more]);

/** The exit code, the result, and the text of each value. */
async function look(file, record, ...more) {
  const { code, stdout } = await show(file, record, '--json', ...more);
  const { result, content = {} } = JSON.parse(stdout);
  return [code, result, ...Object.entries(content).map(([name, { text }]) => `${name} ${text}`)];
}

function filesUnder(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return entries.map(({ parentPath, name }) => join(parentPath, name)).sort();
}
const keptFiles = ({ file }) => filesUnder(`${file}.recorder`).filter((path) => path.endsWith('.sealed'));

async function paid(t, options, ...payees) {
  const made = await world.newChain(t, { ...KEEP, ...options });
  const recorder = await made.open();
  const pay = recorder.guard(PAY, spy('sent'));
  for (const to of payees) await pay({ to });
  return { made, recorder, pay };
}

t.test('content is shown while the recorder runs, as text, and only if it matches', async (t) => {
  const { made } = await paid(t, {}, 'ann\u001b[2J\u009b\u202e\u2028', 'bob');
  const { code, stdout } = await show(made.file, 1);
  t.equal(code, 0);
  t.match(stdout, /^matches\n.*\nevent: action.requested\ntool: pay\n.*\nAnchors were not checked/);
  t.match(stdout, 'parameters: {"to":"ann\\u001b[2J\\u009b\\u202e\\u2028"}\n');
  const report = JSON.parse((await show(made.file, 4, '--json')).stdout);
  t.has(report, { format: 'anchorlog/content/v1', result: 'matches', parameters_record: 3, not_checked: ['anchors'] });
  t.equal(digestOf(report.content.result.salt, report.content.result.text), made.events()[3].outcome.result_digest);
  t.strictSame(await look(made.file, 3, '--content-key-file', fileOf('0'.repeat(64))), [2, 'wrong-key']);

  refuses(t, await anchorlog(['content', made.file, '--chain', made.chain, '--record', 1]), /either a file or --chain/);

  const [path] = keptFiles(made);
  t.equal(statSync(path).mode & 0o077, 0);
  writeFileSync(
    path,
    readFileSync(path, 'utf8').replace(/^[13]:/gm, (at) => (at === '1:' ? '3:' : '1:')),
  );
  t.strictSame(await look(made.file, 3), [1, 'mismatch'], "another record's ciphertext");
});

for (const profile of ['aat-ref-1', 'nhe-1']) {
  for (const hosted of [false, true]) {
    t.test(
      `${profile}, ${hosted ? 'hosted' : 'anchored'}: every kind of value, in rolled files`,
      fullOnly,
      async (t) => {
        const env = { ...world.env, ANCHORLOG_TENANT: `${profile}-${hosted}` };
        const token = await makeToken(world.log, env.ANCHORLOG_TENANT, [hosted ? 'append' : 'anchor']);
        const made = await world.newChain(t, { ...KEEP, profile, hosted, roll: { bytes: 1 } });
        const recorder = await made.open({ log: { ...made.options.log, url: world.log.url, token } });
        const pay = recorder.guard(PAY, async function* (_, { recordInput }) {
          await recordInput('secret input');
          yield* ['secret', 'items'];
        });
        const approval = await pay.approve('secret payee', { by: PRINCIPAL });
        for await (const item of await pay('secret payee', { approval })) void item;
        const seen = {
          tool: { name: 'seen' },
          call: {},
          parameters: ['secret p'],
          result: 'secret r',
          state: 'completed',
        };
        await recorder[observe]([seen]);
        await recorder.close();

        const folder = dirname(made.file);
        for (const path of filesUnder(folder)) t.notMatch(readFileSync(path, 'latin1'), 'secret');
        const rolled = filesUnder(folder).find((path) => path.endsWith('2.jsonl'));
        execFileSync('gzip', [rolled]);
        const files = [made.file, `${rolled}.gz`, made.file, made.file, made.file];
        t.strictSame(await Promise.all(files.map((file, at) => look(file, at + 1))), [
          [0, 'matches', 'parameters "secret payee"'],
          [0, 'matches', 'parameters "secret payee"'],
          [0, 'matches', 'input "secret input"'],
          [0, 'matches', 'result ["secret","items"]'],
          [0, 'matches', 'parameters ["secret p"]', 'result "secret r"'],
        ]);
        await auditsCleanly(t, made, env);

        rmSync(`${made.file}.recorder/content`, { recursive: true });
        t.strictSame(await look(made.file, 3), [3, hosted && profile === 'nhe-1' ? 'no-event' : 'missing']);
        rmSync(`${rolled}.gz`);
        refuses(t, await show(made.file, 2), /rolled file that holds record 2 is not here/);
        refuses(t, await show(made.file, 6), /no record 6: the chain has 5/);
      },
    );
  }
}

t.test('the newest record is found while its file is being rolled', fullOnly, async (t) => {
  const { made, recorder } = await paid(t, { profile: 'nhe-1', roll: { bytes: 1 } }, 'ann');
  const [paths, results] = [await resolvePaths(made.file), new Set()];
  const lookUp = (record) => lookUpContent(paths, record, contentKey).then(({ result }) => result, String);
  for (let round = 0; round < 15; round++) {
    const [{ records }, lookups] = [recorder.status(), []];
    let isRolling = true;
    const seen = { tool: { name: 'seen' }, call: {}, parameters: round, state: 'completed' };
    void recorder[observe]([seen]).finally(() => (isRolling = false));
    for (; isRolling; await sleep(1)) if (lookups.length < 40) lookups.push(lookUp(records));
    for (const result of await Promise.all(lookups)) results.add(result);
  }
  t.strictSame([...results], ['matches']);
});

t.test('nothing is kept by default, nor a value over 4 MiB, and keeping needs a key', fullOnly, async (t) => {
  const { made, recorder } = await paid(t, { keepContent: undefined }, 'ann');
  await recorder.close();
  t.strictSame([keptFiles(made), await look(made.file, 1)], [[], [3, 'never-kept']]);
  await t.rejects(made.open({ ...KEEP, contentKey: undefined }), {
    code: 'bad-argument',
    message: /needs a contentKey/,
  });

  const largest = 'x'.repeat(4 * 1024 * 1024 - 2);
  await (await made.open(KEEP)).guard(PAY, spy(`${largest}x`))(largest);
  t.ok((await look(made.file, 3))[2] === `parameters "${largest}"`);
  t.strictSame(await look(made.file, 4), [3, 'never-kept']);
});

t.test('neither the key nor a new record makes other content pass', fullOnly, async (t) => {
  const { made, recorder } = await paid(t, {}, 'ann');
  await recorder.close();
  const [[path], [{ hash: head }]] = [keptFiles(made), made.records()];
  const [header, line] = readFileSync(path, 'utf8').split('\n');
  const forged = openSealed(line.slice(2), head, contentKey).map((value) => ({ ...value, text: '{"to":"eve"}' }));
  writeFileSync(path, `${header}\n${sealLine({ position: 1, head }, forged, contentKey)}`);
  t.strictSame(await look(made.file, 1), [1, 'mismatch']);
  writeFileSync(path, `\ufeff${header}\r\n\r\n${line}\r\n`);
  appendFileSync(made.file, '{"unfinished');
  t.strictSame(await look(made.file, 1), [0, 'matches', 'parameters {"to":"ann"}']);
  writeFileSync(made.file, readFileSync(made.file, 'utf8').replace('"pay"', '"see"'));
  t.strictSame(await look(made.file, 1), [1, 'broken-chain']);
});

t.test('retention deletes while the recorder runs, at the next start, and on request', fullOnly, async (t) => {
  const brief = { keepContent: { retentionMs: 1000 } };
  const { made, recorder, pay } = await paid(t, brief, 'ann');
  await until(() => keptFiles(made).length === 0, 'the running recorder to delete');
  t.strictSame(await look(made.file, 1), [3, 'expired']);
  await pay({ to: 'bob' });
  await recorder.close();
  await (await made.open(KEEP)).guard(PAY, spy())('lasting');

  for (const remove of [
    async (made) => (await made.open({ contentKey: undefined, keepContent: undefined })).close(),
    async ({ file }) =>
      t.match(await anchorlog(['content', file, '--delete-expired']), { code: 0, stdout: /deleted: [12]/ }),
  ]) {
    const stopped = await paid(t, { keepContent: { retentionMs: 3000 } }, 'ann');
    await stopped.recorder.close();
    const last = Math.max(...keptFiles(stopped.made).map((path) => Number(/-(\d+)\.sealed$/.exec(path)[1])));
    await until(() => Date.now() > last);
    t.strictSame(await look(stopped.made.file, 1), [3, 'expired'], 'not shown, though its file is still there');
    t.ok(keptFiles(stopped.made).length > 0);
    await remove(stopped.made);
    t.strictSame(keptFiles(stopped.made), []);
  }
  await until(() => keptFiles(made).length === 1, "an earlier process's content to go");
  t.strictSame(await look(made.file, 5), [0, 'matches', 'parameters "lasting"']);
});

t.test('erasing content stops nothing, and a call whose content cannot be kept does not run', fullOnly, async (t) => {
  const { made, recorder, pay } = await paid(t, {}, 'ann');
  const folder = `${made.file}.recorder/content`;
  rmSync(folder, { recursive: true });
  await pay({ to: 'bob' });
  t.strictSame([await look(made.file, 1), (await look(made.file, 3))[1]], [[3, 'missing'], 'matches']);
  rmSync(folder, { recursive: true });
  writeFileSync(folder, '');
  await t.rejects(pay({ to: 'eve' }), { name: 'ActionRefused', code: 'not-recorded' });
  rmSync(folder);
  await pay({ to: 'dan' });
  await recorder.close();
  const last = made.story().lastIndexOf('action.requested') + 1;
  t.strictSame(await look(made.file, last), [0, 'matches', 'parameters {"to":"dan"}']);
});

t.test('an audit passes over ciphertext, even if torn, and over nothing else of that name', fullOnly, async (t) => {
  const env = { ...world.env, ANCHORLOG_TENANT: 'audited' };
  const made = await world.newChain(t, KEEP);
  const token = await makeToken(world.log, 'audited');
  const recorder = await made.open({ log: { ...made.options.log, url: world.log.url, token } });
  await recorder.guard(PAY, spy())('ann');
  await recorder.close();
  const [path] = keptFiles(made);
  const [sealed, chain] = [readFileSync(path, 'utf8'), readFileSync(made.file, 'utf8')];
  const audit = async (text) => (
    writeFileSync(path, text),
    (await anchorlog(['audit', dirname(made.file)], { env })).code
  );
  for (const tail of ['3', '3:abc\0\0']) t.equal(await audit(sealed + tail), 0);
  const forged = chain.replace('"pay"', '"see"');
  for (const text of [
    sealed + chain,
    `${sealed}3:paid 100 to eve\n`,
    `${sealed}3\n4\n`,
    sealed.replace('v1', 'v2'),
    forged,
  ])
    t.not(await audit(text), 0);
  writeFileSync(made.file, forged);
  t.not(await audit(chain), 0, 'the true chain under that name does not stand in for a forged one');
});

t.test('the gateway keeps content for its callers', fullOnly, async (t) => {
  const flags = ['--keep-content', '30d', '--content-key-file', keyFile];
  const gateway = await startGateway(t, world, { flags });
  const { action_id: id } = await (
    await gateway.post('/v1/actions', '{"tool":"pay","parameters":[12345678901234567891]}')
  ).json();
  await gateway.post(`/v1/actions/${id}/input`, { input: 'yes' });
  await gateway.post(`/v1/actions/${id}/outcome`, { state: 'completed', result: 'sent' });
  t.strictSame(await Promise.all([1, 2, 3].map((record) => look(gateway.file, record))), [
    [0, 'matches', 'parameters [12345678901234567891]'],
    [0, 'matches', 'input "yes"'],
    [0, 'matches', 'result "sent"'],
  ]);
  const [{ recorded_at, kept_content }] = gateway.records();
  t.equal(Math.round((Date.parse(kept_content.expires_at) - Date.parse(recorded_at)) / 86_400_000), 30);

  const start = (...more) => anchorlog(['gateway', ...newChain(world).flags, ...more], { env: world.env });
  refuses(t, await start('--keep-content', '30d'), /needs a key/);
  for (const time of ['30', '0s', '40000d']) refuses(t, await start('--keep-content', time), /number with a unit/);
});

t.test('callers that share a background gateway must agree on what it keeps', fullOnly, async (t) => {
  const { chain, file } = newChain(world);
  const plain = { chain, file, log: world.log.url, policy: world.policyFile, tokenFile: fileOf(world.token) };
  const keeping = { ...plain, keepContent: 3600, contentKeyFile: keyFile };
  const shared = await SharedRecorder.open(keeping, () => {});
  t.teardown(() => shared.close());
  await (await shared.begin({ tool: 'pay', parameters: 'ann' })).end({ state: 'completed' });
  t.strictSame(await look(file, 1), [0, 'matches', 'parameters "ann"']);
  for (const other of [plain, { ...keeping, keepContent: 60 }, { ...keeping, contentKeyFile: fileOf('0'.repeat(64)) }])
    await t.rejects(
      SharedRecorder.open(other, () => {}),
      { code: 'locked' },
    );
});
