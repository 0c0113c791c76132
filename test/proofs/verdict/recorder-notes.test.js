import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { MAX_NOTE_BYTES } from '../../../dist/proofs/verdict/folder/note-lines.js';
import { checkRecorderNotes } from '../../../dist/proofs/verdict/folder/recorder-notes.js';
import { unpack } from '../../stored/pack.js';
import { jsonLines } from '../../support/chains.js';
import { ROOT, scratch } from '../../support/commands.js';
import { parseLines } from '../../support/hosted.js';
import { recorderWorld, spy } from '../../support/recorders.js';

const world = await recorderWorld(t);
const contentKey = Buffer.alloc(32, 7);

function filesOf(file) {
  const paths = [file, `${file}.recorder/actions.jsonl`, `${file}.recorder/reasoning.jsonl`];
  const [chain, actions, reasoning] = paths.map((path) => readFileSync(path, 'utf8'));
  return { chain, actions, reasoning };
}

/** Two turns. In nhe-1, entries 1 and 4 are reasoning, and 2, 3, 5 and 6 are actions. */
async function record(options, thinking = 'é😀\u2028 "pay" \ud800') {
  const made = await world.newChain(t, { profile: 'nhe-1', ...options });
  const recorder = await made.open();
  const pay = recorder.guard({ name: 'pay', consequence: 'transfer' }, spy());
  const response = { type: 'message', role: 'assistant', model: 'm1', content: [{ type: 'thinking', thinking }] };
  for (const amount of [1, 2]) {
    if (made.options.profile === 'nhe-1') await recorder.reasoning(response);
    await pay({ amount });
  }
  await recorder.close();
  return { made, ...filesOf(made.file) };
}

/** In one buffer that is filled again for each piece. */
function* pieces(content, size) {
  const [bytes, buffer] = [Buffer.from(content), Buffer.alloc(size)];
  for (let at = 0; at < bytes.length; at += size) yield buffer.subarray(0, bytes.copy(buffer, 0, at));
}

function check({ chain, actions, reasoning }, onAction, size = 65_536) {
  const stream = (content) => (content === undefined ? undefined : pieces(content, size));
  const notes = { actions: stream(actions), reasoning: stream(reasoning) };
  return checkRecorderNotes([chain].flat().map(stream), [notes], { onAction });
}

/** The folder after `change` has had the notes of one file. */
function edited(folder, file, change) {
  const notes = parseLines(folder[file]);
  change(notes);
  return { ...folder, [file]: jsonLines(notes) };
}

const [full, sealed, hashOnly, aat] = [
  await record(),
  await record({ contentKey }),
  await record({ reasoning: 'hash-only' }),
  await record({ profile: 'aat-ref-1' }),
];
const SOUND = { checked: 6, sealed: 0 };

t.test('what a recorder leaves has no fault, in any mode', async (t) => {
  for (const [name, folder, checked, encrypted = 0] of [
    ['full', full, 6],
    ['contentKey', sealed, 4, 2],
    ['hash-only', hashOnly, 4],
    ['none', await record({ reasoning: 'none' }), 4],
    ['aat-ref-1', aat, 0],
    ['hosted aat-ref-1', await record({ profile: 'aat-ref-1', hosted: true, contentKey }), 0],
    ['the longest text', await record({}, '"'.repeat(2 ** 21 - 200)), 6],
    ['the longest sealed text', await record({ contentKey }, 'x'.repeat(2 ** 22 - 200)), 4, 2],
  ]) {
    t.strictSame(await check(folder), { checked, sealed: encrypted }, name);
  }
});

t.test('texts that are said to be hosted are unchecked', async (t) => {
  const unchecked = { file: 'actions', code: 'hosted', line: 1 };
  t.strictSame(await check(await record({ hosted: true })), { checked: 0, sealed: 0, isHosted: true, unchecked });
});

t.test("an earlier release's folder has no fault", async (t) => {
  for (const name of readdirSync(join(ROOT, 'test/stored')).filter((name) => name.endsWith('.json.gz'))) {
    const folder = scratch();
    unpack(readFileSync(join(ROOT, 'test/stored', name)), folder);
    const files = filesOf(join(folder, 'chains/tools.jsonl'));
    t.not(files.actions, '');
    t.strictSame(await check(files), { checked: 0, sealed: 0 }, name);
  }
});

t.test('each checked action is handed over, and no other', async (t) => {
  const seen = [];
  const folder = edited(full, 'actions', (notes) => (notes[1].text += ' '));
  await check(folder, (event, record) => seen.push([record, event]));
  const events = full.made.events();
  t.strictSame(seen, [
    [2, events[0]],
    [5, events[2]],
    [6, events[3]],
  ]);
});

t.test('layout and erased reasoning are no fault', async (t) => {
  const loose = (text) => `\ufeff${text.replaceAll('\n', '\r\n \r\n')}`.trimEnd();
  const lines = full.chain.split(/(?<=\n)/);
  const chain = [lines.slice(0, 2).join(''), `${lines.slice(2).join('')}{"entry_`];
  t.strictSame(
    await check({ chain, actions: loose(full.actions), reasoning: loose(full.reasoning) }, undefined, 7),
    SOUND,
  );
  t.strictSame(await check(edited(full, 'reasoning', (notes) => notes.shift())), { checked: 5, sealed: 0 });
  t.strictSame(await check({ ...full, reasoning: undefined }), { checked: 4, sealed: 0 });
  t.strictSame(await check({ ...full, actions: undefined }), { checked: 2, sealed: 0 });
});

