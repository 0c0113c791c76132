// This folder has the bundle: a file of the servers' signed answers, for verifying with no network. (An "entry bundle",
// in tlog/, is something else.) This file reads and writes it, and evidence.ts feeds it to a decision.
// A bundle may come from the party being audited, so it holds no policy and nothing in it is trusted.

import { NONCE_PATTERN } from '../anchor/nonce.js';
import { encodeCbor } from '../cbor.js';
import { isCount, toHex } from '../encoding.js';
import { malformed, messageOf, quote } from '../errors.js';
import { parsePlainCborSequence } from '../plain-cbor.js';
import { formatVkey } from '../tlog/keys.js';
import type { PolicyWitness } from '../tlog/policy.js';
import type { SignedAnswer } from '../verdict/inputs.js';

export const MAX_BUNDLE_BYTES = 1024 * 1024 * 1024;
/**
 * An answer is seven CBOR items and may come with a history of three, and at most 2^22 are read. A status list counts as
 * one answer, and so does a timeline that goes with it.
 */
export const MAX_BUNDLE_ANSWERS = 400_000;
const MAX_NAMES = 2 ** 20;

const V1 = 'anchorlog/bundle/v1';
const V2 = 'anchorlog/bundle/v2';
const V3 = 'anchorlog/bundle/v3';

export interface BundledAnswer extends SignedAnswer {
  /** The server that signed it, as `serverKey` names it. */
  server: string;
  /** For a status, the chain's tag. For a roster, the first half of the tenant's tags. */
  subject: Uint8Array;
  /** With a status: the pages of that server's timeline, as an entry bundle. */
  timeline?: Uint8Array;
}

/** What it takes to answer for witnesses that keep only checkpoints. */
export interface BundledScan {
  /** Each one's latest checkpoint, by `serverKey`. */
  latest: [server: string, checkpoint: string][];
  /** The earlier cosigned checkpoints that the log has kept. */
  kept: string[];
  /** All the log's leaves, as its entry bundles. */
  leaves: Uint8Array[];
}

/** What was asked. */
export interface BundleHead {
  origin: string;
  tenant: string;
  nonce: string;
}

/** A parsed bundle. It is untrusted: each answer is checked when it is used, as if a server had sent it. */
export interface Bundle extends BundleHead, BundlePart {}

/** What a bundle holds, or some of it. */
export interface BundlePart {
  answers: BundledAnswer[];
  /** Status lists as their servers gave them, each with its tags, concatenated. Only in version 3. */
  lists: [server: string, tags: Uint8Array, answer: Uint8Array][];
  /** The pages of a timeline that a status list lacks, as an entry bundle. Only in version 3. */
  timelines: [server: string, tag: Uint8Array, pages: Uint8Array][];
  /** Each chain's anchors, as an entry bundle. */
  histories: [tag: Uint8Array, anchors: Uint8Array][];
  /** The tags of the longest roster, concatenated. */
  tags: Uint8Array;
  /** The names of chains, in any order. They serve only to name a missing chain in a report. */
  names: string[];
  scan?: BundledScan;
}

/**
 * How a bundle identifies a server. A witness is identified by its key, since another policy may name it differently.
 */
export function serverKey(witness: PolicyWitness | undefined): string {
  return witness ? formatVkey(witness.key) : 'log';
}

/** Encodes a bundle that has no status lists, in version 2. */
export function encodeBundleFile(bundle: Bundle): Uint8Array {
  return encodeCbor([V2, bundle.origin, bundle.tenant, bundle.nonce, ...fieldsOf(bundle)]);
}

/** Version 3 is a head, any number of parts and an end, so that it can be written while it is gathered. */
export const inParts = {
  head: ({ origin, tenant, nonce }: BundleHead): Uint8Array => encodeCbor([V3, origin, tenant, nonce]),
  part: (part: BundlePart): Uint8Array => encodeCbor([part.lists, part.timelines, ...fieldsOf(part)]),
  end: (): Uint8Array => encodeCbor(null),
};

function fieldsOf({ answers, histories, tags, names, scan }: BundlePart): unknown[] {
  const rows = answers.map(({ server, subject, note, checkpoint, proof, timeline }) => {
    return [server, subject, note, checkpoint, proof ?? null, timeline ?? null];
  });
  return [rows, histories, tags, names.join('\n'), ...(scan ? [[scan.latest, scan.kept, scan.leaves]] : [])];
}

function expect<T>(value: unknown, holds: (value: unknown) => value is T): T {
  if (!holds(value)) throw malformed('the bundle is damaged: one of its fields is missing or of the wrong type');
  return value;
}

