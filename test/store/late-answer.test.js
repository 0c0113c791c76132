// A process commits, another commits after it, and the first reads that before it gets the answer to its own commit.
import { Readable } from 'node:stream';
import t from 'tap';
import { EMPTY_ROOT } from '../../dist/proofs/merkle/hash.js';
import { COSIGNER_KEY, formatVkey, NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { parsePolicy } from '../../dist/proofs/tlog/policy-text.js';
import { parseAddCheckpoint } from '../../dist/proofs/tlog/witness-protocol.js';
import { cosign, formatSignature } from '../../dist/proofs/write/note.js';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { Publication } from '../../dist/src/log/publish/publication.js';
import { signCheckpoint } from '../../dist/src/log/sequence/sequencer.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { CachedState } from '../../dist/src/store/sharing.js';
import { loadCheckpoint } from '../../dist/src/tree/checkpoints.js';
import { toLeaf } from '../../dist/src/tree/leaf.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { FollowedLog } from '../../dist/witness/followed-log.js';
import { addEntries } from '../../dist/witness/mirror.js';
import { UploadReader } from '../../dist/witness/upload-reader.js';
import { HandMadeLog, sha256 } from '../support/hand-made-log.js';
import { twoProcesses } from './held-store.js';

const cosigner = signerFromSeed('w.example.org', COSIGNER_KEY, sha256('witness'));

const signer = signerFromSeed('log.example.org', NOTE_KEY, sha256('log'));
const empty = await signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
const cosignatures = await Promise.all([1, 2, 3, 4].map((time) => cosign(empty.text, time, cosigner)));
const cosignedAt = (time) => ({ ...empty, note: empty.note + formatSignature(cosignatures[time - 1]) });

const publisherUnder = (quorum) => async (store) => {
  const policy = parsePolicy(
    `log ${formatVkey(signer.key)}\nwitness w ${formatVkey(cosigner.key)}\nquorum ${quorum}\n`,
  );
  const replica = new CachedState(store, (view) => publication.reload(view));
  const publication = new Publication(await Tree.open(store, LOG_LAYOUT), policy, replica);
  return {
    store,
    publication,
    read: () => replica.refresh().then(() => publication.current.note),
    publish: (time) => (publication.publish(cosignedAt(time)), publication.idle()),
  };
};

async function writer(store) {
  const tree = await Tree.open(store, LOG_LAYOUT);
  const replica = new CachedState(store, (view) => tree.catchUp(view));
  const append = (name, count) =>
    replica.withWriteLock(async (commit) => {
      const [draft, leaves] = [
        tree.beginBatch(1),
        Array.from({ length: count }, (_, n) => toLeaf(Buffer.from(name + n))),
      ];
      await draft.loadFor(leaves);
      for (const leaf of leaves) draft.append(leaf);
      await tree.commit(draft, [], commit);
    });
  return { store, tree, append, read: () => replica.refresh().then(() => tree.size) };
}

/** Each gives what `read` does, having let the answer arrive at its own moment. */
const MOMENTS = {
  async 'after it has read'(store, read, answer) {
    await read();
    await answer();
    return read();
  },
  async 'as it ends its read'(store, read, answer) {
    const [ending, reading] = [store.hold('snapshot'), read()];
    const endRead = await ending;
    await answer();
    endRead();
    return reading;
  },
};

for (const [moment, readAround] of Object.entries(MOMENTS)) {
  async function overtake({ store, read }, own, others) {
    const [committed, working] = [store.hold('commit'), own()];
    const release = await committed;
    await others();
    return readAround(store, read, () => (release(), working));
  }

  const log = new HandMadeLog(
    undefined,
    ['a', 'b', 'c'].map((leaf) => Buffer.from(leaf)),
  );
  const witnessIn = (mode) => async (store) => {
    const followed = await FollowedLog.open(log.origin, true, { store, signer: cosigner, mode, clock: () => 1 });
    followed.keys = [parseVkey(log.key.vkey, NOTE_KEY)];
    const readerOf = (...range) => new UploadReader(Readable.from(log.packages(...range))[Symbol.asyncIterator]());
    return {
      store,
      read: () => followed.refresh().then(() => followed.view().checkpoint.size),
      add: (old, size) => followed.addCheckpoint(parseAddCheckpoint(log.checkpointBody(old, size))),
      upload: (start, end) => followed.refresh().then(() => addEntries(followed, { start, end }, readerOf(start, end))),
    };
  };

  t.test(`a witness that gets its answer ${moment}`, async (t) => {
    const [slow, other] = await twoProcesses(witnessIn('checkpoint'));
    const shown = await overtake(
      slow,
      () => slow.add(0, 1),
      () => other.add(1, 2),
    );
    t.equal(shown, 2, 'shows the later checkpoint');
    t.strictSame(await slow.add(1, 3), { size: 2 }, 'takes none that passes it by');
    t.match(await slow.add(2, 3), { cosignature: /^— w\.example\.org / }, 'and goes on from it');
  });

  t.test(`a mirror that gets its answer ${moment}`, async (t) => {
    const [slow, other] = await twoProcesses(witnessIn('mirror'));
    for (const size of [1, 2, 3]) await slow.add(size - 1, size);
    const shown = await overtake(
      slow,
      () => slow.upload(0, 1),
      () => other.upload(1, 3),
    );
    t.equal(shown, 3, 'shows the later checkpoint, under which its statuses are made');
    t.match(await slow.upload(1, 2), { status: 409 }, 'and publishes no earlier one');
    t.equal(await other.read(), 3);
  });

  t.test(`a log that gets its answer ${moment}`, async (t) => {
    const [slow, other] = await twoProcesses(publisherUnder('w'));
    const shown = await overtake(
      slow,
      () => slow.publish(1),
      () => other.publish(2),
    );
    t.equal(shown, cosignedAt(2).note, 'shows the later cosignature');
    await slow.publish(3);
    await other.publish(2);
    t.equal(await slow.read(), cosignedAt(2).note, 'and one that it has read before, once that is stored again');
    await slow.publish(4);
    t.equal(slow.store.halted.reason, undefined);
    t.equal((await loadCheckpoint(slow.store, LOG_LAYOUT.publishedCheckpoint())).note, cosignedAt(4).note);
  });

  t.test(`a writer that gets its answer ${moment}`, async (t) => {
    const [slow, other] = await twoProcesses(writer);
    t.equal(
      await overtake(
        slow,
        () => slow.append('own', 256),
        () => other.append('other', 300),
      ),
      556,
    );
    await slow.append('last', 1);
    t.equal(await other.read(), 557, 'goes on from the larger tree');
  });

  for (const [own, others] of [
    [2, 1],
    [2, 2],
    [1, 2],
    [256, 300],
  ]) {
    t.test(`a failover loses ${own} leaves, ${others} take their place, and the answer comes ${moment}`, async (t) => {
      const [slow, other] = await twoProcesses(writer);
      const failOver = slow.store.lagBehind();
      const overtaking = overtake(
        slow,
        () => slow.append('own', own),
        () => (failOver(), other.append('other', others)),
      );
      await t.rejects(overtaking, { code: 'stale' }, 'the write is not acknowledged');
      t.equal(slow.store.halted.reason?.code, 'stale');
    });
  }
}

t.test('a writer halts if that answer comes while it is reading the other leaves', async (t) => {
  const [slow, other] = await twoProcesses(writer);
  const failOver = slow.store.lagBehind();
  const [committed, appending] = [slow.store.hold('commit'), slow.append('own', 256)];
  const answer = await committed;
  failOver();
  await other.append('other', 300);
  const [begun, reading] = [slow.store.hold('read'), slow.read()];
  const goOn = await begun;
  answer();
  await appending;
  goOn();
  await t.rejects(reading, { code: 'stale' });
});

t.test('with no quorum, reading the store again drops no cosignature', async (t) => {
  const [own, other] = await twoProcesses(publisherUnder('none'));
  await other.store.commit([other.publication.publishedWrite(empty)]);
  own.publication.show(cosignedAt(1));
  t.equal(await own.read(), cosignedAt(1).note);
});
