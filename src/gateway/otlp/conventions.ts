// Says what a span or a log record means, by OpenTelemetry's conventions for generative AI and MCP, and by those of a
// few common programs. Only the names and counts that are picked here are recorded in the clear.

import { parsePlainJson } from '../../../proofs/json/plain.js';
import { isJsonObject } from '../../../proofs/json/strict.js';
import type { Observation } from '../../recorder/observations.js';
import { badRequest } from '../../service/http/problem.js';
import { DEFAULT_RULE, MAX_NAME_LENGTH, type ToolsConfig } from '../config.js';
import { asLabel } from '../rules.js';
import type { Attributes, LogRecord, Span } from './items.js';
import { MAX_FIELDS, MAX_VALUE_DEPTH } from './limits.js';

/** The attributes that may hold each fact. The first that is present counts. Those with `ai.` are the Vercel AI SDK's. */
const NAMES = {
  operation: ['gen_ai.operation.name', 'mcp.method.name', 'ai.operationId'],
  tool: ['gen_ai.tool.name', 'ai.toolCall.name'],
  callId: ['gen_ai.tool.call.id', 'ai.toolCall.id'],
  agent: ['gen_ai.agent.name', 'gen_ai.agent.id', 'ai.telemetry.functionId'],
  conversation: ['gen_ai.conversation.id', 'conversation.id', 'session.id'],
  model: ['gen_ai.response.model', 'gen_ai.request.model', 'ai.model.id'],
  provider: ['gen_ai.provider.name', 'gen_ai.system', 'ai.model.provider'],
  inputTokens: ['gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens', 'ai.usage.inputTokens'],
  outputTokens: ['gen_ai.usage.output_tokens', 'gen_ai.usage.completion_tokens', 'ai.usage.outputTokens'],
  finish: ['gen_ai.response.finish_reasons', 'ai.response.finishReason'],
  arguments: ['gen_ai.tool.call.arguments', 'ai.toolCall.args'],
  result: ['gen_ai.tool.call.result', 'ai.toolCall.result'],
};

/** The attributes that hold what a model or an agent was given, and what it gave. Each group is digested as one. */
const INPUT =
  /^(gen_ai\.(input\.messages|system_instructions|tool\.definitions|retrieval\.query\.text|prompt(\.\d.*)?)|mcp\.resource\.uri|ai\.(prompt(\..*)?|values?))$/;
const OUTPUT =
  /^(gen_ai\.(output\.messages|retrieval\.documents|completion(\.\d.*)?)|ai\.response\.(text|object|reasoning|toolCalls))$/;

/** The events with which coding agents report a tool's call, and their own names for the conventions' attributes. */
const TOOL_EVENTS = new Map<unknown, Record<string, string>>([
  ['claude_code.tool_result', { name: 'tool_name', 'call.id': 'tool_use_id', 'call.arguments': 'tool_input' }],
  [
    'codex.tool_result',
    { name: 'tool_name', 'call.id': 'call_id', 'call.arguments': 'arguments', 'call.result': 'output' },
  ],
  ['gemini_cli.tool_call', { name: 'function_name', 'call.arguments': 'function_args' }],
]);

const TOOL_OPERATIONS = ['execute_tool', 'tools/call', 'ai.toolCall'];
const [STATUS_UNSET, STATUS_OK, STATUS_ERROR] = [0, 1, 2];
const STATUSES = ['unset', 'ok', 'error'];
const SPAN_KINDS = ['unspecified', 'internal', 'server', 'client', 'producer', 'consumer'];
const SEVERITY_ERROR = 17;

/** Matches an error's type, an event's name or a finish reason which says that the work was stopped from outside. */
const STOPPED = /cancel|abort|interrupt/i;
/** The errors after which a tool may still be running. With the two codes, MCP's SDKs give up on an answer. */
const UNANSWERED = /timed?_?out|deadline|^-3200[01]$/i;
/** The finish reasons of a model's answer that may have broken off. */
const NO_FINISH = /^(unknown|other|incomplete)$/i;

type State = Observation['state'];

/** What an item says, besides its attributes. */
interface Report {
  operation: string;
  state: State;
  errorType: unknown;
  /** Content to digest if no attribute has the input, and the output. */
  input?: unknown;
  output?: unknown;
  claims: { trace_id?: string; [claim: string]: unknown };
}

