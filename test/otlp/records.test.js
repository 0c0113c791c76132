import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as logsJson from '@opentelemetry/exporter-logs-otlp-http';
import * as logsProto from '@opentelemetry/exporter-logs-otlp-proto';
import * as tracesJson from '@opentelemetry/exporter-trace-otlp-http';
import * as tracesProto from '@opentelemetry/exporter-trace-otlp-proto';
import { LoggerProvider } from '@opentelemetry/sdk-logs';
import { Validator } from '@seriousme/openapi-schema-validator';
import protobuf from 'protobufjs/light.js';
import t from 'tap';
import { readCoverage } from '../../dist/src/evidence/coverage.js';
import { coverageBlocks } from '../../dist/src/evidence/deployment-text.js';
import { startGateway, TOKEN } from '../gateway/running.js';
import { fullOnly } from '../runner/modes.js';
import { fileOf, reportOf } from '../support/cli.js';
import { anchorlog, output } from '../support/commands.js';
import { startStack } from '../support/servers.js';
import { finishedSpans, logRecord, logs, observed, PROTOBUF, ProtobufTraceSerializer } from './exports.js';
import { span, tool, traces } from './exports.js';

const stack = await startStack(t);
const config = { tools: { pay: { consequence: 'transfer', resource_argument: 'to' } } };
const gateway = await startGateway(t, stack, { config });

let seen = 0;
/** The records since the last call. */
function added() {
  const records = observed(gateway).slice(seen);
  seen += records.length;
  return records;
}

async function send(path, body, options) {
  const response = await gateway.post(path, body, options);
  return { status: response.status, headers: response.headers, body: Buffer.from(await response.arrayBuffer()) };
}

async function record(t, path, body) {
  const answer = await send(path, body);
  t.same([answer.status, String(answer.body)], [200, '{}']);
  return added();
}

const recordSpans = (t, ...spans) => record(t, '/v1/traces', traces(spans));
const recordLogs = (t, ...records) => record(t, '/v1/logs', logs(records));

function digestOf({ hash }, name, text) {
  const notes = readFileSync(`${gateway.file}.recorder/actions.jsonl`, 'utf8').trim().split('\n').map(JSON.parse);
  const salt = notes.find(({ head }) => head === hash).salts[name];
  return `salted-sha256:${createHash('sha256').update(salt, 'hex').update(text).digest('hex')}`;
}

async function exportWith(Exporter, path, compression, items) {
  const exporter = new Exporter({
    url: gateway.url + path,
    headers: { authorization: `Bearer ${TOKEN}` },
    compression,
  });
  const result = await new Promise((resolve) => exporter.export(items, resolve));
  await exporter.shutdown();
  return result;
}

const WAYS = [
  ['protobuf', tracesProto, logsProto, 'none'],
  ['protobuf', tracesProto, logsProto, 'gzip'],
  ['JSON', tracesJson, logsJson, 'none'],
  ['JSON', tracesJson, logsJson, 'gzip'],
];

