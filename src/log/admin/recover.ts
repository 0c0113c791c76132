import { AnchorlogError, messageOf } from '../../../proofs/errors.js';
import { checkConsistency } from '../../../proofs/merkle/check.js';
import { proveConsistency } from '../../../proofs/merkle/prove.js';
import type { ReadTokens } from '../../../proofs/read-tokens.js';
import { originHash, parseCheckpoint, type Checkpoint } from '../../../proofs/tlog/checkpoint.js';
import type { VerifierKey } from '../../../proofs/tlog/keys.js';
import { readLeaves } from '../../../proofs/tlog/leaves.js';
import { checkSignatures } from '../../../proofs/tlog/note.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { tileNodeReader, type TileSource } from '../../../proofs/tlog/tile-reader.js';
import { prefixUrl } from '../../../proofs/url.js';
import { signersOf, type Signer } from '../../../proofs/write/note.js';
import { checkWithNode } from '../../crypto/ed25519.js';
import type { ServerKey } from '../../files/key-file.js';
import { readPolicy } from '../../files/policy-file.js';
import { logAtUrl, type PublishedLog } from '../../service/admin/published-log.js';
import { keysEverUsed } from '../../service/admin/rotation.js';
import { ownerWrite } from '../../service/folder.js';
import { markWrite, requireFinished, restoredWrites } from '../../service/store-mark.js';
import { StoreError, type Store } from '../../store/store.js';
import { startBar } from '../../terminal/progress.js';
import { systemClock } from '../../time/clock.js';
import {
  checkpointWrite,
  loadCheckpoint,
  requireCheckpointInTree,
  type SignedCheckpoint,
} from '../../tree/checkpoints.js';
import { fillsOneCommit, toLeaf } from '../../tree/leaf.js';
import { Tree } from '../../tree/tree.js';
import { logFilePath, openLogStoreToRecover, ownerOf, POLICY_FILE, readLogFolder } from '../folder.js';
import { LOG_LAYOUT, witnessesByUrl } from '../log.js';
import { httpTransport, transportTo, type Transport } from '../publish/transport.js';
import { WitnessClient } from '../publish/witness-client.js';
import { signCheckpoint } from '../sequence/sequencer.js';
import { recoveryHistoryWrite } from './recovery-history.js';

export interface Recovery {
  /** The store's size before (`from`) and after (`to`) the recovery. */
  from: number;
  to: number;
  /**
   * One sentence for each witness that knows of a tree which the store still lacks. The log cannot go on if there are
   * any.
   */
  ahead: string[];
  /** The witnesses that could not be asked, each with the reason. */
  unheard: string[];
  /** Set if the quorum is none. Readers may then have seen more than any witness, so only the operator can say. */
  needsConfirming: boolean;
}

/** Thrown when the mirror and the store cannot both be part of one history. */
export class Divergent extends AnchorlogError {
  constructor(message: string) {
    super('divergent', message);
  }
}

/** Extends the store to a mirror's tree. It takes only leaves that are proven to be under the log's own signature. */
export async function recoverLog(
  folder: string,
  options: { from: string; policy?: string; retiredKey?: string; readTokens?: ReadTokens },
): Promise<Recovery> {
  const { signer, config } = await readLogFolder(folder);
  const policy = await readPolicy(options.policy ?? logFilePath(folder, POLICY_FILE));
  const logPath = `${originHash(signer.key.name)}/`;
  const witnessUrl = prefixUrl(prefixUrl(options.from).href.replace(logPath, ''));
  const mirror = logAtUrl(new URL(logPath, witnessUrl).href, options.readTokens);
  const target = await fetchOwnCheckpoint(mirror, signer, options.retiredKey);

  const store = await openLogStoreToRecover(folder, signer);
  const stop = new AbortController();
  const open = (url: URL): Transport => httpTransport(url, config.witness_timeout_seconds * 1000, stop.signal);
  const connect: RecoverySource['connect'] = (url, witnesses) => transportTo(url.href, witnesses, config, open);
  try {
    return await recoverStore(store, { signer, policy, mirror, mirrorUrl: witnessUrl, target, connect });
  } finally {
    stop.abort();
    await store.close();
  }
}

interface RecoverySource {
  signer: Signer;
  policy: Policy;
  mirror: TileSource;
  mirrorUrl: URL;
  /** The mirror's checkpoint, which the caller has checked to be the log's own. */
  target: Checkpoint;
  connect(url: URL, witnesses: Policy['witnesses']): Transport;
}

export async function recoverStore(store: Store, source: RecoverySource): Promise<Recovery> {
  const { signer, policy, mirror, target } = source;
  await requireFinished(store, 'recover');
  const tree = await Tree.open(store, LOG_LAYOUT);
  const from = tree.size;
  if (target.size > tree.size) await copyLeaves(tree, mirror, target);
  if (!(await tree.extends(target))) {
    throw new Divergent(`the store and the mirror hold different trees of size ${target.size}: the log has forked`);
  }
  const stored = await loadCheckpoint(store, LOG_LAYOUT.latestCheckpoint());
  if (stored) await requireCheckpointInTree(tree, stored);
  const published = (await loadCheckpoint(store, LOG_LAYOUT.publishedCheckpoint()))?.size ?? 0;

  // Signing this tree cannot fork the log. The key has already signed it, or a tree that extends it: it is the
  // store's own tree, the mirror's, or a prefix of one of those.
  const checkpoint = await signCheckpoint(tree, signer);
  const writes = [
    checkpointWrite(LOG_LAYOUT.latestCheckpoint(), checkpoint),
    ownerWrite(ownerOf(signer)),
    // Readers have seen a later checkpoint than the stored published one, so serving that would be a rollback.
    ...(target.size > published ? [checkpointWrite(LOG_LAYOUT.publishedCheckpoint(), undefined)] : []),
    ...restoredWrites(),
  ];
  await (store.copy?.accept(writes) ?? store.commit(writes));
  const { ahead, unheard } = await askWitnesses(tree, checkpoint, source);
  const needsConfirming = policy.quorum === 'none';
  if (ahead.length + unheard.length === 0 && !needsConfirming) await store.commit([markWrite(undefined)]);
  return { from, to: tree.size, ahead, unheard, needsConfirming };
}

