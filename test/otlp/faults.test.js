import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { request } from 'node:http';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { startGateway, TOKEN } from '../gateway/running.js';
import { fullOnly, skipFile } from '../runner/modes.js';
import { reportOf } from '../support/cli.js';
import { run, until } from '../support/commands.js';
import { lacking } from '../support/docs.js';
import { makeToken, mockServer, startStack } from '../support/servers.js';
import { batchMaker, observed, PROTOBUF, span, tool, traces } from './exports.js';

await skipFile(t, fullOnly);

const stack = await startStack(t);
const token = await makeToken(stack.log, 'acme', ['anchor', 'publish', 'append', 'read']);
const hosting = { ...stack, env: { ...stack.env, ANCHORLOG_TOKEN: token } };
const PYTHON = process.env.ANCHORLOG_TEST_PYTHON;

const newSpans = (count) => Array.from({ length: count }, () => span(tool('look')));
const statusOf = async (answer) => (await answer).arrayBuffer().then(async () => (await answer).status);
const send = (gateway, spans) => statusOf(gateway.post('/v1/traces', traces(spans)));
const idsIn = (records) => records.flatMap(({ outcome }) => outcome.claimed?.span_id ?? []).sort();
const idsOf = (spans) => spans.map(({ spanId }) => spanId).sort();
const recorderStatus = async (gateway) => (await gateway.post('/v1/status', undefined, { method: 'GET' })).json();
const chainFiles = ({ file }) =>
  readdirSync(dirname(file))
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => join(dirname(file), name));

for (const compression of ['none', 'gzip']) {
  const skip = !PYTHON && 'needs ANCHORLOG_TEST_PYTHON';
  t.test(`the real Python exporters, with the compression ${compression}`, { skip }, async (t) => {
    const gateway = await startGateway(t, stack);
    const env = {
      OTEL_EXPORTER_OTLP_ENDPOINT: gateway.url,
      OTEL_EXPORTER_OTLP_HEADERS: `Authorization=Bearer%20${TOKEN}`,
      OTEL_EXPORTER_OTLP_COMPRESSION: compression,
    };
    t.has(await run(PYTHON, ['-W', 'ignore', join(import.meta.dirname, 'agent.py')], { env }), { code: 0, stderr: '' });
    const records = Object.fromEntries(observed(gateway).map(({ action, outcome }) => [action.verb, outcome]));
    const { trace_id, span_id } = records.chat.claimed;
    t.has(records, {
      chat: { state: 'completed', claimed: { input_tokens: 12 } },
      refund: { state: 'completed', claimed: { trace_id, parent_span_id: span_id } },
      mail: { state: 'failed', claimed: { error_type: 'ValueError' } },
      'gen_ai.user.message': { state: 'unknown', claimed: { trace_id, span_id } },
    });
    t.notMatch(gateway.text(), 'SECRET');
    await gateway.stop();
    t.same([observed(gateway).length, await gateway.verdict()], [4, 0]);
  });
}

t.test('kill -9 in the middle of requests, while the file rolls, loses and repeats nothing', async (t) => {
  let gateway = await startGateway(t, stack, { flags: ['--roll-bytes', 200_000] });
  const records = () =>
    chainFiles(gateway).flatMap((path) => readFileSync(path, 'utf8').split('\n').slice(0, -1).map(JSON.parse));
  const sent = [];
  let unanswered = 0;
  for (let round = 0; round < 3; round++) {
    const batches = [newSpans(50), newSpans(1500), newSpans(1500)];
    t.equal(await send(gateway, batches[0]), 200);
    const files = chainFiles(gateway).length;
    const answers = batches.slice(1).map((spans) => send(gateway, spans).catch(() => unanswered++));
    await until(() => chainFiles(gateway).length > files, 'a roll');
    await gateway.stop('SIGKILL');
    await Promise.all(answers);
    const onDisk = new Set(idsIn(records()));
    t.ok(
      batches[0].every(({ spanId }) => onDisk.has(spanId)),
      'what was answered is on disk',
    );
    gateway = await startGateway(t, stack, { on: gateway });
    sent.push(...batches.flat());
    t.equal(await send(gateway, batches.flat().reverse()), 200);
  }
  t.ok(unanswered > 0, 'some kills came before the answer');
  await gateway.stop();
  t.equal(idsIn(records()).join(), idsOf(sent).join());
  t.has(await reportOf(stack, 'verify', ...chainFiles(gateway), '--chain', gateway.chain), { verdict: 'verified' });

  for (const path of chainFiles(gateway)) if (path !== gateway.file) rmSync(path);
  gateway = await startGateway(t, stack, { on: gateway });
  const before = (await recorderStatus(gateway)).records;
  t.equal(await send(gateway, sent.slice(0, 2000)), 200);
  t.equal((await recorderStatus(gateway)).records, before, 'nor once the rolled files are deleted');
});

