import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { RecordsClient } from '../client/records.js';
import type { Files } from './folder.js';
import { sampleChain } from './sample-chain.js';
import type { Holder, ScratchLog } from './scratch.js';
import type { Check, Facts, Trial } from './trial.js';

export const [OWNER, OUTSIDER] = ['owner', 'outsider'];
export const CONTENT = 'made-up reasoning';

const BRIEF_TOKEN_MS = 3000;
const ANSWER_MS = 30_000;

export interface Caller {
  /** As the results name it. */
  name: string;
  url: string;
  token?: string;
}

/** Two tenants that both host records. The owner has the chains `payments` and `thoughts`, and the outsider `own`. */
export interface TenantScene {
  log: ScratchLog;
  files: Files;
  owner: Holder & Caller;
  outsider: Holder & Caller;
  /** A reader whose token runs out while the other tests run. */
  brief: Caller & { expiresAt: Date };
  payments: JsonObject[];
}

export async function setTenantScene(log: ScratchLog, files: Files): Promise<TenantScene> {
  const { policy } = log;
  const expiresAt = new Date(Date.now() + BRIEF_TOKEN_MS);
  const brief = { ...(await log.grant(OWNER, ['read'], expiresAt)), name: 'A reader past its expiry', expiresAt };
  const owner = { ...(await log.grant(OWNER)), name: 'The owner' };
  const outsider = { ...(await log.grant(OUTSIDER)), name: 'Another tenant' };

  const entry = { request_id: 'req_1', capture_mode: 'reasoning', content: CONTENT };
  const client = new RecordsClient({ ...owner, policy });
  const { records: payments } = await client.append('payments', sampleChain(OWNER, 'payments'));
  await client.append('thoughts', [entry, entry], { profile: 'nhe-1' });
  const own = { ...entry, request_id: 'req_2' };
  await new RecordsClient({ ...outsider, policy }).append('own', own, { profile: 'nhe-1' });
  return { log, files, owner, outsider, brief, payments };
}

export interface Reply {
  status: number;
  text: string;
  /** Empty unless the body is one JSON object. */
  json: JsonObject;
}

function objectIn(text: string): JsonObject {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** Not through our client, so that a refusal is the server's own. @param request such as `GET /v1/chains`. */
export async function send({ url, token }: Caller, request: string, json?: unknown): Promise<Reply> {
  const [method, route] = request.split(' ');
  const response = await fetch(new URL(route!, url), {
    method,
    headers: { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(json),
    redirect: 'error',
    signal: AbortSignal.timeout(ANSWER_MS),
  });
  const text = await response.text();
  return { status: response.status, text, json: objectIn(text) };
}

interface Probe {
  json?: unknown;
  /** Further facts of the reply, beside its `status` and `code`. */
  facts?: (reply: Reply) => Facts;
}

/** Sends a request, and notes it as a check. */
export async function probe(
  trial: Trial,
  role: Check['role'],
  caller: Caller,
  request: string,
  expected: Facts,
  { json, facts }: Probe = {},
): Promise<void> {
  const reply = await send(caller, request, json);
  const seen = { status: reply.status, code: reply.json.code, ...facts?.(reply) };
  trial.check(role, `${caller.name}: ${request}`, expected, seen);
}
