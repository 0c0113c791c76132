import { equalBytes, toBase64 } from '../proofs/encoding.js';
import { AnchorlogError } from '../proofs/errors.js';
import { checkSubtree } from '../proofs/merkle/check.js';
import type { Range } from '../proofs/merkle/ranges.js';
import { TILE_WIDTH } from '../proofs/tlog/tiles.js';
import { planPackages, type MirrorInfo, type PackagePlan } from '../proofs/tlog/witness-protocol.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import { haltAsDamaged, StoreUnavailable, type Commit } from '../src/store/store.js';
import { checkpointWrite, type SignedCheckpoint } from '../src/tree/checkpoints.js';
import { HashTile } from '../src/tree/hash-tile.js';
import { toLeaf, type Leaf } from '../src/tree/leaf.js';
import type { PendingBatch } from '../src/tree/pending-batch.js';
import { leafHashString } from '../src/tree/string-hash.js';
import type { FollowedLog } from './followed-log.js';
import type { EntryPackage, UploadReader } from './upload-reader.js';

// The mirror's side of `add-entries`, from c2sp.org/tlog-mirror.

/** An upload may repeat at most this many leaves that the mirror already has. */
const MAX_EXCESS_LEAVES = 8192;
/** A long upload is committed in chunks of about this many packages or bytes, whichever comes first. */
const CHUNK_PACKAGES = 32;
const CHUNK_BYTES = 4 * 1024 * 1024;

export type UploadOutcome = { status: 200; cosignature: string } | { status: 202 | 409; info: MirrorInfo };

/** A package whose leaves are proven to be under the target checkpoint. */
interface ProvenPackage extends EntryPackage {
  first: number;
  hashes: string[];
}

/**
 * Reads an upload, proves each package against the target checkpoint, and stores the leaves. It cosigns once the mirror
 * has every leaf under that checkpoint. Leaves that were proven are kept even if the upload then fails or stops.
 */
export async function addEntries(log: FollowedLog, upload: Range, reader: UploadReader): Promise<UploadOutcome> {
  log.tree.store.halted.throwIfAborted();
  if (!log.latest) throw new Problem(422, 'no-checkpoint', 'this mirror has had no checkpoint of the log yet');
  const target = log.uploadTarget(upload.end);
  const next = log.tree.size;
  if (!target || upload.start > next || Math.min(upload.end, next) - upload.start > MAX_EXCESS_LEAVES) {
    return mirrorInfoOutcome(409, log, upload);
  }

  let chunk: ProvenPackage[] = [];
  let chunkBytes = 0;
  // A crash before one of these commits loses only that chunk, which the log sends again. After it, the mirror has
  // leaves that it has not cosigned yet. It does not serve them, and the log's next upload resumes after them.
  const commitChunk = (): Promise<void> =>
    log.withLock(async (commit) => {
      const batch = await buildBatch(log, chunk, target);
      if (batch.size > batch.baseSize) await log.tree.commit(batch, [], commit);
      chunk = [];
      chunkBytes = 0;
    });

  for (const plan of planPackages(upload)) {
    if (chunk.length >= CHUNK_PACKAGES || chunkBytes >= CHUNK_BYTES) await commitChunk();
    const received = await reader.package(plan.subtree.end - plan.first).catch(async (error: unknown) => {
      await commitChunk();
      throw error;
    });
    const proven = received && (await verifyPackage(log, plan, received, target));
    if (!proven) {
      await commitChunk();
      if (received) throw new Problem(422, 'bad-proof', `the leaves from ${plan.first} are not under the checkpoint`);
      if (plan.first === upload.start) throw badRequest('the body ends before its first package does');
      return mirrorInfoOutcome(202, log, upload);
    }
    chunk.push(proven);
    chunkBytes += proven.leaves.reduce((total, { length }) => total + length, 0);
  }
  return log.withLock((commit) => commitAndCosign(log, chunk, target, upload, commit));
}

