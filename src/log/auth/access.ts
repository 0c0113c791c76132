import { quote } from '../../../proofs/errors.js';
import { Problem } from '../../service/http/problem.js';
import type { Caller, Grant, Scope } from './grant.js';

/** A refusal of a token that the log knows, so that its tenant can be told. */
export class Denial extends Problem {
  readonly grant: Grant;

  constructor(grant: Grant, status: 401 | 403, code: string, detail: string) {
    super(status, code, detail);
    this.grant = grant;
  }
}

/** No scope implies another. @param purpose the one that the request states. @throws a 403 problem. */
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

/** Whether or not there is such a chain. @throws a 403 problem. */
export function requireChain(grant: Grant, chain: string): void {
  if (!coversChain(grant, chain))
    throw new Denial(grant, 403, 'outside-limits', `the token is not for the chain ${quote(chain)}`);
}

/** The record times that a token may see, in Unix milliseconds: from the first, up to and without the second. */
export function windowOf({ records_from: from, records_until: until }: Grant): [number, number] {
  return [from ? Date.parse(from) : 0, until ? Date.parse(until) : Number.MAX_SAFE_INTEGER];
}

export function coversTime(grant: Grant, time: number): boolean {
  const [from, until] = windowOf(grant);
  return from <= time && time < until;
}

/** @throws a 403 problem. */
export function requireTime(grant: Grant, time: number): void {
  if (!coversTime(grant, time))
    throw new Denial(grant, 403, 'outside-limits', "the record's time is outside the token's window");
}
