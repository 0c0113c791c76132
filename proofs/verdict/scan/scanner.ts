// This folder answers for witnesses that keep only checkpoints, and so sign no status. A cosignature does say that, at
// its time, the witness knew of no larger tree. So the verifier reads every leaf under it, and works out the statuses
// and the roster for itself. Start at `Scanner` below. leaves.ts reads, chain.ts keeps, and cosignatures.ts dates.

import { TENANT_TAG_BYTES } from '../../anchor/names.js';
import { equalBytes } from '../../encoding.js';
import { parseCheckpoint } from '../../tlog/checkpoint.js';
import { cosignatureTime } from '../../tlog/note.js';
import type { TileSource } from '../../tlog/tile-reader.js';
import { AnswerFault, type ServerFailure, type SplitView } from '../faults.js';
import type { Evidence, Server } from '../inputs.js';
import { findFork, serversOf, type Poll } from '../poll.js';
import type { CheckedAnswer, StatementChecker } from '../statements.js';
import type { ScannedChain } from './chain.js';
import { Cosignatures } from './cosignatures.js';
import { keyOf, scanLeaves, type LeafScan } from './leaves.js';

/** Thirty years of one witness. */
const MAX_KEPT_CHECKPOINTS = 2 ** 18;
const MAX_LEAD = 2 ** 16;

/** A witness's latest checkpoint, and what the leaves under it hold. */
export interface ScannedWitness {
  answer: CheckedAnswer;
  cosignatures: Cosignatures;
  /** Why the log's kept checkpoints could not be read to their end. */
  datingError?: unknown;
  /** By `keyOf` their tags, in the order of their first anchors. Some may lie past the checkpoint. */
  chains: ReadonlyMap<string, ScannedChain>;
}

interface Scan {
  witnesses: ScannedWitness[];
  /** The witnesses whose checkpoint no leaves matched. */
  unmatched: ServerFailure[];
  split?: SplitView;
}

/** Reads the log's leaves for one check: once, unless a chain is asked about that the first reading did not keep. */
export class Scanner {
  /** Where the leaves came from that matched. */
  source?: TileSource;
  readonly #evidence: Evidence;
  readonly #checker: StatementChecker;
  readonly #latest = new Map<Server, Promise<CheckedAnswer>>();
  #expected: () => Uint8Array[] = () => [];
  /** The latest reading, and which chains it kept. Without `keys` it kept all of the tenant's. */
  #reading?: { scan: Promise<Scan>; tenant: Uint8Array; keys?: ReadonlySet<string> };

  constructor(evidence: Evidence, checker: StatementChecker) {
    this.#evidence = evidence;
    this.#checker = checker;
  }

  /** Names the tags that will be asked about, so that a reading need not keep the tenant's other chains. */
  expect(tags: () => Uint8Array[]): void {
    this.#expected = tags;
  }

  /**
   * Adds an answer for each silent witness whose latest checkpoint, and the leaves under it, can be had.
   * @param subject a chain's tag, or a tenant's half of one.
   */
  async addAnswers<A extends CheckedAnswer>(
    poll: Poll<A>,
    subject: Uint8Array,
    derive: (witness: ScannedWitness) => A,
  ): Promise<Poll<A>> {
    const errors = new Map(poll.silent.map(({ server, error }) => [server, error]));
    const asking = poll.silent.map(async ({ server, error }) => {
      const asked = server.witness && !this.#latest.has(server) && this.#evidence.checkpoint(server, error);
      if (asked) this.#latest.set(server, this.#checkLatest(server, asked));
      return (await this.#latest.get(server)?.catch((cause: unknown) => void errors.set(server, cause))) ?? [];
    });
    const targets = (await Promise.all(asking)).flat();
    const scan = targets.length > 0 ? await this.#scanFor(subject, targets, poll.answers) : undefined;
    const witnesses = scan?.witnesses.filter(({ answer }) => errors.delete(answer.server)) ?? [];
    for (const { server, error } of scan?.unmatched ?? []) if (errors.has(server)) errors.set(server, error);
    return {
      answers: [...poll.answers, ...witnesses.map(derive)],
      silent: Array.from(errors, ([server, error]) => ({ server, error })),
      split: findFork([...targets, ...poll.answers]) ?? scan?.split,
    };
  }

  async #checkLatest(server: Server, asked: Promise<string>): Promise<CheckedAnswer> {
    const checkpoint = this.#checker.checkCheckpoint(await asked);
    const cosigner = checkpoint.cosigners.find(({ witness }) => witness === server.witness);
    if (!cosigner) throw new AnswerFault('not-cosigned');
    if (cosigner.time === 0) throw new AnswerFault('undated-cosignature');
    return { server, checkpoint, madeAt: cosigner.time };
  }

