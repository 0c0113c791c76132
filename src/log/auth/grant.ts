// What a token allows.

export const SCOPES = ['anchor', 'publish', 'admin', 'append', 'read', 'proof', 'content', 'redact'] as const;

export type Scope = (typeof SCOPES)[number];

/** Times are RFC 3339. */
export interface Limits {
  chains?: string[];
  /** The times that records may claim: from the first, up to and without the second. */
  records_from?: string;
  records_until?: string;
  /** What each request must state. */
  purpose?: string;
}

/** What a token allows. */
export interface Allowance extends Limits {
  tenant: string;
  scopes: Scope[];
  expires_at: string | null;
}

export interface Grant extends Allowance {
  id: string;
  created_at: string;
  revoked_at: string | null;
}

/** The operator belongs to no tenant, and may only manage tokens. */
export type Caller = Grant | 'operator';
