import { z } from 'zod';
import { readJsonFile, versionOne } from '../files/json-file.js';
import { seconds } from '../files/schema.js';
import type { FailurePolicy } from '../recorder/types.js';
import { MAX_NAME_LENGTH } from './client-line.js';

const YEAR_SECONDS = 366 * 86_400;

export interface ToolRule {
  consequence: string;
  verb?: string;
  resourceArgument?: string;
  onFailure: FailurePolicy;
}

/** The rule for tools that the config does not list. A server's own annotations of its tools are ignored. */
export const DEFAULT_RULE: ToolRule = { consequence: 'unclassified', onFailure: { mode: 'fail-closed' } };

const label = z.string().max(MAX_NAME_LENGTH).regex(/\S/, 'it is empty');
const milliseconds = (count: number): number => Math.ceil(count * 1000);

const failurePolicy = z
  .discriminatedUnion(
    'mode',
    [
      z.strictObject({ mode: z.literal('fail-closed') }),
      z.strictObject({ mode: z.literal('queue'), lease_seconds: seconds }),
      z.strictObject({
        mode: z.literal('degraded'),
        owner: label,
        deadline_seconds: z.number().positive().max(YEAR_SECONDS),
      }),
    ],
    'expected an object whose "mode" is "fail-closed", "queue" or "degraded"',
  )
  .transform((policy): FailurePolicy => {
    if (policy.mode === 'fail-closed') return policy;
    if (policy.mode === 'queue') return { mode: 'queue', leaseMs: milliseconds(policy.lease_seconds) };
    return { mode: 'degraded', owner: policy.owner, deadlineMs: milliseconds(policy.deadline_seconds) };
  });

const toolRule = z
  .strictObject({
    consequence: label.default(DEFAULT_RULE.consequence),
    verb: label.optional(),
    resource_argument: label.optional(),
    on_failure: failurePolicy.default(DEFAULT_RULE.onFailure),
  })
  .transform(({ resource_argument, on_failure, ...rest }): ToolRule => {
    return { ...rest, resourceArgument: resource_argument, onFailure: on_failure };
  });

const party = z.strictObject({ type: label, id: label });

const configFile = z
  .strictObject({
    version: versionOne,
    actor: party.optional(),
    release: z
      .strictObject({ software: label, model: label, policy_bundle: label, adapter: label })
      .partial()
      .default({}),
    receipt_timeout_seconds: seconds.transform(milliseconds).optional(),
    tools: z.record(label, toolRule).default({}),
  })
  .transform(({ actor, release: { policy_bundle, ...release }, receipt_timeout_seconds, tools }) => ({
    actor,
    release: { ...release, ...(policy_bundle && { policyBundle: policy_bundle }) },
    receiptTimeoutMs: receipt_timeout_seconds,
    tools: new Map(Object.entries(tools)),
  }));

export type McpConfig = z.output<typeof configFile>;

export async function readConfig(path: string | undefined): Promise<McpConfig> {
  return path === undefined ? configFile.parse({ version: 1 }) : readJsonFile(path, configFile);
}
