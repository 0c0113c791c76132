import { readAnchorOf } from '../anchor/history.js';
import { commitToHead, findBrokenRule, type Anchor } from '../anchor/leaf.js';
import { chainTag, isChainName, isTenant } from '../anchor/names.js';
import { parseTimeline } from '../anchor/timeline.js';
import { equalBytes, isCount, parseBase64, parseHash, toHex, utf8ToBytes } from '../encoding.js';
import { AnchorlogError, malformed, quote } from '../errors.js';
import { checkLinkedRecord, rulesForProfile } from '../hosted/linked-record.js';
import { exactCanonicalJson } from '../json/exact.js';
import { isJsonObject, parseStrictJson, type JsonObject } from '../json/strict.js';
import { rootFromPath } from '../merkle/check.js';
import { LINES, nextLinesHead } from '../profiles/lines.js';
import { isDescribed, isSpecified, jsonContent } from '../profiles/registry.js';
import { checkProofPath, parseInclusionProof } from '../tlog/inclusion-proof.js';
import { noteKeyOf, signsStatuses } from '../tlog/keys.js';
import { checkSignatures, parseNote } from '../tlog/note.js';
import type { Policy, PolicyWitness } from '../tlog/policy.js';
import { checkLogSignature, requireQuorum, type CheckedCheckpoint } from '../tlog/trust.js';
import { quorumTime } from '../verdict/quorum.js';
import { privateLeaf } from './leaves.js';
import { parseScheme } from './scheme.js';

export const FILE_RECORD_PROOF_FORMAT = 'anchorlog/record-proof/v2';
/** One from the log, and one from each witness that a policy may have. */
const MAX_NOTES = 65;

/** The proof of one record of a chain that is kept in files. Bytes are in base64. */
export interface FileRecordProof {
  format: typeof FILE_RECORD_PROOF_FORMAT;
  tenant: string;
  chain: string;
  position: number;
  /** A JSON record, or a line. A line that is not UTF-8 is in `record_base64` instead. */
  record?: JsonObject | string;
  record_base64?: string;
  /** In a private chain: the record's salt, its inclusion path in its anchor's records, and any description's digest. */
  salt?: string;
  path?: string[];
  description?: string;
  /** In a plain `lines` chain: the head before this line, unless it is the first. */
  link?: string;
  /** The anchor before the record's own; null for a chain's first. */
  previous: string | null;
  /** tlog-proofs of the record's anchor. Their cosignatures add up, since a mirror's proof bears only its own. */
  proofs: string[];
  /** The cosigners' signed timelines that date the anchor. */
  timelines: string[];
}

export interface ProvenFileRecord {
  tenant: string;
  chain: string;
  profile: string;
  position: number;
  record: JsonObject | string;
  checkpoint: CheckedCheckpoint;
  /** The time by which a quorum had the record's anchor; null if no witness dates it. */
  witnessed: number | null;
}

function badProof(message: string): AnchorlogError {
  return new AnchorlogError('bad-proof', message);
}

/** Reads the fields of a proof, and remembers which. One that is not read would be shown without being checked. */
class Fields {
  readonly #file: JsonObject;
  readonly #unread: Set<string>;

  constructor(file: JsonObject) {
    this.#file = file;
    this.#unread = new Set(Object.keys(file));
  }

