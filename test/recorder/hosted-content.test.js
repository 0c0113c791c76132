// A hosted recorder keeps no copy of content that the log has, because no redaction could reach it.
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { fullOnly } from '../runner/modes.js';
import { reportOf } from '../support/cli.js';
import { scratch, until } from '../support/commands.js';
import { member } from '../support/hosted.js';
import { PRINCIPAL, recorderWorld, spy } from '../support/recorders.js';

const world = await recorderWorld(t);
const HOSTED = { hosted: true, profile: 'nhe-1' };
const PAY = { name: 'pay', consequence: 'transfer', resource: ({ to }) => `account/${to}` };
const thought = (thinking) => ({ type: 'message', role: 'assistant', content: [{ type: 'thinking', thinking }] });

function folderText({ file }) {
  const files = readdirSync(`${file}.recorder`, { withFileTypes: true }).filter((one) => one.isFile());
  return files.map(({ name }) => readFileSync(join(`${file}.recorder`, name), 'utf8')).join('');
}

t.test('content goes once the log has it, and not before', async (t) => {
  const made = await world.newChain(t, HOSTED);
  let recorder = await made.open();
  await recorder.reasoning(thought('first secret'));
  await recorder.guard(PAY, spy())({ to: 'ann' });
  const notesText = () => JSON.stringify([made.notes(), made.notes('reasoning')]);
  await until(() => !/first secret|account\/ann/.test(notesText()), 'the removal, while the recorder runs');
  made.link.state = 'down';
  await recorder.reasoning(thought('second secret'));
  await recorder.close();
  t.match(folderText(made), 'second secret');

  made.link.state = 'up';
  recorder = await made.open();
  await recorder.close();
  t.notMatch(folderText(made), /secret|account\/ann|"salt"/);
  t.match(made.notes('salts'), [{ position: 2, salts: { parameters: /./ } }, { salts: { result: /./ } }]);
  const reader = await member(world.log);
  t.match((await reader.content(made.chain, 1)).text, 'first secret');
  t.match((await reader.content(made.chain, 4)).text, 'second secret');
});

t.test('what is open stays until it closes, and its loss is noticed', async (t) => {
  const made = await world.newChain(t, HOSTED);
  let recorder = await made.open();
  const approval = await recorder.guard(PAY, spy()).approve({ to: 'bob' }, { by: PRINCIPAL });
  await recorder.close();
  const path = `${made.file}.recorder/actions.jsonl`;
  const whole = readFileSync(path, 'utf8');
  writeFileSync(path, `${whole.split('\n')[0]}\n`);
  await t.rejects(made.open(), { code: 'broken-chain', message: /lacks the content of entry 1/ });
  writeFileSync(path, whole);

  recorder = await made.open();
  t.equal(await recorder.guard(PAY, spy())({ to: 'bob' }, { approval }), 'done');
  await recorder.close();
  t.notMatch(folderText(made), 'account/bob');
  await t.rejects((await made.open()).guard(PAY, spy())({ to: 'bob' }, { approval }), { code: 'approval-invalid' });
});

t.test('what a crash left goes too, and a removal that fails is reported and repeated', async (t) => {
  const alerts = [];
  const made = await world.newChain(t, { ...HOSTED, onSecurityEvent: ({ message }) => alerts.push(message) });
  const folder = `${made.file}.recorder`;
  let recorder = await made.open();
  mkdirSync(`${folder}/actions.jsonl.new`);
  await recorder.guard(PAY, spy())({ to: 'cat' });
  await recorder.close();
  t.match(alerts, [/hosted content is still on this disk/]);
  rmSync(`${folder}/actions.jsonl.new`, { recursive: true });

  writeFileSync(`${folder}/actions.jsonl.new`, 'account/cat');
  appendFileSync(`${folder}/salts.jsonl`, '{"position":1,"he');
  appendFileSync(`${folder}/reasoning.jsonl`, '{"position":3,"head":"00","salt":"00","text":"torn secret');
  recorder = await made.open();
  await recorder.close();
  t.notMatch(folderText(made), /secret|account\/cat/);
  t.same([...new Set(made.notes('salts').map(({ position }) => position))], [1, 2]);
});

async function auditsTheFolder(t, roll) {
  const world = await recorderWorld(t);
  const made = await world.newChain(t, { ...HOSTED, roll });
  const recorder = await made.open();
  const pay = recorder.guard(PAY, spy());
  await recorder.reasoning(thought('secret'));
  await pay({ to: 'dan' });
  await pay.approve({ to: 'eve' }, { by: PRINCIPAL });
  await recorder.close();
  const events = (await (await member(world.log)).read('_events')).text;
  const audit = async (name, change, ...args) => {
    const folder = scratch();
    cpSync(dirname(made.file), folder, { recursive: true });
    writeFileSync(join(folder, 'events.jsonl'), events);
    const path = join(folder, 'audit.jsonl.recorder', name);
    writeFileSync(path, change(readFileSync(path, 'utf8')));
    return reportOf({ env: world.env }, 'audit', folder, ...args);
  };
  const honest = await audit('actions.jsonl', (text) => text);
  t.match(honest, { code: 3, reason: 'unchecked-files' }, "the recorder's word excuses nothing");
  t.match(JSON.stringify(honest), 'are in the log that hosts the chain');
  const EXCLUDE = ['--exclude', '**/actions.jsonl'];
  t.equal((await audit('actions.jsonl', (text) => text, ...EXCLUDE)).code, 0, "the auditor's does");
  t.match(honest.chains.find(({ chain }) => chain === made.chain).not_checked.join(), 'the log hosts the actions');
  t.equal((await audit('actions.jsonl', (text) => text.replace('account/eve', 'account/eva'))).code, 1, 'altered');
  const faultAfter = async (change) => JSON.stringify(await audit('actions.jsonl', change));
  t.match(await faultAfter((text) => text.split('\n')[0]), 'lacks the content of entry', 'a kept line is missing');
  t.match(await faultAfter((text) => text.replace('{', '{"text":"x",')), 'line 1 cannot be read', 'text in the header');
  t.equal(
    (await audit('salts.jsonl', (text) => text.replace('{', '{"text":"x",'), ...EXCLUDE)).code,
    3,
    'text among the salts',
  );
}
t.test('an audit of the folder', (t) => auditsTheFolder(t));
t.test('an audit of a rolled folder', fullOnly, (t) => auditsTheFolder(t, { bytes: 1 }));

t.test(
  'records that the log has lost are sent again without their content, which may have been redacted',
  async (t) => {
    const made = await world.newChain(t, HOSTED);
    const recorder = await made.open();
    await recorder.reasoning(thought('secret'));
    await recorder.reconcile();
    const bodies = [];
    made.link.state = (real, { method }, body) => {
      if (method !== 'POST' || bodies.push(JSON.parse(body)) > 1) return real;
      return { status: 409, bytes: JSON.stringify({ code: 'records-lost' }) };
    };
    t.equal(await recorder.guard(PAY, spy())({ to: 'gus' }), 'done');
    t.strictSame(bodies[1][0], made.records()[0]);
  },
);
