import { hash, timingSafeEqual } from 'node:crypto';
import type { RequestHandler } from 'express';
import { Problem } from './problem.js';
import { bearerToken } from './request.js';

function refuse(): never {
  throw new Problem(401, 'bad-token', "the token is not this server's read token");
}

/**
 * Lets everyone pass if there is no read token, and else only its bearers.
 * @param requireOther throws unless the header holds another token that may read.
 */
export function readAccess(
  sha256: string | undefined,
  requireOther: (authorization: string | undefined) => void = refuse,
): RequestHandler {
  if (sha256 === undefined) return (_request, _response, next) => next();
  const expected = Buffer.from(sha256, 'hex');
  return ({ headers: { authorization } }, response, next) => {
    if (!timingSafeEqual(hash('sha256', bearerToken(authorization), 'buffer'), expected)) requireOther(authorization);
    response.locals.isPrivate = true;
    next();
  };
}
