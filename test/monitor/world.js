import { readFileSync } from 'node:fs';
import { parsePolicy } from '../../dist/proofs/index.js';
import { monitorOnce } from '../../dist/src/monitor/monitor.js';
import { HttpError } from '../../dist/src/client/http.js';
import { base64, checkpointText, hex, keyHolder, proofFile, sha256 } from '../proofs/signing.js';
import { scratch } from '../support/commands.js';
import { bundleOf } from '../support/hand-made-log.js';
import { hashLeaf, inclusionPath, treeHash } from '../support/merkle.js';

// A log and its witnesses in memory, which serve whatever a test gives them, and a clock that the test moves.

export const KEYS = Object.fromEntries(['log', 'a', 'b', 'c'].map((name) => [name, keyHolder(name)]));
export const START = 1_000_000;

export const refusing = (status) => () => Promise.reject(new HttpError(status, 'http-error', `answered ${status}`));
const missing = refusing(404);
export const NO_ROUTES = { checkpoint: missing, tile: missing, status: missing, roster: missing, tags: missing };

/** A checkpoint and tiles, as any tlog-tiles log has. It keeps only the partial tiles of its own size. */
export function tiles(leaves, { cosigners = [], time = START } = {}) {
  const hashes = leaves.map(hashLeaf);
  const text = checkpointText('log', leaves.length, treeHash(hashes));
  const note = `${text}\n${KEYS.log.sign(text)}${cosigners.map((key) => key.cosign(text, time)).join('')}`;
  async function tile({ level, index, width }) {
    const span = level === 'entries' ? 1 : 256 ** level;
    if (width !== Math.min(256, Math.floor(leaves.length / span) - index * 256)) return missing();
    if (level === 'entries') return bundleOf(leaves.slice(index * 256, index * 256 + width));
    const starts = Array.from({ length: width }, (_, slot) => (index * 256 + slot) * span);
    return Buffer.concat(starts.map((start) => treeHash(hashes.slice(start, start + span))));
  }
  return { ...NO_ROUTES, note, text, hashes, checkpoint: async () => note, tile };
}

const tagIn = (leaf) => (leaf[0] === 0xff ? leaf.subarray(11, 43) : Buffer.of());

/** Also statuses and rosters, which leave out the leaves in `hiding`. `timeOf` says when it took a leaf. */
export function server(name, leaves, { hiding = [], timeOf = () => 1, ...options } = {}) {
  const base = tiles(leaves, { cosigners: name === 'log' ? [] : [KEYS[name]], ...options });
  const admitted = leaves.map((leaf) => (hiding.includes(leaf) ? '' : hex(tagIn(leaf))));
  const tagsOf = (tenant) =>
    [...new Set(admitted)].filter((tag) => tag.startsWith(hex(tenant))).map((tag) => Buffer.from(tag, 'hex'));
  const sign = (kind, lines, { nonce }) => {
    const text = `anchorlog/${kind}/v1\n${base.text}${lines}\nasof now\ntime 1\nnonce ${nonce}\n`;
    return { [kind]: `${text}\n${KEYS[name].sign(text)}`, checkpoint: base.note };
  };
  return {
    ...base,
    async status(tag, question) {
      const at = admitted.lastIndexOf(hex(tag));
      const latest = at < 0 ? 'none\nfirst 0\nlast 0' : `${base64(base.hashes[at])}\nfirst 1\nlast ${timeOf(at)}`;
      const proof = at < 0 ? null : proofFile(leaves[at], at, inclusionPath(at, base.hashes), base.note);
      return { ...sign('status', `tag ${hex(tag)}\nlatest ${latest}`, question), proof };
    },
    async roster(tenant, question) {
      const digest = tagsOf(tenant).reduce((before, tag) => sha256(before, tag), Buffer.alloc(32));
      const lines = `tenant ${hex(tenant)}\nchains ${tagsOf(tenant).length}\ndigest ${base64(digest)}`;
      return sign('roster', lines, question);
    },
    tags: async (tenant, after) => Buffer.concat(tagsOf(tenant).slice(after)),
  };
}

export class World {
  folder = scratch();
  now = START;
  #lines;

  constructor(...witnesses) {
    this.#lines = witnesses.map(({ name, witnessVkey }) => `witness ${name} ${witnessVkey}\n`).join('');
    this.setQuorum('quorum none');
  }

  setQuorum(text) {
    this.policy = parsePolicy(`log ${KEYS.log.logVkey}\n${this.#lines}${text}\n`);
    return this;
  }

  /** One round, a minute after the last. `found` is each finding as "kind party". */
  async look(sources, { after = 60, ...options } = {}) {
    this.now += after;
    const report = await monitorOnce({
      policy: this.policy,
      folder: this.folder,
      findSource: (origin, witness) => sources[witness?.name ?? origin],
      stallAfter: 900,
      clock: () => this.now,
      wait: async (seconds) => void (this.now += seconds),
      ...options,
    });
    return { ...report, found: report.findings.map(({ kind, party }) => `${kind} ${party}`) };
  }
}

export const evidenceOf = ({ findings }, wanted) =>
  JSON.parse(readFileSync(findings.find(({ kind }) => kind === wanted).evidence, 'utf8'));
