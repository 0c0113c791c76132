import { parsePolicy } from '../../../dist/proofs/index.js';
import { encodeBundle } from '../../../dist/proofs/tlog/entry-bundle.js';
import { verifyWith } from '../../../dist/proofs/verify.js';
import { encodeAnchor } from '../../../dist/proofs/write/anchor.js';
import { StatusClient } from '../../../dist/src/client/status-client.js';
import { aatChain, jsonLines, linkAat } from '../../support/chains.js';
import { hashLeaf, inclusionPath, treeHash } from '../../support/merkle.js';
import { base64, checkpointText, hex, keyHolder, proofFile, sha256, signedCheckpoint, uint64 } from '../signing.js';

// A log and three witnesses in memory, which sign whatever view a test gives them.

export const KEYS = Object.fromEntries(['log', 'a', 'b', 'c'].map((name) => [name, keyHolder(name)]));
/** Record n claims the time 100 n - 50. */
export const claiming = (time) => ({ recorded_at: new Date(1000 * time).toISOString() });
export const CHAIN = linkAat(aatChain(9).map((record) => ({ ...record, ...claiming(100 * record.sequence - 50) })));

export const rebuiltFrom = (record) => linkAat(CHAIN.with(record - 1, { ...CHAIN[record - 1], task_id: 'forged' }));

export const tagOf = (chain) =>
  Buffer.concat([
    sha256('anchorlog/tenant/v1\nacme').subarray(0, 16),
    sha256(`anchorlog/chain/v1\nacme/${chain}`).subarray(0, 16),
  ]);

/** The anchor of n records is taken at the time 100 n. */
export function anchorsOf(lengths, { records = CHAIN, chain = 'ach_1', profile = 'aat-ref-1' } = {}) {
  const tag = tagOf(chain);
  let previous = Buffer.alloc(32);
  return lengths.map((length) => {
    const commitment = sha256('anchorlog/head/v1\n', tag, uint64(length), Buffer.from(records[length - 1].hash, 'hex'));
    const leaf = encodeAnchor({ tag, profile, length, commitment, previous });
    previous = hashLeaf(leaf);
    return { length, leaf, time: 100 * length };
  });
}

export function timelineOf(key, tree, { tag, after, nonce, page, backlog = 0, ordered = 0, time = 1000 }) {
  const last = page.at(-1)?.leaf ? base64(hashLeaf(page.at(-1).leaf)) : 'none';
  const took = page.map(({ length, time }) => `${length}:${time}`).join(' ') || 'none';
  const text = `anchorlog/timeline/v1\n${tree}tag ${hex(tag)}\nbacklog ${backlog}\nordered ${ordered}\nafter ${after}\ntook ${took}\nlast ${last}\ntime ${time}\nnonce ${nonce}\n`;
  return { timeline: `${text}\n${key.sign(text)}` };
}

/** `says` overrides what the status claims; `history` is what it serves, one anchor a page. */
export function source(
  name,
  anchors,
  { cosigners = [], key = KEYS[name], log = KEYS.log, history = anchors, says = {} } = {},
) {
  const hashes = anchors.map(({ leaf }) => hashLeaf(leaf));
  const root = treeHash(hashes);
  const checkpoint = signedCheckpoint(
    log,
    hashes.length,
    root,
    cosigners.map((cosigner) => KEYS[cosigner]),
  );
  return {
    async status(tag, question) {
      const { index, nonce, asOf, ...claim } = {
        origin: log.name,
        tag,
        index: tagOf('ach_1#2').equals(tag) ? -1 : anchors.length - 1,
        ...question,
        ...says,
      };
      const latest = anchors[index];
      const text = [
        `anchorlog/status/v1\n${checkpointText(claim.origin, hashes.length, root)}tag ${hex(claim.tag)}`,
        `latest ${latest ? base64(hashes[index]) : 'none'}`,
        `first ${latest ? anchors[0].time : 0}\nlast ${latest?.time ?? 0}`,
        `asof ${asOf ?? 'now'}\ntime 1000\nnonce ${nonce ?? 'none'}\n`,
      ].join('\n');
      const proof = latest ? proofFile(latest.leaf, index, inclusionPath(index, hashes), checkpoint) : null;
      return { status: `${text}\n${key.sign(text)}`, checkpoint, proof };
    },
    async timeline(tag, after, nonce) {
      const page = anchors.filter(({ length }) => length > after).slice(0, 2);
      return timelineOf(key, checkpointText(log.name, hashes.length, root), {
        tag,
        after,
        nonce,
        page,
        ...says.timeline,
      });
    },
    async history(_tag, after) {
      return encodeBundle(
        history
          .filter(({ length }) => length > after)
          .slice(0, 1)
          .map(({ leaf }) => leaf),
      );
    },
  };
}

const policyWith = (rules) =>
  parsePolicy(
    `log ${KEYS.log.logVkey}\n${[...'abc'].map((name) => `witness ${name} ${KEYS[name].witnessVkey}\n`).join('')}${rules}`,
  );

export const POLICIES = {
  none: policyWith('quorum none'),
  a: policyWith('quorum a'),
  any: policyWith('group g any a b c\nquorum g'),
  two: policyWith('group g 2 a b c\nquorum g'),
  nested: policyWith('group either any b c\ngroup g all a either\nquorum g'),
};

export const finder = (sources) => (origin, witness) => sources[witness?.name ?? origin];

export const collector =
  (sources, { scan, maxAge } = {}) =>
  ({ policy, origin }) =>
    new StatusClient({ policy, origin, scan, acceptsLogsCopy: maxAge !== undefined, findSource: finder(sources) });

/** `file` is records, text or a stream. */
export function verifyAgainst(file, sources, options = {}) {
  const text = Array.isArray(file) ? jsonLines(file) : file;
  const input = typeof text === 'string' ? [Buffer.from(text)] : text;
  return verifyWith(collector(sources, options), input, {
    policy: POLICIES.a,
    tenant: 'acme',
    chain: 'ach_1',
    ...options,
  });
}

export const VERIFIED = { verdict: 'verified', reason: null, divergence: null };
export const failed = (reason, rest) => ({ verdict: 'failed', reason, ...rest });
export const unconfirmed = (reason, rest) => ({ verdict: 'unconfirmed', reason, ...rest });