/** Tells the log which checkpoint to aim at, and which leaf to send next. */
function mirrorInfoOutcome(status: 202 | 409, log: FollowedLog, upload: Range): UploadOutcome {
  const { size } = log.uploadTarget(upload.end) ?? log.latest!;
  return { status, info: { size, next: log.tree.size, ticket: new Uint8Array() } };
}

/** Verifies a package's subtree proof against the target checkpoint. Returns undefined if it fails. */
async function verifyPackage(
  { tree }: FollowedLog,
  { subtree, first }: PackagePlan,
  received: EntryPackage,
  target: SignedCheckpoint,
): Promise<ProvenPackage | undefined> {
  // A package's subtree starts at a tile boundary. If its leaves start later, the mirror already has the earlier ones.
  const storedCount = first - subtree.start;
  const tile = storedCount > 0 ? (await tree.tile(0, subtree.start / TILE_WIDTH)).clone(storedCount) : new HashTile();
  const hashes = received.leaves.map(leafHashString);
  for (const hash of hashes) tile.push(hash);
  return checkSubtree(subtree, tile.root(), target, received.path) ? { ...received, first, hashes } : undefined;
}

/** Stores the last leaves and the cosigned checkpoint in one commit, and only then releases the cosignature. */
async function commitAndCosign(
  log: FollowedLog,
  chunk: ProvenPackage[],
  target: SignedCheckpoint,
  upload: Range,
  commit: Commit,
): Promise<UploadOutcome> {
  const { tree } = log;
  if (target.size < (log.published?.size ?? 0)) return mirrorInfoOutcome(409, log, upload);
  const batch = await buildBatch(log, chunk, target);
  const root = batch.size === target.size ? batch.edge.root() : await tree.rootAt(target.size);
  if (!equalBytes(root, target.root))
    throw haltAsDamaged(tree.store, 'its leaves do not give the root that they were proven under');

  const { checkpoint, line } = await log.cosign(target);
  // A crash before this commit loses a cosignature that nobody has seen. After it, the mirror serves the cosigned
  // checkpoint, and the log gets a cosignature by uploading again.
  await tree.commit(batch, [checkpointWrite(tree.layout.publishedCheckpoint(), checkpoint)], commit);
  log.published = checkpoint;
  return { status: 200, cosignature: line };
}

/**
 * Builds a batch of those leaves that the tree still lacks, since another upload may have stored some meanwhile.
 * @throws a 422 problem, and keeps evidence, if a leaf breaks the anchor rules.
 */
async function buildBatch(
  log: FollowedLog,
  packages: readonly ProvenPackage[],
  target: SignedCheckpoint,
): Promise<PendingBatch> {
  const batch = log.tree.beginBatch(log.context.clock());
  let index = batch.size;
  try {
    const leaves: Leaf[] = [];
    for (const { first, leaves: received, hashes } of packages) {
      for (index = Math.max(first, batch.size); index < first + received.length; index++) {
        leaves.push(toLeaf(received[index - first]!, log.opaque, hashes[index - first]));
      }
    }
    await batch.loadFor(leaves);
    for (const leaf of leaves) {
      index = batch.size;
      batch.append(leaf);
    }
    return batch;
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    // Before blaming the log, rule out that the stored anchor index is ahead of the tree in memory. That can happen
    // after a failed commit, which halts the store.
    log.tree.store.halted.throwIfAborted();
    // It can also happen if this process lost the write lock to another.
    await log.refresh();
    if (log.tree.size !== batch.baseSize) throw new StoreUnavailable('another process has taken leaves meanwhile');
    const detail = `leaf ${index} breaks the anchor rules: ${error.message}`;
    const { first, leaves, path } = packages.findLast((candidate) => candidate.first <= index)!;
    const proof = { index, first, leaves: leaves.map(toBase64), path: path.map(toBase64) };
    await log.context.evidence.keep({ kind: 'bad-leaf', detail, checkpoint: target, package: proof });
    throw new Problem(422, 'anchor-rule', detail);
  }
}
