import { hash, timingSafeEqual } from 'node:crypto';
import type { RequestHandler } from 'express';
import { Problem } from './problem.js';
import { bearerToken } from './request.js';

function refuse(): never {
  throw new Problem(401, 'bad-token', "the token is not this server's read token");
}

/**
 * Returns middleware that guards the read routes. If no read token is set, everyone may read.
 * @param sha256 the hash of the server's read token, in hex.
 * @param requireOther called for any other token. It must throw unless that token may read too.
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
