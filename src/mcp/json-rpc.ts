import { isJsonObject, type JsonObject } from '../../proofs/json/strict.js';

export type Id = string | number;

export const RPC_ERROR = { parse: -32700, request: -32600, params: -32602, internal: -32603 } as const;
export const MAX_ID_LENGTH = 128;

/** The error that the proxy sends the client in place of an answer from the server. */
export interface ProxyError {
  code: number;
  reason: string;
  message: string;
}

export function isId(value: unknown): value is Id {
  return typeof value === 'string' ? value.length <= MAX_ID_LENGTH : Number.isSafeInteger(value);
}

/** The key under which a request's ID is tracked. Some peers answer "7" with 7, so the two share a key. */
export function idKey(value: unknown): string | undefined {
  return isId(value) ? String(value) : undefined;
}

export function objectAt(parent: unknown, key: string): JsonObject {
  return isJsonObject(parent) && isJsonObject(parent[key]) ? parent[key] : {};
}

export function errorAnswer(id: Id | undefined, { code, reason, message }: ProxyError): JsonObject {
  return { jsonrpc: '2.0', id, error: { code, message: `anchorlog: ${message}`, data: { reason } } };
}

export function toLine(value: unknown): Buffer {
  return Buffer.from(`${JSON.stringify(value)}\n`);
}

/** Parses the messages in a server's line. Invalid JSON gives none, since the line is passed on whatever it holds. */
export function parseServerLine(line: Buffer): JsonObject[] {
  try {
    return [JSON.parse(new TextDecoder().decode(line)) as unknown].flat().filter(isJsonObject);
  } catch {
    return [];
  }
}
