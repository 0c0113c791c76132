// A chain in several files, of which the old ones may be gone, and the state that saves reading them.
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { reportOf } from '../support/cli.js';
import { timeText } from '../support/clocks.js';
import { anchorlog, scratch, until } from '../support/commands.js';
import { member, parseLines } from '../support/hosted.js';
import { PRINCIPAL, recorderWorld, spy } from '../support/recorders.js';

const world = await recorderWorld(t);
const PAY = { name: 'pay', consequence: 'transfer' };
const LOOK = { name: 'look', consequence: 'read', onFailure: { mode: 'degraded', owner: 'ops', deadlineMs: 600_000 } };
/** Every write starts a file. */
const ROLLING = { profile: 'nhe-1', roll: { bytes: 1 } };
const THOUGHT = { type: 'message', role: 'assistant', content: [{ type: 'thinking', thinking: 'a secret' }] };

const beside = ({ file }, pattern) =>
  readdirSync(dirname(file))
    .filter((name) => pattern.test(name))
    .sort()
    .map((name) => join(dirname(file), name));
const rolled = (made) => beside(made, /\d\.jsonl$/);
const statePath = ({ file }) => `${file}.recorder/state.json`;
const remove = (paths) => paths.forEach((path) => rmSync(path, { recursive: true }));
const expire = (paths) => remove(paths.flatMap((path) => [path, `${path}.recorder`]));
const edit = (path, from, to) => writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
function pack(path) {
  writeFileSync(`${path}.gz`, gzipSync(readFileSync(path)));
  rmSync(path);
}

async function session(made, work, options) {
  const recorder = await made.open(options);
  const result = await work(recorder.guard(PAY, spy()), recorder);
  await recorder.close();
  return result;
}
const payOnce = (made) => session(made, (pay) => pay(0));
const approve = (made) => session(made, (pay) => pay.approve(1, { by: PRINCIPAL }));
const use = (made, approval) => session(made, (pay) => pay(1, { approval }).catch(({ code }) => code));

t.test('a file is rolled by day, and by default never', async (t) => {
  const [made, realNow] = [await world.newChain(t), Date.now];
  t.teardown(() => (Date.now = realNow));
  const onDay = (day, roll) => {
    Date.now = () => Date.UTC(2020, 0, day, 12);
    return session(made, (pay) => pay(0), { roll });
  };
  await onDay(1);
  await onDay(2);
  await onDay(2, { daily: true, bytes: 1e6 });
  t.same(rolled(made), []);
  await onDay(3, { daily: true });
  t.same(
    rolled(made).map((path) => basename(path)),
    ['audit.000000000001-000000000006.jsonl'],
  );
  t.match(made.records(), { length: 2, 0: { sequence: 7 } });
  await t.rejects(made.open({ roll: { bytes: 0 } }), { code: 'bad-argument', message: /roll.bytes/ });
});

for (const options of [{ profile: 'aat-ref-1' }, {}, { hosted: true }]) {
  t.test(
    `${JSON.stringify(options)}: what is open outlives its file, and what is used stays used`,
    options.hosted ? {} : fullOnly,
    async (t) => {
      const made = await world.newChain(t, { ...ROLLING, ...options });
      const approval = await approve(made);
      const older = readFileSync(statePath(made));
      await payOnce(made);
      expire(rolled(made));
      t.equal(await use(made, approval), 'done');
      for (const state of [readFileSync(statePath(made)), older, older.toString().replace(/0/g, '1'), undefined]) {
        if (state) writeFileSync(statePath(made), state);
        else rmSync(statePath(made));
        t.equal(await use(made, approval), 'approval-invalid');
      }
    },
  );
}

t.test('an approval is not fresh again because the record of its use is gone', async (t) => {
  for (const lose of [expire, ([path]) => remove([`${path}.recorder`])]) {
    const made = await world.newChain(t, ROLLING);
    const approval = await approve(made);
    const older = readFileSync(statePath(made));
    await use(made, approval);
    await payOnce(made);
    lose(rolled(made).slice(1, 3));
    writeFileSync(statePath(made), older);
    t.equal(await use(made, approval), 'approval-invalid');
  }
});

