import { MAX_HISTORY_ANCHORS, singlePage } from '../anchor/history.js';
import { brokenRule, decodeAnchor, type HashedAnchor } from '../anchor/leaf.js';
import { equalBytes } from '../encoding.js';
import { malformed, messageOf } from '../errors.js';
import { leafHash, RootBuilder } from '../merkle/hash.js';
import { encodeBundle } from '../tlog/tiles.js';
import type { Answer } from './answers.js';
import { readLeaves } from './leaves.js';
import { findFork, type Answers, type Panel, type Statement } from './panel.js';
import { sourceOf, type Party } from './parties.js';

// A witness that keeps only checkpoints signs no status. Its cosignature says that at that time it knew of no larger
// tree, so the leaves under its latest checkpoint say what its status would have.

type Found = HashedAnchor & { index: number; leaf: Uint8Array };

/** What one party's leaves turned out to be. */
interface Reading {
  /** The chain's anchors, up to the first that breaks a rule. */
  anchors: Found[];
  broken?: { index: number; rule: string };
  /** The roots that the leaves give at the sizes asked for. */
  roots: Map<number, Uint8Array>;
  /** Why there are no more. */
  stopped?: string;
}

export interface Scanned {
  answers: Answers<Answer>;
  split?: string;
}

/** Adds an answer for each silent witness whose latest checkpoint can be had, with the leaves under it. */
export async function scanForSilent(panel: Panel, tag: Uint8Array, given: Answers<Answer>): Promise<Scanned> {
  const causes = new Map(given.silent.map(({ party, cause }) => [party, cause]));
  const asked = [...causes.keys()].filter(({ witness }) => witness);
  const fetched = await Promise.all(
    asked.map((party) => latestCheckpoint(panel, party).catch((error) => void causes.set(party, messageOf(error)))),
  );
  const targets = fetched.filter((target) => target !== undefined);
  const shown = [...targets, ...given.all];
  const found: Answer[] = [];
  let split = findFork(shown);

  for (const holder of panel.parties.filter((party) => !party.witness || given.answered.includes(party))) {
    const open = targets.filter(({ party }) => causes.has(party));
    if (open.length === 0) break;
    const reading = await readAnchors(holder, tag, new Set(shown.map(({ checkpoint }) => checkpoint.size)));
    split ??= findContradiction(reading, shown);
    for (const target of open) {
      const { size } = target.checkpoint;
      if (gives(reading, target)) {
        found.push(answerFrom(reading, target));
        causes.delete(target.party);
      } else {
        const why = reading.roots.has(size) ? 'they give another root' : reading.stopped;
        causes.set(target.party, `${holder.name} did not give the ${size} leaves under its checkpoint: ${why}`);
      }
    }
  }

  const answered = panel.parties.filter((party) => !causes.has(party));
  const silent = Array.from(causes, ([party, cause]) => ({ party, cause }));
  return { answers: { all: [...given.all, ...found], answered, silent }, split };
}

async function latestCheckpoint(panel: Panel, party: Party): Promise<Statement> {
  const checkpoint = panel.checkCheckpoint(await sourceOf(party).checkpoint());
  const cosigner = checkpoint.cosigners.find(({ witness }) => witness === party.witness);
  if (!cosigner) throw malformed('the checkpoint that it serves does not bear its cosignature');
  if (cosigner.time === 0) throw malformed('its cosignature has no time, so it may be of any older tree');
  return { party, checkpoint, madeAt: cosigner.time };
}

async function readAnchors(holder: Party, tag: Uint8Array, sizes: Set<number>): Promise<Reading> {
  const reading: Reading = { anchors: [], roots: new Map() };
  const tree = new RootBuilder();
  if (sizes.has(0)) reading.roots.set(0, tree.root());
  let index = 0;
  try {
    for await (const leaves of readLeaves(sourceOf(holder), [...sizes])) {
      for (const leaf of leaves) {
        const hash = leafHash(leaf);
        tree.add(hash);
        if (!reading.broken && isAnchorOf(tag, leaf)) addAnchor(reading, new Uint8Array(leaf), hash, index);
        if (sizes.has(++index)) reading.roots.set(index, tree.root());
      }
    }
  } catch (error) {
    reading.stopped = messageOf(error);
  }
  return reading;
}

/** A malformed anchor is no chain's: no client would have taken a receipt for it. */
export function isAnchorOf(tag: Uint8Array, leaf: Uint8Array): boolean {
  try {
    const anchor = decodeAnchor(leaf);
    return anchor !== undefined && equalBytes(anchor.tag, tag);
  } catch {
    return false;
  }
}

function addAnchor(reading: Reading, leaf: Uint8Array, hash: Uint8Array, index: number): void {
  const anchor = decodeAnchor(leaf)!;
  const rule = brokenRule(reading.anchors.at(-1), anchor);
  if (rule) reading.broken = { index, rule };
  else if (reading.anchors.push({ anchor, hash, index, leaf }) > MAX_HISTORY_ANCHORS) {
    throw malformed(`the chain has over ${MAX_HISTORY_ANCHORS} anchors`);
  }
}

function gives({ roots }: Reading, { checkpoint }: Statement): boolean {
  const root = roots.get(checkpoint.size);
  return root !== undefined && equalBytes(root, checkpoint.root);
}

/** Leaves count against the log only as far as a checkpoint that it signed covers them. */
function findContradiction(reading: Reading, shown: readonly Statement[]): string | undefined {
  const [proven] = shown.filter((one) => gives(reading, one)).sort((a, b) => b.checkpoint.size - a.checkpoint.size);
  if (!proven) return undefined;
  const forked = shown.find((one) => one.checkpoint.size <= proven.checkpoint.size && !gives(reading, one));
  if (forked) return `the log that ${proven.party.name} shows does not extend the one that ${forked.party.name} shows`;
  const { broken } = reading;
  if (!broken || broken.index >= proven.checkpoint.size) return undefined;
  return `leaf ${broken.index} is an anchor of this chain, and ${broken.rule}`;
}

function answerFrom(reading: Reading, target: Statement): Answer {
  const anchors = reading.anchors.filter(({ index }) => index < target.checkpoint.size);
  return { ...target, latest: anchors.at(-1), history: singlePage(encodeBundle(anchors.map(({ leaf }) => leaf))) };
}
