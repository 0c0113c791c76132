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
import { queryStatuses, readChainState } from '../../proofs/verdict/chain-state.js';
import { forEachChain } from '../../proofs/verdict/folder/audit.js';
import type { Evidence } from '../../proofs/verdict/inputs.js';
import { isComplete, type Poll } from '../../proofs/verdict/poll.js';
import { queryRoster } from '../../proofs/verdict/roster.js';
import { createContext } from '../../proofs/verdict/statements.js';
import { rebuildAnchorLeaves } from '../../proofs/write/anchor.js';
import { StatusClient, type StatusClientOptions } from './status-client.js';

export interface BundleOptions extends StatusClientOptions {
  tenant: string;
  /** The chains to include. By default, all in the tenant's roster. */
  chains?: readonly string[];
  /** Chain names to include. A name that belongs to no chain of the bundle is left out. */
  names?: Iterable<string>;
}

export interface GatheredBundle {
  file: Uint8Array;
  nonce: string;
  /** How many signed statuses and rosters it holds. */
  answers: number;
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
  const { policy, tenant, chains = [], names = [], signatureCheck } = options;
  const { nonce } = client;
  // The auditor may choose to trust the log, so under `quorum none` the log's dates are included.
  const question = createQuestion(policy, { origin: options.origin, trustLog: true });
  const timelines = new Map<string, Uint8Array[]>();
  const context = createContext(question, recordingEvidence(client, timelines), signatureCheck);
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
      const key = serverKey(server.witness);
      const pages = timelines.get(key + toHex(subject));
      timelines.delete(key + toHex(subject));
      const timeline = pages?.length ? encodeBundle(pages) : undefined;
      bundle.answers.push({ server: key, subject, ...signed!, timeline });
      bytes += signed!.note.length + signed!.checkpoint.length + (signed!.proof?.length ?? 0) + (timeline?.length ?? 0);
      summary.time = Math.min(summary.time, madeAt);
    }
    checkLimits(bundle.answers.length);
    for (const { server, error } of poll.silent) summary.silent.set(server.name, describeError(error));
    summary.complete &&= isWhole && isComplete(question, poll);
    split ??= poll.split && describeSplit(poll.split);
  }

  let tags = [...new Set(chains)].map((chain) => chainTag(tenant, chain));
  if (tags.length === 0) {
    const roster = await queryRoster(context, tenantTag(tenant));
    addAnswers(tenantTag(tenant), roster, roster.isWhole);
    bundle.tags = hexToBytes(roster.tags.join(''));
    checkLimits(roster.answers.length * (roster.tags.length + 1));
    tags = roster.tags.map(hexToBytes);
  }
  await forEachChain(tags, async (tag) => {
    const state = await readChainState(context, tag, await queryStatuses(context, tag));
    if (state.anchored > 0) summary.lengths.set(toHex(tag), state.anchored);
    addAnswers(tag, state, state.anchors.isWhole);
    for (const { server, refusal } of state.timelines) {
      if (refusal) undated.set(server.name, describeError(refusal.error));
    }
    if (!state.anchors.history.latest) return;
    const history = encodeBundle([...rebuildAnchorLeaves(state.anchors.history)]);
    bundle.histories.push([tag, history]);
    bytes += history.length;
  });

  bundle.names = [...new Set(names)].filter((name) => summary.lengths.has(toHex(chainTag(tenant, name))));
  const file = encodeBundleFile(bundle);
  bytes = file.length;
  checkLimits(bundle.answers.length);
  return { ...summary, undated, split, file, nonce, answers: bundle.answers.length, named: bundle.names.length };
}

/**
 * Wraps the client so that it gives the evidence as a bundle will, and saves each timeline's pages in `timelines`, by
 * server and tag.
 */
function recordingEvidence(client: StatusClient, timelines: Map<string, Uint8Array[]>): Evidence {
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
