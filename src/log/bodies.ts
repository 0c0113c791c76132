import { z } from 'zod';
import {
  CHAIN_RULE,
  isChainName,
  isProfileName,
  isTenant,
  PROFILE_RULE,
  TENANT_RULE,
} from '../../proofs/anchor/names.js';
import { badRequest, Problem } from '../service/problem.js';
import { parseWith } from '../service/schema.js';
import type { AnchorRequest } from './anchor-job.js';
import { MAX_ITEMS } from './config.js';
import { SCOPES, type Grant } from './tokens.js';

// What the write routes take.

const head = {
  length: z.int().positive(),
  head: z
    .string()
    .regex(/^(?:[0-9a-f]{2}){20,64}$/, 'expected 20 to 64 bytes in lowercase hex')
    .transform((hex) => Buffer.from(hex, 'hex')),
};

const anchorSchema = z.strictObject({
  chain: z.string().refine(isChainName, CHAIN_RULE),
  profile: z.string().refine(isProfileName, PROFILE_RULE),
  ...head,
  after: z.strictObject(head).nullish(),
});

const tokenSchema = z.strictObject({
  tenant: z.string().refine(isTenant, TENANT_RULE),
  scopes: z.array(z.enum(SCOPES)).min(1).max(SCOPES.length),
  expires_at: z
    .string()
    .toUpperCase()
    .pipe(z.iso.datetime({ offset: true, error: 'expected an RFC 3339 time' }))
    .nullish(),
});

function itemsOf(body: unknown): unknown[] {
  if (!Array.isArray(body) || body.length === 0) throw badRequest('the body is not an array of at least one item');
  if (body.length > MAX_ITEMS) throw new Problem(413, 'too-large', `the body has more than ${MAX_ITEMS} items`);
  return body;
}

export function parseAnchors(body: unknown): AnchorRequest[] {
  const isList = Array.isArray(body);
  return (isList ? itemsOf(body) : [body]).map((item, position) => {
    const anchor = parseWith(anchorSchema, item, isList ? `item ${position}` : 'the body');
    if (anchor.chain.startsWith('_')) {
      throw new Problem(422, 'reserved-chain', 'a chain whose name starts with "_" is the log\'s own');
    }
    return anchor;
  });
}

export function parseEntries(body: unknown): Buffer[] {
  return itemsOf(body).map((item, position) => {
    // Buffer skips what is not base64, so only text that it writes back the same is taken.
    const entry = Buffer.from(typeof item === 'string' ? item : '', 'base64');
    if (entry.toString('base64') !== item) throw badRequest(`entry ${position} is not standard, padded base64`);
    return entry;
  });
}

export function parseTokenRequest(body: unknown): Pick<Grant, 'tenant' | 'scopes' | 'expires_at'> {
  const { tenant, scopes, expires_at } = parseWith(tokenSchema, body, 'the body');
  return { tenant, scopes: [...new Set(scopes)], expires_at: expires_at ? new Date(expires_at).toISOString() : null };
}
