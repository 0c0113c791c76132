import { chainTag, tenantTag } from '../../proofs/anchor/names.js';
import { MAX_LISTED_CHAINS } from '../../proofs/anchor/status-list.js';
import { MAX_BUNDLE_BYTES, serverKey } from '../../proofs/bundle/format.js';
import { concatBytes, hexToBytes, toHex, utf8ToBytes } from '../../proofs/encoding.js';
import { malformed } from '../../proofs/errors.js';
import { createQuestion } from '../../proofs/options.js';
import { describeError, describeSplit } from '../../proofs/report/answers.js';
import { encodeBundle, MAX_LEAF_BYTES } from '../../proofs/tlog/entry-bundle.js';
import { readChainState } from '../../proofs/verdict/chain-state.js';
import { forEachChain } from '../../proofs/verdict/folder/folder-check.js';
import type { Evidence, Replies, Server, SignedAnswer } from '../../proofs/verdict/inputs.js';
import { expiredAt } from '../../proofs/verdict/expiry.js';
import { checkReplies, isComplete, serversOf, type Poll } from '../../proofs/verdict/poll.js';
import { queryLatest } from '../../proofs/verdict/query.js';
import { areComplete, areQuorum } from '../../proofs/verdict/quorum.js';
import { checkRoster, queryRoster } from '../../proofs/verdict/roster.js';
import { queryNamed } from '../../proofs/verdict/series.js';
import { checkStatusList, longestAnchored, type StatusAnswer } from '../../proofs/verdict/statuses.js';
import { givesDates } from '../../proofs/verdict/timelines.js';
import { createContext } from '../../proofs/verdict/context.js';
import { rebuildAnchorLeaves } from '../../proofs/write/anchor.js';
import { encodeListAnswer } from '../../proofs/write/statements.js';
import { BundleWriter, type WriteBytes } from './bundle-writer.js';
import { ScanRecording } from './scanning/recording.js';
import { StatusClient, type StatusClientOptions } from './status-client.js';

/**
 * The auditor's files may reach past the period, by up to one rotation. So a bundle covers as long again on each side,
 * up to this, and then this many more records.
 */
const MARGIN = { seconds: 32 * 86_400, records: 1024 };

const TAGS_AT_ONCE = 4096;

/** By server, and then by tag in hex. */
type TimelinePages = Map<Server, Map<string, Uint8Array[]>>;

export interface BundleOptions extends StatusClientOptions {
  tenant: string;
  /** The chains to include. By default, all in the tenant's roster. */
  chains?: readonly string[];
  /** Chain names to include. Each must come once. One that belongs to no chain of the bundle is left out. */
  names?: Iterable<string> | AsyncIterable<string>;
  /** The period that the auditor will ask about. With `since`, anchors far outside it are left out. */
  since?: number;
  asOf?: number;
  /**
   * A roster of more chains than this is asked about in status lists, and gives a bundle of version 3. By default 64: a
   * smaller bundle gains little, and in version 2 an auditor's older release reads it too.
   */
  listsAbove?: number;
}

export interface GatheredBundle {
  nonce: string;
  /** How many signed answers and latest checkpoints it holds. */
  answers: number;
  /** The witnesses for whose sake it holds all of the log's leaves. */
  scanned: string[];
  /** The anchored length of each chain that has an anchor, by its tag in hex. */
  lengths: Map<string, number>;
  /** How many of those chains have their name in the bundle. */
  named: number;
  /** When the oldest answer was made, by its signer's clock. */
  time: number;
  /** Whether enough servers answered every query for a verdict. */
  complete: boolean;
  /** The cause for each server that missed a query, by the server's name. */
  silent: Map<string, string>;
  /** The cause for each server that gave a status but no timeline, by the server's name. */
  undated: Map<string, string>;
  split?: string;
}

/** Builds a bundle for offline verification: makes the queries that a verdict would, and keeps the valid answers. */
export async function writeBundle(options: BundleOptions, write: WriteBytes): Promise<GatheredBundle> {
  const client = new StatusClient(options);
  return gather(client, options, write).finally(() => client.close());
}

/** The same in memory. */
export async function gatherBundle(options: BundleOptions): Promise<GatheredBundle & { file: Uint8Array }> {
  const chunks: Uint8Array[] = [];
  const gathered = await writeBundle(options, (bytes) => void chunks.push(bytes));
  return { ...gathered, file: concatBytes(...chunks) };
}

