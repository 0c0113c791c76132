import { createHash } from 'node:crypto';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { isReportKeys } from '../../dist/proofs/recorder-note.js';
import { ReportKeys } from '../../dist/src/recorder/chain/report-keys.js';
import { scratch } from '../support/commands.js';

const WINDOW = 4;
const keyed = (name) => ({ name, event: {}, reportKey: createHash('md5').update(name).digest('hex') });
const records = (names) => Array.from(names, keyed);

async function open(t, folder, length) {
  const keys = new ReportKeys(folder, WINDOW);
  await keys.open(length);
  t.teardown(() => keys.close());
  return {
    async write(names, first, { isCommitted = true } = {}) {
      await keys.write(records(names), first);
      if (isCommitted) keys.commit();
    },
    async fresh(...batches) {
      const appends = batches.map((names) => ({ records: records(names) }));
      await keys.dropRepeats(appends);
      return appends.map((append) => append.records.map(({ name }) => name).join('')).join();
    },
  };
}

t.test('a crash keeps exactly the keys of the records that reached the chain', async (t) => {
  const folder = scratch();
  await (await open(t, folder, 0)).write('abc', 1, { isCommitted: false });
  appendFileSync(join(folder, 'reports'), Buffer.alloc(70));
  // This recorder gets no reports, and gives the third position to another record.
  await (await open(t, folder, 2)).write('', 3);
  t.equal(await (await open(t, folder, 3)).fresh('abcd', 'de'), 'cd,e');
});

t.test('the keys of a failed write do not count, then or after a restart', async (t) => {
  const folder = scratch();
  const keys = await open(t, folder, 0);
  await keys.write('a', 1);
  t.equal(await keys.fresh('ab'), 'b');
  await keys.write('b', 2, { isCommitted: false });
  await keys.write('', 2);
  t.equal(await keys.fresh('ab'), 'b');
  t.equal(await (await open(t, folder, 2)).fresh('ab'), 'b');
});

t.test('at least a window of keys is known, and older ones are forgotten', async (t) => {
  const [folder, names] = [scratch(), 'abcdefghijklm'];
  const keys = await open(t, folder, 0);
  for (const [at, name] of [...names].entries()) {
    await keys.write(name, at + 1);
    t.equal(await keys.fresh(names.slice(Math.max(0, at + 1 - WINDOW), at + 1)), '');
  }
  t.equal(await keys.fresh(names), 'abcdefgh');
  t.equal(await (await open(t, folder, 13)).fresh(names), 'abcdefgh');
  t.equal(await (await open(t, folder, 10)).fresh(names), 'abcdefghklm', 'a chain that was restored from a copy');
});

t.test('a damaged file loses keys and invents none, and an audit passes over no words in it', async (t) => {
  const folder = scratch();
  const path = join(folder, 'reports');
  await (await open(t, folder, 0)).write('abc', 1);
  const text = readFileSync(path, 'utf8');
  const damaged = text.replace(keyed('b').reportKey.slice(0, 4), 'word');
  t.same([text, damaged].map(isReportKeys), [true, false]);
  writeFileSync(path, damaged);
  t.equal(await (await open(t, folder, 3)).fresh('abc'), 'b');
  writeFileSync(path, text.replace('v1', 'v9'));
  t.equal(await (await open(t, folder, 3)).fresh('abc'), 'abc');
});