for (const [name, { OTLPTraceExporter }, { OTLPLogExporter }, compression] of WAYS) {
  t.test(`the real exporters in ${name}, with the compression ${compression}`, async (t) => {
    const spans = finishedSpans(
      tool('pay', {
        'gen_ai.tool.call.id': 'call-1',
        'gen_ai.agent.name': 'refunds',
        'gen_ai.conversation.id': 'talk-1',
        'gen_ai.tool.call.arguments': '{ "to": "SECRET", "cents": 5 }',
        'gen_ai.tool.call.result': 'SECRET é',
        // An SDK that cuts a long value can leave half a character.
        cut: 'SECRET \ud83d',
        others: [2 ** 60, -1, 0.5],
      }),
      { 'http.request.method': 'GET' },
      {
        'gen_ai.operation.name': 'chat',
        'gen_ai.request.model': 'large',
        'gen_ai.provider.name': 'openai',
        'gen_ai.usage.input_tokens': 812,
        'gen_ai.usage.output_tokens': 0,
        'gen_ai.input.messages': 'SECRET',
        'error.type': 'timeout',
      },
    );
    Object.assign(spans[0], { name: 'SECRET', startTime: [1700000000, 1], endTime: [1700000001, 999999999] });
    t.same(await exportWith(OTLPTraceExporter, '/v1/traces', compression, spans), { code: 0 });
    const [paid, chat, ...others] = added();
    const { traceId, spanId } = spans[0].spanContext();
    t.strictSame(paid.outcome, {
      state: 'completed',
      result_digest: digestOf(paid, 'result', '"SECRET é"'),
      claimed: {
        signal: 'span',
        status: 'unset',
        span_kind: 'internal',
        operation: 'execute_tool',
        service: 'shop',
        agent: 'refunds',
        conversation: 'talk-1',
        trace_id: traceId,
        span_id: spanId,
        started_at: '2023-11-14T22:13:20.000000001Z',
        ended_at: '2023-11-14T22:13:21.999999999Z',
      },
    });
    t.strictSame(paid.action, {
      tool: 'pay',
      tool_call_id: 'call-1',
      verb: 'pay',
      resource: 'tool/pay',
      consequence: 'transfer',
      parameters_digest: digestOf(paid, 'parameters', '{"cents":5,"to":"SECRET"}'),
      argument_count: 2,
      argument_bytes: 25,
    });
    t.has(paid, { task_id: 'talk-1', actor: { id: 'refunds' }, authority: { decision: 'not-asked' } });
    const claimed = { model: 'large', provider: 'openai', input_tokens: 812, output_tokens: 0, error_type: 'timeout' };
    t.hasStrict(chat, { action: { verb: 'chat', resource: 'model/large' }, outcome: { state: 'failed', claimed } });
    t.equal(chat.action.parameters_digest, digestOf(chat, 'parameters', '{"gen_ai.input.messages":"SECRET"}'));
    t.same([chat.action.tool, others], [undefined, []]);

    const events = [];
    const logger = new LoggerProvider({ processors: [{ onEmit: (event) => events.push(event) }] }).getLogger('test');
    logger.emit({ eventName: 'gen_ai.user.message', body: { content: `SECRET ${name} ${compression}` } });
    logger.emit({ body: 'SECRET of another kind' });
    t.same(await exportWith(OTLPLogExporter, '/v1/logs', compression, events), { code: 0 });
    const [event, ...more] = added();
    t.has(event.outcome, { state: 'unknown', claimed: { signal: 'log', event: 'gen_ai.user.message' } });
    const body = `{"content":"SECRET ${name} ${compression}"}`;
    t.same([event.action.parameters_digest, more], [digestOf(event, 'parameters', body), []]);
  });
}

t.test('a span is completed only if nothing says otherwise', async (t) => {
  const exception = { name: 'exception', attributes: span({ 'exception.type': 'KeyError' }).attributes };
  const result = (text) => ({ 'gen_ai.tool.call.result': text });
  const cases = [
    ['completed', {}, { status: { code: 1 } }],
    ['completed', {}, { status: null, somethingNew: 1 }],
    ['completed', result('{"resultType":"complete","isError":false}')],
    ['failed', {}, { status: { code: 2, message: 'SECRET' } }],
    ['failed KeyError', {}, { status: { code: 2 }, events: [exception] }],
    ['failed tool_error', { 'error.type': 'tool_error' }, { status: { code: 1 } }],
    ['failed', { 'error.type': 'no account named SECRET' }],
    ['failed -32602', { 'mcp.method.name': 'tools/call', 'rpc.response.status_code': -32602 }],
    ['completed', { 'rpc.response.status_code': 'OK' }],
    ['failed', result('{"isError":true}')],
    ['failed', { 'gen_ai.response.finish_reasons': ['error'] }],
    ['unknown', result('{"resultType":"task"}')],
    ['unknown KeyError', {}, { events: [exception] }],
    ['unknown', { 'gen_ai.operation.name': 'ai.streamText' }],
    ['unknown', {}, { status: { code: 3 } }],
    ['unknown', {}, { status: { code: 'STATUS_CODE_ERROR' } }],
    ['unknown', {}, { endTimeUnixNano: undefined }],
  ];
  const records = await recordSpans(t, ...cases.map(([, attributes, more]) => span(tool('look', attributes), more)));
  t.same(
    records.map(({ outcome }) => `${outcome.state} ${outcome.claimed.error_type ?? ''}`.trim()),
    cases.map(([state]) => state),
  );
});

