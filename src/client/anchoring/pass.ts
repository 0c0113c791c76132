// This folder anchors a chain's records. Start with `AnchoringPass` below; target.ts finds the chain and its scheme, and
// anchor-chain.ts is the library's entry. An anchor cannot be taken back, so records are checked against all their
// earlier anchors before anything new is anchored.

import { wrongCall } from '../../../proofs/errors.js';
import { privateProfile } from '../../../proofs/private/scheme.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import type { ByteStream, ChainRequirements } from '../../../proofs/profiles/profile.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { Client, type AnchorRequest, type ClientOptions, type Receipt, type WriteOptions } from '../client.js';
import { HttpError } from '../http.js';
import { NewHeads } from './new-heads.js';
import { FileRefusal } from './refusal.js';
import type { AnchorTarget, TargetOptions } from './target.js';

export const HEADS_PER_REQUEST = 10_000;

export interface AnchorOptions
  extends ClientOptions, TargetOptions, WriteOptions, Pick<ChainRequirements, 'vocabulary' | 'openedBy'> {
  /** Also anchor each record whose position is a multiple of this. */
  every?: number;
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
  readonly #options: AnchorOptions;
  readonly #client: Client;
  /** The `profile` of the anchors. That of a new private chain is known only with its first record. */
  #anchoredAs: string;

  constructor(target: AnchorTarget, options: AnchorOptions) {
    const { tenant, chain, tag, history, profile, key } = target;
    const { every, vocabulary, openedBy } = options;
    if (openedBy && profile !== AAT) throw wrongCall(`only a chain of the profile ${AAT} has a signed opening`);
    const latest = history.latest?.anchor;
    this.profile = profile;
    this.#target = target;
    this.#options = options;
    this.#client = new Client(options);
    this.#anchoredAs = latest?.profile ?? profile;
    this.heads = new NewHeads(latest?.length ?? 0, every);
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
      onRecord,
      wholeRecordsOnly: true,
    });
  }

  /** Reads the records, and checks their hashes and the anchors. @throws `FileRefusal` */
  async read(text: ByteStream): Promise<void> {
    await this.comparison.read(this.#target.reader, text);
    this.requireValid();
  }

  /** @throws `FileRefusal` unless the records that were read so far are valid and match every anchor. */
  requireValid(): void {
    const failure = findFailure(this.comparison, this.heads.anchoredLength);
    if (!failure) return;
    const mayBeAnother =
      this.#target.isNamedAfterFile && this.heads.anchoredLength > 0 && this.comparison.matched === 0;
    const advice =
      ' If it is another file of the same name, give it a chain of its own with --chain, such as its path.';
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
      if (batch.length === HEADS_PER_REQUEST) await this.#client.anchor(batch.splice(0), { wait: 'stored' });
      batch.push({ chain, profile: this.#anchoredAs, ...head });
      if (head.length > this.heads.anchoredLength) added++;
    }
    const receipt = await this.#client.anchor(batch, { wait: this.#options.wait });
    this.heads.markAnchored(batch.at(-1)!);
    return {
      tenant,
      chain,
      profile,
      ...(key && { private: true }),
      records: this.heads.anchoredLength,
      added,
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
  const { records = 0, unfinishedLine } = pass?.comparison ?? {};
  if (pass && records > 0) return pass;
  const why = unfinishedLine === undefined ? '' : `: ${describeUnfinished(pass!.profile, unfinishedLine)}`;
  throw wrongCall(`${what} has no whole record, so there is nothing to anchor${why}`);
}
