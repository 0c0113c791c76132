import { Readable } from 'node:stream';
import t from 'tap';
import { COSIGNER_KEY, NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { parseAddCheckpoint } from '../../dist/proofs/tlog/witness-protocol.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { StoreError } from '../../dist/src/store/store.js';
import { FollowedLog } from '../../dist/witness/followed-log.js';
import { addEntries } from '../../dist/witness/mirror.js';
import { UploadReader } from '../../dist/witness/upload-reader.js';
import { anchorLeaf, HandMadeLog, sha256 } from '../support/hand-made-log.js';
import { newStore } from '../support/trees.js';

t.test('a commit that fails and is stored all the same makes no evidence against an honest log', async (t) => {
  const [store, kept] = [await newStore(t), []];
  const log = new HandMadeLog(undefined, [anchorLeaf(sha256('chain'), 1)]);
  const signer = signerFromSeed('w.example.org', COSIGNER_KEY, sha256('seed'));
  const evidence = { keep: async ({ detail }) => kept.push(detail) };
  const followed = await FollowedLog.open(log.origin, false, {
    store,
    signer,
    mode: 'mirror',
    clock: () => 1,
    evidence,
  });
  followed.keys = [parseVkey(log.key.vkey, NOTE_KEY)];
  await followed.addCheckpoint(parseAddCheckpoint(log.checkpointBody(0, 1)));

  const commit = store.commit.bind(store);
  store.commit = async (...args) => {
    await commit(...args);
    store.halt(new StoreError('write-failed', 'the sync failed'));
    store.halted.throwIfAborted();
  };
  const reader = () => new UploadReader(Readable.from(log.packages(0, 1))[Symbol.asyncIterator]());
  const upload = () => t.rejects(addEntries(followed, { start: 0, end: 1 }, reader()), { code: 'write-failed' });
  await Promise.all([upload(), upload()]);
  t.strictSame(kept, []);
});
