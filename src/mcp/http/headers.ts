import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from '../../net/loopback.js';
import { fingerprint } from '../call.js';
import { CALL } from '../client-message.js';
import { metaOf, objectAt, RPC_ERROR, type Message, type ProxyError } from '../json-rpc.js';

/** The first revision without sessions, in which headers repeat parts of the body. */
const STATELESS_REVISION = '2026-07-28';
/** The headers that describe one connection or one encoding of a body. */
const OF_ONE_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|content-(length|encoding))$/;
/** The headers that are about the proxy's address or the server's, and would mislead the other side. */
const OF_ONE_ADDRESS = /^(host|origin|expect|location|alt-svc|access-control-.*)$/;
const CREDENTIAL = /^(authorization|cookie|(?!mcp-param-).*(api-?key|token))$/;
/** The parameter that `Mcp-Name` repeats. */
const NAMED_BY = new Map<unknown, string>([
  [CALL, 'name'],
  ['prompts/get', 'name'],
  ['resources/read', 'uri'],
  ['tasks/get', 'taskId'],
  ['tasks/update', 'taskId'],
  ['tasks/cancel', 'taskId'],
]);

/** Whether a request may come from a web page, which could reach loopback directly or by rebinding its own name. */
export function isForeign({ host = '', origin }: IncomingHttpHeaders): boolean {
  return !isLoopback(host.replace(/:\d+$/, '')) || (origin !== undefined && origin !== `http://${host}`);
}

/** The headers of a request or an answer that go on to the other side. */
export function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  const passes = (name: string): boolean =>
    !OF_ONE_HOP.test(name) && !OF_ONE_ADDRESS.test(name) && !named.includes(name);
  return Object.fromEntries(Object.entries(headers).filter(([name]) => passes(name)));
}

/** Tells senders apart by their credentials, without keeping those. */
export function credentialsOf(headers: IncomingHttpHeaders): string {
  const names = Object.keys(headers).filter((name) => CREDENTIAL.test(name));
  return fingerprint(JSON.stringify(names.sort().map((name) => [name, headers[name]])));
}

/** Whether a request is under a revision that has no sessions, and in which closing a stream cancels its request. */
export function isStateless(headers: IncomingHttpHeaders): boolean {
  const version = String(headers['mcp-protocol-version']);
  return /^\d{4}-\d\d-\d\d$/.test(version) && version >= STATELESS_REVISION;
}

/** A server may act on the headers, and the record is of the body, so the two must agree. */
export function findMismatch(headers: IncomingHttpHeaders, messages: readonly Message[]): ProxyError | undefined {
  const repeats = (name: string, expected: unknown, isRequired: boolean): boolean => {
    const given = headers[name.toLowerCase()];
    return given === undefined ? !isRequired : (name === 'Mcp-Name' ? decode(String(given)) : given) === expected;
  };
  for (const { value } of messages.length > 0 ? messages : [{ value: {} } as Message]) {
    const params = objectAt(value, 'params');
    const [version, named] = [metaOf(params, 'protocolVersion'), NAMED_BY.get(value.method)];
    const isRequest = 'id' in value && Boolean(value.method);
    const isRequired = isRequest && isStateless(headers);
    const wrong = [
      version !== undefined && !repeats('MCP-Protocol-Version', version, isRequest) && 'MCP-Protocol-Version',
      !repeats('Mcp-Method', value.method, isRequired) && 'Mcp-Method',
      // Tasks are an extension, so whether their requests must have the header is left to the server.
      named && !repeats('Mcp-Name', params[named], isRequired && named !== 'taskId') && 'Mcp-Name',
    ].find(Boolean);
    if (!wrong) continue;
    const message = `the header ${wrong} is missing or does not match the body`;
    return { code: RPC_ERROR.headers, reason: 'header-mismatch', message };
  }
  return undefined;
}

/** Undoes the base64 form that a value has if a header cannot hold it. Null if that form is not canonical. */
function decode(value: string): string | null {
  const [, encoded] = /^=\?base64\?(.*)\?=$/.exec(value) ?? [];
  if (encoded === undefined) return value;
  const text = Buffer.from(encoded, 'base64').toString();
  return Buffer.from(text).toString('base64') === encoded ? text : null;
}
