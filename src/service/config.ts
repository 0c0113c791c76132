// The settings that the log and the witness share. Each description here becomes a row of docs/reference/config.md.

import { z } from 'zod';
import { AnchorlogError, quote } from '../../proofs/errors.js';
import { looksLikeSecret } from '../files/files.js';
import { versionOne } from '../files/json-file.js';
import { seconds } from '../files/schema.js';

export interface Address {
  host: string;
  port: number;
}

/** Captures an IPv6 host in brackets, any other host, and the port. */
const ADDRESS = /^(?:(?:\[([^\]]+)\]|([^:[\]\s]*)):)?(\d{1,5})$/;
const ADDRESS_RULE = 'an address is HOST:PORT, such as 127.0.0.1:7300, with a port up to 65535';

function isAddress(text: string): boolean {
  return Number(ADDRESS.exec(text)?.[3]) <= 65_535;
}

/** Parses HOST:PORT or a port alone, which means loopback. Port 0 takes any free port. */
export function parseAddress(text: string): Address {
  if (!isAddress(text)) throw new AnchorlogError('bad-argument', `cannot listen on ${quote(text)}: ${ADDRESS_RULE}`);
  const [, ipv6, host, port] = ADDRESS.exec(text)!;
  return { host: ipv6 ?? (host || '127.0.0.1'), port: Number(port) };
}

export const sha256Hex = z.string().regex(/^[0-9a-f]{64}$/, 'expected 64 lowercase hex digits');

/** A setting that names a file. Messages repeat it, so it must not be what the file holds. */
export const filePath = z
  .string()
  .min(1)
  .refine((text) => !looksLikeSecret(text) && !text.includes('\n'), "expected a file's path, not its content");

const limits = z.strictObject({
  connections: z
    .int()
    .min(1)
    .default(4096)
    .describe("Past this, whoever holds the most loses one. Keep it under the process's limit of open files."),
  headers_seconds: seconds.default(10).describe("The time for a TLS handshake, and for a request's headers."),
  stall_seconds: seconds
    .default(30)
    .describe(
      'The longest silence in the middle of a body. A reader that stops taking its answer gets up to twice this.',
    ),
  transfer_seconds: seconds
    .default(300)
    .describe('The time for a whole request to arrive, and for a whole answer to be taken.'),
  reads_at_once: z
    .int()
    .min(1)
    .default(16)
    .describe('How many reads are worked on at once. Writes, health checks and metrics never wait for them.'),
  bundles_at_once: z
    .int()
    .min(1)
    .default(4)
    .describe('How many entry bundles and status lists are served at once, besides the other reads.'),
  reads_waiting: z
    .int()
    .min(0)
    .default(1024)
    .describe('How many reads may wait in each of those two queues before callers get 503.'),
});

const tls = z.strictObject({
  cert_file: filePath.describe("The certificates in PEM, with the server's own first."),
  key_file: filePath.describe('The private key in PEM, with no passphrase.'),
});

/** The settings that the log's and the witness's config files share. */
export const serverSettings = {
  version: versionOne.describe("The version of the file's format, which is 1."),
  listen: z.string().refine(isAddress, ADDRESS_RULE).describe('The address, unless `--listen` gives another.'),
  log_level: z
    .enum(['debug', 'info', 'warn', 'error', 'silent'])
    .default('info')
    .describe('How much is logged. `debug` adds a line for each request.'),
  tls: tls
    .optional()
    .describe(
      'Makes the server speak only HTTPS. SIGHUP reads both files again, and keeps the old pair if they are bad. ' +
        'Under a private CA, start its clients with `NODE_EXTRA_CA_CERTS`.',
    ),
  read_token_sha256: sha256Hex
    .optional()
    .describe(
      "The SHA-256 of a token, in hex. Reads and `/metrics` then need that token, or at the log any tenant's. " +
        'Give each server its own. A log is only as private as its mirrors, which hold all of its leaves.',
    ),
  disk_reserve_bytes: z
    .int()
    .min(0)
    .default(512 * 1024 * 1024)
    .describe("On Level, new leaves get 503 while less than this is free on the store's disk."),
  limits: limits.prefault({}).describe('Limits on clients.'),
};

export type ClientLimits = z.output<typeof limits>;
export type ServerConfig = z.output<z.ZodObject<typeof serverSettings>>;