t.test('a span that shows that its call did not finish is unknown', fullOnly, async (t) => {
  const result = (value) => ({ 'gen_ai.tool.call.result': JSON.stringify(value) });
  const thrown = (type) => [{ name: 'exception', attributes: span({ 'exception.type': type }).attributes }];
  const chat = (reason) => ({ 'gen_ai.operation.name': 'chat', 'gen_ai.response.finish_reasons': [reason] });
  const cases = [
    ['unknown', { 'error.type': 'cancelled' }],
    ['unknown', {}, { status: { code: 2 }, events: thrown('asyncio.CancelledError') }],
    ['unknown', {}, { status: { code: 2 }, events: thrown('TimeoutError') }],
    ['unknown', { 'mcp.method.name': 'tools/call', 'rpc.response.status_code': -32001 }, { status: { code: 2 } }],
    ['unknown', {}, { events: [{ name: 'request.aborted' }] }],
    ['unknown', result({ inputRequests: {} })],
    ['unknown', result({ requestState: 's' })],
    ['unknown', result({ task: { taskId: 't', status: 'working' } })],
    ['unknown', chat('cancelled')],
    ['unknown', chat('other')],
    ['completed', chat('stop')],
    ['completed', result({ taskId: 'a ticket' }), { events: [{ name: 'retry' }] }],
  ];
  const records = await recordSpans(t, ...cases.map(([, attributes, more]) => span(tool('look', attributes), more)));
  t.same(
    records.map(({ outcome }) => outcome.state),
    cases.map(([state]) => state),
  );
});

t.test("a span's status and kind are recorded, and no tool's name is made up", fullOnly, async (t) => {
  const attributes = { 'mcp.method.name': 'tools/call', 'gen_ai.request.model': 'large' };
  const spans = [
    { kind: 3 },
    { kind: 2, status: { code: 1 } },
    { status: { code: 2 } },
    { kind: 9, status: { code: 9 } },
  ];
  const records = await recordSpans(t, ...spans.map((more) => span(attributes, more)));
  t.same(
    records.map(({ outcome: { state, claimed } }) => `${state} ${claimed.status} ${claimed.span_kind}`),
    ['completed unset client', 'completed ok server', 'failed error unspecified', 'unknown other other'],
  );
  t.strictSame(records[0].action, { verb: 'tools/call', resource: 'operation/tools/call' });
});

t.test('spans of agents and MCP, and odd names', async (t) => {
  const records = await recordSpans(
    t,
    span({ 'gen_ai.operation.name': 'invoke_agent', 'gen_ai.agent.name': 'triage' }),
    span({ 'mcp.method.name': 'tools/call', 'gen_ai.tool.name': 'search' }),
    span({ 'mcp.method.name': 'resources/read', 'mcp.resource.uri': 'file:///SECRET' }),
    span({ 'gen_ai.operation.name': 'tell me a SECRET' }),
    span(tool('x'.repeat(100_000), JSON.parse('{"__proto__":{"error.type":"x"},"gen_ai.agent.name":["SECRET"]}'))),
  );
  t.same(
    records.map(({ action, outcome }) => `${action.resource} ${outcome.state}`),
    ['agent/triage', 'tool/search', 'operation/resources/read', 'operation/other', `tool/${'x'.repeat(255)}…`].map(
      (resource) => `${resource} completed`,
    ),
  );
});

t.test("coding agents' tool events, and an event of an exception", async (t) => {
  const claude = { 'event.name': 'tool_result', tool_name: 'Bash', tool_use_id: 'a', tool_input: 'SECRET' };
  const codex = { 'event.name': 'codex.tool_result', tool_name: 'shell', call_id: 'b', arguments: 'SECRET' };
  const gemini = { 'event.name': 'gemini_cli.tool_call', function_name: 'glob', function_args: 'SECRET' };
  const records = await recordLogs(
    t,
    logRecord({ ...claude, success: 'true' }, { body: 'claude_code.tool_result', traceId: 'ab' }),
    logRecord({ ...codex, success: 'false', output: 'SECRET' }, { eventName: 'event src/otel.rs:7' }),
    logRecord({ ...gemini, success: true }, { body: 'Tool call: SECRET' }),
    logRecord({ ...gemini, success: 'perhaps' }),
    logRecord({ 'exception.message': 'SECRET' }, { eventName: 'gen_ai.client.operation.exception' }),
    logRecord({ 'event.name': 'user_prompt', prompt: 'SECRET' }, { body: 'claude_code.user_prompt' }),
  );
  t.same(
    records.map(({ action, outcome }) => [action.tool, action.tool_call_id, action.argument_bytes, outcome.state]),
    [
      ['Bash', 'a', 8, 'completed'],
      ['shell', 'b', 8, 'failed'],
      ['glob', undefined, 8, 'completed'],
      ['glob', undefined, 8, 'unknown'],
      [undefined, undefined, undefined, 'failed'],
    ],
  );
});

