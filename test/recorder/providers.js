import Anthropic from '@anthropic-ai/sdk';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { mockServer } from '../support/servers.js';

// One turn of a model, as each provider sends it plain and streamed, fetched by the provider's own SDK.

export const THOUGHT = ['The invoice is due 💶', ', so I pay it.'];
export const PARAMETERS = { invoice: 'inv_7', cents: 1200 };
const ARGUMENTS = ['{"invoice":"inv_7",', '"cents":1200}'];
const [thought, json] = [THOUGHT.join(''), ARGUMENTS.join('')];
const ANSWER = 'Paying now.';

const message = { type: 'message', id: 'r1', model: 'm1', role: 'assistant' };
const messageUsage = { input_tokens: 9, output_tokens: 60, output_tokens_details: { thinking_tokens: 42 } };
const redacted = { type: 'redacted_thinking', data: 'sealed' };
const toolUse = { type: 'tool_use', id: 'c1', name: 'pay', input: PARAMETERS };
const blockEvents = (index, block, ...deltas) => [
  { type: 'content_block_start', index, content_block: block },
  ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
  { type: 'content_block_stop', index },
];
const anthropic = {
  plain: {
    ...message,
    content: [
      { type: 'thinking', thinking: thought, signature: 'sig' },
      redacted,
      { type: 'text', text: ANSWER },
      toolUse,
    ],
    usage: messageUsage,
  },
  events: [
    { type: 'message_start', message: { ...message, content: [], usage: { input_tokens: 9, output_tokens: 1 } } },
    ...blockEvents(
      0,
      { type: 'thinking', thinking: '', signature: '' },
      ...THOUGHT.map((thinking) => ({ type: 'thinking_delta', thinking })),
      { type: 'signature_delta', signature: 'sig' },
    ),
    ...blockEvents(1, redacted),
    ...blockEvents(2, { type: 'text', text: '' }, { type: 'text_delta', text: ANSWER }),
    ...blockEvents(
      3,
      { ...toolUse, input: {} },
      ...ARGUMENTS.map((partial_json) => ({ type: 'input_json_delta', partial_json })),
    ),
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: messageUsage },
    { type: 'message_stop' },
  ],
};

const response = {
  object: 'response',
  id: 'r1',
  model: 'm1',
  status: 'completed',
  output: [
    { type: 'reasoning', id: 'rs', summary: [{ type: 'summary_text', text: thought }], encrypted_content: 'sealed' },
    { type: 'message', id: 'ms', role: 'assistant', content: [{ type: 'output_text', text: ANSWER, annotations: [] }] },
    { type: 'function_call', id: 'fc', call_id: 'c1', name: 'pay', arguments: json },
  ],
  usage: { output_tokens: 60, output_tokens_details: { reasoning_tokens: 42 } },
};
const responses = {
  plain: response,
  events: [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } },
    ...response.output.map((item, output_index) => ({ type: 'response.output_item.added', output_index, item })),
    { type: 'response.completed', response },
  ].map((event, sequence_number) => ({ ...event, sequence_number })),
};

const chatUsage = { completion_tokens: 60, completion_tokens_details: { reasoning_tokens: 42 } };
const chatCall = (text) => ({ id: 'c1', type: 'function', function: { name: 'pay', arguments: text } });
const chunk = (fields) => ({ object: 'chat.completion.chunk', id: 'r1', model: 'm1', ...fields });
const delta = (delta, finish_reason = null) => chunk({ choices: [{ index: 0, delta, finish_reason }] });
const chatMessage = { role: 'assistant', content: ANSWER, reasoning_content: thought, tool_calls: [chatCall(json)] };
const chat = {
  plain: chunk({ object: 'chat.completion', choices: [{ index: 0, message: chatMessage }], usage: chatUsage }),
  events: [
    ...THOUGHT.map((reasoning_content) => delta({ role: 'assistant', reasoning_content })),
    delta({ content: ANSWER }),
    delta({ tool_calls: [{ index: 0, ...chatCall(ARGUMENTS[0]) }] }),
    delta({ tool_calls: [{ index: 0, function: { arguments: ARGUMENTS[1] } }] }, 'tool_calls'),
    chunk({ choices: [], usage: chatUsage }),
  ],
};

const candidate = (thoughtsTokenCount, ...parts) => ({
  responseId: 'r1',
  modelVersion: 'm1',
  candidates: [{ index: 0, content: { role: 'model', parts } }],
  usageMetadata: { thoughtsTokenCount },
});
const geminiEnd = [
  { text: ANSWER },
  { functionCall: { id: 'c1', name: 'pay', args: PARAMETERS }, thoughtSignature: 'sealed' },
];
const gemini = {
  plain: candidate(42, { thought: true, text: thought }, ...geminiEnd),
  events: [
    ...THOUGHT.map((text, index) => candidate(20 + index, { thought: true, text })),
    candidate(42, ...geminiEnd),
  ],
};

