import { appendFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { readJsonRecords } from '../../dist/proofs/json/records.js';
import { ChainFile } from '../../dist/src/writer/chain-file.js';
import { Tail } from '../../dist/src/writer/tail.js';
import { fileOf } from '../support/cli.js';

async function textOf(chunks) {
  let text = '';
  for await (const chunk of chunks) text += chunk;
  return text;
}

t.test('only new bytes are read, and never those that follow other ones', async (t) => {
  const path = fileOf('one\n');
  await ChainFile.use(path, async (file) => {
    const tail = new Tail(file);
    t.equal(await textOf(tail.newBytes()), 'one\n');
    appendFileSync(path, 'two\n');
    t.equal(await textOf(tail.newBytes()), 'two\n');
    writeFileSync(path, 'cut and grown past its old size\n');
    await t.rejects(tail.newBytes().next(), { code: 'rewritten' });
  });
});

t.test('a rewrite in the middle of a reading, or after it, is noticed', async (t) => {
  const path = fileOf('a'.repeat(600_000));
  await ChainFile.use(path, async (file) => {
    const [reading, done] = [new Tail(file).newBytes(), new Tail(file)];
    await reading.next();
    await textOf(done.newBytes());
    writeFileSync(path, 'b'.repeat(700_000));
    await t.rejects(reading.next(), { code: 'rewritten' });
    await t.rejects(done.syncAndCheck(), { code: 'rewritten' });
  });
});

t.test('a pause at any byte of a sound record is not taken for a tear', async (t) => {
  const text = '{ "a\\"": [true, false, null, -1.5e+10, {}],\r\n "b": "\\ud83d\\ude00 é 😀 \\\\ }", "a": 0.25 }\n';
  const found = [];
  const chunks = [...Buffer.from(text + text)].flatMap((byte) => [Uint8Array.of(byte), new Uint8Array()]);
  await readJsonRecords(chunks, { onObject: (record) => found.push(record), onUnfinished: t.fail });
  t.strictSame(found, [JSON.parse(text), JSON.parse(text)]);
});
