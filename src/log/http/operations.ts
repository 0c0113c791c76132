// Describes the routes of `write-routes.ts`, and has the parts that the hosted routes' descriptions share with them.

import { z } from 'zod';
import { MAX_LEAF_BYTES } from '../../../proofs/tlog/entry-bundle.js';
import { MAX_ITEMS } from '../../service/http/request.js';
import {
  bytes,
  json,
  ok,
  text,
  withFieldDescriptions,
  withTag,
  type Operation,
} from '../../service/openapi/operation.js';
import { STORE_REFUSALS, TOKEN_REFUSALS, type Refusal } from '../../service/openapi/problems.js';
import { historyPage } from '../../service/openapi/read-operations.js';
import { base64, checkpoint, count, tlogProof } from '../../service/openapi/values.js';
import type { Scope } from '../auth/grant.js';
import { MAX_PURPOSE_LENGTH, type Receipt } from '../auth/write-auth.js';
import { anchorSchema } from './bodies.js';
import { chainName, tenantName } from './fields.js';

/** The errors of any request that has the sequencer write something. */
export const SEQUENCER_REFUSALS: Refusal[] = [
  '429 rate-limited',
  '429 over-quota',
  '503 pool-full',
  '503 low-disk',
  '503 not-ready',
  '503 stopping',
];
/** The errors of such a request if it also has a body. */
export const WRITE_REFUSALS: Refusal[] = [...SEQUENCER_REFUSALS, '413 too-large', '503 busy'];

const purpose = z
  .string()
  .max(MAX_PURPOSE_LENGTH)
  .optional()
  .describe('Why the caller asks. A token that is limited to a purpose must state it.');

/** Adds what `WriteAuth` does to a route: it needs a tenant's token with one of the scopes, and takes a purpose. */
export function withScopes(scopes: Scope[], operation: Omit<Operation, 'tag'>): Omit<Operation, 'tag'> {
  const authRefusals: Refusal[] = [
    '400 bad-request',
    ...TOKEN_REFUSALS,
    '403 missing-scope',
    '403 outside-limits',
    '429 tenant-busy',
  ];
  return {
    ...operation,
    security: scopes.map((scope) => ({ tenantToken: [scope] })),
    query: { ...operation.query, purpose },
    refusals: [...authRefusals, ...operation.refusals, ...STORE_REFUSALS],
  };
}

export const chain = chainName.describe("The chain's name, percent-encoded.");
export const listOf = (item: z.ZodType): z.ZodType => z.array(item).min(1).max(MAX_ITEMS);

export const wait = z
  .enum(['published', 'stored'])
  .default('published')
  .describe('With `stored` the answer is a 202, as soon as the request is on disk.');

const indexes = z.array(count).min(1).describe("Each item's index in the log.");
const published = z.strictObject({ indexes, checkpoint, proof: tlogProof }) satisfies z.ZodType<Receipt>;
const stored = z.strictObject({ indexes, checkpoint: z.null(), proof: z.null() }) satisfies z.ZodType<Receipt>;

/**
 * Describes the 200 and the 202 of a write.
 * @param name the schema's name in the document.
 * @param extraFields what the route adds to a receipt.
 */
export function receiptResponses(name: string, extraFields: z.ZodRawShape = {}): Operation['answers'] {
  return {
    200: {
      description: "Published, so cosigned by the log's quorum. `proof` is of the last item.",
      content: json(published.extend(extraFields).meta({ id: name })),
    },
    202: {
      description:
        'On disk, and not known to be published: the quorum did not cosign in time, too many writes are waiting for ' +
        'it, or `wait` is `stored`.',
      content: json(stored.extend(extraFields).meta({ id: `Stored${name}` })),
    },
  };
}

const receipt = receiptResponses('Receipt');

const anchor = withFieldDescriptions(anchorSchema, {
  length: 'How many records the chain has.',
  head: "The last record's digest: 20 to 64 bytes in hex.",
  after:
    "The chain's latest anchor, by its head or its leaf hash, or null for none. It keeps a rotated file or a second writer from spoiling the " +
    'chain. It is not checked if absent, or if this anchor exists already.',
}).meta({ id: 'Anchor' });

const entry = base64
  .min(4)
  .max(4 * Math.ceil(MAX_LEAF_BYTES / 3))
  .meta({ id: 'PublicEntry', description: `1 to ${MAX_LEAF_BYTES} bytes.`, contentEncoding: 'base64' });

const REPEATABLE = 'All or nothing. Sending it again is safe, and gives the same indexes.';

export const writeOperations = [
  ...withTag('Anchors', [
    withScopes(['anchor'], {
      route: 'POST /v1/anchors',
      id: 'addAnchors',
      summary: 'Anchor the heads of chains',
      description: REPEATABLE,
      query: { wait },
      body: json(z.union([anchor, listOf(anchor)])),
      answers: receipt,
      refusals: [
        '409 head-conflict',
        '409 stale-length',
        '409 profile-conflict',
        '409 hosted-chain',
        '422 reserved-chain',
        ...WRITE_REFUSALS,
      ],
    }),
    withScopes(['anchor', 'append'], {
      route: 'GET /v1/anchors/{chain}',
      id: 'getStoredAnchors',
      summary: "List a chain's anchors, published or not",
      path: { chain },
      ...historyPage,
      refusals: [],
    }),
    withScopes(['anchor', 'read'], {
      route: 'GET /v1/tenant-key',
      id: 'getTenantKey',
      summary: "Get the key of the tenant's private chains",
      description: 'A token that is limited to chains or record times needs the scope `anchor`.',
      answers: ok(
        'It never changes.',
        json(z.strictObject({ tenant: tenantName, key: z.string().regex(/^alogkey1_[0-9a-f]{64}$/) })),
      ),
      refusals: [],
    }),
  ]),
  ...withTag('Entries', [
    withScopes(['publish'], {
      route: 'POST /v1/entries',
      id: 'addEntries',
      summary: 'Log public entries',
      description: REPEATABLE,
      query: { wait },
      body: json(listOf(entry)),
      answers: receipt,
      refusals: ['422 reserved-entry', ...WRITE_REFUSALS],
    }),
    withScopes(['publish'], {
      route: 'POST /add',
      id: 'addEntry',
      summary: 'Log one public entry',
      description: `The body is the entry, of 1 to ${MAX_LEAF_BYTES} bytes. An identical one keeps its index.`,
      body: bytes,
      answers: ok('Its index, once it is on disk.', text(z.string().regex(/^[0-9]+$/))),
      refusals: ['422 reserved-entry', ...WRITE_REFUSALS],
    }),
  ]),
];
