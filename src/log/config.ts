// The log's `config.json`. Each description here becomes a row of docs/reference/config.md.

import { z } from 'zod';
import { isTenant, TENANT_RULE } from '../../proofs/anchor/names.js';
import { seconds } from '../files/schema.js';
import { filePath, serverSettings, sha256Hex } from '../service/config.js';
import { MAX_ITEMS } from '../service/http/request.js';
import { bucketSchema } from './bucket/settings.js';

/** The largest body of one write request. */
export const MAX_BODY_BYTES = 16 * 1024 * 1024;

export const MASTER_KEY_FILE = 'master.key';

const rateLimit = z
  .strictObject({
    items: z.int().min(1).describe('How many items a window allows.'),
    per_seconds: z.int().min(1).max(86_400).describe("The window's length."),
  })
  .nullable();

const quotaBytes = z.int().min(MAX_BODY_BYTES).nullable();
const quotaReads = z.int().min(1).nullable();

const tenantSettings = z.strictObject({
  rate_limit: rateLimit.optional().describe("This tenant's own rate, or null for no limit."),
  quota_bytes: quotaBytes.optional().describe('Its own quota, or null.'),
  quota_reads: quotaReads.optional().describe('Its own quota, or null.'),
});

const witnessSettings = z.strictObject({
  min_interval_seconds: z
    .number()
    .min(0)
    .max(86_400)
    .default(0)
    .describe(
      'The least time between two attempts to update this witness. Names at one URL share the longest. ' +
        'If the quorum needs it, raise `publish_wait_seconds` or expect 202.',
    ),
  qpd: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional()
    .describe('The most checkpoints a day to send it, evenly spaced. Under 48, auditors need `--max-age`.'),
  submit_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("Where to send them, if the policy's URL is the witness's prefix for reading."),
});

export const logConfigSchema = z.strictObject({
  ...serverSettings,
  listen: serverSettings.listen.default('127.0.0.1:7300'),
  operator_token_sha256: sha256Hex.describe(
    "The SHA-256 of the operator's token, in hex. Change it to replace that token.",
  ),
  pool_items: z
    .int()
    .min(MAX_ITEMS)
    .default(100_000)
    .describe('How many items may wait to be written before callers get 503.'),
  pool_bytes: z
    .int()
    .min(MAX_BODY_BYTES)
    .default(4 * MAX_BODY_BYTES)
    .describe('How many bytes may wait to be written before callers get 503.'),
  body_bytes: z
    .int()
    .min(MAX_BODY_BYTES)
    .default(16 * MAX_BODY_BYTES)
    .describe(
      'Memory for arriving bodies. When it is full, the tenant that holds the most gets 503. A body counts as the ' +
        'bytes that have arrived, and as at least 64 KiB.',
    ),
  waiting_bytes: z
    .int()
    .min(0)
    .default(16 * MAX_BODY_BYTES)
    .describe('Memory for stored writes that wait for the quorum. Past it, they get 202 at once.'),
  tenant_share: z
    .number()
    .positive()
    .max(1)
    .default(0.5)
    .describe(
      'The part of the pool and of `body_bytes` that one tenant may hold before it gets 429, and of `waiting_bytes` ' +
        'before it gets 202. One request always fits. Use 1 for a single tenant, and less for many.',
    ),
  rate_limit: rateLimit
    .optional()
    .describe(
      "Each tenant's rate of submitted items, repeats included. A window opens with its first request, and is " +
        'forgotten at a restart. A request that does not fit gets 429, or 413 if it never could.',
    ),
  quota_bytes: quotaBytes
    .default(16 * MAX_BODY_BYTES)
    .describe('What a tenant may write in a minute, beyond 512 bytes an item. Null is no limit.'),
  quota_reads: quotaReads
    .default(6000)
    .describe('How many reads that add an event a tenant may make in a minute. Null is no limit.'),
  tenants: z
    .record(z.string(), tenantSettings)
    .refine((tenants) => Object.keys(tenants).every(isTenant), TENANT_RULE)
    .optional()
    .describe('Settings for single tenants.'),
  publish_wait_seconds: seconds.default(10).describe('How long a write waits for the quorum before it gets 202.'),
  witness_timeout_seconds: seconds.default(10).describe('The time limit of each request to a witness.'),
  heartbeat_seconds: seconds.default(60).describe('How often an idle log renews its cosignatures.'),
  witnesses: z
    .record(z.string(), witnessSettings)
    .optional()
    .describe('Settings for single witnesses, by their names in the policy.'),
  master_key_file: filePath.default(MASTER_KEY_FILE).describe('The key that protects hosted records and chain names.'),
  sweep_seconds: seconds
    .default(60)
    .describe('How often expired content is erased, and the pause between background checks.'),
  bucket: bucketSchema.optional().describe('S3-compatible storage to which the log copies its tiles and checkpoint.'),
});

export type LogConfig = z.output<typeof logConfigSchema>;