export interface Source {
  resource: Attributes;
  config: ToolsConfig;
}

/** Gives undefined for a span that is not of a tool, an agent, a model or MCP. @throws a problem. */
export function describeSpan(span: Span, source: Source): Observation | undefined {
  const { attributes, status } = span;
  const operation = first(attributes, NAMES.operation) ?? (first(attributes, NAMES.tool) && 'execute_tool');
  if (operation === undefined) return undefined;
  if (!span.traceId || !span.spanId) throw badRequest('a span needs a traceId and a spanId');

  const exception = span.events.findLast(({ name }) => name === 'exception');
  // Without an error's status, an exception may have been handled. The AI SDK ends an aborted stream with no reason.
  const isInDoubt =
    exception ||
    !span.end ||
    span.events.some(({ name }) => STOPPED.test(name)) ||
    (/^ai\.streamText/.test(word(operation) ?? '') && !first(attributes, NAMES.finish));
  const isGood = (status.code === STATUS_UNSET || status.code === STATUS_OK) && !isInDoubt;
  const ids = { trace_id: span.traceId, span_id: span.spanId, parent_span_id: span.parentSpanId };
  return describe(attributes, source, {
    operation: word(operation) ?? 'other',
    state: status.code === STATUS_ERROR ? 'failed' : isGood ? 'completed' : 'unknown',
    errorType: exception?.attributes['exception.type'],
    output: status.message || undefined,
    claims: {
      signal: 'span',
      // Most programs leave the status unset on success, and some also on cancellation, so a reader needs to see it.
      status: STATUSES[status.code] ?? 'other',
      span_kind: SPAN_KINDS[span.kind] ?? 'other',
      ...ids,
      started_at: toTime(span.start),
      ended_at: toTime(span.end),
    },
  });
}

/** Gives undefined for a log record that is neither an event of generative AI nor a coding agent's call of a tool. */
export function describeLogRecord(record: LogRecord, source: Source): Observation | undefined {
  const names = [record.eventName, record.attributes['event.name']];
  const toolEvent = [...names, record.body].find((name) => TOOL_EVENTS.has(name));
  const event = toolEvent ?? names.find((name) => typeof name === 'string' && name.startsWith('gen_ai.'));
  if (event === undefined) return undefined;

  const attributes = { ...record.attributes };
  for (const [name, own] of Object.entries(TOOL_EVENTS.get(toolEvent) ?? {}))
    attributes[`gen_ai.tool.${name}`] ??= attributes[own];
  const { success, error_type, 'exception.type': thrown, 'exception.message': message } = attributes;
  const isFailed = [false, 'false'].includes(success as string) || record.severity >= SEVERITY_ERROR;
  const isGood = toolEvent !== undefined && [true, 'true'].includes(success as string);
  const ids = { trace_id: record.traceId, span_id: record.spanId };
  return describe(attributes, source, {
    operation: toolEvent ? 'execute_tool' : (word(event) ?? 'other'),
    // An event has no status, so few say that anything succeeded.
    state: isFailed || (error_type ?? thrown ?? message) ? 'failed' : isGood ? 'completed' : 'unknown',
    errorType: error_type ?? thrown,
    input: toolEvent ? attributes.tool_parameters : (record.body ?? undefined),
    output: attributes.error ?? message,
    claims: { signal: 'log', event: word(event), ...ids, ended_at: toTime(record.time ?? record.observedTime) },
  });
}

