// This folder collects proofs from the servers, in the forms that others check offline. Start with `proveRecord` below.
// No proof may be handed over before it has been checked as its reader will check it.

import { decodeAnchor } from '../../../proofs/anchor/leaf.js';
import { counted } from '../../../proofs/counted.js';
import { HASH_BYTES, isCount, parseUtf8, toBase64, toHex } from '../../../proofs/encoding.js';
import { AnchorlogError, quote, wrongCall } from '../../../proofs/errors.js';
import { verifyRecordProof } from '../../../proofs/hosted/record-proof.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import { RootBuilder } from '../../../proofs/merkle/hash.js';
import { proofRanges } from '../../../proofs/merkle/ranges.js';
import { beginCheck, parseReadingOptions, type ReadingOptions } from '../../../proofs/options.js';
import { FILE_RECORD_PROOF_FORMAT, type FileRecordProof } from '../../../proofs/private/record-proof.js';
import { parseScheme } from '../../../proofs/private/scheme.js';
import { LINES } from '../../../proofs/profiles/lines.js';
import { isDescribed } from '../../../proofs/profiles/registry.js';
import { findFailure } from '../../../proofs/report/failure.js';
import { describeLacking } from '../../../proofs/report/lacking.js';
import type { Policy } from '../../../proofs/tlog/policy.js';
import { readChainState, type ChainState } from '../../../proofs/verdict/chain-state.js';
import { Comparison } from '../../../proofs/verdict/comparison.js';
import { Enough } from '../../../proofs/verdict/placing/first-record.js';
import { queryNamed } from '../../../proofs/verdict/series.js';
import { anchoredProfile } from '../../../proofs/verdict/statuses.js';
import { findReader, planReading, type ChainSubject, type Reading } from '../../../proofs/verdict/reading.js';
import type { StatementChecker } from '../../../proofs/verdict/statements.js';
import { findStart, inOrderOfContent, takeDescription, type ChainInput } from '../../../proofs/chain-input.js';
import { coveringAnchor } from '../../../proofs/write/anchor.js';
import { collectAnchorProofs, urlOf } from './anchor-proofs.js';
import { FileRefusal } from '../anchoring/refusal.js';
import { Endpoint } from '../http.js';
import { httpCollector, type NetworkOptions } from '../verify.js';

export interface ProveRecordOptions extends NetworkOptions, ReadingOptions {
  policy: Policy;
  origin?: string;
  tenant: string;
  chain: string;
  /** The record's position, from 1. */
  record: number;
}

/** The part of a proof that comes from the file. `record` is JSON text, since an object would round large numbers. */
type FromFile = Pick<FileRecordProof, 'record_base64' | 'salt' | 'path' | 'description' | 'link'> & { record?: string };

/**
 * Makes the proof of one record of a chain in files, which `verifyRecordProof` checks with a policy alone. It shows that
 * record, and nothing of any other.
 * @throws `not-anchored`, `no-key`, `no-format`, `no-answer`, or the reason for which `verify` would fail the files.
 */
export async function proveRecord(files: ChainInput, options: ProveRecordOptions): Promise<string> {
  const { policy, origin, tenant, record: position } = options;
  if (!isCount(position) || position === 0) throw wrongCall("a record's position counts from 1");
  const given = parseReadingOptions(options);
  const { context, close } = beginCheck({ policy, origin }, httpCollector({ ...options, scan: 'never' }));
  try {
    const { chain, tag, poll, series } = await queryNamed(context, tenant, options.chain);
    if ((series?.generations.size ?? 1) > 1)
      throw wrongCall(`${chain} was rotated, so name the file's generation, as in ${chain}#1; "verify" lists them`);
    const profile = anchoredProfile(poll.answers);
    const { descriptions, ...described } = await takeDescription(files, profile, given.descriptions);
    const { reader } = await findReader(profile, { ...given, descriptions });
    const { input, start } = await findStart(described.input, reader, chain);
    if (position < start.first) throw wrongCall(`the files start at record ${start.first}`);
    const state = await readChainState(context, tag, poll, { first: start.first, last: position });
    return await prove(input, state, context.checker, { ...given, descriptions, start }, { ...options, chain });
  } finally {
    close();
  }
}

