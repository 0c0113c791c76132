// The bodies of the gateway's requests. They check each request, and are also its OpenAPI description.

import { z } from 'zod';
import { seconds } from '../files/schema.js';
import { label } from '../recorder/options.js';
import { failurePolicy } from './config.js';

export const DEFAULT_TIMEOUT_SECONDS = 3600;

const party = z.strictObject({ type: label, id: label }).meta({ id: 'Party' });
const evidence = z
  .array(label)
  .max(32)
  .optional()
  .describe('References, such as IDs, which are recorded in the clear.');
const digested = z.unknown().optional().describe('Any JSON. The chain gets only its salted digest.');
const word = z.string().regex(/^[\w.-]{1,64}$/);

const call = z.strictObject({
  tool: label,
  parameters: digested,
  consequence: label.optional().describe('The class, such as read, write or transfer. Default: unclassified.'),
  verb: label.optional().describe("Default: the tool's name."),
  resource: label.optional().describe("What the tool acts on, in the clear. Default: tool/ and the tool's name."),
  task: label.optional(),
  on_behalf_of: party.optional(),
  evidence,
});
export type Call = z.output<typeof call>;

export const actionRequest = call
  .extend({
    tool_call_id: label.optional().describe("The model's or the framework's own ID for the call."),
    actor: party.optional(),
    release: z
      .strictObject({ software: label, model: label, policy_bundle: label, adapter: label })
      .partial()
      .optional(),
    policy: z
      .strictObject({ decision: z.enum(['allow', 'deny', 'require-approval']), id: label, version: label })
      .optional()
      .describe("What the caller's own policy decided."),
    approval: label.optional().describe('The ID of an approval for exactly this call.'),
    on_failure: failurePolicy.optional().describe('What to do without a receipt. Default: fail-closed.'),
    receipt_timeout_seconds: seconds.optional().describe('How long to wait for a receipt. Default: 5.'),
    hold: z
      .boolean()
      .optional()
      .describe('Keep the answer open after its one line. If the caller closes it first, the action is interrupted.'),
    timeout_seconds: seconds
      .optional()
      .describe(
        `Without an outcome by then, the action is interrupted. Default: ${DEFAULT_TIMEOUT_SECONDS}, or none if held.`,
      ),
  })
  .meta({ id: 'ActionRequest' });
export type ActionRequest = z.output<typeof actionRequest>;

export const approvalRequest = call
  .extend({ by: party, expires_at: z.iso.datetime({ offset: true }).optional() })
  .meta({ id: 'ApprovalRequest' });
export type ApprovalRequest = z.output<typeof approvalRequest>;

export const inputReport = z.strictObject({
  input: z.unknown().refine((input) => input !== undefined, 'it is missing'),
});

export const outcomeReport = z
  .discriminatedUnion(
    'state',
    [
      z.strictObject({ state: z.literal('completed'), result: digested, evidence }),
      z.strictObject({
        state: z.literal('failed'),
        result: digested,
        error: z
          .strictObject({ name: label, code: label })
          .partial()
          .optional()
          .describe('Each is recorded if it is one word. With an error, the result and the evidence are not recorded.'),
        evidence,
      }),
      z.strictObject({ state: z.literal('unknown'), reason: word }),
    ],
    'expected an object whose "state" is "completed", "failed" or "unknown"',
  )
  .meta({ id: 'Outcome' });
export type OutcomeReport = z.output<typeof outcomeReport>;
