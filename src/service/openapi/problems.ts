import { z } from 'zod';

/** Every status and `code` that a server refuses with, and its cause. docs/reference/routes.md lists them all. */
export const CAUSES = {
  '400 bad-request': 'A body, parameter or path is malformed, or a body is compressed where that is not allowed.',
  '401 no-token': 'The request has no bearer token.',
  '401 bad-token': 'The token is unknown, expired or revoked.',
  '401 unconfirmed-token': 'The token came with a backup or a copy, and the operator has not confirmed it.',
  '403 missing-scope': "The token lacks the scope, or is the operator's, which only manages tokens.",
  '403 other-tenant': 'The token manages another tenant.',
  '403 outside-limits': 'The token is limited to other chains, other record times or another purpose.',
  '403 bad-signature': 'The checkpoint has no valid signature by the log.',
  '404 not-found': 'There is no such thing, or it is beyond the published tree.',
  '404 unknown-log': 'This witness does not follow that log.',
  '404 checkpoints-only': 'This witness keeps only checkpoints, and the route needs a mirror.',
  '404 opaque-log': 'This mirror added that log with `--opaque`, so it does not follow its anchors.',
  '404 no-checkpoint': 'Nothing of the log is published here yet.',
  '404 no-content': 'The log never had that content, or `field` does not pick one.',
  '406 not-acceptable': 'The caller accepts only a COSE receipt, which a mirror does not sign.',
  '409 head-conflict':
    'That length or position already has another head or record, or the chain does not end where the request says.',
  '409 stale-length': 'The length does not rise, and was never anchored.',
  '409 profile-conflict': 'The chain has another profile.',
  '409 hosted-chain': 'A chain is hosted or anchored from outside, never both.',
  '409 records-lost': "The chain's last records were lost with an earlier store.",
  '409 content-locked': 'Events were lost with an earlier store, and erasures may be among them.',
  '410 erased': 'The content was redacted, or has expired.',
  '410 record-expired': 'The record was removed when its retention ran out.',
  '413 too-large':
    "The request is past a limit on bytes or items, or has more items than the tenant's rate ever allows.",
  '415 bad-encoding': 'The upload is compressed with something other than gzip.',
  '422 reserved-entry': 'An entry starts like an anchor.',
  '422 reserved-chain': "A chain whose name starts with `_` is the log's own.",
  '422 expired': '`expires_at` is in the past.',
  '422 too-many-tokens': 'The tenant has as many tokens as it may.',
  '422 bad-limits': "The token's limits do not go with its scopes, or its window of time is empty.",
  '422 invalid-record': 'A record breaks a rule of its profile. `detail` names the field.',
  '422 invalid-settings': 'Protected fields overlap, or the tenant has too many fields or event types.',
  '422 idempotency-conflict': 'The idempotency key was used for other records, or by another token.',
  '422 inconsistent': 'The checkpoint is not proven to extend the one that the witness holds.',
  '422 bad-proof': 'The leaves are not under the checkpoint.',
  '422 anchor-rule': 'A leaf is a malformed anchor, or breaks the rules of its chain.',
  '422 no-checkpoint': 'The mirror has had no checkpoint of the log yet.',
  '429 rate-limited': 'The tenant is past its rate.',
  '429 over-quota': 'The tenant is past a quota, or is a heavy writer to a nearly full disk.',
  '429 tenant-busy': 'The tenant holds its whole share of the log.',
  '500 internal': 'The server has a fault.',
  '500 damaged-record': 'A hosted record, or part of the search index, is missing or cannot be decrypted.',
  '503 pool-full': 'Too many writes are waiting.',
  '503 busy': 'Too many reads are waiting, or too many bodies are arriving.',
  '503 low-disk': 'The disk is down to its reserve.',
  '503 not-ready': 'The log has not yet heard from enough of its witnesses.',
  '503 stopping': 'The server is shutting down.',
  '503 store-away': 'The server cannot use its database. A write may or may not be stored, so send it again.',
  '503 signer-away': "The server's ssh-agent does not sign. Send the request again.",
  '503 halted': 'The server signs nothing more until its operator acts, so trying again does not help.',
};

/** The same for the gateway alone. */
export const GATEWAY_CAUSES = {
  '403 denied':
    "The caller's policy denies the call, or an argument could be taken for the one that names its resource.",
  '403 approval-required': 'The policy asks for an approval.',
  '403 approval-invalid': 'The approval is unknown or was used.',
  '403 approval-mismatch': 'The approval is for another call.',
  '403 authority-expired': 'The approval has expired.',
  '404 not-open': 'The action has its outcome, or was recorded as interrupted.',
  '422 bad-parameters': 'A value cannot be recorded.',
  '503 not-recorded': 'The disk refused the record, or no witnessed receipt came.',
  '503 queue-full': 'No receipt came, and the queue is full.',
  '503 lease-expired': 'No receipt came before the lease ran out.',
  '503 cancelled': 'The gateway began to shut down while the call waited.',
  '503 too-many-actions': 'Too many actions are open.',
};

/** A status and a code, such as `404 not-found`. */
export type Refusal = keyof typeof CAUSES | keyof typeof GATEWAY_CAUSES;

/** The errors of any route that uses the store, and so may sign. */
export const STORE_REFUSALS: Refusal[] = ['503 store-away', '503 signer-away', '503 halted'];
/** The errors of any route that needs a token. */
export const TOKEN_REFUSALS: Refusal[] = ['401 no-token', '401 bad-token', '401 unconfirmed-token'];

export const problem = z
  .strictObject({
    type: z.literal('about:blank'),
    title: z.string().describe('The name of the status.'),
    status: z.int().min(400).max(599),
    code: z.string().describe('Stable, for programs.'),
    detail: z.string().describe('For people. Its wording may change.'),
  })
  .meta({ id: 'Problem', description: 'An RFC 9457 problem document.' });

const retryAfter = { 'Retry-After': z.int().positive().describe('Seconds to wait before trying again.') };

/** The headers that every error of a status carries. */
export const PROBLEM_HEADERS: Record<number, Record<string, z.ZodType>> = {
  401: { 'WWW-Authenticate': z.literal('Bearer') },
  429: retryAfter,
  503: retryAfter,
};
