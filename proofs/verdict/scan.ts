import { MAX_HISTORY_ANCHORS } from '../anchor/history.js';
import { brokenRule, decodeAnchor, isAnchorOf, type HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { leafHash, RootBuilder } from '../merkle/hash.js';
import { encodeBundle } from '../tlog/entry-bundle.js';
import { readLeaves } from '../tlog/leaves.js';
import type { TileSource } from '../tlog/tile-reader.js';
import { Fault, type Split } from './faults.js';
import type { Server } from './inputs.js';
import { findFork, serversOf, type Poll } from './poll.js';
import type { Answer, Context } from './statements.js';
import type { StatusAnswer } from './statuses.js';

// A witness that keeps only checkpoints signs no status. Its cosignature says that at that time it knew of no larger
// tree, so the leaves under its latest checkpoint say what its status would have.

/** What one server's leaves turned out to be. */
interface Reading {
  /** The chain's anchors, up to the first that breaks a rule. */
  anchors: (HashedAnchor & { index: number; leaf: Uint8Array })[];
  broken?: { index: number; rule: string };
  /** The roots that the leaves give at the sizes asked for. */
  roots: Map<number, Uint8Array>;
  /** Why there are no more. */
  error?: unknown;
}

/** Adds an answer for each silent witness whose latest checkpoint can be had, with the leaves under it. */
export async function scanForSilent(
  context: Context,
  tag: Uint8Array,
  given: Poll<StatusAnswer>,
): Promise<Poll<StatusAnswer>> {
  const errors = new Map(given.silent.map(({ server, error }) => [server, error]));
  const asked = [...errors.keys()].filter(({ witness }) => witness);
  const fetched = await Promise.all(
    asked.map((server) => latestCheckpoint(context, server).catch((error) => void errors.set(server, error))),
  );
  const targets = fetched.filter((target) => target !== undefined);
  const shown = [...targets, ...given.answers];
  const sizes = new Set(shown.map(({ checkpoint }) => checkpoint.size));
  const answers = [...given.answers];
  let split = findFork(shown);

  for (const holder of new Set([context.checker.servers[0]!, ...serversOf(given.answers)])) {
    const open = targets.filter(({ server }) => errors.has(server));
    if (open.length === 0) break;
    const reading = await readLog(context.evidence.scan!(holder), tag, sizes);
    split ??= findContradiction(reading, shown);
    for (const target of open) {
      if (gives(reading, target)) {
        answers.push(answerFrom(reading, target));
        errors.delete(target.server);
      } else {
        const isOtherTree = reading.roots.has(target.checkpoint.size);
        errors.set(
          target.server,
          isOtherTree ? new Fault('leaves-of-other-tree') : new Fault('no-leaves', reading.error),
        );
      }
    }
  }
  return { answers, silent: Array.from(errors, ([server, error]) => ({ server, error })), split };
}

async function latestCheckpoint({ evidence, checker }: Context, server: Server): Promise<Answer> {
  const checkpoint = checker.checkCheckpoint(await evidence.scan!(server).checkpoint());
  const cosigner = checkpoint.cosigners.find(({ witness }) => witness === server.witness);
  if (!cosigner) throw new Fault('not-cosigned');
  if (cosigner.time === 0) throw new Fault('undated-cosignature');
  return { server, checkpoint, madeAt: cosigner.time };
}

async function readLog(source: TileSource, tag: Uint8Array, sizes: Set<number>): Promise<Reading> {
  const reading: Reading = { anchors: [], roots: new Map() };
  const tree = new RootBuilder();
  if (sizes.has(0)) reading.roots.set(0, tree.root());
  let index = 0;
  try {
    for await (const leaves of readLeaves(source, [...sizes])) {
      for (const leaf of leaves) {
        const hash = leafHash(leaf);
        tree.add(hash);
        if (!reading.broken && isAnchorOf(tag, leaf)) addAnchor(reading, new Uint8Array(leaf), hash, index);
        if (sizes.has(++index)) reading.roots.set(index, tree.root());
      }
    }
  } catch (error) {
    reading.error = error;
  }
  return reading;
}

function addAnchor(reading: Reading, leaf: Uint8Array, hash: Uint8Array, index: number): void {
  const anchor = decodeAnchor(leaf)!;
  const rule = brokenRule(reading.anchors.at(-1), anchor);
  if (rule) reading.broken = { index, rule };
  else if (reading.anchors.push({ anchor, hash, index, leaf }) > MAX_HISTORY_ANCHORS) throw new Fault('too-long');
}

function gives({ roots }: Reading, { checkpoint }: Answer): boolean {
  const root = roots.get(checkpoint.size);
  return root !== undefined && equalBytes(root, checkpoint.root);
}

/** Leaves count against the log only as far as a checkpoint that it signed covers them. */
function findContradiction(reading: Reading, shown: readonly Answer[]): Split | undefined {
  const [proven] = shown.filter((one) => gives(reading, one)).sort((a, b) => b.checkpoint.size - a.checkpoint.size);
  if (!proven) return undefined;
  const forked = shown.find((one) => one.checkpoint.size <= proven.checkpoint.size && !gives(reading, one));
  if (forked) return { kind: 'trees', servers: [proven.server, forked.server] };
  const { broken } = reading;
  return broken && broken.index < proven.checkpoint.size ? { kind: 'anchor-rule', ...broken } : undefined;
}

function answerFrom(reading: Reading, target: Answer): StatusAnswer {
  const anchors = reading.anchors.filter(({ index }) => index < target.checkpoint.size);
  return { ...target, latest: anchors.at(-1), scanned: encodeBundle(anchors.map(({ leaf }) => leaf)) };
}
