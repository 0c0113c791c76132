// Puts a chain's files in order by their content. Nothing here is trusted: in a wrong order they match no anchor.

import type { AnchorPoint } from '../anchor/history.js';
import { AnchorlogError } from '../errors.js';
import type { ByteStream } from '../profiles/profile.js';
import { Comparison, type Progress } from './comparison.js';
import type { Reading } from './reading.js';

/** With more files than this under one anchor, only the order that was given and that of their names are tried. */
const MAX_PERMUTED = 5;
/** The search ends after reading this many times the chain's records, and this many more. */
const BUDGET = { times: 12, more: 1_000_000 };

const byName = new Intl.Collator('en', { numeric: true }).compare;

export interface Part {
  path: string;
  open(): ByteStream;
}

export interface PartOrder<File> {
  /** The files that the anchors confirm, oldest first. */
  placed: File[];
  /** How many of their records match anchors. */
  matched: number;
  /** The other files, in the order that fitted last. */
  rest: File[];
}

class NoFit extends Error {}

function* permutations<File>(files: readonly File[]): Generator<File[]> {
  if (files.length === 0) yield [];
  for (const file of files) for (const rest of permutations(files.filter((one) => one !== file))) yield [file, ...rest];
}

/** Yields each run of files that might come next, the likeliest first. A rotated log counts backwards. */
function* candidateRuns<File extends Part>(files: readonly File[]): Generator<File[]> {
  const rising = files.toSorted((a, b) => byName(a.path, b.path));
  const orders = [files, rising.toReversed(), rising];
  for (let start = 0; start < files.length; start++)
    for (const order of orders) yield [...order.slice(start), ...order.slice(0, start)];
  if (files.length <= MAX_PERMUTED) yield* permutations(files);
}

function* anchorsAfter(anchors: Iterable<AnchorPoint>, records: number): Generator<AnchorPoint> {
  for (const anchor of anchors) if (anchor.length > records) yield anchor;
}

/**
 * Finds the order in which the files match the most anchors.
 * @param anchored the chain's length.
 * @param first the file that the chain must start with, if that is known.
 */
export async function findOrder<File extends Part>(
  { reader, anchored: chain }: Reading,
  anchored: number,
  files: readonly File[],
  first?: File,
): Promise<PartOrder<File>> {
  const order: PartOrder<File> = { placed: [], matched: 0, rest: [...files] };
  if (!reader || !chain) return order;
  let budget = BUDGET.times * anchored + BUDGET.more;

  /** Reads files until one of them reaches an anchor. Returns how many that took, or undefined if they do not fit. */
  async function readRun(run: readonly File[], from?: Progress): Promise<{ used: number; to: Progress } | undefined> {
    const before = from?.records ?? 0;
    const onRecord = (): void => {
      if (--budget < 0 || (comparison.differs && comparison.matched <= before)) throw new NoFit();
    };
    const anchors = anchorsAfter(chain!.anchors, before);
    const comparison: Comparison = new Comparison({ anchored: { ...chain!, anchors }, onRecord }, from);
    let used = 0;
    function* untilMatched(): Generator<{ name: string; bytes: ByteStream }> {
      for (; used < run.length && comparison.matched <= before; used++)
        yield { name: run[used]!.path, bytes: run[used]!.open() };
    }
    await comparison.read(reader!, { files: untilMatched() }).catch((error: unknown) => {
      if (!(error instanceof NoFit || error instanceof AnchorlogError)) throw error;
    });
    // A bad record leaves its file uncounted, and that file belongs here all the same if an anchor in it matched.
    const isBroken = comparison.differs || comparison.badRecord !== undefined;
    if (isBroken && comparison.matched > before) budget = -1;
    return comparison.matched > before
      ? { used: used + Number(comparison.badRecord !== undefined), to: comparison.progress() }
      : undefined;
  }

  for (let from: Progress | undefined; order.matched < anchored && budget >= 0;) {
    const start = first && order.placed.length === 0 ? [first] : [];
    const others = order.rest.filter((file) => !start.includes(file));
    const tried = new Set<string>();
    let step: Awaited<ReturnType<typeof readRun>>;
    for (const tail of others.length > 0 ? candidateRuns(others) : [[]]) {
      const run = [...start, ...tail];
      const id = run.map((file) => files.indexOf(file)).join();
      step = tried.has(id) || budget < 0 ? undefined : await readRun(run, from);
      tried.add(id);
      if (!step) continue;
      order.placed.push(...run.slice(0, step.used));
      order.rest = run.slice(step.used);
      break;
    }
    if (!step) break;
    from = step.to;
    order.matched = from.matched;
  }
  return order;
}
