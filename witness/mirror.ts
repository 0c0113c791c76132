import { equalBytes, toBase64 } from '../proofs/encoding.js';
import { AnchorlogError } from '../proofs/errors.js';
import { checkSubtree } from '../proofs/merkle/check.js';
import type { Range } from '../proofs/merkle/ranges.js';
import { TILE_WIDTH } from '../proofs/tlog/tiles.js';
import { packagesOf, type MirrorInfo, type PackagePlan } from '../proofs/tlog/witness-protocol.js';
import { badRequest, Problem } from '../src/service/http/problem.js';
import { damaged, StoreUnavailable, type Commit } from '../src/store/store.js';
import { checkpointWrite, type SignedCheckpoint } from '../src/tree/checkpoints.js';
import type { Draft } from '../src/tree/draft.js';
import { HashTile } from '../src/tree/hash-tile.js';
import { toLeaf, type Leaf } from '../src/tree/leaf.js';
import { leafHashText } from '../src/tree/text-hash.js';
import type { FollowedLog } from './followed-log.js';
import type { EntryPackage, UploadReader } from './upload-reader.js';

// `add-entries` of c2sp.org/tlog-mirror.

/** How many leaves that we have already an upload may repeat. */
const MAX_EXCESS_LEAVES = 8192;
/** An upload of any length is committed in steps of at most about this much. */
const STEP_PACKAGES = 32;
const STEP_BYTES = 4 * 1024 * 1024;

export type UploadOutcome = { status: 200; cosignature: string } | { status: 202 | 409; info: MirrorInfo };

/** A package whose leaves are proven to be under the target checkpoint. */
interface Proven extends EntryPackage {
  first: number;
  hashes: string[];
}

export async function addEntries(log: FollowedLog, upload: Range, reader: UploadReader): Promise<UploadOutcome> {
  log.tree.store.halted.throwIfAborted();
  if (!log.latest) throw new Problem(422, 'no-checkpoint', 'this mirror has had no checkpoint of the log yet');
  const target = log.uploadTarget(upload.end);
  const next = log.tree.size;
  if (!target || upload.start > next || Math.min(upload.end, next) - upload.start > MAX_EXCESS_LEAVES) {
    return report(409, log, upload);
  }

  let step: Proven[] = [];
  let stepBytes = 0;
  const save = (): Promise<void> =>
    log.exclusively(async (commit) => {
      const draft = await draftWith(log, step, target);
      if (draft.size > draft.baseSize) await log.tree.commit(draft, [], commit);
      [step, stepBytes] = [[], 0];
    });

  for (const plan of packagesOf(upload)) {
    if (step.length >= STEP_PACKAGES || stepBytes >= STEP_BYTES) await save();
    const received = await reader.package(plan.subtree.end - plan.first).catch(async (error: unknown) => {
      await save();
      throw error;
    });
    const proven = received && (await prove(log, plan, received, target));
    if (!proven) {
      await save();
      if (received) throw new Problem(422, 'bad-proof', `the leaves from ${plan.first} are not under the checkpoint`);
      if (plan.first === upload.start) throw badRequest('the body ends before its first package does');
      return report(202, log, upload);
    }
    step.push(proven);
    stepBytes += proven.leaves.reduce((total, { length }) => total + length, 0);
  }
  return log.exclusively((commit) => finish(log, step, target, upload, commit));
}

function report(status: 202 | 409, log: FollowedLog, upload: Range): UploadOutcome {
  const { size } = log.uploadTarget(upload.end) ?? log.latest!;
  return { status, info: { size, next: log.tree.size, ticket: new Uint8Array() } };
}

async function prove(
  { tree }: FollowedLog,
  { subtree, first }: PackagePlan,
  received: EntryPackage,
  target: SignedCheckpoint,
): Promise<Proven | undefined> {
  // A package's subtree starts where a tile does, and we have the leaves before its first.
  const had = first - subtree.start;
  const tile = had > 0 ? (await tree.tile(0, subtree.start / TILE_WIDTH)).clone(had) : new HashTile();
  const hashes = received.leaves.map(leafHashText);
  for (const hash of hashes) tile.push(hash);
  return checkSubtree(subtree, tile.root(), target, received.path) ? { ...received, first, hashes } : undefined;
}

/** Stores the last leaves and the cosigned checkpoint in one commit, and only then releases the cosignature. */
async function finish(
  log: FollowedLog,
  step: Proven[],
  target: SignedCheckpoint,
  upload: Range,
  commit: Commit,
): Promise<UploadOutcome> {
  const { tree } = log;
  if (target.size < (log.published?.size ?? 0)) return report(409, log, upload);
  const draft = await draftWith(log, step, target);
  const root = draft.size === target.size ? draft.edge.root() : await tree.rootAt(target.size);
  if (!equalBytes(root, target.root))
    throw damaged(tree.store, 'its leaves do not give the root that they were proven under');

  const { checkpoint, line } = log.cosigned(target);
  await tree.commit(draft, [checkpointWrite(tree.layout.publishedCheckpoint(), checkpoint)], commit);
  log.published = checkpoint;
  return { status: 200, cosignature: line };
}

/** The tree with those of the leaves that it lacks; another upload may have brought some since they were read. */
async function draftWith(log: FollowedLog, packages: readonly Proven[], target: SignedCheckpoint): Promise<Draft> {
  const draft = log.tree.draft(log.parts.clock());
  let index = draft.size;
  try {
    const leaves: Leaf[] = [];
    for (const { first, leaves: received, hashes } of packages) {
      for (index = Math.max(first, draft.size); index < first + received.length; index++) {
        leaves.push(toLeaf(received[index - first]!, log.opaque, hashes[index - first]));
      }
    }
    await draft.loadFor(leaves);
    for (const leaf of leaves) {
      index = draft.size;
      draft.append(leaf);
    }
    return draft;
  } catch (error) {
    if (!(error instanceof AnchorlogError)) throw error;
    // After a failed commit the stored index may be ahead of the tree, and the log is not to blame for that.
    log.tree.store.halted.throwIfAborted();
    // So it may be if this process has lost its turn to another.
    await log.refresh();
    if (log.tree.size !== draft.baseSize) throw new StoreUnavailable('another process has taken leaves meanwhile');
    const detail = `leaf ${index} breaks the anchor rules: ${error.message}`;
    const { first, leaves, path } = packages.findLast((candidate) => candidate.first <= index)!;
    const proof = { index, first, leaves: leaves.map(toBase64), path: path.map(toBase64) };
    await log.parts.evidence.keep({ kind: 'bad-leaf', detail, checkpoint: target, package: proof });
    throw new Problem(422, 'anchor-rule', detail);
  }
}
