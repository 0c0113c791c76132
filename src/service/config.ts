import { z } from 'zod';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import { versionOne } from '../files/json-file.js';
import { seconds } from '../files/schema.js';

export interface Address {
  host: string;
  port: number;
}

const ADDRESS = /^(?:(?:\[([^\]]+)\]|([^:[\]\s]*)):)?(\d{1,5})$/;
const ADDRESS_RULE = 'an address is HOST:PORT, such as 127.0.0.1:7300, with a port up to 65535';

function isAddress(text: string): boolean {
  return Number(ADDRESS.exec(text)?.[3]) <= 65_535;
}

/** With no host, the address is on loopback. Port 0 takes any free one. */
export function parseAddress(text: string): Address {
  if (!isAddress(text)) throw new AnchorlogError('bad-argument', `cannot listen on ${quote(text)}: ${ADDRESS_RULE}`);
  const [, ipv6, host, port] = ADDRESS.exec(text)!;
  return { host: ipv6 ?? (host || '127.0.0.1'), port: Number(port) };
}

export const sha256Hex = z.string().regex(/^[0-9a-f]{64}$/, 'expected 64 lowercase hex digits');

const limits = z.strictObject({
  connections: z.int().min(1).default(4096),
  headers_seconds: seconds.default(10),
  stall_seconds: seconds.default(30),
  transfer_seconds: seconds.default(300),
  reads_at_once: z.int().min(1).default(16),
  bundles_at_once: z.int().min(1).default(4),
  reads_waiting: z.int().min(0).default(1024),
});

/** The settings that the log's and the witness's config files share. */
export const serverSettings = {
  version: versionOne,
  listen: z.string().refine(isAddress, ADDRESS_RULE),
  log_level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  tls: z.strictObject({ cert_file: z.string().min(1), key_file: z.string().min(1) }).optional(),
  read_token_sha256: sha256Hex.optional(),
  limits: limits.prefault({}),
};

export type Limits = z.output<typeof limits>;
export type ServerConfig = z.output<z.ZodObject<typeof serverSettings>>;
