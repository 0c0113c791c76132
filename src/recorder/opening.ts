import { setMaxListeners } from 'node:events';
import { AnchorlogError, messageOf } from '../../proofs/errors.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { meetsQuorum } from '../../proofs/tlog/policy.js';
import { isOutage } from '../client/http.js';
import type { RecorderContext } from './action.js';
import { asFileError, createPaths } from './chain/folder.js';
import { LocalChain } from './chain/local-chain.js';
import { lockChain } from './chain/lock.js';
import type { OwnerFile } from './chain/owner-file.js';
import { ExpiryTimer } from './content/expiry-timer.js';
import { OutcomeUnknown } from './errors.js';
import { Journal } from './journal.js';
import { RemoteChain } from './link/remote-chain.js';
import { outcomeOfError } from './outcomes.js';
import { QueueFiles } from './queue-files.js';
import type { RecorderOptions } from './types.js';

export interface OpenedRecording extends Omit<RecorderContext, 'closing' | 'streams'> {
  chain: LocalChain;
  /** Ends the requests that are under way, closes the files and releases the lock. */
  release(): Promise<void>;
}

/**
 * Opens a chain for recording. It takes the lock, checks the file and compares it with the log. Only then does it
 * repair and record what a crash left, so a file that is broken or has diverged is left as it is.
 */
export async function openRecording(given: RecorderOptions): Promise<OpenedRecording> {
  const { receiptTimeoutMs = 5000, maxQueued = 100, profile = AAT, log, contentKey, keepContent } = given;
  if (meetsQuorum(log.policy, []) && !log.trustLog) {
    throw new AnchorlogError('bad-argument', 'the policy asks for no witness: add one, or choose to trust the log');
  }
  if (keepContent && !contentKey) throw new AnchorlogError('bad-argument', 'keepContent needs a contentKey');
  const options = { ...given, profile, receiptTimeoutMs, maxQueued };
  const cleanups: (() => Promise<void>)[] = [];
  const release = async (): Promise<void> => {
    try {
      await cleanups.pop()?.();
    } finally {
      if (cleanups.length > 0) await release();
    }
  };

  let isOpen = false;
  try {
    const paths = await createPaths(options.file);
    const { owner, unlock } = await lockChain(paths, options.lockWaitMs ?? 0);
    cleanups.push(unlock, () => owner.release(isOpen));
    const { tenant, hosted = false } = log;
    const files = { contentKey, retentionMs: keepContent?.retentionMs, roll: { ...options.roll } };
    const settings = { chain: options.chain, profile, tenant, hosted, ...files };
    const chain = await LocalChain.open(paths, owner, settings);
    cleanups.push(() => chain.close());
    const pendingActions = await chain.load();
    // A queued retry is not resumed, because its caller may have been told that the call failed.
    const resumable = pendingActions.queued().filter(({ event }) => event.outcome.attempt === 1);
    const queueFiles = new QueueFiles(paths.queue, owner, contentKey);
    await queueFiles.checkKey(resumable);

    const requests = new AbortController();
    setMaxListeners(0, requests.signal);
    const remote = new RemoteChain(chain, log, receiptTimeoutMs, requests.signal);
    const outage = await remote.compare().catch((error: unknown) => {
      if (isOutage(error)) return error;
      throw error;
    });

    const torn = await chain.repair();
    await queueFiles.keepOnly(resumable.map(({ event }) => event.action_id!));

    const journal = new Journal(chain, remote, pendingActions, options);
    cleanups.push(() => (requests.abort(), journal.stop()));
    // This runs even if nothing new is kept, because an earlier process may have kept content.
    const expiry = new ExpiryTimer(
      () => chain.deleteExpiredContent(),
      files.retentionMs,
      (error) => journal.alert('recording.failed', `file-error: expired content is still here: ${messageOf(error)}`),
    );
    cleanups.push(() => Promise.resolve(expiry.stop()));
    await expiry.run();
    const { unwritten: reason } = owner.predecessor;
    // Record the lost records first, because any write that succeeds clears `unwritten` in owner.json.
    if (reason)
      await journal.noteFailure({ reason, message: 'the last process ended with records unwritten' }, { lost: true });
    if (torn) await journal.noteFailure({ reason: 'torn-record', message: 'the last line was half written' }, torn);
    await recordInterruptedCalls(journal, owner);
    if (outage) journal.noteOutage(outage);
    journal.noteOverdue();
    await journal.waitForWrites();
    journal.uplink.sendNow();
    isOpen = true;
    return { options, chain, journal, queueFiles, queue: new Set(), remote, release };
  } catch (error) {
    await release().catch(() => undefined);
    throw asFileError(error);
  }
}

/**
 * Records as failed each call that the last process left with no outcome, other than the queued ones. Such a call may
 * or may not have run, so it is never run again.
 */
async function recordInterruptedCalls(journal: Journal, { predecessor }: OwnerFile): Promise<void> {
  const calls = [...journal.pendingActions.actions.values()].filter(
    ({ event }) => event.event_type !== 'action.queued',
  );
  if (calls.length === 0 && predecessor.closed) return;
  const interrupted = new OutcomeUnknown('interrupted');
  await journal.writeEventually(...calls.map(({ event }) => outcomeOfError(event, interrupted)));
  const message = `the last process did not close cleanly, and left ${calls.length} calls whose outcome is not known`;
  await journal.noteFailure({ reason: 'interrupted', message }, { calls: calls.length });
}
