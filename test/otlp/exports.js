// Requests as exporters send them.
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';

/** The exporter's own encoder, which shares nothing with the gateway's decoder. */
export const { ProtobufTraceSerializer } = createRequire(
  createRequire(import.meta.url).resolve('@opentelemetry/exporter-trace-otlp-proto'),
)('@opentelemetry/otlp-transformer');

export const PROTOBUF = { headers: { 'content-type': 'application/x-protobuf' } };
export const resource = resourceFromAttributes({ 'service.name': 'shop' });
export const tool = (name, more) => ({ 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name, ...more });

/** The SDK's finished spans, one for each set of attributes. */
export function finishedSpans(...attributeSets) {
  const spans = [];
  const processor = { onStart() {}, onEnd: (span) => spans.push(span) };
  const tracer = new BasicTracerProvider({ resource, spanProcessors: [processor] }).getTracer('test');
  for (const attributes of attributeSets) tracer.startSpan('work', { attributes }).end();
  return spans;
}

const COMMON = { 'gen_ai.agent.name': 'refunds', 'gen_ai.conversation.id': 'conv_5j66UpCpwteGg4YSxUnt7lPY' };
const messages = (role, length) => JSON.stringify([{ role, parts: [{ type: 'text', content: 'x'.repeat(length) }] }]);
const toolCall = (name) =>
  tool(name, {
    ...COMMON,
    'gen_ai.tool.call.id': 'call_mszuSIzqtI65i1wAUOE8w5H4',
    'gen_ai.tool.type': 'function',
    'gen_ai.tool.call.arguments': '{"order":"A-1042","cents":1999,"reason":"the parcel never came"}',
    'gen_ai.tool.call.result': '{"receipt":"r_88213","state":"sent"}',
  });
const modelCall = (operation) => ({
  ...COMMON,
  'gen_ai.operation.name': operation,
  'gen_ai.provider.name': 'openai',
  'gen_ai.request.model': 'model-large',
  'gen_ai.request.temperature': 0.2,
  'gen_ai.response.finish_reasons': ['stop'],
  'gen_ai.usage.input_tokens': 812,
  'gen_ai.usage.output_tokens': 96,
  'gen_ai.input.messages': messages('user', 600),
  'gen_ai.output.messages': messages('assistant', 200),
});
const TURN = [modelCall('chat'), toolCall('find_order'), toolCall('refund'), modelCall('invoke_agent')];

/** Gives what makes a batch of new spans in protobuf. It only changes the IDs, and so takes little from the gateway. */
export function batchMaker(count) {
  const spans = finishedSpans(...Array.from({ length: count }, (_, at) => TURN[at % TURN.length]));
  const template = Buffer.from(ProtobufTraceSerializer.serializeRequest(spans));
  let at = 0;
  const places = spans.map((span) => (at = template.indexOf(span.spanContext().spanId, at, 'hex')));
  return () => {
    const [body, ids] = [Buffer.from(template), randomBytes(8 * count)];
    places.forEach((place, index) => ids.copy(body, place, 8 * index, 8 * index + 8));
    return body;
  };
}

function toValue(value) {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(toValue) } };
  if (typeof value === 'object') return { kvlistValue: { values: toPairs(value) } };
  return { [{ string: 'stringValue', boolean: 'boolValue', number: 'intValue' }[typeof value]]: value };
}

const toPairs = (object) => Object.entries(object).map(([key, value]) => ({ key, value: toValue(value) }));

/** A span in OTLP's JSON. */
export const span = (attributes, more) => ({
  traceId: randomBytes(16).toString('hex'),
  spanId: randomBytes(8).toString('hex'),
  name: 'work',
  startTimeUnixNano: '1700000000000000001',
  endTimeUnixNano: '1700000001000000002',
  attributes: toPairs(attributes),
  ...more,
});

export const logRecord = (attributes, { body, ...more } = {}) => ({
  timeUnixNano: '1700000000000000001',
  attributes: toPairs(attributes),
  body: body && toValue(body),
  ...more,
});

export const traces = (spans) => ({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
export const logs = (logRecords) => ({ resourceLogs: [{ scopeLogs: [{ logRecords }] }] });
export const observed = (gateway) => gateway.records().filter(({ event_type }) => event_type === 'action.observed');
