import { quote } from '../../proofs/errors.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { isJsonObject } from '../../proofs/json/strict.js';
import { findLookalike } from './ambiguous-keys.js';
import type { ToolsConfig } from './config.js';
import type { ActionRequest } from './messages.js';

const MAX_LABEL_LENGTH = 1000;

/** Cuts any text to one that can be recorded. */
export function asLabel(text: string, maxLength = MAX_LABEL_LENGTH): string {
  return (text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text).toWellFormed();
}

/**
 * Why `underConfig` denies a call whose parameters have a look-alike of its `resource_argument`. A lenient tool might
 * act on the other key, and the record would then name the wrong resource.
 */
export function resourceProblem(
  { tool, parameters }: Pick<ActionRequest, 'tool' | 'parameters'>,
  config: ToolsConfig,
): string | undefined {
  const argument = config.tools.get(tool)?.resource_argument;
  if (argument === undefined || !isJsonObject(parameters)) return undefined;
  if (findLookalike(Object.keys(parameters), [argument]) === undefined) return undefined;
  return `another key could be taken for ${quote(argument)}`;
}

/** Applies a config to a request. What the config sets wins over what the caller asks for. */
export function underConfig(request: ActionRequest, config: ToolsConfig): ActionRequest {
  const { resource_argument: argument, requires_approval, ...rule } = config.tools.get(request.tool) ?? {};
  const ruled = {
    ...request,
    ...rule,
    actor: config.actor ?? request.actor,
    release: { ...request.release, ...config.release },
    receipt_timeout_seconds: config.receipt_timeout_seconds ?? request.receipt_timeout_seconds,
  };
  const decide = (decision: 'deny' | 'require-approval', id: string): void => {
    if (ruled.policy?.decision !== 'deny') ruled.policy = { decision, id, version: 'none' };
  };
  if (requires_approval) decide('require-approval', 'config');
  if (argument === undefined || !isJsonObject(request.parameters)) return ruled;
  const problem = resourceProblem(request, config);
  if (problem) decide('deny', problem);
  if (!Object.hasOwn(request.parameters, argument)) return ruled;
  const value = request.parameters[argument];
  return { ...ruled, resource: asLabel(typeof value === 'string' && value !== '' ? value : canonicalJson(value)) };
}
