// This folder anchors a chain's records. Start with `AnchoringPass` below; target.ts finds the chain and its scheme, and
// anchor-chain.ts is the library's entry. An anchor cannot be taken back, so records are checked against all their
// earlier anchors before anything new is anchored.

import { commitToHead } from '../../../proofs/anchor/leaf.js';
import { equalBytes, hexToBytes, toHex } from '../../../proofs/encoding.js';
import { wrongCall } from '../../../proofs/errors.js';
import type { JsonObject } from '../../../proofs/json/strict.js';
import { privateProfile } from '../../../proofs/private/scheme.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import type { ByteStream, ChainRequirements } from '../../../proofs/profiles/profile.js';
import { JSON_RULES } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import type { AnchorRequest, ClientOptions, Receipt, WriteOptions } from '../client.js';
import { HttpError } from '../http.js';
import { NewHeads } from './new-heads.js';
import { FileRefusal } from './refusal.js';
import { HEADS_PER_REQUEST, type AnchorSender } from './sender.js';
import type { AnchorTarget, TargetOptions } from './target.js';

export interface AnchorOptions
  extends ClientOptions, TargetOptions, WriteOptions, Pick<ChainRequirements, 'vocabulary' | 'openedBy'> {
  /** Also anchor each record whose position is a multiple of this. */
  every?: number;
  /** Start the series' next generation if the records are not those of its latest. */
  newGeneration?: boolean;
}

export interface AnchorResult {
  tenant: string;
  chain: string;
  profile: string;
  /** Present if the chain is private. */
  private?: true;
  records: number;
  /** How many anchors are new. */
  added: number;
  /** The line of a last record that was left out, since it may be half written. */
  unfinishedLine?: number;
  /** Present if the records start in the middle of the chain, and their link to the one before could not be checked. */
  isLinkUnchecked?: true;
  receipt: Receipt;
}

/**
 * One pass over a file from its start. It checks the records against the chain's existing anchors, and anchors the
 * records that come after them.
 */
export class AnchoringPass {
  readonly heads: NewHeads;
  readonly comparison: Comparison;
  readonly profile: string;
  readonly #target: AnchorTarget;
  readonly #sender: AnchorSender;
  /** Whether the first record was seen to link to the anchor before it, or has none. */
  #isLinked: boolean;
  /** The `profile` of the anchors. That of a new private chain is known only with its first record. */
  #anchoredAs: string;

  constructor(target: AnchorTarget, options: AnchorOptions, sender: AnchorSender) {
    const { tenant, chain, tag, history, profile, key, first } = target;
    const { every, vocabulary, openedBy } = options;
    if (openedBy && profile !== AAT) throw wrongCall(`only a chain of the profile ${AAT} has a signed opening`);
    const latest = history.latest?.anchor;
    this.profile = profile;
    this.#target = target;
    this.#sender = sender;
    this.#isLinked = first === 1;
    this.#anchoredAs = latest?.profile ?? profile;
    this.heads = new NewHeads(latest?.length ?? 0, every);
    if (first > 1 && !latest) {
      const detail = `The file starts at record ${first}, and the anchors do not reach record ${first - 1}. Anchor the files before it first.`;
      throw new FileRefusal({ reason: 'sequence-mismatch', detail, divergence: { record: 1, line: 1, after: 0 } });
    }
    if (latest) this.heads.follow(toHex(history.latest!.hash));
    const onRecord = (head: Uint8Array, position: number): void => {
      const { leaves, matchedHead } = this.comparison;
      if (leaves && position === 1 && !latest) this.#anchoredAs = privateProfile(profile, key!, leaves.last);
      if (position === latest?.length && matchedHead) this.heads.startAfter(matchedHead);
      if (leaves) this.heads.addLeaf(leaves.last, position);
      else this.heads.addHead(head, position);
    };
    const anchored = { tag, anchors: history, key };
    this.comparison = new Comparison({
      tenant,
      chain,
      vocabulary,
      openedBy,
      anchored,
      start: { first },
      onRecord,
      onObject: first > 1 && !key ? (record) => this.#checkLink(record) : undefined,
      wholeRecordsOnly: true,
      skipsFragments: true,
    });
  }

