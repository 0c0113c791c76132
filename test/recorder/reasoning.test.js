import assert from 'node:assert';
import canonicalize from 'canonicalize';
import fc from 'fast-check';
import t from 'tap';
import { parseStrictJson } from '../../dist/proofs/json/strict.js';
import { extractReasoning } from '../../dist/src/recorder/reasoning/extract.js';
import { sized } from '../runner/modes.js';

const anthropic = (...content) => ({ type: 'message', content });
const responses = (...output) => ({ object: 'response', output });
const chat = (...messages) => ({ choices: messages.map((message) => ({ message })) });
const deltas = (...list) => list.map(([index, delta]) => ({ choices: [{ index, delta }] }));
const gemini = (...parts) => ({ candidates: [{ content: { parts } }] });

const text = (text) => ({ type: 'text', text });
const summary = (text) => ({ type: 'summary', text });
const unknown = (value) => ({ type: 'unknown', value });
const call = (id, name, parameters) => ({ id, name, parameters });

function finds(name, response, blocks, toolCalls = []) {
  const found = extractReasoning(response);
  t.strictSame({ blocks: found.blocks, toolCalls: found.toolCalls }, { blocks, toolCalls }, name);
}

finds(
  "Anthropic: the server's tools, without their results",
  anthropic(
    { type: 'server_tool_use', id: 'a', name: 'web_search', input: { query: 'q' } },
    { type: 'web_search_tool_result', content: [] },
    { type: 'mcp_tool_use', id: 'b', name: 'get', server_name: 's', input: {} },
  ),
  [],
  [call('a', 'web_search', { query: 'q' }), call('b', 's.get', {})],
);
finds(
  'Anthropic: thinking that is omitted keeps its signature',
  anthropic({ type: 'thinking', thinking: '', signature: 's' }),
  [{ ...text(''), signature: 's' }],
);
finds(
  'Anthropic: new, broken and unfinished blocks, and a new field',
  {
    ...anthropic({ type: 'musing' }, { type: 'thinking', thinking: 7 }, null, {
      type: 'thinking',
      thinking: 'a',
      more: 'b',
    }),
    incomplete_content: [{ type: 'thinking', thinking: 'cut' }],
  },
  [
    unknown({ type: 'musing' }),
    unknown({ type: 'thinking', thinking: 7 }),
    unknown(null),
    text('a'),
    unknown({ more: 'b' }),
    unknown({ type: 'thinking', thinking: 'cut' }),
  ],
);

finds(
  'Responses: raw reasoning, new parts and items, and every family of call',
  responses(
    { type: 'reasoning', id: 'r', summary: [{ type: 'sketch' }], content: [{ type: 'reasoning_text', text: 'a' }] },
    { type: 'message', content: [{ type: 'refusal', refusal: 'no' }, { type: 'aside' }] },
    { type: 'custom_tool_call', id: 'x', call_id: 'a', name: 'sql', input: '1' },
    { type: 'mcp_call', id: 'b', name: 'get', arguments: '{"n":1}', output: 'result' },
    { type: 'web_search_call', id: 'c', status: 'completed', action: { query: 'q' } },
    { type: 'shell_call', id: 'x', call_id: 'd', action: { commands: ['ls'] } },
    { type: 'shell_call_output', output: [] },
    { type: 'teleport_call', id: 'e' },
  ),
  [unknown({ type: 'sketch' }), text('a'), unknown({ type: 'aside' }), unknown({ type: 'teleport_call', id: 'e' })],
  [
    call('a', 'sql', '1'),
    call('b', 'get', { n: 1 }),
    call('c', 'web_search', { action: { query: 'q' } }),
    call('d', 'shell', { action: { commands: ['ls'] } }),
  ],
);