t.test('a full disk is a 503, and the retry records each span once', { skip: lacking('prlimit') }, async (t) => {
  const gateway = await startGateway(t, stack);
  const limit = (bytes) => execFileSync('prlimit', ['--pid', String(gateway.pid), `--fsize=${bytes}:unlimited`]);
  const spans = newSpans(2000);
  limit(1_000_000);
  const refused = await gateway.post('/v1/traces', traces(spans));
  t.same([refused.status, refused.headers.get('retry-after')], [503, '1']);
  t.match(await refused.json(), { message: /cannot use the recorder's files/ });
  t.ok(statSync(gateway.file).size > 0, 'a part was recorded');
  limit('unlimited');
  t.equal(await send(gateway, spans), 200);
  await gateway.stop();
  t.equal(idsIn(gateway.records()).join(), idsOf(spans).join());
  t.equal(await gateway.verdict(), 0);
});

t.test('too many bytes or requests at once are a 503, until their senders leave', async (t) => {
  const gateway = await startGateway(t, stack);
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
  const probe = () => statusOf(gateway.post('/v1/traces', `{}${' '.repeat(4 * 2 ** 20)}`));
  for (const [count, bytes] of [
    [3, 10 * 2 ** 20],
    [256, 1],
  ]) {
    const stalled = new Set();
    await until(async () => {
      while (stalled.size < count) {
        const upload = request(`${gateway.url}/v1/traces`, { method: 'POST', headers });
        stalled.add(upload);
        // A probe that overtakes an upload's last bytes gets that upload refused, and another must take its place.
        for (const event of ['response', 'error']) upload.on(event, () => stalled.delete(upload.destroy()));
        await new Promise((resolve) => upload.write(Buffer.alloc(bytes, ' '), resolve));
      }
      return (await probe()) === 503;
    }, 'a refusal');
    t.equal(await statusOf(gateway.post('/v1/actions', { tool: 'pay', timeout_seconds: 0.01 })), 201);
    for (const upload of stalled) upload.destroy();
    await until(async () => (await probe()) === 200, 'room');
  }
});

/** A log that takes this long for each write, as a distant one does. It answers nothing while `isHung` is set. */
async function slowLog(t, milliseconds) {
  const log = { isHung: false };
  const url = await mockServer(t, async ({ url, method, headers }, response, body) => {
    if (method === 'POST') await sleep(milliseconds);
    if (log.isHung) return;
    const { authorization, 'content-type': type = '' } = headers;
    const init = { method, headers: { authorization, 'content-type': type }, body: body.length > 0 ? body : undefined };
    const answer = await fetch(stack.log.url + url, init);
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') });
    response.end(Buffer.from(await answer.arrayBuffer()));
  });
  return Object.assign(log, { env: { ...hosting.env, ANCHORLOG_URL: url } });
}

for (const flags of [[], ['--hosted', '--profile', 'nhe-1']]) {
  t.test(`guarded calls get their receipts in a flood of spans, with a slow log and [${flags}]`, async (t) => {
    const gateway = await startGateway(t, await slowLog(t, 400), { flags });
    const [nextBatch, answers] = [batchMaker(512), []];
    let [left, backlog] = [10, 0];
    const flood = async () => {
      while (left-- > 0) {
        answers.push(await statusOf(gateway.post('/v1/traces', nextBatch(), PROTOBUF)));
        const { records, witnessed } = await recorderStatus(gateway);
        backlog = Math.max(backlog, records - witnessed);
      }
    };
    const guard = async () => {
      const statuses = new Set();
      while (left > 0)
        statuses.add(await statusOf(gateway.post('/v1/actions', { tool: 'pay', timeout_seconds: 0.01 })));
      t.same([...statuses], [201]);
    };
    await Promise.all([guard(), ...Array.from({ length: 4 }, flood)]);
    t.same(answers, Array(10).fill(200));
    if (flags.includes('--hosted')) t.ok(backlog < 2000, `spans got ${backlog} records ahead of the log`);
    t.same(await gateway.stop(), { code: 0, stderr: '' });
    t.equal(await gateway.verdict(), 0);
  });
}

t.test('a hosted chain takes spans while its log hangs', async (t) => {
  const log = await slowLog(t, 0);
  const gateway = await startGateway(t, log, { flags: ['--hosted'] });
  log.isHung = true;
  t.equal(await send(gateway, newSpans(3000)), 200);
  t.has(await recorderStatus(gateway), { records: 3000, witnessed: 0, failure: null }, 'before the log has timed out');
});

t.test('spans are recorded while the log is down, and witnessed once it is back', async (t) => {
  const gateways = [await startGateway(t, stack), await startGateway(t, hosting, { flags: ['--hosted'] })];
  await stack.log.stop();
  for (const gateway of gateways) t.equal(await send(gateway, newSpans(1500)), 200);
  await stack.log.start();
  for (const gateway of gateways) {
    await until(async () => (await recorderStatus(gateway)).witnessed >= 1500, 'a receipt');
    await gateway.stop();
    t.same([observed(gateway).length, await gateway.verdict()], [1500, 0]);
  }
});