async function gather(client: StatusClient, options: BundleOptions, write: WriteBytes): Promise<GatheredBundle> {
  const { policy, tenant, chains = [], names = [], since, listsAbove = MAX_LISTED_CHAINS, signatureCheck } = options;
  const { nonce } = client;
  // The auditor may choose to trust the log, so under `quorum none` the log's dates are included.
  // The auditor may also choose any period, and only a question that has one reads the timeline of a single anchor.
  const question = createQuestion(policy, { origin: options.origin, trustLog: true, since: since ?? 0 });
  const margin = Math.max(0, Math.min(MARGIN.seconds, (options.asOf ?? question.now) - (since ?? 0)));
  if (since !== undefined && options.asOf !== undefined) question.asOf = options.asOf + margin;
  const timelines: TimelinePages = new Map();
  const recording = new ScanRecording(client, MAX_BUNDLE_BYTES);
  const evidence = { ...recordingEvidence(client, timelines), ...recording.evidence };
  // A scan makes the bundle as large as the log, so it is left out if the mirrors are enough.
  if (await areMirrorsEnough(client, tenantTag(tenant))) evidence.checkpoint = () => undefined;
  const context = createContext(question, evidence, signatureCheck);
  const scanned = new Set<string>();
  const bundle = new BundleWriter({ origin: question.origin, tenant, nonce }, write);
  const keptLists = new WeakSet<SignedAnswer>();
  const summary = {
    complete: true,
    time: Infinity,
    lengths: new Map<string, number>(),
    silent: new Map<string, string>(),
  };
  const undated = new Map<string, string>();
  let split: string | undefined;

  function addList(server: Server, signed: SignedAnswer): void {
    if (keptLists.has(signed)) return;
    keptLists.add(signed);
    const tags = hexToBytes([...checkStatusList(context.checker, server, signed).keys()].join(''));
    const answer = encodeListAnswer(signed.note, signed.checkpoint, signed.list!);
    bundle.part.lists.push([serverKey(server.witness), tags, answer]);
    bundle.count(tags.length + answer.length, 1);
  }

  function addAnswer(subject: Uint8Array, server: Server, signed: SignedAnswer): void {
    const pages = timelines.get(server)?.get(toHex(subject));
    timelines.get(server)?.delete(toHex(subject));
    const timeline = pages?.length ? encodeBundle(pages) : undefined;
    if (!signed.list) {
      bundle.part.answers.push({ server: serverKey(server.witness), subject, ...signed, timeline });
      const bytes = signed.note.length + signed.checkpoint.length + (signed.proof?.length ?? 0);
      return bundle.count(bytes + (timeline?.length ?? 0), 1);
    }
    addList(server, signed);
    if (!timeline) return;
    bundle.part.timelines.push([serverKey(server.witness), subject, timeline]);
    bundle.count(timeline.length, 1);
  }

  function addAnswers(subject: Uint8Array, poll: Poll, isWhole: boolean): void {
    for (const { server, signed, madeAt } of poll.answers) {
      summary.time = Math.min(summary.time, madeAt);
      if (signed) addAnswer(subject, server, signed);
      else scanned.add(server.name);
    }
    for (const { server, error } of poll.silent) summary.silent.set(server.name, describeError(error));
    summary.complete &&= isWhole && isComplete(question, poll);
    split ??= poll.split && describeSplit(poll.split);
  }

  async function addChain(tag: Uint8Array, poll: Poll<StatusAnswer>): Promise<void> {
    const anchored = longestAnchored(poll.answers);
    const longAgo = { ...question, asOf: undefined, maxAge: Infinity, since: (since ?? 0) - MARGIN.seconds };
    if (expiredAt(longAgo, poll) !== undefined) return addAnswers(tag, poll, true);
    const dating = serversOf(poll.answers).filter((server) => givesDates(question, server));
    const isCut = since !== undefined && since > margin && anchored > MARGIN.records;
    const before = isCut ? await client.lengthAt(dating, tag, since - margin) : 0;
    const state = await readChainState(context, tag, poll, { first: Math.max(1, before - MARGIN.records), last: 0 });
    addAnswers(tag, state, state.anchors.isWhole);
    for (const { server, refusal } of state.timelines) {
      if (refusal) undated.set(server.name, describeError(refusal.error));
    }
    if (poll.answers.every(({ latest, listed }) => listed || !latest)) return;
    const leaves: Uint8Array[] = [];
    for await (const { leaf } of rebuildAnchorLeaves(state.anchors.history)) {
      leaves.push(leaf);
      bundle.count(2 + leaf.length);
    }
    if (leaves.length > 0) bundle.part.histories.push([tag, encodeBundle(leaves)]);
  }

  /** Adds the rosters and their tags. @returns those tags. */
  async function addRoster(): Promise<string[]> {
    const roster = await queryRoster(context, tenantTag(tenant));
    const { tags } = roster;
    addAnswers(tenantTag(tenant), roster, roster.isWhole);
    const usesLists = tags.length > listsAbove;
    if (usesLists) await bundle.beginParts();
    for (let at = 0; at < tags.length; at += TAGS_AT_ONCE) {
      const more = hexToBytes(tags.slice(at, at + TAGS_AT_ONCE).join(''));
      bundle.part.tags = concatBytes(bundle.part.tags, more);
      bundle.count(more.length);
      await bundle.writeIfFull();
    }
    if (!usesLists) return tags;
    client.expect(tags);
    // A server that gives no list adds an answer for each chain.
    const first = await noting.statuses(context.checker.servers, hexToBytes(tags[0]!));
    bundle.requireRoom(tags.length * first.filter((one) => one.status === 'fulfilled' && !one.value.list).length);
    return tags;
  }

  const noted = new Map<string, Replies>();
  // Every answer that a verifier will ask for goes in, whatever it says. This bundle has no rosters to fall back on.
  const noting: Evidence = {
    ...context.evidence,
    isFresh: true,
    async statuses(servers, tag) {
      const replies = noted.get(toHex(tag)) ?? (await client.statuses(servers, tag));
      noted.set(toHex(tag), replies);
      return replies;
    },
  };
  const notingContext = { ...context, evidence: noting };
  await forEachChain(new Set(chains), async (name) => void (await queryNamed(notingContext, tenant, name)));
  await forEachChain(chains.length > 0 ? [...noted.keys()] : await addRoster(), async (hex) => {
    const tag = hexToBytes(hex);
    const poll = await queryLatest(notingContext, tag);
    if (longestAnchored(poll.answers) > 0) summary.lengths.set(hex, longestAnchored(poll.answers));
    await addChain(tag, poll);
    noted.delete(hex);
    await bundle.writeIfFull();
  });

  let named = 0;
  for await (const name of names) {
    if (!summary.lengths.has(toHex(chainTag(tenant, name)))) continue;
    named++;
    bundle.part.names.push(name);
    bundle.count(name.length);
    await bundle.writeIfFull();
  }
  bundle.part.scan = scanned.size > 0 ? recording.result(context.scanner.source) : undefined;
  await bundle.end();
  return { ...summary, undated, split, nonce, answers: bundle.answers + scanned.size, scanned: [...scanned], named };
}

