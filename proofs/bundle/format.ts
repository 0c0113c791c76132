import { NONCE_PATTERN } from '../anchor/nonce.js';
import { encodeCbor } from '../cbor.js';
import { isCount, toHex } from '../encoding.js';
import { malformed, messageOf, quote } from '../errors.js';
import { parsePlainCbor } from '../plain-cbor.js';
import { formatVkey } from '../tlog/keys.js';
import type { PolicyWitness } from '../tlog/policy.js';
import type { SignedAnswer } from '../verdict/inputs.js';

export const MAX_BUNDLE_BYTES = 1024 * 1024 * 1024;
/** An answer is seven CBOR items and may bring a history of three, and `parsePlainCbor` reads 2^22 in all. */
export const MAX_BUNDLE_ANSWERS = 400_000;

const [V1, FORMAT] = ['anchorlog/bundle/v1', 'anchorlog/bundle/v2'];

export interface BundledAnswer extends SignedAnswer {
  /** What `serverKey` gives. */
  server: string;
  /** The tag for a status, and the tenant's half of one for a roster. */
  subject: Uint8Array;
  /** With a status: the pages of that server's timeline, as an entry bundle. */
  timeline?: Uint8Array;
}

/** None of this is believed: each answer is checked when it is used, as if a server had sent it. */
export interface Bundle {
  origin: string;
  tenant: string;
  nonce: string;
  answers: BundledAnswer[];
  /** Each chain's anchors, as an entry bundle. */
  histories: [tag: Uint8Array, anchors: Uint8Array][];
  /** Those of the longest roster. */
  tags: Uint8Array;
  /** Of chains, in any order. */
  names: string[];
}

/** A witness goes by its key, since another policy may call it otherwise. */
export function serverKey(witness: PolicyWitness | undefined): string {
  return witness ? formatVkey(witness.key) : 'log';
}

export function encodeBundleFile({ origin, tenant, nonce, answers, histories, tags, names }: Bundle): Uint8Array {
  const rows = answers.map(({ server, subject, note, checkpoint, proof, timeline }) => {
    return [server, subject, note, checkpoint, proof ?? null, timeline ?? null];
  });
  return encodeCbor([FORMAT, origin, tenant, nonce, rows, histories, tags, names.join('\n')]);
}

function expect<T>(value: unknown, holds: (value: unknown) => value is T): T {
  if (!holds(value)) throw malformed('the bundle is damaged: one of its fields is missing or of the wrong type');
  return value;
}

const text = (value: unknown): string => expect(value, (it) => typeof it === 'string');
const bytes = (value: unknown): Uint8Array => expect(value, (it) => it instanceof Uint8Array);
const list = (value: unknown): unknown[] => expect(value, (it): it is unknown[] => Array.isArray(it));
const optionalText = (value: unknown): string | undefined => (value === null ? undefined : text(value));

/** Checks the form alone. @throws `malformed` */
export function parseBundleFile(file: Uint8Array): Bundle {
  if (file.length > MAX_BUNDLE_BYTES) throw malformed(`the bundle is longer than ${MAX_BUNDLE_BYTES} bytes`);
  let decoded: unknown;
  try {
    decoded = parsePlainCbor(file, 'it');
  } catch (cause) {
    throw malformed(`the file is not a bundle, or was changed on its way: ${messageOf(cause)}`, cause);
  }
  const [format, origin, tenant, nonce, ...rest] = Array.isArray(decoded) ? list(decoded) : [];
  if (typeof format !== 'string' || !format.startsWith('anchorlog/bundle/'))
    throw malformed('the file is not a bundle');
  if (format !== FORMAT && format !== V1) {
    throw malformed(`the bundle is ${quote(format)}; this release reads "${V1}" and "${FORMAT}"`);
  }
  // Version 1 starts with an as-of time. Its maker chose that, so it is not read.
  const [answers, histories, tags, names = ''] = format === V1 ? rest.slice(1, 4) : rest;
  const rows = list(answers).map(list);
  return {
    origin: text(origin),
    tenant: text(tenant),
    nonce: expect(nonce, (it): it is string => typeof it === 'string' && NONCE_PATTERN.test(it)),
    answers: format === V1 ? answersOfVersionOne(rows) : rows.map(answerOf),
    histories: list(histories)
      .map(list)
      .map(([tag, anchors]) => [bytes(tag), bytes(anchors)]),
    tags: bytes(tags),
    names: names === '' ? [] : text(names).split('\n', MAX_BUNDLE_ANSWERS),
  };
}

function answerOf([server, subject, note, checkpoint, proof, timeline = null]: unknown[]): BundledAnswer {
  const signed = { note: text(note), checkpoint: text(checkpoint), proof: optionalText(proof) };
  return {
    server: text(server),
    subject: bytes(subject),
    ...signed,
    timeline: timeline === null ? undefined : bytes(timeline),
  };
}

/** Version 1 has no timelines. It may have each answer a second time, as of an earlier moment. */
function answersOfVersionOne(rows: readonly unknown[][]): BundledAnswer[] {
  const keyOf = ({ server, subject }: BundledAnswer): string => `${toHex(subject)} ${server}`;
  const current: BundledAnswer[] = [];
  const earlier = new Map<string, SignedAnswer['earlier']>();
  for (const [server, subject, asOf, note, checkpoint, proof] of rows) {
    const answer = answerOf([server, subject, note, checkpoint, proof]);
    if (asOf === null) current.push(answer);
    else earlier.set(keyOf(answer), { ...answer, asOf: expect(asOf, isCount) });
  }
  return current.map((answer) => ({ ...answer, earlier: earlier.get(keyOf(answer)) }));
}