async function prove(
  input: ChainInput,
  state: ChainState,
  checker: StatementChecker,
  subject: ChainSubject,
  options: ProveRecordOptions,
): Promise<string> {
  const { policy, tenant, chain, record: position } = options;
  const anchor = await requireCoveringAnchor(state, position);
  const reading = await planReading(state, subject);
  if (reading.lacking)
    throw new AnchorlogError(reading.lacking.reason, describeLacking(reading.lacking, state.profile!).join(' '));
  if (!anchor.previous && subject.start!.first > 1)
    throw wrongCall(`the files lack the start of the batch that record ${position} is in`);

  const before = anchor.previous ? decodeAnchor(anchor.previous)!.length : 0;
  const ordered = (await inOrderOfContent(input, state, reading))?.input ?? input;
  const { record, ...fromFile } = await readRecord(ordered, state, reading, {
    ...options,
    before,
    length: anchor.length,
  });

  const proofs: string[] = [];
  const servers = state.answers.map(({ server }) => server);
  if (!(await collectAnchorProofs(anchor.leaf, proofs, { checker, servers }, options)))
    throw new AnchorlogError(
      'no-answer',
      "those who answered give no proof of the anchor that meets the policy's quorum",
    );
  const timelines = await fetchTimelines(state, checker, before, options);
  const previous = anchor.previous ? toBase64(anchor.previous) : null;
  const start = JSON.stringify({ format: FILE_RECORD_PROOF_FORMAT, tenant, chain, position }, null, 2).slice(0, -2);
  const rest = (dates: string[]): string =>
    JSON.stringify({ ...fromFile, previous, proofs, timelines: dates }, null, 2).slice(1);
  const proofWith = (dates: string[]): string => `${start},${record ? `\n  "record": ${record},` : ''}${rest(dates)}\n`;
  verifyRecordProof(proofWith([]), policy);
  // One mirror's bad timeline must not spoil the proof.
  const isSound = (timeline: string): boolean => {
    try {
      return Boolean(verifyRecordProof(proofWith([timeline]), policy));
    } catch {
      return false;
    }
  };
  return proofWith(timelines.filter(isSound));
}

async function requireCoveringAnchor(
  state: ChainState,
  position: number,
): Promise<NonNullable<Awaited<ReturnType<typeof coveringAnchor>>>> {
  if (state.split) throw new AnchorlogError('split-view', 'the log has shown two histories: run "anchorlog verify"');
  const anchor = await coveringAnchor(state.anchors.history, position);
  if (!anchor && (state.answers.length === 0 || position <= state.anchored))
    throw new AnchorlogError('no-answer', "nobody gave the chain's anchors");
  if (!anchor)
    throw new AnchorlogError('not-anchored', `only ${counted(state.anchored, 'record')} of the chain are anchored`);
  if (anchor.length === position || parseScheme(state.profile!).keyId) return anchor;
  const rule = 'the chain is not private, so a record can be proven only if an anchor ends at it';
  throw wrongCall(`${rule}; the next such is record ${anchor.length}`);
}

/** Reads the files up to the end of the record's anchor, and keeps what the proof needs of them. */
async function readRecord(
  files: ChainInput,
  state: ChainState,
  { reader, anchored, start }: Reading,
  { tenant, chain, record: position, before, length }: ProveRecordOptions & { before: number; length: number },
): Promise<FromFile> {
  const index = position - before - 1;
  const siblings = proofRanges({ start: index, end: index + 1 }, length - before).map((range) => ({
    ...range,
    root: new RootBuilder(),
  }));
  const { profile } = parseScheme(state.profile!);
  let fields: FromFile | undefined;
  let link: string | undefined;
  const file: Comparison = new Comparison({
    tenant,
    chain,
    anchored,
    start,
    skipsFragments: true,
    onContent(content) {
      if (file.records + 1 === position) fields = contentFields(content, profile);
    },
    onObject(record) {
      if (file.records === position) fields ??= { record: JSON.stringify(record) };
    },
    onRecord(head, at) {
      if (at > length || file.differs) throw new Enough();
      if (at === position - 1) link = toBase64(head);
      const slot = at - before - 1;
      if (file.leaves) siblings.find(({ start, end }) => start <= slot && slot < end)?.root.add(file.leaves.last);
    },
  });
  await file.read(reader!, 'bytes' in files && 'name' in files ? files.bytes : files).catch((error: unknown) => {
    if (!(error instanceof Enough)) throw error;
  });
  if (file.matched < length) throw new FileRefusal(findFailure(file, length)!);
  if (!fields) throw new AnchorlogError('too-large', `record ${position} of ${quote(chain)} is too long for a proof`);
  if (!file.leaves) return { ...fields, link: profile === LINES ? link : undefined };
  return {
    ...fields,
    salt: toBase64(file.leaves.saltAt(position)),
    path: siblings.map(({ root }) => toBase64(root.root())),
  };
}

function contentFields(content: Uint8Array, profile: string): FromFile {
  if (isDescribed(profile)) {
    const [digest, text] = [content.subarray(0, HASH_BYTES), content.subarray(HASH_BYTES)];
    return { record: parseUtf8(text, 'the record'), description: toBase64(digest) };
  }
  if (profile !== LINES) return { record: parseUtf8(content, 'the record') };
  try {
    return { record: JSON.stringify(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(content)) };
  } catch {
    return { record_base64: toBase64(content) };
  }
}

/** Asks each mirror when it took the anchor that follows `after`. One that does not say only makes the time later. */
async function fetchTimelines(
  state: ChainState,
  checker: StatementChecker,
  after: number,
  options: NetworkOptions,
): Promise<string[]> {
  const { timeoutMs = 10_000, readTokens } = options;
  const mirrors = state.answers.filter(({ server }) => server.witness);
  const replies = mirrors.map(({ server }) =>
    new Endpoint(urlOf(server, checker, options), { timeoutMs, retries: 1, readTokens })
      .json(`v1/timeline/${toHex(state.tag)}`, { query: { after, limit: 1 } })
      .catch(() => undefined),
  );
  return (await Promise.all(replies)).flatMap((reply) =>
    isJsonObject(reply) && typeof reply.timeline === 'string' ? reply.timeline : [],
  );
}
