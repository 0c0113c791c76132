import t from 'tap';
import { KeptCheckpoints } from '../../dist/src/log/publish/kept-checkpoints.js';
import { keptCheckpoints } from '../../dist/src/client/scanning/checkpoints.js';
import { uint64 } from '../proofs/signing.js';
import { newStore } from '../support/trees.js';

const HOUR = 3600;

function cosigned(name, time) {
  const signature = { name, keyId: '00000001', bytes: Buffer.concat([uint64(time), Buffer.alloc(64)]) };
  return { witness: { key: { name, id: 1 } }, checkpoint: { note: `${name} ${time / HOUR}\n` }, signature };
}

async function all(kept) {
  const notes = [];
  for await (const note of keptCheckpoints({ cosigned: (after = 0) => kept.page(after) }))
    notes.push(note.split('\n')[0]);
  return notes;
}

t.test("each witness's first of an hour is kept, and its last before a silence", async (t) => {
  const store = await newStore(t);
  const open = () => new KeptCheckpoints(store, () => 100 * HOUR);
  const [before, after] = [open(), open()];
  for (const hours of [100.25, 100.5, 101, 101.5, 1000, 100.75]) await before.offer(cosigned('a', hours * HOUR));
  await before.offer(cosigned('b', 101.5 * HOUR));
  await after.offer(cosigned('a', 101.75 * HOUR), cosigned('a', 101.5 * HOUR));
  await after.offer(cosigned('a', 110 * HOUR), cosigned('a', 101.75 * HOUR));
  await after.offer(cosigned('a', 111 * HOUR), cosigned('a', 101.875 * HOUR));
  t.strictSame(await all(after), ['a 100.25', 'a 101', 'a 101.75', 'b 101.5', 'a 110', 'a 111']);
});

t.test('pages leave none out', async (t) => {
  let now;
  const [kept, wanted] = [new KeptCheckpoints(await newStore(t), () => now), []];
  for (now = HOUR; now <= 700 * HOUR; now += HOUR) {
    for (const name of 'abc') {
      await kept.offer(cosigned(name, now));
      wanted.push(`${name} ${now / HOUR}`);
    }
  }
  t.strictSame(await all(kept), wanted);
});