async function areMirrorsEnough(client: StatusClient, tenant: Uint8Array): Promise<boolean> {
  const { checker } = client;
  const replies = await client.rosters(checker.servers, tenant);
  const poll = checkReplies(checker.servers, replies, (server, signed) => checkRoster(checker, tenant, server, signed));
  return areComplete(checker.policy, serversOf(poll.answers)) && areQuorum(checker.policy, serversOf(poll.answers));
}

/**
 * Wraps the client so that it gives the evidence as a bundle will, and saves each timeline's pages in `timelines`.
 */
function recordingEvidence(
  client: StatusClient,
  timelines: TimelinePages,
): Omit<Evidence, keyof ScanRecording['evidence']> {
  return {
    nonce: client.nonce,
    isFresh: false,
    statuses: (servers, tag) => client.statuses(servers, tag),
    rosters: (servers, tenant) => client.rosters(servers, tenant),
    history: (server, tag) => client.history(server, tag),
    tags: (server, tenant) => client.tags(server, tenant),
    timeline(server, tag) {
      const pages: Uint8Array[] = [];
      const texts = client.timeline(server, tag);
      timelines.set(server, (timelines.get(server) ?? new Map<string, Uint8Array[]>()).set(toHex(tag), pages));
      return async (after) => {
        const text = await texts(after);
        const page = utf8ToBytes(text);
        if (page.length > MAX_LEAF_BYTES) throw malformed(`a page of it is over ${MAX_LEAF_BYTES} bytes`);
        pages.push(page);
        return text;
      };
    },
  };
}