t.test('a changed text or salt is altered', async (t) => {
  for (const change of [
    (note) => (note.text = note.text.replace('"', '"x')),
    (note) => (note.text = ''),
    (note) => (note.salt = '0'.repeat(32)),
    (note) => delete note.salt,
    (note) => Object.assign(note, { salt: `${note.salt}7b`, text: note.text.slice(1) }),
  ]) {
    for (const [file, record] of [
      ['actions', 3],
      ['reasoning', 4],
    ]) {
      const altered = { file, code: 'altered', line: 2, record };
      const folder = edited(full, file, (notes) => change(notes[1]));
      t.strictSame(await check(folder), { checked: 5, sealed: 0, altered }, `${file}: ${change}`);
    }
  }
  const invented = edited(hashOnly, 'reasoning', (notes) => (notes[0].text = 'invented'));
  t.has(await check(invented), { altered: { file: 'reasoning', record: 1 } });
});

t.test('what the chain does not cover is stray', async (t) => {
  const [thought] = parseLines(full.reasoning);
  const foreign = { ...thought, position: 99, head: 'a'.repeat(64) };
  for (const [folder, file, line, change] of [
    [full, 'actions', 5, (notes) => notes.push(foreign)],
    [full, 'actions', 1, (notes) => notes.unshift(foreign)],
    [full, 'actions', 2, (notes) => notes.splice(1, 0, { ...notes[0], text: 'another' })],
    [full, 'actions', 5, (notes) => notes.push(notes[0])],
    [full, 'actions', 1, (notes) => notes.unshift(thought)],
    [full, 'actions', 2, (notes) => (notes[1].position = 99)],
    [full, 'actions', 2, (notes) => (notes[1].approved = true)],
    [full, 'actions', 1, (notes) => (notes[0].salts.approved = true)],
    [full, 'actions', 1, (notes) => (notes[0].sealed = 'AAAA')],
    [full, 'reasoning', 1, (notes) => (notes[0].sealed = 'AAAA')],
    [hashOnly, 'reasoning', 1, (notes) => (notes[0].sealed = 'AAAA')],
    [sealed, 'reasoning', 3, (notes) => notes.push({ ...notes[0], position: 99 })],
    [aat, 'actions', 1, (notes) => (notes[0].text = 'invented')],
    [aat, 'reasoning', 1, (notes) => notes.push(thought)],
  ]) {
    const { unchecked, ...rest } = await check(edited(folder, file, change));
    t.has(unchecked, { file, code: 'stray', line }, String(change));
    t.strictSame(rest, await check(folder), 'the other notes are still checked');
  }
  const moved = edited(full, 'reasoning', (notes) => (notes[0].head = foreign.head));
  t.has(await check(moved), { checked: 5, unchecked: { code: 'stray', line: 1 } });
});

t.test('a line that is not a note is unreadable, and hides no later edit', async (t) => {
  const [note] = parseLines(full.actions);
  const { actions } = edited(full, 'actions', (notes) => (notes[3].text += ' '));
  const fields = [{ text: 7 }, { head: 'words' }, { position: 1.5 }, { salts: null }, { salts: { result: 'words' } }];
  for (const bad of [
    ...['words', '[]', '{}', '{"position":2,', JSON.stringify(note).replace('{', '{"text":"another",')],
    ...[...fields, { sealed: 'plain words' }, { text: undefined, salt: 'words' }].map((more) =>
      JSON.stringify({ ...note, ...more }),
    ),
    JSON.stringify({ ...note, text: 'x'.repeat(MAX_NOTE_BYTES) }),
    Buffer.from(JSON.stringify({ ...note, text: '\xff' }), 'latin1'),
  ]) {
    const content = Buffer.concat(['\n', bad, '\n', actions].map((part) => Buffer.from(part)));
    t.strictSame(await check({ ...full, actions: content }), {
      checked: 5,
      sealed: 0,
      altered: { file: 'actions', code: 'altered', line: 6, record: 6 },
      unchecked: { file: 'actions', code: 'unreadable', line: 2 },
    });
  }
});

t.test('an action with no text is absent', async (t) => {
  for (const [record, checked, change] of [
    [3, 5, (notes) => notes.splice(1, 1)],
    [6, 5, (notes) => delete notes[3].text],
    [2, 2, (notes) => notes.splice(0)],
  ]) {
    const unchecked = { file: 'actions', code: 'absent', record };
    t.strictSame(await check(edited(full, 'actions', change)), { checked, sealed: 0, unchecked });
  }
});

t.test('notes that a crash left without their records are gone after a restart', async (t) => {
  for (const profile of ['nhe-1', 'aat-ref-1']) {
    const made = await world.newChain(t, { profile });
    made.link.state = 'down';
    const recorder = await made.open({
      onFailure: { read: { mode: 'degraded', owner: 'ops', deadlineMs: 60_000 } },
      receiptTimeoutMs: 200,
    });
    if (profile === 'nhe-1') await recorder.reasoning({ type: 'message', role: 'assistant', content: [] });
    await recorder.guard({ name: 'look', consequence: 'read' }, spy())({});
    await recorder.close();
    // The disk as it is when the notes are synced and the first record is half written.
    writeFileSync(made.file, readFileSync(made.file).subarray(0, 40));
    const before = await check(filesOf(made.file));
    t.equal(before.unchecked?.code, profile === 'nhe-1' ? 'stray' : undefined, 'salts alone show nothing');

    made.link.state = 'up';
    const again = await made.open();
    await again.guard({ name: 'look', consequence: 'read' }, spy())({});
    await again.close();
    const checked = profile === 'nhe-1' ? made.records().length : 0;
    t.strictSame(await check(filesOf(made.file)), { checked, sealed: 0 }, profile);
  }
});
