// The deeper levels need millions of leaves in a tree, so these tests give the index a few entries for each bundle.
import t from 'tap';
import { HashIndex, partOfFingerprint } from '../../dist/src/tree/hash-index.js';
import { makeEntry } from '../../dist/src/tree/hash-page.js';
import { sized } from '../runner/modes.js';
import { sha256 } from '../support/hand-made-log.js';
import { range } from '../support/log-harness.js';
import { Random } from '../support/random.js';
import { newLayout, newStore } from '../support/trees.js';

const store = await newStore(t);
const hashOf = (index) => sha256(`leaf ${index}`).toString('latin1');

class Grower {
  layout = newLayout();
  index = new HashIndex(store, this.layout);
  fingerprints = [];
  bundles = 0;

  /** Adds two entries for each bundle, in one commit. Gives a function that lets the index in memory know. */
  async commit(count) {
    const unswept = new Map([...this.index.unswept].map(([part, entries]) => [part, [...entries]]));
    const sweeps = range(count, (step) => {
      for (const at of [this.fingerprints.length, this.fingerprints.length + 1]) {
        const fingerprint = (this.fingerprints[at] = this.index.fingerprint(hashOf(at)));
        const part = partOfFingerprint(fingerprint);
        unswept.set(part, [...(unswept.get(part) ?? []), makeEntry(fingerprint, at * 2 ** 20)]);
      }
      const bundle = this.bundles + step;
      const entries = unswept.get(bundle % 256) ?? [];
      unswept.delete(bundle % 256);
      return { bundle, entries };
    });
    await store.commit(await this.index.sweepWrites(sweeps));
    return () => {
      this.index.unswept.clear();
      for (const [part, entries] of unswept) this.index.unswept.set(part, entries);
      this.bundles += count;
    };
  }

  /** Gives the entries that are not found where they were put. */
  async lost(places = range(2 * this.bundles, (at) => at)) {
    const found = await this.index.find(
      places.map((at) => this.fingerprints[at]),
      this.bundles * 256,
    );
    return places.filter((at, slot) => found[slot] !== at * 2 ** 20);
  }
}

t.test('every entry is found as the levels grow, even by a reader that is a commit behind', async (t) => {
  const [grower, random] = [new Grower(), new Random(1)];
  const bundles = sized(t, 'the fourth level', { short: 4600, full: 17_500 });
  const lost = [];
  while (grower.bundles < bundles) {
    const update = await grower.commit(1 + random.below(random.pick([3, 700])));
    const sample = range(Math.min(2 * grower.bundles, 300), () => random.below(2 * grower.bundles));
    lost.push(...(await grower.lost(sample)));
    update();
  }
  t.same([...lost, ...(await grower.lost())], []);
  const absent = range(2000, (at) => grower.index.fingerprint(hashOf(-1 - at)));
  t.same(new Set(await grower.index.find(absent, grower.bundles * 256)), new Set([undefined]));

  const reading = t.capture(store, 'getMany', store.getMany);
  await grower.index.find(absent, grower.bundles * 256);
  t.ok(reading.calls.flatMap(({ args: [keys] }) => keys).length < 100, 'the filters spare most reads');
});

t.test('an index never uses the filters of another, however many the process has opened', async (t) => {
  const growers = [new Grower()];
  for (let opened = 1; opened < 2 ** 16; opened++) new HashIndex(store, growers[0].layout);
  growers.push(new Grower());
  for (const grower of growers) (await grower.commit(600))();
  for (const grower of [...growers, ...growers]) t.same(await grower.lost(), []);
});

t.test('two trees spread the same leaves differently', async (t) => {
  t.not(new Grower().index.fingerprint(hashOf(1)), new Grower().index.fingerprint(hashOf(1)));
});

t.test('an earlier version of a page is damage', async (t) => {
  const [own, layout] = [await newStore(t), newLayout()];
  const index = new HashIndex(own, layout);
  const sweep = async (from, count) =>
    own.commit(await index.sweepWrites(range(count, (step) => ({ bundle: from + step, entries: [] }))));
  await sweep(0, 256);
  const earlier = { key: layout.hashPage(256, 0), value: await own.get(layout.hashPage(256, 0)) };
  await sweep(256, 256);
  t.ok(await index.isSound(256, 512 * 256));
  await own.commit([earlier]);
  t.notOk(await index.isSound(256, 512 * 256));
  await t.rejects(sweep(512, 1), { code: 'damaged' });
});
