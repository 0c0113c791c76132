// A process commits, another commits after it, and the first reads that before it gets the answer to its own commit.
import { Readable } from 'node:stream';
import t from 'tap';
import { EMPTY_ROOT } from '../../dist/proofs/merkle/hash.js';
import { COSIGNER_KEY, formatVkey, NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { cosign, formatSignature } from '../../dist/proofs/tlog/note.js';
import { parsePolicy } from '../../dist/proofs/tlog/policy.js';
import { parseAddCheckpoint } from '../../dist/proofs/tlog/witness-protocol.js';
import { LOG_LAYOUT } from '../../dist/src/log/log.js';
import { Publication } from '../../dist/src/log/publication.js';
import { signCheckpoint } from '../../dist/src/log/sequencer.js';
import { signerFromSeed } from '../../dist/src/service/signing.js';
import { Replica } from '../../dist/src/store/sharing.js';
import { StoreError } from '../../dist/src/store/store.js';
import { loadCheckpoint } from '../../dist/src/tree/checkpoints.js';
import { Tree } from '../../dist/src/tree/tree.js';
import { FollowedLog } from '../../dist/witness/followed-log.js';
import { addEntries } from '../../dist/witness/mirror.js';
import { UploadReader } from '../../dist/witness/upload-reader.js';
import { holds, readsOf } from '../simulation/memory-store.js';
import { HandMadeLog, sha256 } from '../support/hand-made-log.js';

const cosigner = signerFromSeed('w.example.org', COSIGNER_KEY, sha256('witness'));

/** One process's store. `hold('commit')` or `hold('snapshot')` keeps back the end of the next one. */
function connect(database) {
  const [halt, holding] = [new AbortController(), new Map()];
  const readsAt = (disk) => ({ ...readsOf(async (read) => read(disk())), halt: (reason) => halt.abort(reason) });
  const end = async (step) => {
    const wait = holding.get(step);
    holding.delete(step);
    await wait?.();
  };
  let seen = 0;
  const shared = {
    changes: 0,
    async look() {
      if (seen < database.commits) shared.changes++;
      seen = database.commits;
    },
    inTurn: (work) => shared.look().then(() => work(commit)),
    async snapshot(read) {
      const disk = new Map(database.disk);
      await read(readsAt(() => disk));
      await end('snapshot');
    },
  };
  async function commit(writes, condition) {
    if (condition && !holds(database.disk, condition)) halt.abort(new StoreError('conflict', 'conflict'));
    halt.signal.throwIfAborted();
    for (const { key, value } of writes) database.disk.set(key.toString('latin1'), Buffer.from(value));
    const own = ++database.commits;
    await end('commit');
    seen = Math.max(seen, own);
  }
  /** Resolves once it is reached, with what lets it go on. */
  const hold = (step) => new Promise((reached) => holding.set(step, () => new Promise(reached)));
  return { ...readsAt(() => database.disk), halted: halt.signal, shared, hold };
}

function twoProcesses(open) {
  const database = { disk: new Map(), commits: 0 };
  return Promise.all([open(connect(database)), open(connect(database))]);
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

  const signer = signerFromSeed('log.example.org', NOTE_KEY, sha256('log'));
  const policy = parsePolicy(`log ${formatVkey(signer.key)}\nwitness w ${formatVkey(cosigner.key)}\nquorum w\n`);
  const empty = signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
  const cosignedAt = (time) => ({ ...empty, note: empty.note + formatSignature(cosign(empty.text, time, cosigner)) });
  async function publisher(store) {
    const replica = new Replica(store, (view) => publication.reload(view));
    const publication = await Publication.open(await Tree.open(store, LOG_LAYOUT), policy, replica);
    return {
      store,
      read: () => replica.refresh().then(() => publication.current.note),
      publish: (time) => (publication.publish(cosignedAt(time)), publication.idle()),
    };
  }

  t.test(`a log that gets its answer ${moment}`, async (t) => {
    const [slow, other] = await twoProcesses(publisher);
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
}