const text = (value: unknown): string => expect(value, (it) => typeof it === 'string');
const bytes = (value: unknown): Uint8Array => expect(value, (it) => it instanceof Uint8Array);
const list = (value: unknown): unknown[] => expect(value, (it): it is unknown[] => Array.isArray(it));
const optionalText = (value: unknown): string | undefined => (value === null ? undefined : text(value));

/** Parses a bundle, and checks no signature or proof. @throws `malformed` */
export function parseBundleFile(file: Uint8Array): Bundle {
  if (file.length > MAX_BUNDLE_BYTES) throw malformed(`the bundle is longer than ${MAX_BUNDLE_BYTES} bytes`);
  let items: unknown[];
  try {
    items = parsePlainCborSequence(file, 'it');
  } catch (cause) {
    throw malformed(`the file is not a bundle, or was changed on its way: ${messageOf(cause)}`, cause);
  }
  const first = items.shift();
  const [format, origin, tenant, nonce, ...rest] = Array.isArray(first) ? list(first) : [];
  if (typeof format !== 'string' || !format.startsWith('anchorlog/bundle/'))
    throw malformed('the file is not a bundle');
  if (![V1, V2, V3].includes(format))
    throw malformed(`the bundle is ${quote(format)}; this release reads "${V1}" to "${V3}"`);
  if (format === V3 ? items.pop() !== null : items.length > 0) {
    const fault = format === V3 ? 'does not end as one' : 'has bytes after its end';
    throw malformed(`the file is not a bundle, or was changed on its way: it ${fault}`);
  }
  // Version 1 has an as-of time first. It is skipped, because the bundle's maker chose it.
  const parts = format === V3 ? items.map(list) : [[[], [], ...(format === V1 ? rest.slice(1, 4) : rest)]];
  const rows = (field: number): unknown[][] => parts.flatMap((part) => list(part[field]).map(list));
  const triples = (field: number): BundlePart['lists'] => rows(field).map(([a, b, c]) => [text(a), bytes(b), bytes(c)]);
  const names = parts.flatMap((part) => text(part[5] ?? '') || []).join('\n');
  if (parts.slice(0, -1).some((part) => part[6] !== undefined)) throw malformed('the bundle has a scan before its end');
  const scan = parts.at(-1)?.[6];
  return {
    origin: text(origin),
    tenant: text(tenant),
    nonce: expect(nonce, (it): it is string => typeof it === 'string' && NONCE_PATTERN.test(it)),
    lists: triples(0),
    timelines: triples(1),
    answers: format === V1 ? parseVersionOneAnswers(rows(2)) : rows(2).map(parseAnswer),
    histories: rows(3).map(([tag, anchors]) => [bytes(tag), bytes(anchors)]),
    tags: joined(parts.map((part) => bytes(part[4]))),
    names: names === '' ? [] : names.split('\n', MAX_NAMES),
    scan: scan === undefined ? undefined : parseScan(list(scan)),
  };
}

/** There may be too many pieces to spread into `concatBytes`. */
function joined(pieces: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((total, { length }) => total + length, 0));
  pieces.reduce((offset, piece) => (whole.set(piece, offset), offset + piece.length), 0);
  return whole;
}

function parseScan([latest, kept, leaves]: unknown[]): BundledScan {
  return {
    latest: list(latest)
      .map(list)
      .map(([server, checkpoint]) => [text(server), text(checkpoint)]),
    kept: list(kept).map(text),
    leaves: list(leaves).map(bytes),
  };
}

function parseAnswer([server, subject, note, checkpoint, proof, timeline = null]: unknown[]): BundledAnswer {
  const signed = { note: text(note), checkpoint: text(checkpoint), proof: optionalText(proof) };
  return {
    server: text(server),
    subject: bytes(subject),
    ...signed,
    timeline: timeline === null ? undefined : bytes(timeline),
  };
}

/** Version 1 has no timelines. It may have each answer a second time, as of an earlier moment. */
function parseVersionOneAnswers(rows: readonly unknown[][]): BundledAnswer[] {
  const keyOf = ({ server, subject }: BundledAnswer): string => `${toHex(subject)} ${server}`;
  const current: BundledAnswer[] = [];
  const earlier = new Map<string, SignedAnswer['earlier']>();
  for (const [server, subject, asOf, note, checkpoint, proof] of rows) {
    const answer = parseAnswer([server, subject, note, checkpoint, proof]);
    if (asOf === null) current.push(answer);
    else earlier.set(keyOf(answer), { ...answer, asOf: expect(asOf, isCount) });
  }
  return current.map((answer) => ({ ...answer, earlier: earlier.get(keyOf(answer)) }));
}
