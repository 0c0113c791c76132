import { z } from 'zod';
import { isTenant, TENANT_RULE } from '../../proofs/anchor/names.js';
import { seconds } from '../files/schema.js';
import { serverSettings, sha256Hex } from '../service/config.js';
import { bucketSchema } from './bucket/settings.js';

export const MAX_ITEMS = 10_000;
export const MAX_BODY_BYTES = 16 * 1024 * 1024;

export const MASTER_KEY_FILE = 'master.key';

const rateLimit = z.strictObject({ items: z.int().min(1), per_seconds: z.int().min(1).max(86_400) }).nullable();

export const logConfigSchema = z.strictObject({
  ...serverSettings,
  listen: serverSettings.listen.default('127.0.0.1:7300'),
  operator_token_sha256: sha256Hex,
  pool_items: z.int().min(MAX_ITEMS).default(100_000),
  pool_bytes: z
    .int()
    .min(MAX_BODY_BYTES)
    .default(4 * MAX_BODY_BYTES),
  body_bytes: z
    .int()
    .min(MAX_BODY_BYTES)
    .default(16 * MAX_BODY_BYTES),
  waiting_bytes: z
    .int()
    .min(0)
    .default(16 * MAX_BODY_BYTES),
  tenant_share: z.number().positive().max(1).default(0.5),
  rate_limit: rateLimit.optional(),
  tenants: z
    .record(z.string(), z.strictObject({ rate_limit: rateLimit }))
    .refine((tenants) => Object.keys(tenants).every(isTenant), TENANT_RULE)
    .optional(),
  publish_wait_seconds: seconds.default(10),
  witness_timeout_seconds: seconds.default(10),
  heartbeat_seconds: seconds.default(60),
  witnesses: z.record(z.string(), z.strictObject({ min_interval_seconds: z.number().min(0).max(86_400) })).optional(),
  master_key_file: z.string().min(1).default(MASTER_KEY_FILE),
  sweep_seconds: seconds.default(60),
  bucket: bucketSchema.optional(),
});

export type LogConfig = z.output<typeof logConfigSchema>;
