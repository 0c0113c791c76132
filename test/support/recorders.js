import { createHash } from 'node:crypto';
import { createReadStream, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parsePolicy, Recorder, verifyChain } from '../../dist/src/index.js';
import { anchorlog, scratch } from './commands.js';
import { parseLines } from './hosted.js';
import { call, makeToken, mockServer, startStack } from './servers.js';

export const AGENT = { type: 'agent', id: 'agent_1' };
export const PRINCIPAL = { type: 'human', id: 'usr_1' };

/**
 * A real log and witness, and a way to make chains on them. Each chain reaches the log through a relay of its own,
 * whose `link.state` is `up`, `down`, `deaf` (the log's answers are lost), `hung` or a function that answers instead.
 */
export async function recorderWorld(t, stackOptions) {
  const stack = await startStack(t, stackOptions);
  const policy = parsePolicy(stack.policy);
  const tokens = { anchored: stack.token, hosted: await makeToken(stack.log, 'acme', ['append']) };
  let count = 0;

  async function newChain(t, { hosted = false, ...defaults } = {}) {
    const [chain, file, link] = [`chain-${++count}`, join(scratch(), 'audit.jsonl'), { state: 'up' }];
    const token = hosted ? tokens.hosted : tokens.anchored;
    /** The content that was sent to the log, which a hosted recorder does not keep, by the entry's hash. */
    const sent = new Map();
    const url = await mockServer(t, async (request, response, body) => {
      const { state } = link;
      if (state === 'down') return response.destroy();
      if (state === 'hung') return;
      for (const { entry_hash, content } of hosted && body.length ? JSON.parse(body) : [])
        if (content) sent.set(entry_hash, content);
      const headers = { 'Idempotency-Key': request.headers['idempotency-key'] ?? 'none' };
      const real = await call(stack.log.url + request.url, { token, headers, body: body.length ? body : undefined });
      if (state === 'deaf' && request.method === 'POST') return response.destroy();
      const { status, bytes } = typeof state === 'function' ? state(real, request, body) : real;
      response.writeHead(status).end(bytes);
    });
    const log = { url, token, policy, hosted };
    const options = { file, chain, log, actor: AGENT, onBehalfOf: PRINCIPAL, receiptTimeoutMs: 60_000, ...defaults };
    const records = () => parseLines(readFileSync(file, 'utf8'));
    const notes = (name = 'actions') => parseLines(readFileSync(`${file}.recorder/${name}.jsonl`, 'utf8'));
    const events = () => {
      if (options.profile !== 'nhe-1') return records();
      const actions = records().filter(({ capture_mode }) => capture_mode === 'action');
      const texts = new Map([...sent, ...notes().map(({ head, text }) => [head, text])]);
      return actions.map(({ entry_hash }) => JSON.parse(texts.get(entry_hash)));
    };
    return {
      ...{ chain, file, link, options, records, notes, events },
      async open(more) {
        const recorder = await Recorder.open({ ...options, ...more });
        t.teardown(() => recorder.close().catch(() => {}));
        return recorder;
      },
      /** The events' types, each with its reason if it has one. */
      story: () => events().map(({ event_type, outcome }) => [event_type, outcome.reason].join(' ').trim()),
      verify: () => verifyChain(createReadStream(file), { policy, tenant: 'acme', chain }),
    };
  }
  return { ...stack, tokens, newChain };
}

/** Audits the folder of a tenant's only chain. A hosted tenant also has the log's `_events`, which is not there. */
export async function auditsCleanly(t, { file, chain, options }, env) {
  const exclude = options.log.hosted && options.profile === 'nhe-1' ? ['--exclude', '**/actions.jsonl'] : [];
  const report = JSON.parse((await anchorlog(['audit', dirname(file), '--json', ...exclude], { env })).stdout);
  t.equal(report.verdict, options.log.hosted ? 'failed' : 'verified');
  t.equal(report.chains.find((one) => one.chain === chain).verdict, 'verified');
  t.strictSame(
    report.skipped.filter((one) => !one.passed_over),
    [],
  );
}

/** The digest that a record has of a value, from the salt in hex and the value's RFC 8785 form. */
export const digestOf = (salt, text) =>
  `salted-sha256:${createHash('sha256').update(salt, 'hex').update(text).digest('hex')}`;

/** A tool that notes the parameters of each call in `calls`. */
export function spy(result = 'done') {
  const tool = async (parameters) => (tool.calls.push(parameters), result);
  tool.calls = [];
  return tool;
}
