// Describes the routes of this folder for the log's OpenAPI document.

import { z } from 'zod';
import { SALT_BYTES } from '../../../proofs/hosted/content.js';
import { AAT } from '../../../proofs/profiles/aat.js';
import { chainName } from '../../log/http/fields.js';
import {
  chain,
  listOf,
  receiptResponses,
  SEQUENCER_REFUSALS,
  wait,
  withScopes,
  WRITE_REFUSALS,
} from '../../log/http/operations.js';
import { bytes, json, ok, withFieldDescriptions, withTag, type Operation } from '../../service/openapi/operation.js';
import type { Refusal } from '../../service/openapi/problems.js';
import { count, hex, time } from '../../service/openapi/values.js';
import { IDEMPOTENCY_KEY } from './append-routes.js';
import { redactSchema } from './content-routes.js';
import { NAMES_PATH, NAMES_SCOPES } from './name-routes.js';
import { DEFAULT_PAGE, MAX_PAGE } from './read-routes.js';
import * as shapes from './shapes.js';

const recordPath = { chain, position: shapes.position.describe("The record's position, counted from 1.") };
/** The log records a read in `_events` before it answers, so a read can be refused like a write. */
const readRefusals: Refusal[] = ['404 not-found', '410 record-expired', ...SEQUENCER_REFUSALS];
const optionalText = (description: string): z.ZodType => z.string().optional().describe(description);
const CURSOR_HELP = 'The `next` of the page before.';
const PAGE_HELP = 'One page, which may be empty before the end.';

const salt = { 'Content-Salt': hex(SALT_BYTES).optional().describe('What the content was hashed with, if anything.') };

const redactRequest = withFieldDescriptions(redactSchema, {
  reason: 'Goes into `_events`.',
  field: "The path of one protected field. By default, all of the record's content.",
}).meta({ id: 'RedactRequest' });