finds(
  'Chat: several choices, both field names, and custom and legacy calls',
  chat(
    { reasoning: 'a', reasoning_content: 'a', function_call: { name: 'old', arguments: '[1]' } },
    {
      reasoning: 'c',
      reasoning_content: 'b',
      tool_calls: [{ id: 'x', type: 'custom', custom: { name: 'sql', input: '1' } }],
    },
  ),
  [text('a'), text('b'), text('c')],
  [call(null, 'old', [1]), call('x', 'sql', '1')],
);
finds(
  'Chat: reasoning in other forms and places',
  {
    choices: [
      {
        message: {
          reasoning: { steps: 2 },
          content: [text('hi'), { type: 'thinking' }],
          tool_calls: [{ id: 'x' }],
          details: [1],
        },
      },
      { message: { content: 'hi', refusal: null, extra: null }, finish_reason: 'stop', thoughts: 'a' },
      { text: 'legacy' },
    ],
  },
  [
    { reasoning: { steps: 2 } },
    { type: 'thinking' },
    { id: 'x' },
    { details: [1] },
    { thoughts: 'a' },
    { text: 'legacy' },
  ].map(unknown),
);
for (const loose of ['{"a":1', '{"a":1,"a":2}', '{"a":9007199254740993}', '"\\ud800"', '']) {
  const response = chat({ tool_calls: [{ id: 'x', function: { name: 'f', arguments: loose } }] });
  finds(`arguments ${loose} stay text`, response, [], [call('x', 'f', loose)]);
}
finds(
  'Chat chunks: choices and calls that interleave, and a character cut in two',
  deltas(
    [1, { reasoning: 'b', function_call: { name: 'old', arguments: '[' } }],
    [0, { reasoning_content: 'a\ud83d', tool_calls: [{ index: 0, id: 'x', function: { name: 'f', arguments: '[' } }] }],
    [0, { reasoning_content: '\udcb6', tool_calls: [{ index: 1, id: 'y', function: { name: 'g', arguments: '2' } }] }],
    [0, { reasoning_content: null, tool_calls: [{ index: 0, function: { arguments: '1]' } }] }],
    [0, { tool_calls: [{ index: 1, id: 'z', custom: { name: 'h', input: '3' } }] }],
    [1, { reasoning: 'c', function_call: { arguments: ']' }, reasoning_details: [1] }],
  ),
  [unknown({ reasoning_details: [1] }), text('a💶'), text('bc')],
  [call('x', 'f', [1]), call('y', 'g', 2), call('z', 'h', '3'), call(null, 'old', [])],
);

finds(
  "Gemini: the server's tools, a thought that is an image, and a new part",
  gemini(
    { executableCode: { language: 'PYTHON', code: '1' } },
    { codeExecutionResult: { output: '1' } },
    { toolCall: { id: 'a', toolType: 'URL_CONTEXT', args: { url: 'u' } } },
    { inlineData: { data: 'answer' } },
    { inlineData: { data: 'draft' }, thought: true },
    { hologram: 1 },
  ),
  [unknown({ inlineData: { data: 'draft' } }), unknown({ hologram: 1 })],
  [call(null, 'code_execution', { language: 'PYTHON', code: '1' }), call('a', 'URL_CONTEXT', { url: 'u' })],
);
const thinks = (index, text) => ({ candidates: [{ index, content: { parts: [{ thought: true, text }] } }] });
finds(
  'Gemini chunks: candidates stay apart',
  [thinks(1, 'c'), thinks(0, 'a'), thinks(1, 'd'), thinks(0, 'b')],
  [summary('ab'), summary('cd')],
);
const piece = { jsonPath: '$.a', stringValue: 'b' };
finds(
  'Gemini chunks: arguments in pieces make one call',
  [{ name: 'f', willContinue: true }, { partialArgs: [piece], willContinue: true }, {}].map((functionCall) =>
    gemini({ functionCall }),
  ),
  [],
  [call(null, 'f', { partialArgs: [piece] })],
);
finds(
  'Gemini: the turns in which the SDK called tools by itself, and none from before',
  {
    ...gemini({ thought: true, text: 'last' }),
    automaticFunctionCallingHistory: [
      { role: 'model', parts: [{ thought: true, text: 'yesterday' }] },
      { role: 'user', parts: [{ text: 'prompt' }] },
      { role: 'model', parts: [{ thought: true, text: 'first' }, { functionCall: { name: 'f' } }] },
      { role: 'user', parts: [{ functionResponse: { name: 'f' } }] },
    ],
  },
  [summary('first'), summary('last')],
  [call(null, 'f', {})],
);

