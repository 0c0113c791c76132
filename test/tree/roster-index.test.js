import { deepStrictEqual, ok } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { Tree } from '../../dist/src/tree/tree.js';
import { sized } from '../runner/modes.js';
import { anchorLeaf, sha256 } from '../support/hand-made-log.js';
import { range } from '../support/log-harness.js';
import { append, damage, newLayout, newStore } from '../support/trees.js';

const store = await newStore(t);
// Neighbours in the store's order.
const tenants = [Buffer.alloc(16), Buffer.concat([Buffer.alloc(15), Buffer.of(1)])];
const tagOf = (tenant, chain) => Buffer.concat([tenants[tenant], sha256(`chain ${chain}`).subarray(16)]);
const digestOf = (tags) => tags.reduce((digest, tag) => sha256(Buffer.concat([digest, tag])), Buffer.alloc(32));
const tagsIn = (rows, tenant) => [...new Set(rows.map(({ chain }) => chain))].map((chain) => tagOf(tenant, chain));

/** Appends the batches, and gives a plain list of what went in. */
async function fill(tree, batches) {
  const model = [];
  for (const { time, anchors } of batches) {
    for (const [tenant, chain] of anchors) {
      const before = model.findLast((row) => row.tenant === tenant && row.chain === chain);
      model.push({ tenant, chain, time, leaf: anchorLeaf(tagOf(tenant, chain), model.length + 1, before?.leaf) });
    }
    const leaves = model.slice(tree.size).map(({ leaf }) => leaf);
    await append(tree, leaves, time);
  }
  return model;
}

t.test('rosters agree with a plain list and with statuses, however the clock steps', async (t) => {
  const anchors = fc.array(fc.tuple(fc.nat(1), fc.nat(6)), { maxLength: 4 });
  const batches = fc.array(fc.record({ time: fc.nat(9), anchors }), { minLength: 6, maxLength: 16 });
  const asOf = fc.option(fc.nat(10), { nil: undefined });
  const questions = fc.array(fc.tuple(fc.nat(1), fc.nat(), asOf), { minLength: 10, maxLength: 10 });

  const property = fc.asyncProperty(batches, questions, async (batches, questions) => {
    const tree = await Tree.open(store, newLayout());
    const model = await fill(tree, batches);
    for (const [tenant, pick, asOf] of questions) {
      const size = model.length - (pick % (model.length + 1));
      const rows = model.slice(0, size).filter((row) => row.tenant === tenant);
      const all = tagsIn(rows, tenant);
      const then = tagsIn(rows.slice(0, rows.findLastIndex(({ time }) => time <= (asOf ?? Infinity)) + 1), tenant);
      const { chains = 0, digest = Buffer.alloc(32) } = (await tree.rosters.latest(tenants[tenant], size, asOf)) ?? {};
      deepStrictEqual([chains, digest], [then.length, digestOf(then)]);
      for (const tag of all.slice(chains)) deepStrictEqual(await tree.anchors.latest(tag, size, asOf), undefined);

      const paged = [];
      for (let page; (page = await tree.rosters.tags(tenants[tenant], paged.length, size, 2)).length > 0;) {
        ok(page.length <= 2);
        paged.push(...page);
      }
      deepStrictEqual(paged, all);
    }
  });
  const numRuns = sized(t, 'most random runs', { short: 5, full: 25 });
  await t.resolves(fc.assert(property, { seed: 5, numRuns }));
});

t.test('whichever row is lost, the answer is right or the store halts', async (t) => {
  const times = [3, 5, 7, 2, 6, 8, 4, 9];
  const batches = times.map((time, chain) => ({ time, anchors: [[0, chain]] }));
  for (let lost = 1; lost < times.length; lost++) {
    const store = await newStore(t);
    const tree = await Tree.open(store, newLayout());
    await fill(tree, batches);
    await damage(store, tree.layout.roster(tenants[0], lost), () => undefined);
    for (const asOf of range(10)) {
      const answer = await tree.rosters.latest(tenants[0], tree.size, asOf).catch((error) => error);
      if (answer?.code !== 'damaged') t.equal(answer?.chains ?? 0, times.findLastIndex((time) => time <= asOf) + 1);
    }
    await t.rejects(tree.rosters.tags(tenants[0], 0, tree.size, 99), { code: 'damaged' });
  }
});

t.test('reads grow with the logarithm of the chains, and a batch takes four', async (t) => {
  const store = await newStore(t);
  const tree = await Tree.open(store, newLayout());
  let reads = 0;
  for (const method of ['get', 'getMany', 'scan']) {
    const read = store[method].bind(store);
    store[method] = (argument) => (reads++, read(argument));
  }
  for (const [batch, time] of [10, 20, 30, 25].entries()) {
    const leaves = range(1024, (chain) => anchorLeaf(tagOf(0, `${batch}/${chain}`), 1));
    await append(tree, leaves, time);
  }
  t.equal(reads, 4 * 4);
  reads = 0;
  t.equal((await tree.rosters.latest(tenants[0], tree.size, 20)).chains, 2048);
  t.ok(reads <= 2 + 2 * 13, `${reads} reads`);
});
