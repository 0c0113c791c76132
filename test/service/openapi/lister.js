import { existsSync } from 'node:fs';
import { join } from 'node:path';
import express from 'express';
import { ANCHORLOG, WITNESS } from '../../support/commands.js';

// Run as `serve FOLDER`, this is the real log or witness, which also lists its routers' routes at `/routes`.

function routesOf({ stack }, prefix = '') {
  return stack.flatMap(({ route, handle, rawPath }) => {
    if (route) return Object.keys(route.methods).map((method) => `${method.toUpperCase()} ${prefix}${route.path}`);
    return handle.stack ? routesOf(handle, rawPath === '/' ? prefix : prefix + rawPath) : [];
  });
}

// The write routes do not pass through Express. The front copies them into a Map, whose first lookup shows them.
const writes = new Set();
const { get } = Map.prototype;
Map.prototype.get = function (key) {
  if (key === '/routes') for (const path of this.keys()) writes.add(`POST ${path}`);
  return get.call(this, key);
};

const { handle } = express.application;
express.application.handle = function (request, response, next) {
  if (request.url === '/routes') response.end([...routesOf(this.router), ...writes].join('\n'));
  else handle.call(this, request, response, next);
};

await import(existsSync(join(process.argv[3], 'operator.token')) ? ANCHORLOG : WITNESS);
