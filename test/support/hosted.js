import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openLog } from './log-harness.js';
import { call, makeLog } from './servers.js';

export const ALL_SCOPES = ['anchor', 'append', 'read', 'proof', 'content', 'redact'];

/** Records as a writer sends them when the log is to link them. */
export const event = (fields) => ({
  event_type: 'approval.resolved',
  actor: { type: 'human', id: 'usr_1' },
  task_id: 'task_1',
  action: { verb: 'release', resource: 'order/1' },
  authority: { policy_id: 'p', decision: 'allow' },
  outcome: { state: 'completed' },
  ...fields,
});
export const entry = (fields) => ({ request_id: 'req_1', capture_mode: 'reasoning', ...fields });

export const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/** A new token of a running log, with the hosted routes as it calls them. */
export async function member({ url, operatorToken }, { tenant = 'acme', scopes = ALL_SCOPES, ...limits } = {}) {
  const made = await call(`${url}/v1/tokens`, { token: operatorToken, json: { tenant, scopes, ...limits } });
  if (made.status !== 200) throw new Error(made.text);
  const { token, id } = made.json;
  const ask = (path, options) => call(url + path, { token, ...options });
  const at = (chain, rest = '') => `/v1/chains/${encodeURIComponent(chain)}/records${rest}`;
  return {
    token,
    id,
    ask,
    append: (chain, json, { query = '', key } = {}) =>
      ask(at(chain, query), { json, headers: key && { 'Idempotency-Key': key } }),
    appendNhe: (chain, json, key) =>
      ask(at(chain, '?profile=nhe-1'), { json, headers: key && { 'Idempotency-Key': key } }),
    read: (chain, query) => ask(at(chain, query)),
    records: async (chain, query) => parseLines((await ask(at(chain, query))).text),
    proof: (chain, position, query = '') => ask(at(chain, `/${position}/proof${query}`)),
    content: (chain, position, query = '') => ask(at(chain, `/${position}/content${query}`)),
    redact: (chain, position, json = { reason: 'asked' }) => ask(at(chain, `/${position}/redact`), { json }),
    settings: (json) => ask('/v1/settings', { method: 'PATCH', json }),
  };
}

/** A log with no witness in this process, whose `clock.ahead` moves the time of hosted records. */
export async function openHost(t, made) {
  made ??= await makeLog(t);
  const clock = { ahead: 0 };
  const running = await openLog(t, made, { now: () => Date.now() + clock.ahead });
  const [writer, admin] = [await member(running), await member(running, { scopes: ['admin'] })];
  const events = async (type) => (await writer.records('_events')).filter(({ event_type }) => event_type === type);
  return { ...running, made, clock, writer, admin, events };
}

/** Whether any 24 bytes of it are in a file of the store. LevelDB compresses, so it must be without repeats. */
export function isOnDisk({ folder }, bytes) {
  const store = join(folder, 'store');
  const pieces = [0, 1, 2].map((third) =>
    Buffer.from(bytes)
      .subarray(Math.floor((third * (bytes.length - 24)) / 2))
      .subarray(0, 24),
  );
  // Reading LOCK would release the lock.
  const files = readdirSync(store)
    .filter((name) => name !== 'LOCK')
    .map((name) => readFileSync(join(store, name)));
  return files.some((file) => pieces.some((piece) => file.includes(piece)));
}