  /** Checks that a later file's first record links to the head that was anchored before it. @throws `FileRefusal` */
  #checkLink(record: JsonObject): void {
    const { first, history, tag } = this.#target;
    const before = history.first!.anchor;
    if (this.comparison.records !== first || before.length !== first - 1) return;
    const link = record[JSON_RULES.find(({ name }) => name === this.profile)!.fields.link] as string;
    this.#isLinked = equalBytes(commitToHead(tag, before.length, hexToBytes(link)), before.commitment);
    if (this.#isLinked) return;
    const detail = `Record ${first} does not link to the record that was anchored before it.`;
    throw new FileRefusal({ reason: 'link-mismatch', detail, divergence: { record: first, line: 1, after: 0 } });
  }

  /** Frees the anchors that the records have passed. A follower keeps a pass for each of its files. */
  releaseHistory(): void {
    this.#target.history.release();
  }

  /** Reads the records, and checks their hashes and the anchors. @throws `FileRefusal` */
  async read(text: ByteStream): Promise<void> {
    await this.comparison.read(this.#target.reader, text);
    this.requireValid();
  }

  /** @throws `FileRefusal` unless the records that were read so far are valid and match every anchor. */
  requireValid(): void {
    if (this.comparison.interruption) throw this.comparison.interruption.error;
    const failure = findFailure(this.comparison, this.heads.anchoredLength);
    if (!failure) return;
    const mayBeAnother =
      this.#target.isNamedAfterFile && this.heads.anchoredLength > 0 && this.comparison.matched === 0;
    const advice =
      ' If it is another file of the same name, give it a chain of its own with --chain, such as its path. If it was rotated, and the old file is not beside it, give --new-generation.';
    throw new FileRefusal({ ...failure, detail: failure.detail + (mayBeAnother ? advice : '') });
  }

  /**
   * Anchors the waiting heads that `every` chose and, if `withLast` is set, the last record. It is safe to call again
   * after a failure, as long as no more records are read in between.
   */
  async send(withLast: boolean): Promise<AnchorResult> {
    this.requireValid();
    const { tenant, chain, profile, key } = this.#target;
    const batch: AnchorRequest[] = [];
    let added = 0;
    for (const head of this.heads.inOrder(withLast)) {
      // The last anchor holds the hashes of those before it, so its receipt is the only one worth waiting for.
      if (batch.length === HEADS_PER_REQUEST) await this.#sender.store(batch.splice(0));
      batch.push({ chain, profile: this.#anchoredAs, ...head });
      if (head.length > this.heads.anchoredLength) added++;
    }
    const receipt = await this.#sender.anchor(batch);
    this.heads.markAnchored(batch.at(-1)!);
    return {
      tenant,
      chain,
      profile,
      ...(key && { private: true }),
      records: this.heads.anchoredLength,
      added,
      ...(added > 0 && !this.#isLinked && this.comparison.matched === 0 && { isLinkUnchecked: true }),
      receipt,
    };
  }
}

export function isConflict(error: unknown): error is HttpError {
  return error instanceof HttpError && error.status === 409;
}

export function describeUnfinished(profile: string, line: number): string {
  return profile === LINES ? `line ${line} has no line end` : `the record at line ${line} is unfinished`;
}

/** Returns the pass if it has read a whole record. @throws `bad-argument` */
export function requireRecords(pass: AnchoringPass | undefined, what: string): AnchoringPass {
  const { records = 0, first = 1, unfinishedLine } = pass?.comparison ?? {};
  if (pass && records >= first) return pass;
  const why = unfinishedLine === undefined ? '' : `: ${describeUnfinished(pass!.profile, unfinishedLine)}`;
  throw wrongCall(`${what} has no whole record, so there is nothing to anchor${why}`);
}