t.test('a retry adds nothing, whether it overlaps, is split or changes its encoding', async (t) => {
  const spans = finishedSpans(...Array.from({ length: 300 }, (_, at) => tool('look', { at, half: at / 2, no: false })));
  const results = await Promise.all([
    ...WAYS.map(([, { OTLPTraceExporter }, , packing]) => exportWith(OTLPTraceExporter, '/v1/traces', packing, spans)),
    exportWith(tracesProto.OTLPTraceExporter, '/v1/traces', 'none', [...spans.slice(100).reverse(), spans[299]]),
  ]);
  t.same(results, Array(5).fill({ code: 0 }));
  t.equal(added().length, 300);
  await exportWith(tracesJson.OTLPTraceExporter, '/v1/traces', 'none', [spans[7], ...finishedSpans(tool('new'))]);
  t.same(
    added().map(({ action }) => action.tool),
    ['new'],
  );
});

t.test('two things are never taken for one', async (t) => {
  const { traceId, spanId } = span({});
  const twin = (attributes, more) => span(tool('look', attributes), { traceId, spanId, ...more });
  const twins = [twin({}), twin({ other: 1 }), twin({}, { name: 'other' }), twin({}, { endTimeUnixNano: '7' })];
  t.equal((await recordSpans(t, ...twins, twin({}, { traceId: traceId.toUpperCase() }))).length, 4);

  const elsewhere = traces([twin({})]);
  elsewhere.resourceSpans[0].resource = { attributes: span({ 'service.name': 'other' }).attributes };
  t.equal((await record(t, '/v1/traces', elsewhere)).length, 1);

  const long = JSON.stringify(traces([twin({ account: 1111 }), twin({ account: 2222 })]))
    .replace(':1111}', ':9007199254740993}')
    .replace(':2222}', ':9007199254740992}')
    .replaceAll('"1700000000000000001"', '1700000000000000001');
  const started = (await record(t, '/v1/traces', `\ufeff${long}\r\n`)).map(({ outcome }) => outcome.claimed.started_at);
  t.same(started, Array(2).fill('2023-11-14T22:13:20.000000001Z'), '64-bit numbers are exact');

  const said = (body) => logRecord({}, { eventName: 'gen_ai.user.message', body });
  t.equal((await recordLogs(t, said('yes'), said('yes'), said('no'))).length, 3);
  t.equal((await recordLogs(t, said('no'), said('yes'))).length, 0);
});

/** A field of protobuf that has a length. */
const field = (number, bytes) =>
  Buffer.from(
    protobuf.Writer.create()
      .uint32(number * 8 + 2)
      .bytes(bytes)
      .finish(),
  );
const inRequest = (spans) => field(1, field(2, Buffer.concat(spans.map((bytes) => field(2, bytes)))));
const nested = (depth, wrap, inner) => (depth === 0 ? inner : nested(depth - 1, wrap, wrap(inner)));

t.test('a bad span is counted in a partial success, and the others are recorded', async (t) => {
  const deep = nested(25, (value) => [value], 'SECRET');
  const faults = [{ spanId: 'SECRET' }, { traceId: '0'.repeat(32) }, { attributes: 7 }, { startTimeUnixNano: -1 }];
  const bad = [...faults.map((more) => span(tool('look'), more)), span(tool('look', { deep })), 'SECRET'];
  const answer = await send('/v1/traces', traces([...bad, span(tool('look'))]));
  t.match(JSON.parse(answer.body), {
    partialSuccess: { rejectedSpans: '6', errorMessage: /spanId: expected 8 bytes/ },
  });
  t.same([answer.status, added().length], [200, 1]);
  t.match(JSON.parse((await send('/v1/logs', logs([7]))).body), { partialSuccess: { rejectedLogRecords: '1' } });

  const tooDeep = field(
    9,
    field(
      2,
      nested(500, (value) => field(5, field(1, value)), Buffer.of()),
    ),
  );
  const tooMany = Buffer.alloc(1_000_000, field(9, Buffer.of()));
  const good = ProtobufTraceSerializer.serializeRequest(finishedSpans(tool('look')));
  const packed = await send('/v1/traces', Buffer.concat([inRequest([tooDeep, tooMany]), good]), PROTOBUF);
  t.same([packed.status, packed.headers.get('content-type'), added().length], [200, 'application/x-protobuf', 1]);
  t.match(ProtobufTraceSerializer.deserializeResponse(packed.body), {
    partialSuccess: { rejectedSpans: 2, errorMessage: /nests too deep/ },
  });
});

