import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';
import { RecordsClient } from '../client/records.js';
import type { PackageFiles } from './folder.js';
import { sampleChain } from './sample-chain.js';
import type { ScratchLog, ScratchToken } from './scratch.js';
import type { Check, Checklist, Facts } from './test-runner.js';

export const [OWNER, OUTSIDER] = ['owner', 'outsider'];
export const CONTENT = 'made-up reasoning';

const SHORT_LIVED_TOKEN_MS = 3000;
const REQUEST_TIMEOUT_MS = 30_000;

export interface Caller {
  /** How the test results refer to this caller. */
  name: string;
  url: string;
  token?: string;
}

/** Two tenants that both host records. The owner has the chains `payments` and `thoughts`, and the outsider `own`. */
export interface TenantFixture {
  log: ScratchLog;
  files: PackageFiles;
  owner: ScratchToken & Caller;
  outsider: ScratchToken & Caller;
  /** A reader whose token expires while the other tests run. */
  shortLived: Caller & { expiresAt: Date };
  payments: JsonObject[];
}

export async function createTenantFixture(log: ScratchLog, files: PackageFiles): Promise<TenantFixture> {
  const { policy } = log;
  const expiresAt = new Date(Date.now() + SHORT_LIVED_TOKEN_MS);
  const brief = { ...(await log.grant(OWNER, ['read'], expiresAt)), name: 'A reader past its expiry', expiresAt };
  const owner = { ...(await log.grant(OWNER)), name: 'The owner' };
  const outsider = { ...(await log.grant(OUTSIDER)), name: 'Another tenant' };

  const entry = { request_id: 'req_1', capture_mode: 'reasoning', content: CONTENT };
  const client = new RecordsClient({ ...owner, policy });
  const { records: payments } = await client.append('payments', sampleChain(OWNER, 'payments'));
  await client.append('thoughts', [entry, entry], { profile: 'nhe-1' });
  const own = { ...entry, request_id: 'req_2' };
  await new RecordsClient({ ...outsider, policy }).append('own', own, { profile: 'nhe-1' });
  return { log, files, owner, outsider, shortLived: brief, payments };
}

export interface Reply {
  status: number;
  text: string;
  /** Empty unless the body is one JSON object. */
  json: JsonObject;
}

function parseObjectOrEmpty(text: string): JsonObject {
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}

/**
 * Sends a request with plain `fetch` and not with our client, so that any refusal comes from the server.
 * @param request the method and the path, such as `GET /v1/chains`.
 */
export async function send({ url, token }: Caller, request: string, json?: unknown): Promise<Reply> {
  const [method, route] = request.split(' ');
  const response = await fetch(new URL(route!, url), {
    method,
    headers: { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify(json),
    redirect: 'error',
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  const text = await response.text();
  return { status: response.status, text, json: parseObjectOrEmpty(text) };
}

interface RequestCheckOptions {
  json?: unknown;
  /** Extracts further facts to compare from the reply, besides its `status` and `code`. */
  facts?: (reply: Reply) => Facts;
}

/** Sends a request, and adds a check that the reply has the expected facts. */
export async function checkRequest(
  checklist: Checklist,
  role: Check['role'],
  caller: Caller,
  request: string,
  expected: Facts,
  { json, facts }: RequestCheckOptions = {},
): Promise<void> {
  const reply = await send(caller, request, json);
  const seen = { status: reply.status, code: reply.json.code, ...facts?.(reply) };
  checklist.check(role, `${caller.name}: ${request}`, expected, seen);
}
