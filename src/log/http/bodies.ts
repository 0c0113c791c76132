import { z } from 'zod';
import { isChainName, isProfileName } from '../../../proofs/anchor/names.js';
import { isJsonObject, type JsonObject } from '../../../proofs/json/strict.js';
import { parseWith } from '../../files/schema.js';
import { badRequest, Problem } from '../../service/http/problem.js';
import { SCOPES, type Limits, type TokenPermissions } from '../auth/grant.js';
import type { AnchorRequest } from '../sequence/anchor-job.js';
import { chainName, profileName, tenantName } from './fields.js';

// The schemas and parsers for the bodies of the write routes and the token routes.

const isHead = (hex: unknown): boolean =>
  typeof hex === 'string' && hex.length % 2 === 0 && hex.length >= 40 && hex.length <= 128 && !/[^0-9a-f]/.test(hex);

const head = {
  length: z.int().positive(),
  head: z
    .string()
    .refine(isHead, 'expected 20 to 64 bytes in lowercase hex')
    .meta({ pattern: '^([0-9a-f]{2}){20,64}$' }),
};

const leafHash = z.string().regex(/^[0-9a-f]{64}$/);

export const anchorSchema = z.strictObject({
  chain: chainName,
  profile: profileName,
  ...head,
  after: z.union([z.strictObject(head), leafHash]).nullish(),
});

const time = z
  .string()
  .toUpperCase()
  .meta({ format: 'date-time' })
  .pipe(z.iso.datetime({ offset: true, error: 'expected an RFC 3339 time' }))
  .transform((text) => new Date(text).toISOString())
  .nullish();

export const tokenSchema = z.strictObject({
  tenant: tenantName,
  scopes: z
    .array(z.enum(SCOPES).meta({ id: 'Scope' }))
    .min(1)
    .max(SCOPES.length),
  expires_at: time,
  chains: z.array(chainName).min(1).max(100).nullish(),
  records_from: time,
  records_until: time,
  purpose: z
    .string()
    .regex(/^\P{Cc}{1,200}$/u, 'expected one line of at most 200 characters')
    .nullish(),
});

export function requireItemList(body: unknown): unknown[] {
  if (!Array.isArray(body) || body.length === 0) throw badRequest('the body is not an array of at least one item');
  return body;
}

/** The fast path of `anchorSchema`, which costs a sixth of an anchor's time. It passes only what the schema would. */
export function isSoundAnchor(item: unknown): item is AnchorRequest {
  if (!hasHead(item) || !isChainName(item.chain) || !isProfileName(item.profile)) return false;
  const { after } = item;
  if (Object.keys(item).length !== (after === undefined ? 4 : 5)) return false;
  if (typeof after === 'string') return after.length === 64 && isHead(after);
  return after === undefined || after === null || (hasHead(after) && Object.keys(after).length === 2);
}

function hasHead(value: unknown): value is JsonObject {
  return isJsonObject(value) && Number.isSafeInteger(value.length) && Number(value.length) > 0 && isHead(value.head);
}

export function parseAnchors(body: unknown): AnchorRequest[] {
  const isList = Array.isArray(body);
  return (isList ? requireItemList(body) : [body]).map((item, position) => {
    const anchor = isSoundAnchor(item) ? item : parseWith(anchorSchema, item, isList ? `item ${position}` : 'the body');
    requireWritable(anchor.chain);
    return anchor;
  });
}

export function parseEntries(body: unknown): Buffer[] {
  return requireItemList(body).map((item, position) => {
    // `Buffer.from` skips invalid characters, so accept only text that encodes back to itself.
    const entry = Buffer.from(typeof item === 'string' ? item : '', 'base64');
    if (entry.toString('base64') !== item) throw badRequest(`entry ${position} is not standard, padded base64`);
    return entry;
  });
}

export function requireWritable(chain: string): string {
  if (!chain.startsWith('_')) return chain;
  throw new Problem(422, 'reserved-chain', 'a chain whose name starts with "_" is the log\'s own');
}

export function parseTokenRequest(body: unknown): TokenPermissions {
  const { tenant, scopes, expires_at = null, ...given } = parseWith(tokenSchema, body, 'the body');
  const limits: Limits = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const refuse = (detail: string): never => {
    throw new Problem(422, 'bad-limits', detail);
  };
  // Refuse limits that would have no effect, since they would make the token look safer than it is.
  if (scopes.includes('admin') && Object.keys(limits).length > 0)
    refuse('an "admin" token can make any other, so it takes no limits');
  const { records_from: from, records_until: until } = limits;
  if ((from ?? until) && scopes.includes('append'))
    refuse('a window of record times limits reading and redacting, and does not go with "append"');
  if (from && until && from >= until) refuse('"records_from" is not before "records_until"');
  return { tenant, scopes: [...new Set(scopes)], expires_at, ...limits };
}
