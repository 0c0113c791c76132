import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { commitToHead } from '../../dist/proofs/anchor/leaf.js';
import { History } from '../../dist/proofs/anchor/history.js';
import { tenantTag } from '../../dist/proofs/anchor/names.js';
import { parseTimeline } from '../../dist/proofs/anchor/timeline.js';
import { KeyHistory } from '../../dist/proofs/authorship/key-history.js';
import { signedHeadEntry, readSignedHead } from '../../dist/proofs/authorship/signed-head.js';
import * as proofs from '../../dist/proofs/index.js';
import { parseReadingOptions } from '../../dist/proofs/options.js';
import { formatVkey, NOTE_KEY, parseVkey } from '../../dist/proofs/tlog/keys.js';
import { meetsQuorum } from '../../dist/proofs/tlog/policy.js';
import { describeError } from '../../dist/proofs/report/answers.js';
import { findFailure } from '../../dist/proofs/report/failure.js';
import { chooseReader } from '../../dist/proofs/profiles/registry.js';
import { Comparison } from '../../dist/proofs/verdict/comparison.js';
import { createContext } from '../../dist/proofs/verdict/context.js';
import { planReading } from '../../dist/proofs/verdict/reading.js';
import { queryRoster } from '../../dist/proofs/verdict/roster.js';
import { anchoredLength, checkStatus } from '../../dist/proofs/verdict/statuses.js';
import { withReadableErrors, StatusClient } from '../../dist/src/client/status-client.js';
import { checkAnswerTo } from '../../dist/src/client/status-lists.js';
import { readVocabulary } from '../../dist/src/files/vocabulary-file.js';
import { base64, hex } from './cases.js';
import { POLICY } from './log.js';

// What our verifier makes of each kind of input. To refuse one is to throw, or to give a `refusal`.

const policy = proofs.parsePolicy(POLICY);
const bytes = (text) => (text === undefined ? undefined : Buffer.from(text, 'hex'));
const ANOTHER_HEAD = { refusal: 'it is of another head' };

const clientOf = (nonce, source) =>
  new StatusClient({ policy, nonce, findSource: (_origin, witness) => witness && source });

function readCheckpoint({ checkpoint }) {
  const { origin, size, root, cosigners } = proofs.verifyCheckpoint(checkpoint, policy);
  const times = cosigners.map(({ witness, time }) => [witness.name, time]);
  return { origin, size, root: base64(root), cosigners: Object.fromEntries(times) };
}

async function vocabularyIn(text) {
  const folder = await mkdtemp(join(tmpdir(), 'anchorlog-vectors-'));
  await writeFile(join(folder, 'vocabulary'), text);
  return readVocabulary(join(folder, 'vocabulary')).finally(() => rm(folder, { recursive: true }));
}

async function readChain({ text, profile, tenant, chain, opened_by: openedBy, vocabulary, head }) {
  const heads = [];
  const onRecord = (one) => heads.push(hex(one));
  const demands = {
    openedBy: openedBy && parseVkey(openedBy, NOTE_KEY),
    vocabulary: vocabulary && (await vocabularyIn(vocabulary)),
  };
  const file = new Comparison({ tenant, chain, ...demands, onRecord });
  await file.read(chooseReader(undefined, profile), [Buffer.from(text)]);
  const failure = findFailure(file);
  if (failure) return { refusal: failure.detail, reason: failure.reason, record: failure.divergence.record };
  return head && head !== heads.at(-1) ? ANOTHER_HEAD : { heads };
}

async function readPrivateChain({ key, tenant, chain, anchors, text, format }) {
  const [tag, history] = [proofs.chainTag(tenant, chain), new History()];
  for (const leaf of anchors)
    history.add({ anchor: proofs.decodeAnchor(bytes(leaf)), hash: proofs.leafHash(bytes(leaf)) });
  const state = { tag, profile: history.first.anchor.profile, anchors: { history } };
  const { reader, anchored, lacking } = await planReading(state, parseReadingOptions({ tenantKey: key, format }));
  if (lacking) return { refusal: lacking.reason };
  const [contents, heads] = [[], []];
  const onRecord = (_head, position) => position === file.matched && heads.push(hex(file.matchedHead));
  const file = new Comparison({ anchored, onRecord, onContent: (content) => contents.push(hex(content)) });
  await file.read(reader, [Buffer.from(text)]);
  return { refusal: file.failure(history.end)?.reason, contents, heads };
}

