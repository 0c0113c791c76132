// The witness's `config.json`. Each description here becomes a row of docs/reference/config.md.

import { z } from 'zod';
import { seconds } from '../src/files/schema.js';
import { serverSettings } from '../src/service/config.js';
import { MODES } from './modes.js';

export const witnessConfigSchema = z.strictObject({
  ...serverSettings,
  listen: serverSettings.listen.default('127.0.0.1:7301'),
  mode: z.enum(MODES).describe('Whether the witness keeps every leaf or only checkpoints. `init` sets it for good.'),
  public_url: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe('Its address, for `/about`.'),
  about: z.string().max(10_000).optional().describe('Further text for `/about`, such as who runs it.'),
  list_refresh_seconds: seconds.default(3600).describe('How often it reads its log lists.'),
  body_bytes: z
    .int()
    .min(32 * 1024 * 1024)
    .default(256 * 1024 * 1024)
    .describe('Memory for arriving bodies, once unpacked. Past it, the sender that holds the most is cut off.'),
  gzip_ratio: z
    .number()
    .min(1)
    .default(20)
    .describe(
      'An upload may expand to 17 MiB plus this many times what was sent. ' +
        'It is then cut off, and the log goes on from its last whole package.',
    ),
});

export type WitnessConfig = z.output<typeof witnessConfigSchema>;