function describe(attributes: Attributes, { resource, config }: Source, report: Report): Observation {
  const { operation, claims } = report;
  const named = (fact: keyof typeof NAMES): string | undefined => label(first(attributes, NAMES[fact]));
  const isTool = TOOL_OPERATIONS.includes(operation);
  const [name, agent, model] = [isTool ? named('tool') : undefined, named('agent'), named('model')];
  const [conversation, service] = [named('conversation'), label(resource['service.name'])];
  const rule = name === undefined ? undefined : { ...DEFAULT_RULE, ...config.tools.get(name) };
  const { software, adapter = 'otlp', policy_bundle: policyBundle } = config.release;
  const subject = /agent/.test(operation) ? agent && `agent/${agent}` : model && `model/${model}`;

  const input = isTool ? parsed(first(attributes, NAMES.arguments)) : matching(attributes, INPUT);
  const output = isTool ? parsed(first(attributes, NAMES.result)) : matching(attributes, OUTPUT);
  // In MCP only an error has a status code, where other kinds of RPC give one for success too.
  const error = first(attributes, [
    'error.type',
    ...(attributes['mcp.method.name'] ? ['rpc.response.status_code'] : []),
  ]);
  const errorType = word(error ?? report.errorType);
  const result: Attributes = isTool && isJsonObject(output) ? output : {};
  const reasons = [first(attributes, NAMES.finish)].flat().map((reason) => word(reason) ?? '');
  const isCutOff =
    [errorType ?? '', ...reasons].some((text) => STOPPED.test(text)) || (isTool && UNANSWERED.test(errorType ?? ''));
  const isFailed =
    report.state === 'failed' || error !== undefined || result.isError === true || reasons.includes('error');
  const isUnfinished = isInterim(result) || reasons.some((reason) => NO_FINISH.test(reason));

  return {
    tool: {
      name,
      verb: rule?.verb ?? name ?? operation,
      resource: name === undefined ? ((isTool ? undefined : subject) ?? `operation/${operation}`) : `tool/${name}`,
      consequence: rule?.consequence,
      release: { software, model: config.release.model ?? model, adapter, policyBundle },
    },
    call: {
      task: conversation ?? claims.trace_id,
      toolCallId: named('callId'),
      actor: config.actor ?? (agent === undefined ? undefined : { type: 'agent', id: agent }),
    },
    parameters: input ?? report.input,
    result: output ?? report.output,
    state: isCutOff ? 'unknown' : isFailed ? 'failed' : isUnfinished ? 'unknown' : report.state,
    details: {
      claimed: {
        operation,
        service,
        agent,
        conversation,
        provider: named('provider'),
        model,
        input_tokens: count(first(attributes, NAMES.inputTokens)),
        output_tokens: count(first(attributes, NAMES.outputTokens)),
        error_type: errorType,
        ...claims,
      },
    },
  };
}

/** MCP can answer a call with a question or a task, and the call has then not ended. */
function isInterim(result: Attributes): boolean {
  if (result.resultType !== undefined) return result.resultType !== 'complete';
  const task = isJsonObject(result.task) ? result.task : result;
  return Boolean(result.inputRequests ?? result.requestState ?? (task.taskId && task.status));
}

function first(attributes: Attributes, names: readonly string[]): unknown {
  for (const name of names) if ((attributes[name] ?? '') !== '') return attributes[name];
  return undefined;
}

function matching(attributes: Attributes, pattern: RegExp): Attributes | undefined {
  let found: Attributes | undefined;
  for (const name in attributes) if (pattern.test(name)) (found ??= {})[name] = attributes[name];
  return found;
}

/** Most SDKs send an object as its JSON. It is digested as the object, as the arguments of a guarded call are. */
function parsed(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*[{[]/.test(value)) return value;
  try {
    return parsePlainJson(value, MAX_VALUE_DEPTH, { items: MAX_FIELDS, values: MAX_FIELDS }) ?? value;
  } catch {
    return value;
  }
}

function label(value: unknown): string | undefined {
  if (typeof value === 'number') return String(value);
  return typeof value === 'string' && /\S/.test(value) ? asLabel(value, MAX_NAME_LENGTH) : undefined;
}

/** Some programs put an error's whole message where its type belongs, so only one word is taken for a type. */
function word(value: unknown): string | undefined {
  return /^[\w.:$/-]{1,128}$/.exec(label(value) ?? '')?.[0];
}

function count(value: unknown): number | undefined {
  const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  return Number.isSafeInteger(number) && (number as number) >= 0 ? (number as number) : undefined;
}

/** Gives RFC 3339 with all nine digits of the nanoseconds. */
function toTime(nanoseconds: string | undefined): string | undefined {
  if (nanoseconds === undefined) return undefined;
  const digits = nanoseconds.padStart(10, '0');
  return `${new Date(Number(digits.slice(0, -9)) * 1000).toISOString().slice(0, -4)}${digits.slice(-9)}Z`;
}
