import { z } from 'zod';
import {
  CHAIN_RULE,
  isChainName,
  isProfileName,
  isTenant,
  PROFILE_RULE,
  TENANT_RULE,
} from '../../../proofs/anchor/names.js';

// A zod refinement cannot be converted to JSON Schema, so each field repeats its rule as metadata for the OpenAPI
// document. A test checks that the two agree.

export const tenantName = z
  .string()
  .refine(isTenant, TENANT_RULE)
  .meta({ id: 'TenantName', pattern: '^[a-z0-9][a-z0-9._-]{0,62}$' });

export const profileName = z
  .string()
  .refine(isProfileName, PROFILE_RULE)
  .meta({ id: 'ProfileName', pattern: '^[a-z0-9.-]{1,32}$' });

export const chainName = z
  .string()
  .refine(isChainName, CHAIN_RULE)
  .meta({
    id: 'ChainName',
    description: 'At most 256 bytes of UTF-8, not normalised. A leading `_` marks a chain that only the log writes.',
    pattern: '^[^\\x00-\\x1f\\x7f]{1,256}$',
    not: { enum: ['.', '..'] },
  });
