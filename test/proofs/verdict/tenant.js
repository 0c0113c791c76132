import { auditWith } from '../../../dist/proofs/audit.js';
import { encodeCbor } from '../../../dist/proofs/cbor.js';
import { gatherBundle } from '../../../dist/src/client/bundle.js';
import { checkWithNode } from '../../../dist/src/crypto/ed25519.js';
import { jsonLines, lineHeads, linkNhe, nheEntry } from '../../support/chains.js';
import { bundleOf } from '../../support/hand-made-log.js';
import { hashLeaf, inclusionPath, inclusionsPath, treeHash } from '../../support/merkle.js';
import { base64, checkpointText, hex, proofFile, sha256 } from '../signing.js';
import { anchorsOf, CHAIN, collector, finder, KEYS, POLICIES, tagOf, timelineOf } from './servers.js';

// A tenant with three chains in three profiles, and parties that serve all of its read routes.

const timestampOf = (index) => new Date(1000 * (100 * index + 50)).toISOString().replace('Z', '000000Z');
export const ENTRIES = linkNhe(Array.from({ length: 6 }, (_, at) => nheEntry(at, { timestamp: timestampOf(at) })));
export const LINES = ['one', 'two', 'three', 'four', 'five', 'six'];
export const textOf = (lines) => lines.map((line) => `${line}\n`).join('');

/** As in `anchorsOf`, the anchor of n records is taken at the time 100 n. */
export function leavesOf(chain, lengths, records = CHAIN, profile = 'aat-ref-1') {
  return anchorsOf(lengths, { chain, records, profile }).map((anchor) => ({ ...anchor, tag: tagOf(chain) }));
}

export function lineLeavesOf(chain, lengths, lines = LINES, profile = 'lines') {
  const records = lineHeads(lines).map((hash) => ({ hash }));
  return leavesOf(chain, lengths, records, profile);
}

const entryHeads = ENTRIES.map(({ entry_hash }) => ({ hash: entry_hash }));
export const LEAVES = [
  ...leavesOf('ach_1', [3, 6, 9]),
  ...leavesOf('nhe_1', [2, 4, 6], entryHeads, 'nhe-1'),
  ...lineLeavesOf('app.log', [5, 6]),
].sort((a, b) => a.time - b.time);
export const takenBy = (time) => LEAVES.filter((leaf) => leaf.time <= time);

export const FULL = { 'aat.jsonl': CHAIN, 'nhe.jsonl': ENTRIES, 'app.log': textOf(LINES) };
/** What there was at the time 400. */
export const EARLY = { 'aat.jsonl': CHAIN.slice(0, 3), 'nhe.jsonl': ENTRIES.slice(0, 4) };
export const without = (folder, path) => Object.fromEntries(Object.entries(folder).filter(([name]) => name !== path));

/**
 * `time` is its clock, `joined` when it took its first leaves, and `lists` changes the tags that it signs and serves. It
 * gives status lists only with `listedAnchors`, the most anchors that it lists of a chain.
 */
