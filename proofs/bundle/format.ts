import { NONCE_PATTERN } from '../anchor/status.js';
import { cborInteger, encodeCbor } from '../cbor.js';
import { parsePlainCbor } from '../plain-cbor.js';
import { isCount } from '../encoding.js';
import { malformed, messageOf, quote } from '../errors.js';
import { formatVkey } from '../tlog/keys.js';
import type { PolicyWitness } from '../tlog/policy.js';

export const MAX_BUNDLE_BYTES = 1024 * 1024 * 1024;
/** An answer is seven CBOR items and may bring a history of three, and `parsePlainCbor` reads 2^22 in all. */
export const MAX_BUNDLE_ANSWERS = 400_000;

const FORMAT = 'anchorlog/bundle/v1';

export interface BundledAnswer {
  /** What `partyKey` gives. */
  party: string;
  /** The tag for a status, and the tenant's half of one for a roster. */
  subject: Uint8Array;
  asOf?: number;
  note: string;
  checkpoint: string;
  proof?: string;
}

/** None of this is believed: each answer is checked when it is used, as if a server had sent it. */
export interface Bundle {
  origin: string;
  tenant: string;
  nonce: string;
  asOf?: number;
  answers: BundledAnswer[];
  /** Each chain's anchors, as an entry bundle. */
  histories: [tag: Uint8Array, anchors: Uint8Array][];
  /** Those of the longest roster. */
  tags: Uint8Array;
}

/** A witness goes by its key, since another policy may call it otherwise. */
export function partyKey(witness: PolicyWitness | undefined): string {
  return witness ? formatVkey(witness.key) : 'log';
}

export function encodeBundleFile({ origin, tenant, nonce, asOf, answers, histories, tags }: Bundle): Uint8Array {
  const time = (value: number | undefined): unknown => (value === undefined ? null : cborInteger(value));
  const rows = answers.map((one) => [
    one.party,
    one.subject,
    time(one.asOf),
    one.note,
    one.checkpoint,
    one.proof ?? null,
  ]);
  return encodeCbor([FORMAT, origin, tenant, nonce, time(asOf), rows, histories, tags]);
}

function expect<T>(value: unknown, holds: (value: unknown) => value is T): T {
  if (!holds(value)) throw malformed('the bundle is damaged: one of its fields is missing or of the wrong type');
  return value;
}

const text = (value: unknown): string => expect(value, (it) => typeof it === 'string');
const bytes = (value: unknown): Uint8Array => expect(value, (it) => it instanceof Uint8Array);
const list = (value: unknown): unknown[] => expect(value, (it): it is unknown[] => Array.isArray(it));
const time = (value: unknown): number | undefined =>
  value === null ? undefined : expect(typeof value === 'bigint' ? Number(value) : value, isCount);

/** Checks the form alone. @throws `malformed` */
export function parseBundleFile(file: Uint8Array): Bundle {
  if (file.length > MAX_BUNDLE_BYTES) throw malformed(`the bundle is longer than ${MAX_BUNDLE_BYTES} bytes`);
  let decoded: unknown;
  try {
    decoded = parsePlainCbor(file, 'it');
  } catch (cause) {
    throw malformed(`the file is not a bundle, or was changed on its way: ${messageOf(cause)}`, cause);
  }
  const [format, origin, tenant, nonce, asOf, answers, histories, tags] = Array.isArray(decoded) ? list(decoded) : [];
  if (typeof format !== 'string' || !format.startsWith('anchorlog/bundle/'))
    throw malformed('the file is not a bundle');
  if (format !== FORMAT) throw malformed(`the bundle is ${quote(format)}; this release reads "${FORMAT}"`);
  return {
    origin: text(origin),
    tenant: text(tenant),
    nonce: expect(nonce, (it): it is string => typeof it === 'string' && NONCE_PATTERN.test(it)),
    asOf: time(asOf),
    answers: list(answers)
      .map(list)
      .map(([party, subject, asked, note, checkpoint, proof]) => ({
        party: text(party),
        subject: bytes(subject),
        asOf: time(asked),
        note: text(note),
        checkpoint: text(checkpoint),
        proof: proof === null ? undefined : text(proof),
      })),
    histories: list(histories)
      .map(list)
      .map(([tag, anchors]) => [bytes(tag), bytes(anchors)]),
    tags: bytes(tags),
  };
}
