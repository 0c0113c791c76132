// A process freezes after one of the reads with which it opens a log, and another commits meanwhile.
import t from 'tap';
import { EMPTY_ROOT } from '../../dist/proofs/merkle/hash.js';
import { COSIGNER_KEY, formatVkey, NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { parsePolicy } from '../../dist/proofs/tlog/policy-text.js';
import { parseAddCheckpoint } from '../../dist/proofs/tlog/witness-protocol.js';
import { logConfigSchema } from '../../dist/src/log/config.js';
import { entryJob } from '../../dist/src/log/sequence/entry-job.js';
import { Log, LOG_LAYOUT } from '../../dist/src/log/log.js';
import { signCheckpoint } from '../../dist/src/log/sequence/sequencer.js';
import { signerFromSeed } from '../../dist/src/crypto/ed25519.js';
import { checkpointWrite } from '../../dist/src/tree/checkpoints.js';
import { FollowedLog } from '../../dist/witness/followed-log.js';
import { HandMadeLog, sha256 } from '../support/hand-made-log.js';
import { twoProcesses } from './held-store.js';

/** `start` opens the other process at size 1, and gives what takes it to size 2. */
async function freezeAtEachRead(t, open, start) {
  for (let reads = 0; ; reads++) {
    const [store, others] = await twoProcesses((store) => store);
    const grow = await start(others);
    const [frozen, opening] = [store.hold('read', reads), open(store)];
    const wake = await Promise.race([frozen, opening.then(() => undefined)]);
    if (!wake) return t.ok(reads >= 4, `it reads ${reads} times`);
    await grow();
    wake();
    const opened = await opening;
    await opened.refresh();
    t.equal(opened.view().checkpoint.size, 2, `frozen at read ${reads}`);
  }
}

t.test('a witness takes no sound store for a damaged one', (t) => {
  const log = new HandMadeLog(undefined, [Buffer.from('a'), Buffer.from('b')]);
  const signer = signerFromSeed('w.example.org', COSIGNER_KEY, sha256('witness'));
  const open = (store) => FollowedLog.open(log.origin, true, { store, signer, mode: 'checkpoint', clock: () => 1 });
  return freezeAtEachRead(t, open, async (store) => {
    const other = Object.assign(await open(store), { keys: [parseVkey(log.key.vkey, NOTE_KEY)] });
    const add = (size) => other.addCheckpoint(parseAddCheckpoint(log.checkpointBody(size - 1, size)));
    await add(1);
    return () => add(2);
  });
});

t.test('nor does a log', (t) => {
  const signer = signerFromSeed('log.example.org', NOTE_KEY, sha256('log'));
  const policy = parsePolicy(`log ${formatVkey(signer.key)}\nquorum none\n`);
  const config = logConfigSchema.parse({ version: 1, operator_token_sha256: '0'.repeat(64) });
  const open = (store) => Log.open({ store, signer, policy, config, clock: () => 1 });
  return freezeAtEachRead(t, open, async (store) => {
    const empty = await signCheckpoint({ size: 0, root: EMPTY_ROOT }, signer);
    await store.commit([checkpointWrite(LOG_LAYOUT.latestCheckpoint(), empty)]);
    const other = await open(store);
    other.publisher.start();
    t.teardown(() => other.stop());
    const add = (entry) => other.submit(entryJob([Buffer.from(entry)]));
    await add('a');
    return () => add('b');
  });
});
