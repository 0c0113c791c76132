import { existsSync } from 'node:fs';
import { join } from 'node:path';
import express from 'express';
import { ANCHORLOG, WITNESS } from '../support/commands.js';

// Run as `serve FOLDER`, this is the real log or witness, which also lists its routers' routes at `/routes`.

function routesOf({ stack }, prefix = '') {
  return stack.flatMap(({ route, handle, rawPath }) => {
    if (route) return Object.keys(route.methods).map((method) => `${method.toUpperCase()} ${prefix}${route.path}`);
    return handle.stack ? routesOf(handle, rawPath === '/' ? prefix : prefix + rawPath) : [];
  });
}

const { handle } = express.application;
express.application.handle = function (request, response, next) {
  if (request.url === '/routes') response.end(routesOf(this.router).join('\n'));
  else handle.call(this, request, response, next);
};

await import(existsSync(join(process.argv[3], 'operator.token')) ? ANCHORLOG : WITNESS);