const chainOperations = withTag('Hosted chains', [
  withScopes(['append'], {
    route: 'POST /v1/chains/{chain}/records',
    id: 'appendRecords',
    summary: 'Append records to a hosted chain',
    description:
      "All or nothing. The log fills in the chain's name, position, time and links where they are missing, and " +
      'checks them where they are given. Sending it again is safe with an `Idempotency-Key`, or with the links given.',
    path: { chain },
    query: { profile: shapes.profile.default(AAT).describe('That of the records, and of the chain for good.'), wait },
    headers: {
      'Idempotency-Key': z
        .string()
        .regex(IDEMPOTENCY_KEY)
        .optional()
        .describe('With the same key, chain, token and records, nothing is appended and the first records come back.'),
    },
    body: json(z.union([shapes.newRecord, listOf(shapes.newRecord)])),
    answers: receiptResponses('AppendReceipt', { records: z.array(shapes.linkedRecord).min(1).describe('As linked.') }),
    refusals: [
      '409 head-conflict',
      '409 profile-conflict',
      '409 hosted-chain',
      '409 records-lost',
      '409 content-locked',
      '410 record-expired',
      '422 reserved-chain',
      '422 invalid-record',
      '422 idempotency-conflict',
      ...WRITE_REFUSALS,
    ],
  }),
  withScopes(['read'], {
    route: 'GET /v1/chains/{chain}/records',
    id: 'exportRecords',
    summary: "Export a chain's published records",
    path: { chain },
    query: {
      from: shapes.position.optional().describe('The first position. By default, that of the first record kept.'),
      to: shapes.position.optional().describe("The last position. By default, the chain's end."),
      on_error: z.literal('inline').optional().describe('End the answer properly after a line that reports damage.'),
    },
    answers: ok(
      'A `LinkedRecord` on each line. A failure on the way cuts the connection. ' +
        'Damage is first named in a last line: the byte 0x1E and `{status, code, detail}`.',
      {
        'application/jsonl': z.string(),
      },
    ),
    refusals: readRefusals,
  }),
  withScopes(['proof'], {
    route: 'GET /v1/chains/{chain}/records/{position}/proof',
    id: 'getRecordProof',
    summary: 'Get a record with the proof of its place',
    path: recordPath,
    query: {
      with_next: z
        .enum(['true', 'false'])
        .optional()
        .describe('Adds the next record, which may be about someone else.'),
    },
    answers: ok('It holds no protected content.', json(shapes.recordProof)),
    refusals: readRefusals,
  }),
  withScopes(['content'], {
    route: 'GET /v1/chains/{chain}/records/{position}/content',
    id: 'getContent',
    summary: "Get an entry's content, or a protected field",
    description: 'For a `hash-only` entry the answer is a 404, with any salt in `Content-Salt`.',
    path: recordPath,
    query: { field: optionalText('The path of a protected field. Needed if the record has several.') },
    answers: ok('The content, or the value of the field in RFC 8785 form.', bytes, salt),
    refusals: [...readRefusals, '404 no-content', '409 content-locked', '410 erased'],
    refusalHeaders: { 404: salt },
  }),
  withScopes(['redact'], {
    route: 'POST /v1/chains/{chain}/records/{position}/redact',
    id: 'redactContent',
    summary: "Erase a record's content",
    description: 'The record stays, and its chain still verifies. Sending it again is safe.',
    path: recordPath,
    body: json(redactRequest),
    answers: {
      200: { description: 'Erased, purged and witnessed.', content: json(shapes.redaction) },
      202: { description: 'No longer served, but not yet purged or witnessed.', content: json(shapes.redaction) },
    },
    refusals: ['404 not-found', '404 no-content', '410 record-expired', ...WRITE_REFUSALS],
  }),
  withScopes(['read', 'proof'], {
    route: 'GET /v1/chains',
    id: 'listChains',
    summary: "List the tenant's hosted chains",
    query: { cursor: hex(16).optional().describe(CURSOR_HELP) },
    answers: ok(PAGE_HELP, json(shapes.chainPage)),
    refusals: [],
  }),
  withScopes(['read'], {
    route: 'GET /v1/records',
    id: 'findRecords',
    summary: "Search the tenant's published records",
    description: 'In the order of the times that they claim. All filters must match, and an unknown one is refused.',
    query: {
      chain: chainName.optional().describe('`_events` is searched only if this names it.'),
      task: optionalText('The `task_id`, or the `request_id` of an entry.'),
      actor: optionalText('The `actor.id`, or the `subject_id` of an entry.'),
      event_type: optionalText('The `event_type`, or the `capture_mode` of an entry.'),
      since: time.optional().describe('Records of this time or later.'),
      until: time.optional().describe('Records before this time.'),
      limit: z.int().min(1).max(MAX_PAGE).default(DEFAULT_PAGE).describe('The most records on a page.'),
      cursor: optionalText(CURSOR_HELP),
    },
    answers: ok(PAGE_HELP, json(shapes.recordPage)),
    refusals: SEQUENCER_REFUSALS,
  }),
]);

const settingsOperations = withTag('Settings', [
  withScopes(['admin', 'append', 'read'], {
    route: 'GET /v1/settings',
    id: 'getSettings',
    summary: "Get the tenant's settings",
    answers: ok('The settings.', json(shapes.settings)),
    refusals: [],
  }),
  withScopes(['admin'], {
    route: 'PATCH /v1/settings',
    id: 'changeSettings',
    summary: "Change the tenant's settings",
    body: json(shapes.settingsChange),
    answers: ok('The settings as they are now.', json(shapes.settings)),
    refusals: ['422 invalid-settings', ...WRITE_REFUSALS],
  }),
]);

const nameOperations = withTag('Anchors', [
  withScopes(NAMES_SCOPES, {
    route: `GET ${NAMES_PATH}`,
    id: 'listChainNames',
    summary: "List the tenant's published chains by name, hosted or not",
    description:
      'In roster order. Nothing signs a name, so check that it hashes to its tag. A token that is limited to chains ' +
      'sees only those. The route adds nothing to `_events`.',
    query: { cursor: count.default(0).describe(CURSOR_HELP) },
    answers: ok('One page.', json(shapes.namePage)),
    refusals: [],
  }),
]);

export const hostedOperations: Operation[] = [...nameOperations, ...chainOperations, ...settingsOperations].map(
  (operation) => ({
    ...operation,
    refusals: [...operation.refusals, '500 damaged-record'],
  }),
);
