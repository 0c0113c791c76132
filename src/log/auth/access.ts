import { parseGeneration } from '../../../proofs/anchor/series.js';
import { quote } from '../../../proofs/errors.js';
import { Problem } from '../../service/http/problem.js';
import type { Caller, Grant, Scope } from './grant.js';

/** A refusal of a token that the log knows. It carries the grant, so that the token's tenant can be told. */
export class Denial extends Problem {
  readonly grant: Grant;

  constructor(grant: Grant, status: 401 | 403, code: string, detail: string) {
    super(status, code, detail);
    this.grant = grant;
  }
}

/**
 * Checks that the caller has a scope, and returns its grant. No scope implies another.
 * @param purpose the purpose that the request states, which must match the token's if it has one.
 * @throws a 403 problem.
 */
export function requireScope(caller: Caller, scope: Scope, purpose?: string): Grant {
  if (caller === 'operator') {
    throw new Problem(
      403,
      'missing-scope',
      `the operator's token only manages tokens; make one with the scope "${scope}"`,
    );
  }
  if (!caller.scopes.includes(scope))
    throw new Denial(caller, 403, 'missing-scope', `the token lacks the scope "${scope}"`);
  if (caller.purpose === undefined || caller.purpose === purpose) return caller;
  throw new Denial(
    caller,
    403,
    'outside-limits',
    'the token is for one purpose, and the request does not state it as "purpose"',
  );
}

export function coversChain({ chains }: Grant, chain: string): boolean {
  return chains?.includes(chain) ?? true;
}

/**
 * Checks that the token may use a chain. The answer does not depend on whether the chain exists.
 * @throws a 403 problem.
 */
export function requireChain(grant: Grant, chain: string): void {
  if (!coversChain(grant, chain))
    throw new Denial(grant, 403, 'outside-limits', `the token is not for the chain ${quote(chain)}`);
}

/**
 * Like `requireChain`, for anchors. A token for a rotated file is also for its later generations: `app.log` allows
 * `app.log#2`. Hosted chains have no generations, so this must not guard their records.
 */
export function requireSeries(grant: Grant, chain: string): void {
  if (coversChain(grant, chain)) return;
  const { series, number = 1 } = parseGeneration(chain);
  if (number === 1 || parseGeneration(series).number !== undefined || !coversChain(grant, series))
    requireChain(grant, chain);
}

/** The record times that a token may see, in Unix milliseconds. The start is inclusive, and the end exclusive. */
export function recordTimeWindow({ records_from: from, records_until: until }: Grant): [number, number] {
  return [from ? Date.parse(from) : 0, until ? Date.parse(until) : Number.MAX_SAFE_INTEGER];
}

export function coversTime(grant: Grant, time: number): boolean {
  const [from, until] = recordTimeWindow(grant);
  return from <= time && time < until;
}

/** @throws a 403 problem. */
export function requireTime(grant: Grant, time: number): void {
  if (!coversTime(grant, time))
    throw new Denial(grant, 403, 'outside-limits', "the record's time is outside the token's window");
}
