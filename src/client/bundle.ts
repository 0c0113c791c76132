import { chainTag, tenantTag } from '../../proofs/anchor/names.js';
import {
  encodeBundleFile,
  MAX_BUNDLE_ANSWERS,
  MAX_BUNDLE_BYTES,
  serverKey,
  type Bundle,
} from '../../proofs/bundle/format.js';
import { hexToBytes, toHex, utf8ToBytes } from '../../proofs/encoding.js';
import { AnchorlogError, malformed } from '../../proofs/errors.js';
import { createQuestion } from '../../proofs/options.js';
import { describeError, describeSplit } from '../../proofs/report/answers.js';
import { encodeBundle, MAX_LEAF_BYTES } from '../../proofs/tlog/entry-bundle.js';
import { readChainState } from '../../proofs/verdict/chain-state.js';
import { forEachChain } from '../../proofs/verdict/folder/folder-check.js';
import type { Evidence, Replies } from '../../proofs/verdict/inputs.js';
import { expiredAt } from '../../proofs/verdict/expiry.js';
import { checkReplies, isComplete, serversOf, type Poll } from '../../proofs/verdict/poll.js';
import { queryLatest } from '../../proofs/verdict/query.js';
import { areComplete, areQuorum } from '../../proofs/verdict/quorum.js';
import { checkRoster, queryRoster } from '../../proofs/verdict/roster.js';
import { queryNamed } from '../../proofs/verdict/series.js';
import { longestAnchored, type StatusAnswer } from '../../proofs/verdict/statuses.js';
import { givesDates } from '../../proofs/verdict/timelines.js';
import { createContext } from '../../proofs/verdict/context.js';
import { rebuildAnchorLeaves } from '../../proofs/write/anchor.js';
import { ScanRecording } from './scanning/recording.js';
import { StatusClient, type StatusClientOptions } from './status-client.js';

/**
 * The auditor's files may reach past the period, by up to one rotation. So a bundle covers as long again on each side,
 * up to this, and then this many more records.
 */
const MARGIN = { seconds: 32 * 86_400, records: 1024 };

export interface BundleOptions extends StatusClientOptions {
  tenant: string;
  /** The chains to include. By default, all in the tenant's roster. */
  chains?: readonly string[];
  /** Chain names to include. A name that belongs to no chain of the bundle is left out. */
  names?: Iterable<string>;
  /** The period that the auditor will ask about. With `since`, anchors far outside it are left out. */
  since?: number;
  asOf?: number;
}

