import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { LevelStore } from '../../dist/src/store/level.js';
import { scratch } from '../support/commands.js';
import { flipInWriteAheadLog } from '../support/maintenance.js';
import { flipped } from '../support/trees.js';

const COMMITS = 80;
const BLOCK = 32 * 1024;

// Three blocks of write-ahead log, the last of them unfinished.
const original = scratch();
const store = await LevelStore.open(original, { create: true });
let earlierCount;
for (let index = 0; index < COMMITS; index++) {
  await store.commit([{ key: Buffer.of(index), value: Buffer.alloc(1000, index) }]);
  earlierCount ??= readFileSync(join(original, 'COMMITS'));
}
await store.close();

function copy() {
  const folder = scratch();
  cpSync(original, folder, { recursive: true });
  return folder;
}

async function entriesIn(folder) {
  const opened = await LevelStore.open(folder);
  const keys = [];
  for await (const { key } of opened.entries()) keys.push(key);
  await opened.close();
  return keys.length;
}

t.test('a flipped bit in the write-ahead log is refused, at every later open too', async (t) => {
  const places = [
    ['a value in the middle', () => BLOCK + 2000, /lost commit \d+$/],
    ['a checksum in the middle', () => BLOCK, /lost commit \d+$/],
    ['a length in the middle', () => BLOCK + 5, /lost commit \d+$/],
    ['a length in the last block', () => 2 * BLOCK + 5, /lost the last \d+ of its 80 commits/],
    [
      'the last commit',
      (bytes) => bytes.lastIndexOf(Buffer.alloc(1000, COMMITS - 1)),
      /lost the last 1 of its 80 commits/,
    ],
  ];
  for (const [place, choose, message] of places) {
    const folder = copy();
    flipInWriteAheadLog(folder, choose);
    await t.rejects(entriesIn(folder), { code: 'damaged', message }, place);
    await t.rejects(entriesIn(folder), { code: 'damaged', message }, `${place}, again`);
  }
});

t.test('the very first commit is missed like any other', async (t) => {
  const folder = copy();
  flipInWriteAheadLog(folder, () => 100);
  await t.rejects(entriesIn(folder), { code: 'damaged', message: /lost commit 1$/ });
});

t.test('what a power cut can leave of the count is no damage', async (t) => {
  const leftovers = {
    whole: () => {},
    missing: (path) => rmSync(path),
    empty: (path) => writeFileSync(path, ''),
    behind: (path) => writeFileSync(path, earlierCount),
    torn: (path) => writeFileSync(path, flipped(readFileSync(path), 4)),
  };
  for (const [name, leave] of Object.entries(leftovers)) {
    const folder = copy();
    leave(join(folder, 'COMMITS'));
    t.equal(await entriesIn(folder), COMMITS, name);
  }
});
