import { generationName, parseGeneration } from '../../../proofs/anchor/series.js';
import { peek } from '../../../proofs/profiles/peek.js';
import type { ByteStream } from '../../../proofs/profiles/profile.js';
import { claimedPosition } from '../../../proofs/verdict/placing/first-record.js';
import { Connection } from '../connection.js';
import { AnchoringPass, isConflict, requireRecords, type AnchorOptions, type AnchorResult } from './pass.js';
import { FileRefusal } from './refusal.js';
import { AnchorSender } from './sender.js';
import { identifyChain, Targets, type ChainKind } from './target.js';

/**
 * Checks records against their chain's anchors, and anchors those that are new. They start with the chain's first,
 * unless they carry their position. Those of a series go to its latest generation or, with `newGeneration`, to the next.
 * The records must be stored for good already: one that is anchored and then lost fails the chain.
 * @throws an error whose `code` is the reason for which `verify` would fail the records, or that of a conflict with
 * another writer, in which case the call can be repeated.
 */
export async function anchorChain(records: ByteStream, options: AnchorOptions): Promise<AnchorResult> {
  const connection = new Connection(options);
  const targets = new Targets(connection, options);
  const [kind, identified] = await peek(records, (start) => identifyChain({ start: () => start }, connection, options));
  const [first, again] = await peek(identified, (start) => claimedPosition(kind?.reader, start));
  const number = kind && isSeries(kind, options) ? await targets.countGenerations(kind.chain) : undefined;
  const chain =
    number === undefined
      ? kind?.chain
      : generationName(kind!.chain, Math.max(1, number + Number(options.newGeneration ?? 0)));
  const target = kind && (await targets.open(kind, chain!, first));
  const pass = target && new AnchoringPass(target, options, new AnchorSender(connection, options));
  await pass?.read(again);
  const result = await requireRecords(pass, 'the input')
    .send(true)
    .catch((error: unknown) => {
      throw isConflict(error) ? new FileRefusal({ reason: error.code, detail: error.message }) : error;
    });
  return { ...result, unfinishedLine: pass!.comparison.unfinishedLine };
}

/** Whether each file of the chain is a generation. A name with a number is that of one chain. */
export function isSeries({ reader, chain }: ChainKind, options: Pick<AnchorOptions, 'chain'>): boolean {
  return !reader.hasPositions && parseGeneration(options.chain ?? chain).number === undefined;
}
