// An instrumented program, which knows nothing of anchorlog. The environment says where its spans go.
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { generateText, stepCountIs, streamText, tool } from 'ai';
import { MockLanguageModelV3, simulateReadableStream } from 'ai/test';
import { z } from 'zod';

const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const experimental_telemetry = { isEnabled: true, functionId: 'support', tracer: provider.getTracer('ai') };

const usage = { inputTokens: { total: 12 }, outputTokens: { total: 3 } };
const call = (toolName) => ({ type: 'tool-call', toolCallId: `call-${toolName}`, toolName, input: '{"to":"SECRET"}' });
const answers = [
  { content: [call('refund'), call('mail')], finishReason: { unified: 'tool-calls' }, usage, warnings: [] },
  { content: [{ type: 'text', text: 'SECRET' }], finishReason: { unified: 'stop' }, usage, warnings: [] },
];
const chunks = [
  { type: 'error', error: new Error('SECRET') },
  { type: 'finish', finishReason: { unified: 'error' }, usage },
];
const model = new MockLanguageModelV3({
  modelId: 'scripted',
  doGenerate: async () => answers.shift(),
  doStream: async () => ({ stream: simulateReadableStream({ chunks }) }),
});
const inputSchema = z.object({ to: z.string() });
const tools = {
  refund: tool({ inputSchema, execute: async () => ({ sent: 'SECRET' }) }),
  mail: tool({ inputSchema, execute: () => Promise.reject(new RangeError('SECRET')) }),
};

await generateText({ model, tools, prompt: 'SECRET', stopWhen: stepCountIs(2), experimental_telemetry });
await streamText({ model, prompt: 'SECRET', experimental_telemetry, onError() {} }).consumeStream();
await provider.shutdown();
