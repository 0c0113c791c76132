// Describes the routes of `src/service/http/tree-routes.ts` and `anchor-routes.ts`, which the log and a mirror share.

import { z } from 'zod';
import { TENANT_TAG_BYTES } from '../../../proofs/anchor/names.js';
import { NONCE_PATTERN } from '../../../proofs/anchor/nonce.js';
import { MAX_LISTED_CHAINS } from '../../../proofs/anchor/status-list.js';
import { MAX_TIMELINE_PAGE } from '../../../proofs/anchor/timeline.js';
import { COSE_TYPE } from '../../../proofs/cose/receipt.js';
import { HASH_BYTES } from '../../../proofs/encoding.js';
import { MAX_PATH_HASHES } from '../../../proofs/tlog/proof-text.js';
import { TILE_WIDTH } from '../../../proofs/tlog/tiles.js';
import { binary, bytes, json, ok, text, withTag, type Content, type Operation } from './operation.js';
import { STORE_REFUSALS, type Refusal } from './problems.js';
import type { ReadSecurity } from './server-operations.js';
import { checkpoint, count, hash, hex, startingWith, tlogProof } from './values.js';

const hashes = z.array(hash).max(MAX_PATH_HASHES);
const SIGNED_NOTE = 'A note, signed by this server.';

const inclusion = z
  .strictObject({ index: count, size: count, leaf_hash: hash, path: hashes, root: hash })
  .meta({ id: 'Inclusion' });
const consistency = z.strictObject({ from: count, to: count, path: hashes }).meta({ id: 'Consistency' });
const status = z
  .strictObject({
    status: startingWith(/anchorlog\/status\/v1\n/).describe(SIGNED_NOTE),
    checkpoint,
    proof: tlogProof.nullable().describe('Of the latest anchor; null if the chain has none.'),
  })
  .meta({ id: 'ChainStatus' });
const timeline = z
  .strictObject({ timeline: startingWith(/anchorlog\/timeline\/v1\n/).describe(SIGNED_NOTE), checkpoint })
  .meta({ id: 'Timeline' });
const roster = z
  .strictObject({ roster: startingWith(/anchorlog\/roster\/v1\n/).describe(SIGNED_NOTE), checkpoint })
  .meta({ id: 'Roster' });

const tag = hex(HASH_BYTES).describe("The chain's tag, which is made from its tenant and its name.");
const tenant = hex(TENANT_TAG_BYTES).describe("The first half of the tenant's tags.");
const size = count.optional().describe('A tree size. By default, the published one.');
const statusQuery = {
  nonce: z.string().regex(NONCE_PATTERN).optional().describe('Goes into the note, to show that it is fresh.'),
  as_of: count.optional().describe('In Unix seconds. Leaves out what this server took later.'),
};

const tilePath = {
  level: z
    .string()
    .regex(/^(entries|[1-5]?[0-9]|6[0-3])$/)
    .describe('A level of hash tiles, or `entries` for a bundle of leaves.'),
  index: z
    .string()
    .regex(/^(x[0-9]{3}\/){0,5}[0-9]{3}$/)
    .describe('In groups of three digits: 67 is `067`, and 1234067 is `x001/x234/067`. Send the slashes unencoded.'),
};
const tile = ok('As c2sp.org/tlog-tiles defines it. It never changes.', bytes, {
  'Cache-Control': z.string().regex(/^(public|private), max-age=[0-9]+, immutable$/),
  'Content-Encoding': z.literal('gzip').optional().describe('On a bundle of leaves, if the caller accepts it.'),
});

/** The query and the response of any route that gives a page of a chain's anchors. */
export const historyPage = {
  query: { after: count.default(0).describe('A length. Only longer anchors are given.') },
  answers: ok('One page, oldest first: each anchor after its length in 16 bits, big-endian. Empty at the end.', bytes),
};

export interface ReadRouteOptions {
  guard: ReadSecurity;
  /** Only the log signs COSE receipts, and keeps earlier checkpoints. */
  isLog: boolean;
}

