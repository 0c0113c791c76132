// The upgrade of a store of version 1, at a size at which the sweep matters, and interrupted. The stores of real
// releases are in releases.test.js and running.test.js.
import t from 'tap';
import { decodeAnchor } from '../../dist/proofs/index.js';
import { checkLog } from '../../dist/src/log/admin/fsck.js';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { beginUpgrade, finishUpgrade } from '../../dist/src/service/admin/upgrade.js';
import { openEngine } from '../../dist/src/service/engine.js';
import { storedOwner } from '../../dist/src/service/folder.js';
import { markWrite } from '../../dist/src/service/store-mark.js';
import { checkedWrite, jsonWrite } from '../../dist/src/store/checked.js';
import { pack } from '../../dist/src/store/keys.js';
import { Layout } from '../../dist/src/tree/layout.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { followedLogLayout } from '../../dist/witness/followed-log.js';
import { fullOnly, sized } from '../runner/modes.js';
import { refuses } from '../support/cli.js';
import { anchorlog, witnessCommand } from '../support/commands.js';
import { anchorLeaf, sha256 } from '../support/hand-made-log.js';
import { range, tagOf } from '../support/log-harness.js';
import { contentOf, fill, inStore, keepStore } from '../support/maintenance.js';
import { hashLeaf } from '../support/merkle.js';
import { levelOnly, SUITE_DATABASE } from '../support/postgres.js';
import { makeLog, ORIGIN, startStack, whenReady } from '../support/servers.js';
import { damage, derivedRows, draftOf, flipped, newStore, storeWithSaltOf } from '../support/trees.js';

/** Gives a tree the head and the index rows that release 0.1.0 wrote, in place of its own. */
async function toVersion1(store, prefix) {
  const tree = await Tree.open(store, new Layout(prefix));
  const writes = [{ key: pack(prefix, 'H'), value: pack(tree.size, tree.root) }];
  for (let index = tree.size - 1; index >= 0; index--) {
    const leaf = (await tree.bundle(index >> 8))[index % 256];
    writes.push({ key: pack(prefix, 'i', hashLeaf(leaf)), value: pack(index) });
    const anchor = decodeAnchor(leaf);
    if (!anchor) continue;
    const row = pack(index, (await tree.anchors.at(anchor.tag, anchor.length)).time, 0, 0, leaf);
    writes.push(checkedWrite(pack(prefix, 'a', anchor.tag, anchor.length), row));
    writes.push(checkedWrite(pack(prefix, 'c', anchor.tag), row));
  }
  for (const kind of 'Kmhbl') {
    for await (const { key } of store.entries({ gte: pack(prefix, kind), lt: pack(prefix, kind, '\xff'.repeat(50)) }))
      writes.push({ key, value: undefined });
  }
  await store.commit(writes);
}

async function storeToVersion1(store, prefix) {
  await toVersion1(store, prefix);
  await store.commit([jsonWrite(Buffer.from('owner'), { ...(await storedOwner(store)), version: 1 })]);
}

t.test(
  'an upgrade that is stopped before or after each commit ends with the store that this release writes',
  async (t) => {
    const size = sized(t, 'a tree of several commits', { short: 700, full: 17_000 });
    const latest = new Map();
    const leaves = range(size, (index) => {
      if (index % 5 === 0) return Buffer.from(`entry ${index % 400}`);
      latest.set(index % 333, anchorLeaf(sha256(`${index % 333}`), index, latest.get(index % 333)));
      return latest.get(index % 333);
    });
    const fillTree = async (store, layout) => {
      const tree = await Tree.open(store, layout);
      await tree.commit(
        await draftOf(
          tree,
          leaves,
          range(size, (index) => index % 1000),
        ),
      );
    };
    const store = await newStore(t);
    const prefixes = [0, 0xff].map((fill) => pack('W', Buffer.alloc(16, fill)));
    for (const prefix of prefixes) {
      await fillTree(store, new Layout(prefix));
      await toVersion1(store, prefix);
    }
    await store.commit([await beginUpgrade(store, false)]);

    const commit = store.commit.bind(store);
    let stops = 0;
    store.commit = async (...args) => {
      if (stops++ % 2 === 1) await commit(...args);
      throw new Error('killed');
    };
    while (await finishUpgrade(store, false).catch(({ message }) => message === 'killed' || t.fail(message)));
    t.ok(stops >= 10, `${stops} stops`);

    for (const layout of prefixes.map((prefix) => new Layout(prefix))) {
      const native = await storeWithSaltOf(t, store, layout);
      await fillTree(native, layout);
      t.same(await derivedRows(store, layout), await derivedRows(native, layout));
    }
  },
);

t.test('damage in a store of version 1', { ...levelOnly, ...fullOnly }, async (t) => {
  const stack = await startStack(t);
  const { log, witness } = stack;
  await fill(stack, 0, 600);
  await Promise.all([log.stop(), witness.stop()]);
  await inStore(log, (store) => storeToVersion1(store, Buffer.from('T')));
  const putBack = keepStore(log);
  const serve = () => anchorlog(['serve', log.folder, '--listen', '127.0.0.1:0']);
  const oneRow = (prefix) => pack(prefix, 'a', Buffer.from(tagOf('c0'), 'hex'), 8);

  await inStore(log, (store) => damage(store, LOG_LAYOUT.bundle(1), flipped));
  const before = await contentOf(log);
  refuses(t, await serve(), /leaves from 256 do not match.*It was not upgraded/);
  t.same(await contentOf(log), before, 'a damaged leaf leaves the store to the earlier release');

  putBack();
  await inStore(log, (store) => damage(store, oneRow('T'), flipped));
  t.match(await serve(), { code: 2, stderr: /lost its time[^]*run "fsck --repair"/ });
  t.match(await checkLog(log.folder, { repair: true }), { state: 'repaired', advice: /^1 anchors had lost/ });
  await witness.start();
  await whenReady(await log.start());
  t.ok(await fill(stack, 600, 20), 'a damaged index is rebuilt in the new version');

  await witness.stop();
  const prefix = followedLogLayout(ORIGIN).head().subarray(0, -1);
  await inStore(witness, async (store) => {
    await storeToVersion1(store, prefix);
    await damage(store, oneRow(prefix), flipped);
    await store.commit([markWrite('restored')]);
  });
  const repair = await witnessCommand(['fsck', witness.folder, '--repair']);
  t.match(repair, { code: 1, stdout: /has lost commits/ }, 'but that does not revive a witness that went back');
});

t.test('a database is not upgraded while another process has it open', { skip: !SUITE_DATABASE }, async (t) => {
  const log = await makeLog(t);
  await whenReady(await log.start());
  await log.stop();
  const other = await openEngine(log.folder, log.store, { shared: true });
  await other.commit([jsonWrite(Buffer.from('owner'), { ...(await storedOwner(other)), version: 1 })]);
  refuses(t, await anchorlog(['serve', log.folder, '--listen', '127.0.0.1:0']), /needs an upgrade: stop them all/);
  t.equal((await storedOwner(other)).version, 1);
  await other.close();
  await whenReady(await log.start());
});
