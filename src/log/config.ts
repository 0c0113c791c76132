import { z } from 'zod';
import { serverSettings } from '../service/config.js';

export const MAX_ITEMS = 10_000;
export const MAX_BODY_BYTES = 16 * 1024 * 1024;

const seconds = z.number().positive().max(86_400);

export const logConfigSchema = z.strictObject({
  ...serverSettings,
  listen: serverSettings.listen.default('127.0.0.1:7300'),
  operator_token_sha256: z.string().regex(/^[0-9a-f]{64}$/, 'expected 64 lowercase hex digits'),
  pool_items: z.int().min(MAX_ITEMS).default(100_000),
  pool_bytes: z
    .int()
    .min(MAX_BODY_BYTES)
    .default(4 * MAX_BODY_BYTES),
  publish_wait_seconds: seconds.default(10),
  witness_timeout_seconds: seconds.default(10),
  heartbeat_seconds: seconds.default(60),
  witnesses: z.record(z.string(), z.strictObject({ min_interval_seconds: z.number().min(0).max(86_400) })).optional(),
});

export type LogConfig = z.output<typeof logConfigSchema>;