finds(
  'Anthropic: tools of one name stay apart',
  anthropic(
    { type: 'tool_use', id: 'a', name: 'type', toolset_name: 'browser', input: {} },
    { type: 'tool_use', id: 'b', name: 'type', toolset_name: null, input: {} },
  ),
  [],
  [call('a', 'browser.type', {}), call('b', 'type', {})],
);
finds(
  'Responses: tools of one name stay apart',
  responses(
    { type: 'function_call', call_id: 'a', namespace: 'crm', name: 'delete', arguments: '1' },
    { type: 'custom_tool_call', call_id: 'b', namespace: 'bank', name: 'delete', input: '1' },
    { type: 'mcp_call', id: 'c', server_label: 'mail', name: 'delete', arguments: '1' },
    { type: 'mcp_approval_request', id: 'd', server_label: 'disk', name: 'delete', arguments: '1' },
  ),
  [],
  [call('a', 'crm.delete', 1), call('b', 'bank.delete', '1'), call('c', 'mail.delete', 1), call('d', 'disk.delete', 1)],
);
finds(
  "Responses: several agents, without each other's prompts",
  responses(
    { type: 'multi_agent_call', id: 'x', call_id: 'a', action: 'spawn_agent', arguments: '{"task":"t"}' },
    { type: 'multi_agent_call_output', call_id: 'a', output: [{ type: 'output_text', text: 'started' }] },
    {
      type: 'agent_message',
      content: [
        { type: 'input_text', text: 'prompt' },
        { type: 'summary_text', text: 'a' },
      ],
    },
    { type: 'reasoning', agent: { agent_name: 'helper' }, summary: [{ type: 'summary_text', text: 'b' }] },
  ),
  [summary('a'), summary('b')],
  [call('a', 'multi_agent.spawn_agent', { task: 't' })],
);

const interaction = (...steps) => ({ status: 'completed', input: 'prompt', system_instruction: 'prompt', steps });
finds(
  "Interactions: the server's tools and new steps, and nothing of the prompt or of earlier turns",
  interaction(
    { type: 'thought', summary: [text('yesterday')] },
    { type: 'function_call', id: 'old', name: 'f', arguments: {} },
    { type: 'user_input', content: [text('prompt')] },
    { type: 'thought', summary: [text('a'), { type: 'image' }], more: 'b' },
    { type: 'google_search_call', id: 'a', arguments: { queries: ['q'] } },
    { type: 'google_search_result', call_id: 'a', result: [] },
    { type: 'mcp_server_tool_call', id: 'b', server_name: 'crm', name: 'delete', arguments: { n: 1 } },
    { type: 'file_search_call', id: 'c' },
    { type: 'dream' },
  ),
  [summary('a'), unknown({ type: 'image' }), unknown({ more: 'b' }), unknown({ type: 'dream' })],
  [call('a', 'google_search', { queries: ['q'] }), call('b', 'crm.delete', { n: 1 }), call('c', 'file_search', {})],
);
finds('Interactions: one that has no steps yet', { object: 'interaction', status: 'queued', input: 'prompt' }, []);
finds(
  'Interactions: outputs in place of steps',
  { status: 'completed', outputs: [{ type: 'thought', summary: [text('a')] }, text('answer')] },
  [summary('a')],
);
finds(
  'Interactions events: a streamed prompt, a call in a delta, a new delta and an error',
  [
    { event_type: 'step.start', index: 0, step: { type: 'user_input' } },
    { event_type: 'step.delta', index: 0, delta: text('prompt') },
    { event_type: 'step.start', index: 1, step: { type: 'url_context_call', id: 'a' } },
    { event_type: 'step.delta', index: 1, delta: { type: 'url_context_call', arguments: { urls: ['u'] } } },
    { event_type: 'step.delta', index: 1, delta: { type: 'hunch' } },
    { event_type: 'error' },
  ],
  [unknown({ type: 'hunch' }), unknown({ event_type: 'error' })],
  [call('a', 'url_context', { urls: ['u'] })],
);

