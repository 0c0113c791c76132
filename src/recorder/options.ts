import { z } from 'zod';
import { CHAIN_RULE, isChainName } from '../../proofs/anchor/names.js';
import { AnchorlogError } from '../../proofs/errors.js';

const DAY_MS = 24 * 60 * 60 * 1000;
const MAX_RETENTION_MS = 36_500 * DAY_MS;

export const label = z
  .string()
  .min(1)
  .max(1000)
  .refine((text) => text.isWellFormed(), 'holds a lone surrogate');
const party = z.strictObject({ type: label, id: label });
const release = z.strictObject({ software: label, model: label, policyBundle: label, adapter: label }).partial();
const callback = z.custom((value) => typeof value === 'function', 'expected a function');
const evidence = z.array(label).max(32);

export const failurePolicySchema = z.discriminatedUnion('mode', [
  z.strictObject({ mode: z.literal('fail-closed') }),
  z.strictObject({ mode: z.literal('queue'), leaseMs: z.int().min(1).max(DAY_MS) }),
  z.strictObject({
    mode: z.literal('degraded'),
    owner: label,
    deadlineMs: z
      .int()
      .min(1)
      .max(366 * DAY_MS),
  }),
]);

const SCHEMAS = {
  recorder: z.strictObject({
    file: z.string().min(1),
    chain: z.string().refine((name) => isChainName(name) && !name.startsWith('_'), `${CHAIN_RULE}, with no leading _`),
    profile: z.enum(['aat-ref-1', 'nhe-1']).optional(),
    log: z.strictObject({
      url: z.string(),
      token: z.string(),
      policy: z.object({ logs: z.array(z.unknown()) }, 'expected what parsePolicy gives'),
      tenant: z.string().optional(),
      purpose: z.string().optional(),
      hosted: z.boolean().optional(),
      trustLog: z.boolean().optional(),
    }),
    actor: party,
    onBehalfOf: party.optional(),
    release: release.optional(),
    authorize: callback.optional(),
    onFailure: z.record(z.string(), failurePolicySchema).optional(),
    onSecurityEvent: callback.optional(),
    reasoning: z.enum(['full', 'hash-only', 'none']).optional(),
    contentKey: z.custom((key) => key instanceof Uint8Array && key.length === 32, 'expected 32 bytes').optional(),
    keepContent: z.strictObject({ retentionMs: z.int().min(1000).max(MAX_RETENTION_MS) }).optional(),
    receiptTimeoutMs: z.int().min(1).max(DAY_MS).optional(),
    maxQueued: z.int().min(0).optional(),
    lockWaitMs: z.int().min(0).optional(),
    roll: z
      .strictObject({ bytes: z.int().min(1), daily: z.boolean() })
      .partial()
      .optional(),
  }),
  tool: z.strictObject({
    name: label,
    consequence: label,
    verb: label.optional(),
    resource: z.union([label, callback]).optional(),
    onFailure: failurePolicySchema.optional(),
    release: release.optional(),
    retries: z.int().min(0).max(10).optional(),
    failed: callback.optional(),
    evidence: callback.optional(),
    resume: z.boolean().optional(),
  }),
  // Unknown fields are allowed here, because an agent framework may pass its own second argument to a tool.
  call: z
    .object({
      task: label,
      requestId: label,
      toolCallId: label,
      approval: label,
      actor: party,
      onBehalfOf: party,
      evidence,
      signal: z.instanceof(AbortSignal),
    })
    .partial(),
  approval: z.strictObject({
    by: party,
    expiresAt: z.date().optional(),
    task: label.optional(),
    onBehalfOf: party.optional(),
    evidence: evidence.optional(),
  }),
  decision: z.strictObject({
    decision: z.enum(['allow', 'deny', 'require-approval']),
    policyId: label,
    policyVersion: label,
    attributes: z.record(z.string(), z.unknown()).optional(),
    expiresAt: z.date().optional(),
  }),
  resource: label,
  evidence,
};

/**
 * Checks a value against one of the schemas, and returns it unchanged.
 * @throws `bad-argument`, naming the field and never its value.
 */
export function validated<Value>(kind: keyof typeof SCHEMAS, value: Value): Value {
  const [issue] = SCHEMAS[kind].safeParse(value).error?.issues ?? [];
  if (!issue) return value;
  throw new AnchorlogError('bad-argument', `${[kind, ...issue.path.map(String)].join('.')}: ${issue.message}`);
}