/** Describes the read routes, with their paths at the log. A witness puts the origin's hash before each. */
export function readOperations({ guard, isLog }: ReadRouteOptions): Operation[] {
  const lookupRefusals: Refusal[] = ['400 bad-request', '404 not-found'];
  const statusRefusals: Refusal[] = isLog ? ['400 bad-request'] : ['400 bad-request', '404 opaque-log'];
  const proofRefusals: Refusal[] = isLog ? lookupRefusals : [...lookupRefusals, '406 not-acceptable'];
  const keys = z
    .string()
    .optional()
    .describe("For a COSE receipt while the log's key is rotated: the key IDs that the caller knows, with commas.");
  const receiptQuery = isLog ? { keys } : undefined;
  const coseAnswer =
    `The proof, or under \`Accept: ${COSE_TYPE}\` an RFC 9942 receipt, which bears no cosignature and whose ` +
    'signature does not cover the size. If both are equally acceptable, the plain proof is sent.';
  const proofAnswer = (plain: Content): Operation['answers'] =>
    isLog ? ok(coseAnswer, { ...plain, [COSE_TYPE]: binary }) : ok('The proof.', plain);

  const tree = withTag('Tree', [
    {
      route: 'GET /checkpoint',
      id: 'getCheckpoint',
      summary: 'Get the published checkpoint',
      answers: ok('With its cosignatures.', text(checkpoint)),
      refusals: [],
    },
    {
      route: 'GET /tile/{level}/{index}',
      id: 'getTile',
      summary: 'Get a full tile',
      path: tilePath,
      answers: tile,
      refusals: lookupRefusals,
    },
    {
      route: 'GET /tile/{level}/{index}.p/{width}',
      id: 'getPartialTile',
      summary: 'Get the start of a tile',
      path: {
        ...tilePath,
        width: z
          .int()
          .min(1)
          .max(TILE_WIDTH - 1)
          .describe('How many hashes or leaves.'),
      },
      answers: tile,
      refusals: lookupRefusals,
    },
    {
      route: 'GET /v1/proof/{index}',
      id: 'getProof',
      summary: 'Get a leaf with its proof and checkpoint',
      path: { index: count.describe("The leaf's index.") },
      query: receiptQuery,
      answers: proofAnswer(text(tlogProof)),
      refusals: proofRefusals,
    },
    {
      route: 'GET /v1/inclusion',
      id: 'getInclusion',
      summary: "Get a leaf's inclusion path",
      description: 'Give exactly one of `index` and `hash`.',
      query: {
        index: count.optional().describe("The leaf's index."),
        hash: hex(HASH_BYTES).optional().describe('The leaf hash.'),
        size,
      },
      answers: ok('The path.', json(inclusion)),
      refusals: lookupRefusals,
    },
    {
      route: 'GET /v1/consistency',
      id: 'getConsistency',
      summary: 'Get the consistency path between two sizes',
      description: 'From size 0 the path is empty and proves nothing, and there is no COSE receipt.',
      query: { from: count.describe('The older size.'), to: size, ...receiptQuery },
      answers: proofAnswer(json(consistency)),
      refusals: proofRefusals,
    },
  ]);

  const chains = withTag('Statuses', [
    {
      route: 'GET /v1/status/{tag}',
      id: 'getStatus',
      summary: "Get a signed statement of a chain's latest anchor",
      path: { tag },
      query: statusQuery,
      answers: ok('Also for a chain with no anchor.', json(status)),
      refusals: statusRefusals,
    },
    {
      route: 'GET /v1/statuses',
      id: 'getStatuses',
      summary: 'Get one signed statement on many chains',
      query: {
        tags: z
          .string()
          .regex(new RegExp(`^[0-9a-f]{64}(,[0-9a-f]{64}){0,${MAX_LISTED_CHAINS - 1}}$`))
          .describe(`Up to ${MAX_LISTED_CHAINS} different tags, parted by commas.`),
        nonce: statusQuery.nonce,
      },
      answers: ok('A status list with its checkpoint and proof, in CBOR.', bytes),
      refusals: statusRefusals,
    },
    {
      route: 'GET /v1/history/{tag}',
      id: 'getHistory',
      summary: "List a chain's published anchors",
      path: { tag },
      ...historyPage,
      refusals: statusRefusals,
    },
    {
      route: 'GET /v1/timeline/{tag}',
      id: 'getTimeline',
      summary: "Get a signed statement of when this server took a chain's anchors",
      path: { tag },
      query: {
        ...historyPage.query,
        nonce: statusQuery.nonce,
        limit: z.int().min(1).max(MAX_TIMELINE_PAGE).optional().describe('For a shorter page.'),
      },
      answers: ok('For the same page of anchors as a history. At the end it says `took none`.', json(timeline)),
      refusals: statusRefusals,
    },
    {
      route: 'GET /v1/roster/{tenant}',
      id: 'getRoster',
      summary: "Get a signed statement of a tenant's chains",
      path: { tenant },
      query: statusQuery,
      answers: ok('Also for a tenant with no chain.', json(roster)),
      refusals: statusRefusals,
    },
    {
      route: 'GET /v1/roster/{tenant}/tags',
      id: 'getRosterTags',
      summary: "List the tags of a tenant's chains",
      path: { tenant },
      query: { after: count.default(0).describe('How many tags to skip.') },
      answers: ok('One page in roster order, 32 bytes a tag. Empty at the end.', bytes),
      refusals: statusRefusals,
    },
  ]);

  const cosigned = withTag('Tree', [
    {
      route: 'GET /v1/cosigned',
      id: 'getCosigned',
      summary: "Get each witness's first cosigned checkpoint of every hour",
      query: { after: count.default(0).describe('In Unix seconds. Only later hours are given.') },
      answers: ok(
        "One page, oldest first, which also has a witness's last before a silence. `next` is the next page's `after`.",
        json(z.strictObject({ checkpoints: z.array(checkpoint), next: count.nullable() })),
      ),
      refusals: ['400 bad-request'],
    },
  ]);

  // Any read can be `not-found`, because a path with a percent escape is refused whatever it would decode to.
  const commonRefusals: Refusal[] = [
    ...guard.refusals,
    '404 not-found',
    '404 no-checkpoint',
    '503 busy',
    ...STORE_REFUSALS,
  ];
  return [...tree, ...(isLog ? cosigned : []), ...chains].map((read) => ({
    ...read,
    ...guard,
    refusals: [...read.refusals, ...commonRefusals],
  }));
}
