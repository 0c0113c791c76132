// This folder does the work of a writer who keeps a chain in a file: anchoring it once (start at `anchorFile` here),
// following it as it grows, reading its head for signing, and sending its records to be hosted. An anchor cannot be
// taken back, so a file is checked against all its earlier anchors, and synced to disk, before anything new in it is
// anchored.

import { quote, wrongCall } from '../../proofs/errors.js';
import { AAT } from '../../proofs/profiles/aat.js';
import { LINES } from '../../proofs/profiles/lines.js';
import type { ByteStream, ChainRequirements } from '../../proofs/profiles/profile.js';
import { chooseReader } from '../../proofs/profiles/registry.js';
import { findFailure } from '../../proofs/report/failure.js';
import { Comparison } from '../../proofs/verdict/comparison.js';
import { Client, type AnchorRequest, type ClientOptions, type Receipt } from '../client/client.js';
import { Connection } from '../client/connection.js';
import { HttpError } from '../client/http.js';
import { findTarget, withLinesAdvice, type AnchorTarget } from './anchor-target.js';
import type { ChainFile } from './chain-file.js';
import { NewHeads } from './new-heads.js';
import { FileRefusal } from './refusal.js';
import { Tail } from './tail.js';

export const HEADS_PER_REQUEST = 10_000;
/** How often to try after a conflict. Another process may anchor the file after this one has fetched its anchors. */
export const MAX_CONFLICT_ATTEMPTS = 3;

export interface AnchorOptions extends ClientOptions, Pick<ChainRequirements, 'vocabulary' | 'openedBy'> {
  chain?: string;
  profile?: string;
  /** Also anchor each record whose position is a multiple of this. */
  every?: number;
  wait?: 'published' | 'stored';
}

export interface AnchorFileResult {
  tenant: string;
  chain: string;
  profile: string;
  records: number;
  /** How many anchors are new. */
  added: number;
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
  readonly #target: AnchorTarget;
  readonly #options: AnchorOptions;
  readonly #client: Client;

  /** @throws `FileRefusal` if the chain is anchored under another profile. */
  constructor(target: AnchorTarget, options: AnchorOptions) {
    const { tenant, chain, tag, history } = target;
    const { profile, every, vocabulary, openedBy } = options;
    const latest = history.latest?.anchor;
    if (latest && profile && profile !== latest.profile) {
      throw new FileRefusal({
        reason: 'profile-conflict',
        detail: `The chain is anchored as ${quote(latest.profile)}.`,
      });
    }
    this.#target = target;
    this.#options = options;
    this.#client = new Client(options);
    this.heads = new NewHeads(latest?.length ?? 0, every);
    this.comparison = new Comparison({
      tenant,
      chain,
      vocabulary,
      openedBy,
      anchored: { tag, anchors: history },
      onRecord: this.heads.onRecord,
      wholeRecordsOnly: true,
    });
  }

  get profile(): string | undefined {
    return this.#target.history.latest?.anchor.profile ?? this.#options.profile ?? this.comparison.identity?.profile;
  }

  /** Reads the records, and checks their hashes and the anchors. @throws `FileRefusal` */
  async read(text: ByteStream): Promise<void> {
    await this.comparison.read(chooseReader(undefined, this.profile), text).catch((error: unknown) => {
      throw this.profile === undefined ? withLinesAdvice(error) : error;
    });
    this.requireValid();
  }

  /** @throws `FileRefusal` unless the records that were read so far are valid and match every anchor. */
  requireValid(): void {
    if (this.#options.openedBy && (this.profile ?? AAT) !== AAT) {
      throw wrongCall(`only a chain of the profile ${AAT} has a signed opening`);
    }
    const failure = findFailure(this.comparison, this.heads.anchoredLength);
    if (failure) throw new FileRefusal(failure);
  }

  /**
   * Anchors the waiting heads that `every` chose and, if `withLast` is set, the last record. It is safe to call again
   * after a failure.
   */
  async send(withLast: boolean): Promise<AnchorFileResult> {
    this.requireValid();
    const { tenant, chain } = this.#target;
    const profile = this.profile!;
    const batch: AnchorRequest[] = [];
    let added = 0;
    for (const head of this.heads.inOrder(withLast)) {
      // The last anchor holds the hashes of those before it, so its receipt is the only one worth waiting for.
      if (batch.length === HEADS_PER_REQUEST) await this.#client.anchor(batch.splice(0), { wait: 'stored' });
      batch.push({ chain, profile, ...head });
      if (head.length > this.heads.anchoredLength) added++;
    }
    const receipt = await this.#client.anchor(batch, { wait: this.#options.wait });
    this.heads.markAnchored(batch.at(-1)!);
    return { tenant, chain, profile, records: this.heads.anchoredLength, added, receipt };
  }
}

export function isConflict(error: unknown): error is HttpError {
  return error instanceof HttpError && error.status === 409;
}

/** Checks the whole file against the chain's anchors, and only then anchors what is new. @throws `FileRefusal` */
export async function anchorFile(file: ChainFile, options: AnchorOptions): Promise<AnchorFileResult> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await checkAndAnchor(file, options);
    } catch (error) {
      if (!isConflict(error)) throw error;
      if (attempt === MAX_CONFLICT_ATTEMPTS) throw new FileRefusal({ reason: error.code, detail: error.message });
    }
  }
}

async function checkAndAnchor(file: ChainFile, options: AnchorOptions): Promise<AnchorFileResult> {
  const target = await findTarget(file, new Connection(options), options);
  const anchoring = target && new AnchoringPass(target, options);
  const tail = new Tail(file);
  await anchoring?.read(file.text(tail.newBytes()));
  const { records = 0, unfinishedLine } = anchoring?.comparison ?? {};
  if (!anchoring || records === 0) {
    const why = unfinishedLine === undefined ? '' : `: ${describeUnfinished(anchoring!.profile, unfinishedLine)}`;
    throw wrongCall(`${file.path} has no whole record, so there is nothing to anchor${why}`);
  }
  await tail.syncAndCheck();
  return { ...(await anchoring.send(true)), unfinishedLine };
}

export function describeUnfinished(profile: string | undefined, line: number): string {
  return profile === LINES ? `line ${line} has no line end` : `the record at line ${line} is unfinished`;
}