export const READERS = {
  tag: ({ tenant, chain }) => ({ tag: hex(proofs.chainTag(tenant, chain)) }),

  anchor({ leaf, head }) {
    const anchor = proofs.decodeAnchor(bytes(leaf));
    if (!anchor) return { anchor: null };
    const { tag, length, commitment, previous } = anchor;
    if (head && hex(commitToHead(tag, length, bytes(head))) !== hex(commitment)) return ANOTHER_HEAD;
    return { anchor: { ...anchor, tag: hex(tag), commitment: hex(commitment), previous: hex(previous) } };
  },

  checkpoint: readCheckpoint,
  cosignature: readCheckpoint,

  policy(input) {
    const parsed = proofs.parsePolicy(input.policy);
    const sets = parsed.witnesses.reduce((all, witness) => [...all, ...all.map((set) => [...set, witness])], [[]]);
    return {
      quorums: sets.filter((set) => meetsQuorum(parsed, set)).map((set) => set.map(({ name }) => name).join(' ')),
    };
  },

  'tlog-proof'({ proof, entry }) {
    const { index, leaf } = proofs.verifyInclusionProof(proof, policy, bytes(entry));
    return { index, leaf: hex(leaf) };
  },

  'consistency-proof'({ proof }) {
    const { older, newer } = proofs.verifyConsistencyProof(proof, policy);
    return { from: older.size, to: newer.size };
  },

  'cose-receipt'({ receipt, entry, older }) {
    const claim = older ? { older: proofs.verifyCheckpoint(older, policy) } : { entry: bytes(entry) };
    return { root: base64(proofs.verifyCoseReceipt(bytes(receipt), policy, { ...claim, trustLog: true }).root) };
  },

  status({ tenant, chain, nonce, as_of: asOf, status: note, checkpoint, proof }) {
    const { checker } = clientOf(nonce);
    const signed = { note, checkpoint, proof: proof ?? undefined, asOf };
    const answer = withReadableErrors(() =>
      checkStatus(checker, proofs.chainTag(tenant, chain), checker.servers[1], signed),
    );
    return { length: anchoredLength(answer), first: 0, last: 0, ...answer.times };
  },

  'status-list'({ tenant, chains, nonce, answer }) {
    const { checker } = clientOf(nonce);
    const [server, tags] = [checker.servers[1], chains.map((chain) => proofs.chainTag(tenant, chain))];
    const signed = withReadableErrors(() => checkAnswerTo(tags.map(hex), checker, server, bytes(answer)));
    const statuses = tags.map((tag) => checkStatus(checker, tag, server, signed));
    return {
      chains: statuses.map((one) => {
        return { length: anchoredLength(one), first: 0, last: 0, ...one.times, took: one.listed?.took ?? [] };
      }),
    };
  },

  timeline({ tenant, chain, nonce, after, timeline }) {
    const { checker } = clientOf(nonce);
    const page = withReadableErrors(() => checker.checkNote(checker.servers[1], timeline, parseTimeline));
    const isAsked = hex(page.tag) === hex(proofs.chainTag(tenant, chain)) && page.after === after;
    return isAsked ? { backlog: page.backlog, took: page.took } : { refusal: 'it is another page than was asked for' };
  },

  async roster({ tenant, nonce, tags, ...response }) {
    const pages = async (after) => bytes(tags.slice(after).join(''));
    const client = clientOf(nonce, { roster: async () => response, tags: (_tenant, after) => pages(after) });
    const roster = await queryRoster(createContext(client.checker, client), tenantTag(tenant));
    const [refusal] = roster.answers.length > 0 ? roster.refusals : roster.silent.slice(-1);
    return { refusal: refusal && describeError(refusal.error), chains: roster.tags.length };
  },

  async bundle({ bundle, text, as_of: asOf, ...subject }) {
    const report = await proofs.verifyOffline([Buffer.from(text)], { policy, bundle: bytes(bundle), asOf, ...subject });
    return { ...report, refusal: report.reason ?? undefined };
  },

  'record-proof': ({ proof }) => proofs.verifyRecordProof(proof, policy),

  'file-record-proof': ({ proof }) => proofs.verifyRecordProof(proof, policy),
  'private-anchor': readPrivateChain,

  'signed-head'({ note }) {
    const head = readSignedHead(note);
    return { ...head, key: formatVkey(head.key), entry: hex(signedHeadEntry(note)) };
  },

  async 'key-history'({ text }) {
    const [history, file] = [new KeyHistory(), new Comparison({})];
    await file.read(history.reader, [Buffer.from(text)]);
    const failure = findFailure(file);
    const keys = history.entries.map(({ key, added, ended }) => ({
      key: formatVkey(key),
      added,
      ended: ended?.record,
    }));
    return failure ? { refusal: failure.detail, record: failure.divergence.record } : { keys };
  },

  'aat-ref-1': readChain,
  opening: readChain,
  vocabulary: readChain,
  'nhe-1': readChain,
  lines: readChain,
};