export function server(
  name,
  leaves,
  {
    time = 1000,
    joined = 0,
    lists = (tags) => tags,
    says = {},
    listedAnchors,
    cosignedAt = time,
    cosigners = name === 'log' ? [] : [name],
  } = {},
) {
  const hashes = leaves.map(({ leaf }) => hashLeaf(leaf));
  const tree = checkpointText('log', hashes.length, treeHash(hashes));
  const cosignatures = cosigners.map((one) => KEYS[one].cosign(tree, one === name ? time : cosignedAt));
  const checkpoint = `${tree}\n${KEYS.log.sign(tree)}${cosignatures.join('')}`;
  const timeOf = (one) => Math.max(one.time, joined);
  const taken = (asOf = Infinity) => leaves.filter((one) => one.tag && timeOf(one) <= asOf);
  const tagsBy = (asOf) => lists([...new Map(taken(asOf).map(({ tag }) => [hex(tag), tag])).values()]);
  const sign = (kind, lines, { asOf, nonce }) => {
    const text = `anchorlog/${kind}/v1\n${tree}${lines}\nasof ${asOf ?? 'now'}\ntime ${time}\nnonce ${nonce}\n`;
    return { [kind]: `${text}\n${KEYS[name].sign(text)}`, checkpoint };
  };
  const backlogOf = (own) => own.findLast((one) => joined > 0 && one.time <= joined)?.length ?? 0;
  async function statuses(tags, nonce) {
    const chains = tags.map((tag) => taken().filter((one) => hex(one.tag) === tag));
    const isListed = (own) => own.length > 0 && own.length <= listedAnchors;
    const line = (valueOf, none) => chains.map((own) => (own.length > 0 ? valueOf(own) : none)).join(' ');
    const dates = (own) => own.map((one) => `${one.length}:${timeOf(one)}`).join();
    const text = [
      `anchorlog/statuses/v1\n${tree}tags ${tags.join(' ')}`,
      `latest ${line((own) => base64(hashLeaf(own.at(-1).leaf)), 'none')}`,
      `first ${line((own) => timeOf(own[0]), 0)}`,
      `last ${line((own) => timeOf(own.at(-1)), 0)}`,
      `backlog ${line((own) => (isListed(own) ? backlogOf(own) : 0), 0)}`,
      `took ${line((own) => (isListed(own) ? dates(own) : 'none'), 'none')}`,
      `time ${time}\nnonce ${nonce}\n`,
    ].join('\n');
    const anchors = chains
      .filter((own) => own.length > 0)
      .map((own) => [leaves.indexOf(own.at(-1)), bundleOf(own.slice(isListed(own) ? 0 : -1).map(({ leaf }) => leaf))]);
    const indexes = anchors.map(([index]) => index);
    const path = Buffer.concat(indexes.length > 0 ? inclusionsPath(indexes, hashes) : []);
    return encodeCbor([`${text}\n${KEYS[name].sign(text)}`, checkpoint, anchors, path]);
  }
  return {
    ...(listedAnchors !== undefined && { statuses }),
    async status(tag, question) {
      const own = taken(question.asOf).filter((one) => one.tag.equals(tag));
      const index = leaves.indexOf(own.at(-1));
      const times = own.length > 0 ? `first ${timeOf(own[0])}\nlast ${timeOf(own.at(-1))}` : 'first 0\nlast 0';
      const lines = `tag ${hex(tag)}\nlatest ${index < 0 ? 'none' : base64(hashes[index])}\n${times}`;
      const proof = index < 0 ? null : proofFile(leaves[index].leaf, index, inclusionPath(index, hashes), checkpoint);
      return { ...sign('status', lines, question), proof };
    },
    async history(tag, after) {
      return bundleOf(
        leaves
          .filter((one) => one.tag?.equals(tag) && one.length > after)
          .slice(0, 1024)
          .map(({ leaf }) => leaf),
      );
    },
    async timeline(tag, after, nonce) {
      const own = leaves.filter((one) => one.tag?.equals(tag) && one.length > after);
      const page = own.slice(0, 1024).map((one) => ({ ...one, time: timeOf(one) }));
      const backlog = backlogOf(leaves.filter((one) => one.tag?.equals(tag)));
      return timelineOf(KEYS[name], tree, { tag, after, nonce, page, backlog, time });
    },
    async roster(tenant, question) {
      const tags = tagsBy(question.asOf);
      const digest = tags.reduce((before, tag) => sha256(before, tag), Buffer.alloc(32));
      const lines = `tenant ${hex(says.tenant ?? tenant)}\nchains ${tags.length}\ndigest ${base64(digest)}`;
      return sign('roster', lines, { ...question, ...says });
    },
    tags: async (_tenant, after) => Buffer.concat(tagsBy().slice(after, after + 2)),
    checkpoint: async () => checkpoint,
    async tile({ index, width }) {
      if (256 * index + width > leaves.length) throw new Error('no such tile');
      return bundleOf(leaves.slice(256 * index, 256 * index + width).map(({ leaf }) => leaf));
    },
  };
}

/** The checkpoints that a log keeps of a witness which took each of these leaves at its time, one at each of `times`. */
export function cosignedAt(name, leaves, times) {
  return times.map((time) => {
    const hashes = leaves.filter((leaf) => leaf.time <= time).map(({ leaf }) => hashLeaf(leaf));
    const tree = checkpointText('log', hashes.length, treeHash(hashes));
    return `${tree}\n${KEYS.log.sign(tree)}${KEYS[name].cosign(tree, time)}`;
  });
}

export const down = () => Promise.reject(new Error('it is down'));

/** `folder` has each path's records, text, or a function that opens it. */
export function audit(folder, sources, { unlisted, ...options } = {}) {
  const files = Object.entries(folder).map(([path, content]) => ({
    path,
    open:
      typeof content === 'function'
        ? content
        : () => [Buffer.from(Array.isArray(content) ? jsonLines(content) : content)],
  }));
  const settings = { policy: POLICIES.a, tenant: 'acme', signatureCheck: checkWithNode, ...options };
  return auditWith(collector(sources, options), { files, unlisted }, settings);
}

export function gather(sources, options = {}) {
  const trust = { policy: POLICIES.a, findSource: finder(sources), signatureCheck: checkWithNode, ...options };
  return gatherBundle({ tenant: 'acme', ...trust });
}

export const rowsOf = ({ chains }) => chains.map(({ chain, reason, files }) => [chain, reason, ...files]);
export const outcomeOf = ({ verdict, reason }) => reason ?? verdict;