t.test('opening reads only what is new, and still finds a file that was cut or changed', async (t) => {
  const made = await world.newChain(t);
  await payOnce(made);
  const [early, earlyState] = [readFileSync(made.file), readFileSync(statePath(made))];
  await payOnce(made);
  const asked = [];
  made.link.state = (real, { method, url }) => (method === 'GET' && asked.push(url), real);
  await session(made, () => {});
  t.same(
    asked.flatMap((url) => /anchors.*after=(\d+)/.exec(url)?.[1] ?? []),
    ['3', '4'],
  );

  const whole = readFileSync(made.file, 'utf8');
  edit(made.file, '"transfer"', '"transfeR"');
  await t.rejects(made.open(), { code: 'broken-chain', message: /at line 1/ });
  writeFileSync(made.file, whole.slice(early.length));
  await t.rejects(made.open(), { code: 'broken-chain' }, 'cut at its start');
  writeFileSync(made.file, early);
  writeFileSync(statePath(made), earlyState);
  await t.rejects(made.open(), { code: 'diverged', divergence: { reason: 'truncated' } }, 'restored with its state');

  writeFileSync(made.file, whole);
  await session(made, () => {});
  // A file that has grown looks like one that a crash left, so only `reconcile` reads its start.
  writeFileSync(made.file, `${whole.replace('"transfer"', '"transfeR"')}\n`);
  t.match(await session(made, (_, recorder) => recorder.reconcile()), { divergence: { record: 1 } });
});

t.test('a copy that went its own way diverges, however much it has rolled', fullOnly, async (t) => {
  const made = await world.newChain(t, ROLLING);
  await payOnce(made);
  const copy = { ...made, file: join(scratch(), 'audit.jsonl') };
  cpSync(dirname(made.file), dirname(copy.file), { recursive: true });
  await payOnce(made);
  const writeOffline = async () => {
    made.link.state = 'down';
    const approveTwice = async (pay) => [
      await pay.approve(1, { by: PRINCIPAL }),
      await pay.approve(2, { by: PRINCIPAL }),
    ];
    await session(made, approveTwice, { file: copy.file });
    made.link.state = 'up';
  };
  await writeOffline();
  await t.rejects(made.open({ file: copy.file }), { code: 'diverged', divergence: { reason: 'replaced' } });
  expire(rolled(copy));
  await t.rejects(made.open({ file: copy.file }), { code: 'diverged' }, 'by the link of its first record');
  await writeOffline();
  expire(rolled(copy));
  await t.rejects(made.open({ file: copy.file }), { code: 'broken-chain', message: /are gone/ });
  writeFileSync(made.file, '');
  await t.rejects(made.open(), { code: 'diverged', divergence: { reason: 'truncated' } });
  expire(rolled(made));
  await t.rejects(made.open(), { code: 'broken-chain' });
});

for (const hosted of [false, true]) {
  t.test(`${hosted ? 'hosted' : 'anchored'}: what an outage left in rolled files is sent`, fullOnly, async (t) => {
    const made = await world.newChain(t, { ...ROLLING, hosted });
    await payOnce(made);
    made.link.state = 'down';
    await session(made, async (_, recorder) => {
      await recorder.reasoning(THOUGHT);
      for (let call = 0; call < 2; call++) await recorder.guard(LOOK, spy())();
    });
    // An anchor needs only the head, while a hosted chain needs the records.
    expire(rolled(made).slice(0, hosted ? 2 : Infinity));
    t.equal(rolled(made).length > 1, hosted);
    rolled(made).forEach(pack);
    made.link.state = 'up';
    const env = { ...world.env, ANCHORLOG_TOKEN: made.options.log.token };
    const { code, stdout } = await anchorlog(['reconcile', made.file, '--json'], { env });
    t.match([code, JSON.parse(stdout)], [0, { records: 13, witnessed: 13, obligations: { length: 0 } }]);
    if (!hosted) return;
    t.match((await (await member(world.log)).content(made.chain, 4)).text, 'a secret');
    for (const folder of beside(made, /recorder$/))
      for (const name of readdirSync(folder).filter((one) => one.endsWith('.jsonl')))
        if (/secret|"text"/.test(readFileSync(join(folder, name), 'utf8'))) t.fail(`${folder}/${name} holds content`);
  });
}