  has(name: keyof FileRecordProof): boolean {
    return (this.#file[name] ?? null) !== null;
  }

  take(name: keyof FileRecordProof): unknown {
    this.#unread.delete(name);
    return this.#file[name];
  }

  text(name: keyof FileRecordProof): string {
    const value = this.take(name);
    if (typeof value === 'string') return value;
    throw malformed(`"${name}" in the proof is not text`);
  }

  hash(name: keyof FileRecordProof): Uint8Array {
    return parseHash(this.text(name), `"${name}" in the proof`);
  }

  texts(name: keyof FileRecordProof): string[] {
    const value = this.take(name);
    if (Array.isArray(value) && value.length <= MAX_NOTES && value.every((one) => typeof one === 'string'))
      return value;
    throw malformed(`"${name}" in the proof is not a list of at most ${MAX_NOTES} texts`);
  }

  end(): void {
    for (const name of this.#unread) throw malformed(`the proof has the field ${quote(name)}, which nothing covers`);
  }
}

/**
 * Checks that a record is at its position in a chain, under an anchor that the policy's quorum cosigned.
 * @param file the proof as `parseExactJson` gives it, and `text` as it was read.
 * @throws `malformed`, `unknown-log`, `bad-signature`, `no-quorum` or `bad-proof`
 */
export function verifyFileRecordProof(file: JsonObject, text: string, policy: Policy): ProvenFileRecord {
  const fields = new Fields(file);
  const [, tenant, chain, position] = (['format', 'tenant', 'chain', 'position'] as const).map((name) =>
    fields.take(name),
  );
  if (!isTenant(tenant) || !isChainName(chain) || !isCount(position))
    throw malformed('the proof names no tenant, chain and position');
  const tag = chainTag(tenant, chain);

  const { leaf, checkpoints } = checkProofs(fields.texts('proofs'), policy);
  const { anchor } = readAnchorOf(tag, leaf);
  const before = fields.has('previous')
    ? readAnchorOf(tag, parseBase64(fields.text('previous'), '"previous"'))
    : undefined;
  fields.take('previous');
  if (findBrokenRule(before, anchor)) throw badProof('"previous" is not the anchor before the one that is proven');

  const { profile, keyId } = parseScheme(anchor.profile);
  const { record, content } = readRecord(fields, text, profile, keyId !== undefined);
  let head: Uint8Array | undefined;
  if (keyId) {
    const first = before?.anchor.length ?? 0;
    const path = fields.texts('path').map((hash) => parseHash(hash, '"path" in the proof'));
    const index = position - first - 1;
    head = rootFromPath(
      { start: index, end: index + 1 },
      privateLeaf(fields.hash('salt'), position, content),
      anchor.length - first,
      path,
    );
  } else if (position === anchor.length) {
    head = profile === LINES ? nextLinesHead(position > 1 ? fields.hash('link') : undefined, content) : content;
  }
  if (!head || !equalBytes(anchor.commitment, commitToHead(tag, anchor.length, head)))
    throw badProof(`the record is not what was anchored at position ${position}`);

  const witnessed = witnessedTime(fields.texts('timelines'), checkpoints, anchor, policy);
  fields.end();
  const cosigners = [...new Map(checkpoints.flatMap((one) => one.cosigners).map((one) => [one.witness, one])).values()];
  return { tenant, chain, profile, position, record, checkpoint: { ...checkpoints[0]!, cosigners }, witnessed };
}

function checkProofs(texts: readonly string[], policy: Policy): { leaf: Uint8Array; checkpoints: CheckedCheckpoint[] } {
  const proofs = texts.map((text) => parseInclusionProof(text));
  const [leaf, ...others] = proofs.map((proof) => checkProofPath(proof));
  if (!leaf) throw malformed('the proof has no proof of its anchor');
  const checkpoints = proofs.map(({ checkpoint }) => checkLogSignature(checkpoint, policy));
  if (others.some((other) => !equalBytes(other, leaf)) || new Set(checkpoints.map(({ origin }) => origin)).size > 1)
    throw badProof('its proofs are of different anchors');
  requireQuorum(policy, [...new Set(checkpoints.flatMap(({ cosigners }) => cosigners.map(({ witness }) => witness)))]);
  return { leaf, checkpoints };
}

/** Returns the record, and the bytes that stand for it in a private leaf or a plain head. */
function readRecord(
  fields: Fields,
  text: string,
  profile: string,
  isPrivate: boolean,
): { record: JsonObject | string; content: Uint8Array } {
  if (profile === LINES) {
    const content = fields.has('record_base64')
      ? parseBase64(fields.text('record_base64'), '"record_base64"')
      : utf8ToBytes(fields.text('record'));
    return { record: new TextDecoder('utf-8', { ignoreBOM: true }).decode(content), content };
  }
  const record = fields.take('record');
  if (!isJsonObject(record)) throw malformed('"record" in the proof is not a JSON object');
  if (isSpecified(profile)) {
    // These profiles hash numbers as doubles, and so have their own rules on which numbers they allow.
    const strict = (parseStrictJson(text, 'the proof') as JsonObject).record as JsonObject;
    return { record: strict, content: checkLinkedRecord(rulesForProfile(profile), strict, 'the record').head };
  }
  if (!isPrivate) throw malformed(`the profile ${quote(profile)} is not one whose records can be proven`);
  const digest = isDescribed(profile) ? fields.hash('description') : undefined;
  if (digest && !toHex(digest).startsWith(profile.slice(2))) throw badProof("the description is not the chain's");
  return { record, content: jsonContent(exactCanonicalJson(record), digest) };
}

/**
 * The time by which a quorum had the anchor. A timeline names an anchor only by its length, so it counts only if its
 * signer has cosigned this very anchor.
 */
function witnessedTime(
  timelines: readonly string[],
  checkpoints: readonly CheckedCheckpoint[],
  { tag, length }: Anchor,
  policy: Policy,
): number | null {
  const times = new Map<PolicyWitness, number>();
  const add = (witness: PolicyWitness, time: number): unknown =>
    times.set(witness, Math.min(time, times.get(witness) ?? Infinity));
  for (const { witness, time } of checkpoints.flatMap(({ cosigners }) => cosigners)) add(witness, time || Infinity);
  for (const note of timelines.map((signed) => parseNote(signed, 'a timeline'))) {
    const page = parseTimeline(note.text);
    const took = page.took.find((one) => one.length === length);
    if (!took || !equalBytes(page.tag, tag) || page.origin !== checkpoints[0]!.origin)
      throw badProof('a timeline is of another anchor');
    for (const witness of times.keys())
      if (signsStatuses(witness.key) && checkSignatures(note, [noteKeyOf(witness.key)]).size > 0)
        add(witness, took.time);
  }
  const time = quorumTime(
    policy,
    Array.from(times, ([witness, time]) => ({ server: { name: witness.name, witness, keys: [] }, time })),
  );
  return time === Infinity ? null : time;
}