  #scanFor(subject: Uint8Array, targets: CheckedAnswer[], others: readonly CheckedAnswer[]): Promise<Scan> {
    const tenant = subject.subarray(0, TENANT_TAG_BYTES);
    const isChain = subject.length > TENANT_TAG_BYTES;
    const last = this.#reading;
    if (last && equalBytes(last.tenant, tenant) && (!last.keys || (isChain && last.keys.has(keyOf(subject)))))
      return last.scan;
    const keys = isChain && !last ? new Set([subject, ...this.#expected()].map((tag) => keyOf(tag))) : undefined;
    this.#reading = { scan: this.#scan(targets, others, tenant, keys), tenant, keys };
    return this.#reading.scan;
  }

  async #scan(
    targets: readonly CheckedAnswer[],
    others: readonly CheckedAnswer[],
    tenant: Uint8Array,
    keys: ReadonlySet<string> | undefined,
  ): Promise<Scan> {
    const shown = [...targets, ...others];
    const { kept, datingError } = await this.#keptCheckpoints(targets);
    // Reading on to a larger tree may show a fork. But its size is only a claim, which no witness has cosigned.
    const limit = 2 * Math.max(...sizesOf(targets)) + MAX_LEAD;
    const ends = new Set([...sizesOf(shown)].filter((size) => size <= limit));
    const wanted = { tenant, keys, ends, sizes: sizesOf([...shown, ...kept]) };
    const result: Scan = { witnesses: [], unmatched: [] };

    // The log is asked for the leaves first, and then each server that answered, until every checkpoint is matched.
    for (const source of this.#evidence.leaves([...new Set([this.#checker.servers[0]!, ...serversOf(others)])])) {
      const scan = await scanLeaves(source, wanted);
      result.split ??= findContradiction(scan, shown);
      const matched = targets.filter((target) => isInTree(scan, target));
      if (matched.length < result.witnesses.length) continue;
      const dated = kept.filter((one) => isInTree(scan, one));
      this.source = source;
      result.witnesses = matched.map((answer) => {
        const cosignatures = new Cosignatures([answer, ...dated.filter(({ server }) => server === answer.server)]);
        return { answer, cosignatures, datingError, chains: scan.chains };
      });
      result.unmatched = targets
        .filter((target) => !matched.includes(target))
        .map(({ server, checkpoint }) => {
          const isOtherTree = scan.roots.has(checkpoint.size);
          return { server, error: new AnswerFault(isOtherTree ? 'leaves-of-other-tree' : 'no-leaves', scan.error) };
        });
      if (result.unmatched.length === 0) break;
    }
    return result;
  }

  /** The cosignatures that the log has kept. The log may leave any out, so a gap must never count in its favour. */
  async #keptCheckpoints(targets: readonly CheckedAnswer[]): Promise<{ kept: CheckedAnswer[]; datingError?: unknown }> {
    const keys = targets.map(({ server }) => server.witness!.key);
    const kept: CheckedAnswer[] = [];
    let count = 0;
    try {
      for await (const note of this.#evidence.keptCheckpoints()) {
        if (++count > MAX_KEPT_CHECKPOINTS) throw new AnswerFault('too-long');
        // The log's signature may be of a key that it has retired. The root is compared with the leaves instead.
        const checkpoint = parseCheckpoint(note);
        const signatures = this.#checker.checkSignatures(checkpoint, keys);
        for (const { server } of checkpoint.origin === this.#checker.origin ? targets : []) {
          const signature = signatures.get(server.witness!.key);
          const madeAt = signature ? Number(cosignatureTime(signature)) : 0;
          const { origin, size, root } = checkpoint;
          if (madeAt > 0) kept.push({ server, checkpoint: { origin, size, root, cosigners: [] }, madeAt });
        }
      }
    } catch (error) {
      return { kept, datingError: new AnswerFault('no-kept-checkpoints', error) };
    }
    return { kept };
  }
}

function sizesOf(answers: readonly CheckedAnswer[]): Set<number> {
  return new Set(answers.map(({ checkpoint }) => checkpoint.size));
}

function isInTree({ roots }: LeafScan, { checkpoint }: CheckedAnswer): boolean {
  const root = roots.get(checkpoint.size);
  return root !== undefined && equalBytes(root, checkpoint.root);
}

/**
 * Finds a split view in the scanned leaves. Any server could have made leaves up, so they count against the log only as
 * far as they give the root of a checkpoint that it signed.
 */
function findContradiction(scan: LeafScan, shown: readonly CheckedAnswer[]): SplitView | undefined {
  const [proven] = shown.filter((one) => isInTree(scan, one)).sort((a, b) => b.checkpoint.size - a.checkpoint.size);
  const forked = proven && shown.find((one) => one.checkpoint.size <= proven.checkpoint.size && !isInTree(scan, one));
  return forked && { kind: 'trees', servers: [proven.server, forked.server] };
}