t.test('a roll that stopped after any step is finished at the next start', fullOnly, async (t) => {
  const stopAfter = async (count) => {
    const made = await world.newChain(t, { profile: 'nhe-1' });
    await session(made, (_, recorder) => recorder.reasoning(THOUGHT));
    const approval = await approve(made);
    const [from, target] = [`${made.file}.recorder`, made.file.replace('.jsonl', '.000000000001-000000000002.jsonl')];
    const move = (name) => () => renameSync(join(from, name), join(`${target}.recorder`, name));
    const steps = [
      () => mkdirSync(`${target}.recorder`),
      move('actions.jsonl'),
      move('reasoning.jsonl'),
      () => edit(join(from, 'recorder.json'), '}', ',"first":3}'),
      () => renameSync(made.file, target),
    ];
    for (const step of steps.slice(0, count)) step();
    if (count % 2 === 0) rmSync(statePath(made));
    t.equal(await use(made, approval), 'done');
    t.same([rolled(made), made.records().length, made.notes('reasoning')], [[target], 2, []]);
    t.match(parseLines(readFileSync(`${target}.recorder/reasoning.jsonl`, 'utf8')), [{ position: 1 }]);
  };
  await Promise.all([1, 2, 3, 4, 5].map(stopAfter));
});

t.test('a roll that fails refuses calls until it can be finished', async (t) => {
  const made = await world.newChain(t, ROLLING);
  await payOnce(made);
  await session(made, async (pay) => {
    const obstacle = `${made.file}.recorder/recorder.json.new`;
    mkdirSync(obstacle);
    await t.rejects(pay(1), { code: 'not-recorded' });
    remove([obstacle]);
    t.equal(await pay(2), 'done');
  });
  rmSync(statePath(made));
  t.match(await session(made, (_, recorder) => recorder.reconcile()), { records: 6, divergence: null });
});

t.test('audit and analyze read every part, also with old ones gone', fullOnly, async (t) => {
  const world = await recorderWorld(t);
  const made = await world.newChain(t, ROLLING);
  const turn = () => session(made, async (pay, recorder) => (await recorder.reasoning(THOUGHT), pay(0)));
  const approval = await approve(made);
  await turn();
  const since = Math.floor(Date.now() / 1000) + 2;
  await until(() => Date.now() > (since + 1) * 1000, 'a later second');
  await use(made, approval);
  await turn();
  const audit = async (change, ...args) => {
    const copy = { file: join(scratch(), 'audit.jsonl') };
    cpSync(dirname(made.file), dirname(copy.file), { recursive: true });
    change(copy);
    return reportOf({ env: world.env }, 'audit', dirname(copy.file), ...args);
  };
  const notesOf = (copy, part, name = 'actions') => `${rolled(copy).at(part)}.recorder/${name}.jsonl`;
  t.match(await audit(() => {}), { code: 0 });

  expire(rolled(made).slice(0, 4));
  const cases = {
    honest: [0, () => {}],
    packed: [0, (copy) => [notesOf(copy, 0), rolled(copy)[0]].forEach(pack)],
    'one file more is gone': [1, (copy) => expire(rolled(copy).slice(0, 1))],
    'an altered text': [1, (copy) => edit(notesOf(copy, 0), 'transfer', 'read')],
    'missing notes': [3, (copy) => remove([notesOf(copy, 1)])],
    'words in the state': [3, (copy) => edit(statePath(copy), '{', '{"approved":true,')],
  };
  for (const [name, [code, change]] of Object.entries(cases)) {
    const report = await audit(change, '--since', timeText(since));
    t.match(report, { code }, `${name}: ${report.detail}`);
    if (code === 0) t.match(report.chains[0], { first_record: 5, findings: { length: 0 } });
  }
  const stray = (copy) => appendFileSync(notesOf(copy, -1, 'reasoning'), 'words\n');
  const excused = await audit(stray, '--since', timeText(since), '--exclude', '**/actions.jsonl');
  t.equal(excused.code, 3, 'excluding one file hides no fault in another');

  pack(rolled(made)[0]);
  const { stdout } = await anchorlog(['analyze', made.file, '--json']);
  t.match(JSON.parse(stdout), { entries: 5, actions: 2, without_content: 0, notes: [/first 4 entries/] });
});
