import { isJsonObject } from '../../proofs/json/strict.js';
import type { Connection } from './connection.js';

export interface TokenLimits {
  chains?: string[];
  records_from?: string;
  records_until?: string;
  purpose?: string;
}

export interface TokenInfo extends TokenLimits {
  id: string;
  tenant: string;
  scopes: string[];
  expires_at: string | null;
  revoked_at: string | null;
  confirmed: boolean;
}

export async function createToken(
  connection: Connection,
  wanted: { tenant: string; scopes: readonly string[]; expires_at?: string } & TokenLimits,
): Promise<{ id: string; token: string }> {
  const answer = await connection.json('v1/tokens', { method: 'POST', json: wanted, once: true });
  if (!isJsonObject(answer) || typeof answer.id !== 'string' || typeof answer.token !== 'string') {
    throw connection.endpoint.badAnswer('sent no token');
  }
  return { ...answer, id: answer.id, token: answer.token };
}

function isTokenInfo(value: unknown): value is TokenInfo {
  return isJsonObject(value) && typeof value.id === 'string' && Array.isArray(value.scopes);
}

export async function listTokens(connection: Connection): Promise<TokenInfo[]> {
  const answer = await connection.json('v1/tokens');
  if (!Array.isArray(answer) || !answer.every(isTokenInfo))
    throw connection.endpoint.badAnswer('sent no list of tokens');
  return answer;
}

export async function confirmToken(connection: Connection, id: string): Promise<void> {
  await connection.call(`v1/tokens/${encodeURIComponent(id)}/confirm`, { method: 'POST' });
}

export async function revokeToken(connection: Connection, id: string): Promise<void> {
  await connection.call(`v1/tokens/${encodeURIComponent(id)}`, { method: 'DELETE' });
}
