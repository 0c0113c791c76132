import { z } from 'zod';
import { serverSettings } from '../src/service/config.js';
import { MODES } from './modes.js';

export const configSchema = z.strictObject({
  ...serverSettings,
  listen: serverSettings.listen.default('127.0.0.1:7301'),
  mode: z.enum(MODES),
  body_bytes: z
    .int()
    .min(32 * 1024 * 1024)
    .default(256 * 1024 * 1024),
  gzip_ratio: z.number().min(1).default(20),
});

export type WitnessConfig = z.output<typeof configSchema>;