t.test('a token count is never a guess', async (t) => {
  const usage = (details) =>
    extractReasoning({ ...anthropic(), usage: { output_tokens: 9, output_tokens_details: details } });
  t.equal(usage(null).tokenCount, null);
  t.equal(usage({ thinking_tokens: 0 }).tokenCount, 0);
  t.has(usage({ thinking_tokens: '5' }), { tokenCount: null, blocks: [unknown({ thinking_tokens: '5' })] });
});

t.test('an unknown response is kept whole, as far as JSON can hold it', async (t) => {
  const odd = {
    big: 1n,
    nan: NaN,
    gone: undefined,
    list: [undefined],
    half: '\ud800',
    map: new Map([['a', 1]]),
    apiKey: 'k',
  };
  odd.self = odd;
  Object.defineProperty(odd, 'choices', { enumerable: true, get: () => JSON.parse('') });
  const value = {
    big: '1',
    nan: 'NaN',
    list: [null],
    half: '\ufffd',
    map: { a: 1 },
    apiKey: '[withheld]',
    self: '[cycle]',
    choices: '[unreadable]',
  };
  t.strictSame(extractReasoning(odd), {
    format: 'unknown',
    provider: null,
    model: null,
    responseId: null,
    tokenCount: null,
    blocks: [unknown(value)],
    toolCalls: [],
  });
  for (const plain of ['text', 0, null, [], {}, { error: { message: 'overloaded' } }]) {
    t.strictSame(extractReasoning(plain).blocks, [unknown(plain)]);
  }
  let deep = {};
  for (let depth = 0; depth < 100_000; depth++) deep = { deep };
  t.match(canonicalize(extractReasoning(deep)), '[too deep]');
});

t.test('whatever is put wherever, the result is strict JSON', async (t) => {
  const places = [
    (value) => value,
    (value) => [value],
    (value) => anthropic(value, { type: 'tool_use', name: 'f', input: value }, { type: 'thinking', thinking: value }),
    (value) =>
      responses(value, { type: 'reasoning', summary: [value] }, { type: 'function_call', name: 'f', arguments: value }),
    (value) => ({ ...chat(value, { reasoning: value, tool_calls: value, content: value }), model: value }),
    (value) => deltas([0, value], [0, { reasoning: value, tool_calls: [value], function_call: value }]),
    (value) => interaction(value, { type: 'thought', summary: [value] }, { type: 'function_call', arguments: value }),
    (value) => [
      { event_type: 'step.start', index: 0, step: value },
      { event_type: 'step.delta', index: 0, delta: value },
    ],
    (value) => [gemini(value, { thought: true, text: value }, { functionCall: { name: 'f', args: value } })],
  ];
  const kinds = ['BigInt', 'Date', 'Map', 'Set', 'TypedArray', 'SparseArray', 'NullPrototype', 'BoxedValues'];
  const anything = fc.anything({
    ...Object.fromEntries(kinds.map((kind) => [`with${kind}`, true])),
    stringUnit: fc.constantFrom('a', '\ud800', '\udc00', '__proto__', 'constructor'),
  });
  const property = fc.property(fc.constantFrom(...places), anything, (place, value) => {
    const found = extractReasoning(place(value));
    assert.deepStrictEqual(parseStrictJson(canonicalize(found), 'it'), found);
  });
  const numRuns = sized(t, 'most random inputs', { short: 300, full: 3000 });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns }));
});
