import { readAnchorOf } from '../../proofs/anchor/history.js';
import { findBrokenRule, type HashedAnchor } from '../../proofs/anchor/leaf.js';
import { MAX_LISTED_CHAINS, parseListAnswer } from '../../proofs/anchor/status-list.js';
import { decodeBundle } from '../../proofs/tlog/entry-bundle.js';
import { AnswerFault } from '../../proofs/verdict/faults.js';
import type { Server, SignedAnswer } from '../../proofs/verdict/inputs.js';
import type { StatementChecker } from '../../proofs/verdict/statements.js';
import { checkStatusList, type StatusAnswer } from '../../proofs/verdict/statuses.js';

/** The batch that is fetched ahead, the one in use, and two whose slowest chains may be asked about again. */
const KEPT_BATCHES = 4;
/** After this many, a server is asked about each chain alone. One of an earlier release has no such route. */
const MAX_FAILURES_IN_A_ROW = 2;

/** The chains of one request, and each server's answer to it. */
interface Batch {
  tags: Set<string>;
  answers: Map<Server, Promise<SignedAnswer | undefined>>;
}

/**
 * Fetches status lists for the chains that a check is about to ask about. A list only ever saves requests: if a server
 * gives no valid one, it is asked about each of those chains alone, and is silent only if that fails too.
 */
export class StatusLists {
  readonly #checker: StatementChecker;
  readonly #fetch: (server: Server, tags: readonly string[]) => Promise<Uint8Array>;
  readonly #failures = new Map<Server, number>();
  #upcoming: Iterator<string, unknown> = [].values();
  #batches: Batch[] = [];

  constructor(checker: StatementChecker, fetch: (server: Server, tags: readonly string[]) => Promise<Uint8Array>) {
    this.#checker = checker;
    this.#fetch = fetch;
  }

  expect(tags: Iterable<string>): void {
    this.#upcoming = tags[Symbol.iterator]();
    this.#batches = [];
    this.#addBatch();
  }

  /** The server's list with this chain, or undefined if it must be asked about alone. */
  find(server: Server, tag: string): Promise<SignedAnswer | undefined> | undefined {
    const batch = this.#batches.find(({ tags }) => tags.has(tag));
    if (!batch) return undefined;
    const answer = this.#answerTo(batch, server);
    if (batch === this.#batches.at(-1)) this.#addBatch();
    const next = this.#batches[this.#batches.indexOf(batch) + 1];
    if (next) void this.#answerTo(next, server);
    return answer;
  }

  #addBatch(): void {
    const tags = new Set<string>();
    for (let next; tags.size < MAX_LISTED_CHAINS && !(next = this.#upcoming.next()).done;) {
      const tag = next.value;
      if (!this.#batches.some((batch) => batch.tags.has(tag))) tags.add(tag);
    }
    if (tags.size > 0) this.#batches = [...this.#batches, { tags, answers: new Map() }].slice(-KEPT_BATCHES);
  }

  #answerTo({ tags, answers }: Batch, server: Server): Promise<SignedAnswer | undefined> {
    if (!answers.has(server)) answers.set(server, this.#ask(server, [...tags]));
    return answers.get(server)!;
  }

  async #ask(server: Server, tags: readonly string[]): Promise<SignedAnswer | undefined> {
    if ((this.#failures.get(server) ?? 0) >= MAX_FAILURES_IN_A_ROW) return undefined;
    const signed = await this.#fetch(server, tags)
      .then((bytes) => checkAnswerTo(tags, this.#checker, server, bytes))
      .catch(() => undefined);
    this.#failures.set(server, signed ? 0 : (this.#failures.get(server) ?? 0) + 1);
    return signed;
  }
}

/** @throws unless the answer is a valid list of exactly these chains, in this order. */
export function checkAnswerTo(
  tags: readonly string[],
  checker: StatementChecker,
  server: Server,
  bytes: Uint8Array,
): SignedAnswer {
  const signed = parseListAnswer(bytes);
  const answers = checkStatusList(checker, server, signed);
  if ([...answers.keys()].join() !== tags.join()) throw new AnswerFault('other-subject');
  const anchored = [...answers.values()].filter(({ latest }) => latest);
  const { anchors } = signed.list;
  if (anchors.length !== anchored.length || !anchored.every((answer, at) => hasItsAnchors(answer, anchors[at]![1])))
    throw new AnswerFault('no-proof');
  return signed;
}

/**
 * Whether the leaves are the chain's dated anchors from its first, or else only its latest. The verdict would find any
 * other history broken, but could not then ask for a better one, and a bundle would carry whatever else was sent.
 */
function hasItsAnchors({ latest, listed }: StatusAnswer, bundle: Uint8Array): boolean {
  const leaves = [...decodeBundle(bundle)];
  if (leaves.length !== (listed?.took.length ?? 1)) return false;
  let before: HashedAnchor | undefined;
  return (listed?.took ?? []).every(({ length }, at) => {
    const next = at === leaves.length - 1 ? latest! : readAnchorOf(listed!.tag, leaves[at]!);
    const fits = next.anchor.length === length && !findBrokenRule(before, next.anchor);
    before = next;
    return fits;
  });
}
