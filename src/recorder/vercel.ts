// Guards the `tools` object of the Vercel AI SDK. It relies on the shape of a tool alone, and imports nothing of the SDK.

import { AnchorlogError, quote } from '../../proofs/errors.js';
import { canonicalJson } from '../../proofs/json/canonical.js';
import { ExactNumber } from '../../proofs/json/exact-number.js';
import type { Guard } from './action.js';
import { toLabel } from './capture.js';
import { copyAsJson } from './digests.js';
import { isAsyncIterable } from './streams/wrappers.js';
import type { CallOptions, VercelCall, VercelCallOptions, VercelRule, VercelRules } from './types.js';

/** The members of a tool that may hold functions, which describe or watch a call and do not perform it. */
const NOT_THE_TOOL = [
  ...['inputSchema', 'outputSchema', 'needsApproval', 'toModelOutput'],
  ...['onInputStart', 'onInputDelta', 'onInputAvailable'],
];

type Execute = (input: unknown, call?: VercelCall) => unknown;

/** What the adapter needs of its recorder. */
export interface GuardHost {
  create(options: Guard['options'], run: Guard['run']): Guard;
  register(guard: Guard, wrapper: object, harmless: readonly string[]): void;
  call(guard: Guard, parameters: unknown, options: CallOptions): Promise<unknown>;
}

/** Returns the tools with each `execute` guarded. One that has none runs elsewhere, and is returned as it is. */
export function guardVercelTools<Tools extends object>(
  host: GuardHost,
  tools: Tools,
  rules: VercelRules<Tools>,
  callOptions: VercelCallOptions | undefined,
): Tools {
  const ruleOf = new Map(Object.entries(rules) as [string, VercelRule][]);
  const entries = Object.entries(tools) as [string, { execute?: Execute } | undefined][];
  const stray = [...ruleOf.keys()].find((name) => !entries.some(([key, tool]) => key === name && tool?.execute));
  if (stray !== undefined)
    throw new AnchorlogError('bad-argument', `there are options for ${quote(stray)}, but no such tool has "execute"`);

  const guarded = entries.map(([name, tool]) => {
    if (typeof tool?.execute !== 'function') return [name, tool];
    const original = tool.execute.bind(tool);
    // A restart has no second argument to give the tool, so it resumes no queued call.
    const options = { consequence: 'unclassified', ...ruleOf.get(name), name, resume: false };
    const guard = { ...host.create(options, (input) => original(input)), toJson };
    const execute = guardExecute(host, guard, original, callOptions);
    host.register(guard, execute, NOT_THE_TOOL);
    return [name, { ...tool, execute }];
  });
  return Object.fromEntries(guarded) as Tools;
}

function guardExecute(host: GuardHost, guard: Guard, original: Execute, callOptions?: VercelCallOptions): Execute {
  const call = (
    input: unknown,
    sdk: VercelCall | undefined,
    onResult?: (result: unknown) => void,
  ): Promise<unknown> => {
    // The tool gets the SDK's own input, with its dates, so that must still be what was recorded.
    const run = (recorded: unknown): unknown => {
      if (canonicalJson(copyAsJson(toJson(input)) ?? null) !== canonicalJson(recorded ?? null))
        throw new AnchorlogError('content-mismatch', "the tool's input was changed after it was recorded");
      const result = original(input, sdk);
      onResult?.(result);
      return result;
    };
    const options = { ...(sdk && callOptions?.(sdk)), toolCallId: toLabel(sdk?.toolCallId), signal: sdk?.abortSignal };
    return host.call({ ...guard, run }, toJson(input), options);
  };

  // The SDK tells a streaming tool by what `execute` returns at once, which is before the tool may be run.
  if (Object.prototype.toString.call(original) === '[object AsyncGeneratorFunction]') {
    return async function* (input, sdk) {
      yield* (await call(input, sdk)) as AsyncIterable<unknown>;
    };
  }
  return async (input, sdk) => {
    let isStreaming = false;
    const result = await call(input, sdk, (returned) => (isStreaming = isAsyncIterable(returned)));
    if (!isStreaming) return result;
    // The SDK takes a stream's last item for the output.
    let last;
    for await (last of result as AsyncIterable<unknown>);
    return last;
  };
}

/**
 * The JSON form of what a schema made of the input, or of a result: a `Date` or a `URL` becomes its text, and a
 * `bigint` a number. What has no such form is left for `copyAsJson` to refuse.
 */
function toJson(root: unknown): unknown {
  const ancestors = new Set<unknown>();
  const convert = (value: unknown): unknown => {
    if (typeof value === 'bigint') return new ExactNumber(String(value));
    if (typeof value !== 'object' || value === null || ancestors.has(value) || ancestors.size > 64) return value;
    if ('toJSON' in value && typeof value.toJSON === 'function') return (value.toJSON as () => unknown)() ?? value;
    const isPlain = [null, Object.prototype].includes(Object.getPrototypeOf(value) as object | null);
    if (!isPlain && !Array.isArray(value)) return value;
    ancestors.add(value);
    const fields = Array.isArray(value)
      ? value.map(convert)
      : Object.fromEntries(Object.entries(value).map(([key, field]) => [key, convert(field)]));
    ancestors.delete(value);
    return fields;
  };
  return convert(root);
}