export interface GatheredBundle {
  file: Uint8Array;
  nonce: string;
  /** How many signed statuses, rosters and latest checkpoints it holds. */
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
export async function gatherBundle(options: BundleOptions): Promise<GatheredBundle> {
  const client = new StatusClient(options);
  return gather(client, options).finally(() => client.close());
}

async function gather(client: StatusClient, options: BundleOptions): Promise<GatheredBundle> {
  const { policy, tenant, chains = [], names = [], since, signatureCheck } = options;
  const { nonce } = client;
  // The auditor may choose to trust the log, so under `quorum none` the log's dates are included.
  const question = createQuestion(policy, { origin: options.origin, trustLog: true, since });
  const margin = Math.max(0, Math.min(MARGIN.seconds, (options.asOf ?? question.now) - (since ?? 0)));
  if (since !== undefined && options.asOf !== undefined) question.asOf = options.asOf + margin;
  const timelines = new Map<string, Uint8Array[]>();
  const recording = new ScanRecording(client, MAX_BUNDLE_BYTES);
  const evidence = { ...recordingEvidence(client, timelines), ...recording.evidence };
  // A scan makes the bundle as large as the log, so it is left out if the mirrors are enough.
  if (await areMirrorsEnough(client, tenantTag(tenant))) evidence.checkpoint = () => undefined;
  const context = createContext(question, evidence, signatureCheck);
  const scanned = new Set<string>();
  const bundle: Bundle = {
    origin: question.origin,
    tenant,
    nonce,
    answers: [],
    histories: [],
    tags: new Uint8Array(),
    names: [],
  };
  const summary = {
    complete: true,
    time: Infinity,
    lengths: new Map<string, number>(),
    silent: new Map<string, string>(),
  };
  const undated = new Map<string, string>();
  let split: string | undefined;
  let bytes = 0;

  /**
   * Throws as soon as the bundle passes a limit, so that no more is gathered for a file that no verifier would read.
   */
  function checkLimits(answers: number): void {
    if (answers <= MAX_BUNDLE_ANSWERS && bytes <= MAX_BUNDLE_BYTES) return;
    const limit = bytes > MAX_BUNDLE_BYTES ? `${MAX_BUNDLE_BYTES} bytes` : `${MAX_BUNDLE_ANSWERS} answers`;
    throw new AnchorlogError('bad-argument', `the bundle would hold over ${limit}: make several, of fewer chains`);
  }

  function addAnswers(subject: Uint8Array, poll: Poll, isWhole: boolean): void {
    for (const { server, signed, madeAt } of poll.answers) {
      summary.time = Math.min(summary.time, madeAt);
      if (!signed) {
        scanned.add(server.name);
        continue;
      }
      const key = serverKey(server.witness);
      const pages = timelines.get(key + toHex(subject));
      timelines.delete(key + toHex(subject));
      const timeline = pages?.length ? encodeBundle(pages) : undefined;
      bundle.answers.push({ server: key, subject, ...signed, timeline });
      bytes += signed.note.length + signed.checkpoint.length + (signed.proof?.length ?? 0) + (timeline?.length ?? 0);
    }
    checkLimits(bundle.answers.length);
    for (const { server, error } of poll.silent) summary.silent.set(server.name, describeError(error));
    summary.complete &&= isWhole && isComplete(question, poll);
    split ??= poll.split && describeSplit(poll.split);
  }

  async function addChain(tag: Uint8Array, poll: Poll<StatusAnswer>): Promise<void> {
    const anchored = longestAnchored(poll.answers);
    if (anchored > 0) summary.lengths.set(toHex(tag), anchored);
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
    const leaves: Uint8Array[] = [];
    for await (const { leaf } of rebuildAnchorLeaves(state.anchors.history)) {
      leaves.push(leaf);
      bytes += 2 + leaf.length;
      checkLimits(0);
    }
    if (leaves.length > 0) bundle.histories.push([tag, encodeBundle(leaves)]);
  }

  const noted = new Map<string, Replies | undefined>();
  if (chains.length === 0) {
    const roster = await queryRoster(context, tenantTag(tenant));
    addAnswers(tenantTag(tenant), roster, roster.isWhole);
    bundle.tags = hexToBytes(roster.tags.join(''));
    checkLimits(roster.answers.length * (roster.tags.length + 1));
    for (const tag of roster.tags) noted.set(tag, undefined);
  }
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
  await forEachChain(
    [...new Set(chains)],
    async (name) => void (await queryNamed({ ...context, evidence: noting }, tenant, name)),
  );
  await forEachChain([...noted.keys()], async (hex) => {
    const tag = hexToBytes(hex);
    await addChain(tag, await queryLatest({ ...context, evidence: noting }, tag));
    noted.delete(hex);
  });
  bundle.scan = scanned.size > 0 ? recording.result(context.scanner.source) : undefined;

  bundle.names = [...new Set(names)].filter((name) => summary.lengths.has(toHex(chainTag(tenant, name))));
  const file = encodeBundleFile(bundle);
  bytes = file.length;
  checkLimits(bundle.answers.length);
  const [answers, named] = [bundle.answers.length + scanned.size, bundle.names.length];
  return { ...summary, undated, split, file, nonce, answers, scanned: [...scanned], named };
}

async function areMirrorsEnough(client: StatusClient, tenant: Uint8Array): Promise<boolean> {
  const { checker } = client;
  const replies = await client.rosters(checker.servers, tenant);
  const poll = checkReplies(checker.servers, replies, (server, signed) => checkRoster(checker, tenant, server, signed));
  return areComplete(checker.policy, serversOf(poll.answers)) && areQuorum(checker.policy, serversOf(poll.answers));
}

/**
 * Wraps the client so that it gives the evidence as a bundle will, and saves each timeline's pages in `timelines`, by
 * server and tag.
 */
function recordingEvidence(
  client: StatusClient,
  timelines: Map<string, Uint8Array[]>,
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
      timelines.set(serverKey(server.witness) + toHex(tag), pages);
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