const interaction = { id: 'r1', model: 'm1', status: 'requires_action', usage: { total_thought_tokens: 42 } };
const functionCall = { type: 'function_call', id: 'c1', name: 'pay' };
const stepEvents = (index, step, ...deltas) => [
  { event_type: 'step.start', index, step },
  ...deltas.map((delta) => ({ event_type: 'step.delta', index, delta })),
  { event_type: 'step.stop', index },
];
const interactions = {
  plain: {
    ...interaction,
    input: 'Pay.',
    steps: [
      { type: 'user_input', content: [{ type: 'text', text: 'Pay.' }] },
      { type: 'thought', summary: [{ type: 'text', text: thought }], signature: 'sealed' },
      { type: 'model_output', content: [{ type: 'text', text: ANSWER }] },
      { ...functionCall, arguments: PARAMETERS },
    ],
  },
  events: [
    { event_type: 'interaction.created', interaction: { id: 'r1', model: 'm1', status: 'in_progress' } },
    ...stepEvents(
      0,
      { type: 'thought' },
      ...THOUGHT.map((text) => ({ type: 'thought_summary', content: { type: 'text', text } })),
      { type: 'thought_signature', signature: 'sealed' },
    ),
    ...stepEvents(1, { type: 'model_output' }, { type: 'text', text: ANSWER }),
    ...stepEvents(
      2,
      { ...functionCall, arguments: {} },
      ...ARGUMENTS.map((piece) => ({ type: 'arguments_delta', arguments: piece })),
    ),
    { event_type: 'interaction.completed', interaction: { ...interaction, model: undefined } },
  ],
};

const ROUTES = {
  '/v1beta/interactions': interactions,
  '/v1/messages': anthropic,
  '/responses': responses,
  '/chat/completions': chat,
  '/v1beta/models/': gemini,
};

export const API_KEY = 'dummy-key-for-loopback';

/** The three SDKs, pointed at a stand-in on loopback. */
export async function startProviders(t) {
  const baseURL = await mockServer(t, ({ url }, reply, body) => {
    const { plain, events } = Object.entries(ROUTES).find(([path]) => url.startsWith(path))[1];
    if (!JSON.parse(body).stream && !url.includes(':streamGenerateContent')) {
      return reply.writeHead(200, { 'Content-Type': 'application/json' }).end(JSON.stringify(plain));
    }
    reply.writeHead(200, { 'Content-Type': 'text/event-stream' });
    for (const event of events)
      reply.write(`${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`);
    reply.end();
  });
  const options = { baseURL, apiKey: API_KEY, maxRetries: 0 };
  return {
    anthropic: new Anthropic({ ...options, authToken: null }),
    openai: new OpenAI(options),
    google: new GoogleGenAI({ apiKey: API_KEY, vertexai: false, httpOptions: { baseUrl: baseURL } }),
  };
}

export async function collect(stream) {
  const chunks = [];
  for await (const item of await stream) chunks.push(item);
  return chunks;
}

export const ASK = { model: 'm1', max_tokens: 100, messages: [{ role: 'user', content: 'Pay what is due.' }] };
const [INPUT, CONTENTS] = [
  { model: 'm1', input: 'Pay.' },
  { model: 'm1', contents: 'Pay.' },
];
const sealed = { type: 'opaque', data: 'sealed' };

/** For each format, the blocks to expect, and the ways to get the turn. */
export const TURNS = [
  {
    format: 'anthropic-messages',
    provider: 'anthropic',
    blocks: [{ type: 'text', text: thought, signature: 'sig' }, sealed],
    ways: {
      plain: ({ anthropic }) => anthropic.messages.create(ASK),
      streamed: ({ anthropic }) => anthropic.messages.stream(ASK).finalMessage(),
      'beta, streamed': ({ anthropic }) => anthropic.beta.messages.stream(ASK).finalMessage(),
    },
  },
  {
    format: 'openai-responses',
    provider: 'openai',
    blocks: [{ type: 'summary', text: thought }, sealed],
    ways: {
      plain: ({ openai }) => openai.responses.create(INPUT),
      streamed: ({ openai }) => openai.responses.stream(INPUT).finalResponse(),
    },
  },
  {
    format: 'openai-chat',
    provider: 'openai-compatible',
    blocks: [{ type: 'text', text: thought }],
    ways: {
      plain: ({ openai }) => openai.chat.completions.create(ASK),
      parsed: ({ openai }) => openai.chat.completions.parse(ASK),
      streamed: ({ openai }) => collect(openai.chat.completions.create({ ...ASK, stream: true })),
    },
  },
  {
    format: 'gemini',
    provider: 'google',
    blocks: [{ type: 'summary', text: thought }, sealed],
    ways: {
      plain: ({ google }) => google.models.generateContent(CONTENTS),
      streamed: ({ google }) => collect(google.models.generateContentStream(CONTENTS)),
    },
  },
  {
    format: 'gemini-interactions',
    provider: 'google',
    blocks: [{ type: 'summary', text: thought }, sealed],
    ways: {
      plain: ({ google }) => google.interactions.create(INPUT),
      streamed: ({ google }) => collect(google.interactions.create({ ...INPUT, stream: true })),
    },
  },
];