/**
 * Fetches the mirror's checkpoint, and checks that this log signed it. A retired key may have been retired for being
 * stolen, so it counts only if the operator names it. A mirror has no other signature until the log has started with
 * its new key.
 */
async function fetchOwnCheckpoint(mirror: PublishedLog, signer: ServerKey, retiredId?: string): Promise<Checkpoint> {
  const { key } = signer;
  const keys = [
    ...signersOf(signer).map((one) => one.key),
    ...keysEverUsed(signer).filter(({ id }) => id === retiredId),
  ];
  const note = await mirror.checkpoint().catch((error: AnchorlogError) => {
    throw error.code === 'no-file'
      ? new AnchorlogError('no-file', `that witness has cosigned nothing of ${key.name}`)
      : error;
  });
  const checkpoint = parseCheckpoint(note);
  const isSignedBy = (some: VerifierKey[]): boolean =>
    checkpoint.origin === key.name && checkSignatures(checkpoint, some, checkWithNode).size > 0;
  if (isSignedBy(keys)) return checkpoint;
  const retired = keysEverUsed(signer).findLast((one) => isSignedBy([one]));
  const advice = retired ? `, but by a retired one. Unless that was stolen, give --retired-key ${retired.id}` : '';
  throw new AnchorlogError('bad-signature', `the mirror's checkpoint is not signed by this log's key${advice}`);
}

/**
 * Appends the mirror's leaves up to `target`, in several commits. Each is proven consistent with `target` first, and
 * marks the store, so an interrupted recovery can be resumed but not served.
 */
async function copyLeaves(tree: Tree, mirror: TileSource, target: Checkpoint): Promise<void> {
  const historyWrite = await recoveryHistoryWrite(tree.store, {
    time: systemClock(),
    from: tree.size,
    to: target.size,
  });
  const readNode = tileNodeReader(mirror, target.size);
  const leadsToTarget = async (size: number, root: Uint8Array): Promise<boolean> =>
    size === 0 || checkConsistency({ size, root }, target, await proveConsistency(readNode, size, target.size));

  async function commit(chunk: readonly Uint8Array[]): Promise<void> {
    const batch = tree.beginBatch(systemClock());
    const mismatch = `the mirror's leaves from ${tree.size} on are not those under its checkpoint`;
    try {
      const leaves = chunk.map((bytes) => toLeaf(bytes));
      await batch.loadFor(leaves);
      for (const leaf of leaves) batch.append(leaf);
    } catch (error) {
      throw error instanceof AnchorlogError ? new Divergent(`${mismatch}: ${error.message}`) : error;
    }
    if (!(await leadsToTarget(batch.size, batch.edge.root()))) throw new Divergent(mismatch);
    await tree.commit(batch, [markWrite('recover'), historyWrite]);
  }

  const bar = startBar(target.size - tree.size, 'recovered');
  try {
    if (!(await leadsToTarget(tree.size, tree.root))) {
      throw new Divergent(
        `the mirror's tree does not extend the store's ${tree.size} leaves: the log has forked, or the mirror is damaged`,
      );
    }
    const chunk: Uint8Array[] = [];
    for await (const leaves of readLeaves(mirror, [target.size], tree.size)) {
      chunk.push(...leaves);
      bar.increment(leaves.length);
      if (fillsOneCommit(chunk)) await commit(chunk.splice(0));
    }
    if (chunk.length > 0) await commit(chunk);
  } catch (error) {
    if ((error as AnchorlogError).code !== 'no-file') throw error;
    throw new AnchorlogError(
      'no-file',
      `that witness does not serve the leaves, as only a mirror does: ${messageOf(error)}`,
    );
  } finally {
    bar.stop();
  }
}

/**
 * Offers the recovered checkpoint to the mirror and to every witness. A mirror serves only what it has cosigned, so
 * this is the only way to learn whether it, or any other witness, has seen a larger tree.
 */
async function askWitnesses(
  tree: Tree,
  checkpoint: SignedCheckpoint,
  { signer, policy, mirrorUrl, connect }: RecoverySource,
): Promise<Pick<Recovery, 'ahead' | 'unheard'>> {
  const found: Pick<Recovery, 'ahead' | 'unheard'> = { ahead: [], unheard: [] };
  for (const { name, url } of policy.witnesses) {
    if (url === undefined) found.unheard.push(`${name}: it has no URL, so carry it an export of the running log`);
  }
  const urls = new Map([[mirrorUrl.href, []], ...witnessesByUrl(policy)]);
  await Promise.all(
    Array.from(urls, async ([url, witnesses]) => {
      const transport = connect(new URL(url), witnesses);
      const client = new WitnessClient({
        witnesses,
        tree,
        signer,
        transport,
        name: witnesses.length > 0 ? undefined : url,
      });
      // Only a cosignature counts as agreement. A mirror that is not in the policy can only object.
      await (witnesses.length > 0 ? client.cosign(checkpoint) : client.addCheckpoint(checkpoint)).catch(
        (error: unknown) => {
          if (!(error instanceof StoreError)) found.unheard.push(`${client.name}: ${messageOf(error)}`);
          else if (error.code === 'stale') found.ahead.push(error.cause as string);
          else throw error;
        },
      );
    }),
  );
  return found;
}