t.test("a bad request gets OTLP's error in its own type, and records nothing", async (t) => {
  const good = span(tool('look'));
  const [gzip, binary] = [{ 'content-encoding': 'gzip' }, PROTOBUF.headers];
  const past = Buffer.alloc(16 * 2 ** 20 + 1, ' ');
  const cases = [
    [401, /token/, traces([good]), { authorization: 'Bearer another' }],
    [401, /Authorization/, '', { ...binary, authorization: '' }],
    [415, /x-protobuf/, traces([good]), { 'content-type': 'text/plain' }],
    [415, /gzip/, traces([good]), { 'content-encoding': 'br' }],
    [400, /^the body is not JSON$/, '{"SECRET'],
    [400, /not a JSON object/, '[]'],
    [400, /scopeSpans/, { resourceSpans: [...traces([good]).resourceSpans, { scopeSpans: 'SECRET' }] }],
    [400, /nests deeper/, '['.repeat(1_000_000)],
    [400, /not gzip/, gzipSync(JSON.stringify(traces([good]))).subarray(0, -4), gzip],
    [400, /not OTLP/, inRequest([Buffer.of(1, 2, 3)]).subarray(0, -1), binary],
    [413, /longer than/, past, binary],
    [413, /unpacked/, gzipSync(past, { level: 1 }), gzip],
    [413, /10000 spans/, traces([good, ...Array(10_000).fill({})])],
    [413, /values/, `{"a":[${'0,'.repeat(1_000_000)}0]}`],
    [413, /fields/, Buffer.alloc(1_000_000, field(1, Buffer.of())), binary],
  ];
  for (const [status, message, body, headers] of cases) {
    const answer = await send('/v1/traces', body, { headers });
    const isBinary = headers?.['content-type'] === binary['content-type'];
    t.same(
      [answer.status, answer.headers.get('content-type')],
      [status, `application/${isBinary ? 'x-protobuf' : 'json'}`],
    );
    const reader = protobuf.Reader.create(answer.body);
    t.match(isBinary ? reader.uint32() === 2 * 8 + 2 && reader.string() : JSON.parse(answer.body).message, message);
  }
  t.same(added(), []);
  t.same(await record(t, '/v1/logs', {}), [], 'an empty request succeeds');
  t.match(await send('/v1/traces', '', PROTOBUF), { status: 200, body: { length: 0 } });
});

t.test('the OpenAPI document has both routes, and the coverage map calls neither guarded', async (t) => {
  const document = await (await fetch(`${gateway.url}/openapi.json`)).json();
  t.has(await new Validator().validate(structuredClone(document)), { valid: true });
  for (const path of ['/v1/traces', '/v1/logs']) {
    const { responses } = document.paths[path].post;
    t.same(Object.keys(responses), [200, 400, 401, 413, 415, 500, 503]);
    t.same(Object.keys(responses[500].content), ['application/x-protobuf', 'application/json']);
  }
  const printed = await output(anchorlog(['gateway', ...gateway.flags, '--coverage']));
  t.same(JSON.parse(printed).observed, { sources: ['/v1/traces', '/v1/logs'], guarded: false });
  t.match(coverageBlocks(await readCoverage([fileOf(printed)])).at(-1), /only observed, and \*\*not guarded/);
});

t.test('the chain and its folder verify, and hold no content', async (t) => {
  t.same(await gateway.stop(), { code: 0, stderr: '' });
  const folder = dirname(gateway.file);
  t.equal(await gateway.verdict(), 0);
  t.has(await reportOf(stack, 'audit', folder), { verdict: 'verified' });
  const files = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  t.ok(files.includes('chain.jsonl.recorder/reports'));
  t.same(
    files.filter((name) => readFileSync(join(folder, name)).includes('SECRET')),
    [],
  );
});
