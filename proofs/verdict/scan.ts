import { decodeAnchor, findBrokenRule, isAnchorOf, type HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { leafHash, RootBuilder } from '../merkle/hash.js';
import { encodeBundle } from '../tlog/entry-bundle.js';
import { readLeaves } from '../tlog/leaves.js';
import type { TileSource } from '../tlog/tile-reader.js';
import { AnswerFault, type SplitView } from './faults.js';
import type { Server } from './inputs.js';
import { findFork, serversOf, type Poll } from './poll.js';
import type { CheckedAnswer, DecisionContext } from './statements.js';
import type { StatusAnswer } from './statuses.js';

// A witness that keeps only checkpoints signs no status. Its cosignature does say that, at that time, it knew of no
// larger tree. So the verifier can read every leaf under that checkpoint and work out the status for itself.

const MAX_SCANNED_ANCHORS = 2 ** 24;

/** The result of reading the log's leaves from one server. */
interface LeafScan {
  /** The chain's anchors, up to the first that breaks a rule. */
  anchors: (HashedAnchor & { index: number; leaf: Uint8Array })[];
  broken?: { index: number; rule: string };
  /** The roots that the leaves give at the sizes asked for. */
  roots: Map<number, Uint8Array>;
  /** Why reading stopped early, if it did. */
  error?: unknown;
}

/** Adds an answer for each silent witness whose latest checkpoint, and the leaves under it, can be fetched. */
export async function scanForSilent(
  context: DecisionContext,
  tag: Uint8Array,
  poll: Poll<StatusAnswer>,
): Promise<Poll<StatusAnswer>> {
  const errors = new Map(poll.silent.map(({ server, error }) => [server, error]));
  const asked = [...errors.keys()].filter(({ witness }) => witness);
  const fetched = await Promise.all(
    asked.map((server) => latestCheckpoint(context, server).catch((error) => void errors.set(server, error))),
  );
  const targets = fetched.filter((target) => target !== undefined);
  const shown = [...targets, ...poll.answers];
  const sizes = new Set(shown.map(({ checkpoint }) => checkpoint.size));
  const answers = [...poll.answers];
  let split = findFork(shown);

  // Read the leaves from the log first, and then from each server that answered, until every checkpoint is matched.
  for (const holder of new Set([context.checker.servers[0]!, ...serversOf(poll.answers)])) {
    const unmatched = targets.filter(({ server }) => errors.has(server));
    if (unmatched.length === 0) break;
    const scan = await scanLeaves(context.evidence.scan!(holder), tag, sizes);
    split ??= findContradiction(scan, shown);
    for (const target of unmatched) {
      if (matchesCheckpoint(scan, target)) {
        answers.push(deriveStatus(scan, target));
        errors.delete(target.server);
      } else {
        const isOtherTree = scan.roots.has(target.checkpoint.size);
        errors.set(
          target.server,
          isOtherTree ? new AnswerFault('leaves-of-other-tree') : new AnswerFault('no-leaves', scan.error),
        );
      }
    }
  }
  return { answers, silent: Array.from(errors, ([server, error]) => ({ server, error })), split };
}

async function latestCheckpoint({ evidence, checker }: DecisionContext, server: Server): Promise<CheckedAnswer> {
  const checkpoint = checker.checkCheckpoint(await evidence.scan!(server).checkpoint());
  const cosigner = checkpoint.cosigners.find(({ witness }) => witness === server.witness);
  if (!cosigner) throw new AnswerFault('not-cosigned');
  if (cosigner.time === 0) throw new AnswerFault('undated-cosignature');
  return { server, checkpoint, madeAt: cosigner.time };
}

async function scanLeaves(source: TileSource, tag: Uint8Array, sizes: Set<number>): Promise<LeafScan> {
  const scan: LeafScan = { anchors: [], roots: new Map() };
  const tree = new RootBuilder();
  if (sizes.has(0)) scan.roots.set(0, tree.root());
  let index = 0;
  try {
    for await (const leaves of readLeaves(source, [...sizes])) {
      for (const leaf of leaves) {
        const hash = leafHash(leaf);
        tree.add(hash);
        if (!scan.broken && isAnchorOf(tag, leaf)) addAnchor(scan, new Uint8Array(leaf), hash, index);
        if (sizes.has(++index)) scan.roots.set(index, tree.root());
      }
    }
  } catch (error) {
    scan.error = error;
  }
  return scan;
}

function addAnchor(scan: LeafScan, leaf: Uint8Array, hash: Uint8Array, index: number): void {
  const anchor = decodeAnchor(leaf)!;
  const rule = findBrokenRule(scan.anchors.at(-1), anchor);
  if (rule) {
    scan.broken = { index, rule };
    return;
  }
  scan.anchors.push({ anchor, hash, index, leaf });
  if (scan.anchors.length > MAX_SCANNED_ANCHORS) throw new AnswerFault('too-long');
}

function matchesCheckpoint({ roots }: LeafScan, { checkpoint }: CheckedAnswer): boolean {
  const root = roots.get(checkpoint.size);
  return root !== undefined && equalBytes(root, checkpoint.root);
}

/**
 * Finds a split view in the scanned leaves. Any server could have made leaves up, so they count against the log only as
 * far as they give the root of a checkpoint that it signed.
 */
function findContradiction(scan: LeafScan, shown: readonly CheckedAnswer[]): SplitView | undefined {
  const [proven] = shown
    .filter((one) => matchesCheckpoint(scan, one))
    .sort((a, b) => b.checkpoint.size - a.checkpoint.size);
  if (!proven) return undefined;
  const forked = shown.find((one) => one.checkpoint.size <= proven.checkpoint.size && !matchesCheckpoint(scan, one));
  if (forked) return { kind: 'trees', servers: [proven.server, forked.server] };
  const { broken } = scan;
  return broken && broken.index < proven.checkpoint.size ? { kind: 'anchor-rule', ...broken } : undefined;
}

function deriveStatus(scan: LeafScan, target: CheckedAnswer): StatusAnswer {
  const anchors = scan.anchors.filter(({ index }) => index < target.checkpoint.size);
  return { ...target, latest: anchors.at(-1), scanned: encodeBundle(anchors.map(({ leaf }) => leaf)) };
}
