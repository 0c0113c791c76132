// The types that describe a token's permissions.

export const SCOPES = ['anchor', 'publish', 'admin', 'append', 'read', 'proof', 'content', 'redact'] as const;

export type Scope = (typeof SCOPES)[number];

/** Optional restrictions on a token. Times are in RFC 3339. */
export interface Limits {
  chains?: string[];
  /** The window of times that records may claim. The start is inclusive, and the end exclusive. */
  records_from?: string;
  records_until?: string;
  /** The purpose that each request must state. */
  purpose?: string;
}

/** What a token allows. */
export interface TokenPermissions extends Limits {
  tenant: string;
  scopes: Scope[];
  expires_at: string | null;
}

/** A token as it is stored and listed: its permissions and history, without the secret. */
export interface Grant extends TokenPermissions {
  id: string;
  created_at: string;
  revoked_at: string | null;
  /** False if the token came with a backup or a copy of the store, which may lack its revocation. */
  confirmed: boolean;
}

/** Who made a request. The operator belongs to no tenant, and may only manage tokens. */
export type Caller = Grant | 'operator';
