import { z } from 'zod';
import { readJsonFile, versionOne } from '../files/json-file.js';
import { seconds } from '../files/schema.js';
import type { Coverage, FailurePolicy } from '../recorder/types.js';

export const MAX_NAME_LENGTH = 256;
const YEAR_SECONDS = 366 * 86_400;

const label = z.string().max(MAX_NAME_LENGTH).regex(/\S/, 'it is empty');

export const failurePolicy = z.discriminatedUnion(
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
);

const toolRule = z.strictObject({
  consequence: label.optional(),
  verb: label.optional(),
  resource_argument: label.optional(),
  on_failure: failurePolicy.default({ mode: 'fail-closed' }),
  requires_approval: z.boolean().optional(),
});
export type ToolRule = z.output<typeof toolRule>;

/** The rule for tools that the config does not list. A server's own annotations of its tools are ignored. */
export const DEFAULT_RULE = { ...toolRule.parse({}), consequence: 'unclassified' };

const configFile = z.strictObject({
  version: versionOne,
  actor: z.strictObject({ type: label, id: label }).optional(),
  release: z
    .strictObject({ software: label, model: label, policy_bundle: label, adapter: label })
    .partial()
    .default({}),
  receipt_timeout_seconds: seconds.optional(),
  tools: z
    .record(label, toolRule)
    .default({})
    .transform((tools) => new Map(Object.entries(tools))),
});

/** The file that `gateway`, `hook` and `mcp` take as `--config`. */
export type ToolsConfig = z.output<typeof configFile>;

export async function readConfig(path: string | undefined): Promise<ToolsConfig> {
  return path === undefined ? configFile.parse({ version: 1 }) : readJsonFile(path, configFile);
}

export function milliseconds(seconds: number): number {
  return Math.ceil(seconds * 1000);
}

export function toFailurePolicy(policy: ToolRule['on_failure']): FailurePolicy {
  if (policy.mode === 'fail-closed') return policy;
  if (policy.mode === 'queue') return { mode: 'queue', leaseMs: milliseconds(policy.lease_seconds) };
  return { mode: 'degraded', owner: policy.owner, deadlineMs: milliseconds(policy.deadline_seconds) };
}

/** The part of a coverage map for a gateway that takes spans. They arrive after the fact, so no rule holds for them. */
export const OBSERVED = { observed: { sources: ['/v1/traces', '/v1/logs'], guarded: false } };

/** How each tool of a config is guarded when a caller asks to run it, and under `default` every other tool. */
export function coverageOf({ tools }: ToolsConfig, chain: string, profile: string): Coverage & { default: object } {
  const describe = ({
    consequence = DEFAULT_RULE.consequence,
    on_failure,
  }: ToolRule): Omit<Coverage['tools'][number], 'name' | 'verb'> => {
    return { consequence, onFailure: toFailurePolicy(on_failure), retries: 0 };
  };
  return {
    format: 'anchorlog/coverage/v1',
    chain,
    profile,
    tools: Array.from(tools, ([name, rule]) => ({ name, verb: rule.verb ?? name, ...describe(rule) })),
    default: describe(DEFAULT_RULE),
  };
}
